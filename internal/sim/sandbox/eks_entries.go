package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

type accessEntry struct {
	types.AccessEntry
	token       string
	principalID string // an entry does not work for a later principal of the same ARN
	policies    map[string]types.AccessScope
	adminSince  time.Time // a new right takes some seconds to work
}

const entryQuota = 3000

var (
	principalARN     = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):(root|role/\S+|user/\S+)$`)
	reservedUsername = regexp.MustCompile(`^(system|eks|aws|amazon|iam):`)
	sessionTemplate  = regexp.MustCompile(`\{\{SessionName(Raw)?\}\}`)
	nodeUsernames    = map[string]string{
		"EC2_LINUX": "system:node:{{EC2PrivateDNSName}}", "EC2_WINDOWS": "system:node:{{EC2PrivateDNSName}}",
		"FARGATE_LINUX": "system:node:{{SessionName}}", "HYBRID_LINUX": "system:node:{{SessionName}}",
	}
)

func (a *Account) clusterAdminPolicy() string {
	return "arn:" + a.opts.Partition + ":eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
}

// idOf is the unique id of a principal of this account, by its exact ARN.
func (c *call) idOf(s iamState, arn string) (id string, exists bool) {
	if r, ok := s.roleByARN(arn); ok {
		return *r.RoleId, true
	}
	if u, ok := s.users[strings.ToLower(path.Base(arn))]; ok && *u.Arn == arn {
		return *u.UserId, true
	}
	return "", arn == c.principal(adminKey) || strings.HasSuffix(arn, ":root")
}

func (c *call) addEntry(k *cluster, principal, kind string) *accessEntry {
	e := &accessEntry{policies: map[string]types.AccessScope{}, AccessEntry: types.AccessEntry{
		ClusterName: &k.name, PrincipalArn: &principal, Type: &kind, CreatedAt: new(c.now), Tags: map[string]string{},
		AccessEntryArn: new(c.ARN("eks", c.in.name, "access-entry/"+k.name+"/"+path.Base(principal)+"/"+c.uuid())),
	}}
	e.principalID, _ = c.idOf(c.iam.latest(), principal)
	e.Username = &principal
	if name, node := nodeUsernames[kind]; node {
		e.Username, e.KubernetesGroups = &name, []string{"system:nodes"}
	} else if head, _, isRole := strings.Cut(principal, ":role/"); isRole {
		e.Username = new(strings.Replace(head, ":iam:", ":sts:", 1) + ":assumed-role/" + path.Base(principal) + "/{{SessionName}}")
	}
	k.entries[principal] = e
	return e
}

// makeOwnEntries is what EKS does on leaving CONFIG_MAP.
func (c *call) makeOwnEntries(k *cluster) {
	for _, name := range slices.Sorted(maps.Keys(k.NodeGroups)) {
		c.addEntry(k, k.NodeGroups[name].Role, map[bool]string{false: "EC2_LINUX", true: "EC2_WINDOWS"}[k.NodeGroups[name].Windows])
	}
	for _, role := range sortedValues(k.FargateProfiles) {
		c.addEntry(k, role, "FARGATE_LINUX")
	}
	if !k.NoCreatorEntry {
		c.addEntry(k, c.principal(adminKey), "STANDARD").policies[c.clusterAdminPolicy()] = types.AccessScope{Type: types.AccessScopeTypeCluster}
	}
}

// PutServiceEntry makes an entry as an AWS service does, which may be for a service-linked role.
func (a *Account) PutServiceEntry(region, name, principal string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &call{Account: a, in: a.region(region), now: time.Now(), admin: true}
	c.addEntry(c.in.clusters[name], principal, "STANDARD")
}

func (c *call) withEntries(name *string) (*cluster, error) {
	k, err := c.cluster(name)
	if err == nil && k.Mode == types.AuthenticationModeConfigMap {
		err = eksError(http.StatusBadRequest, "InvalidRequest", "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.")
	}
	return k, err
}

func (c *call) entry(name, principal *string) (*accessEntry, error) {
	k, err := c.withEntries(name)
	if e := k.entries[val(principal)]; e != nil && err == nil {
		return e, nil
	}
	return nil, cmp.Or(err, error(resourceNotFound("The specified principalArn could not be found.")))
}

func checkIdentity(kind string, username *string, groups []string) error {
	name := val(username)
	first := sessionTemplate.FindStringIndex(name)
	switch {
	case kind != "STANDARD" && (username != nil || len(groups) > 0):
		return invalidParameter("A username and groups can be set only for an entry of type STANDARD.")
	case reservedUsername.MatchString(name):
		return invalidParameter("The username must not begin with system:, eks:, aws:, amazon: or iam:.")
	case first != nil && !strings.Contains(name[:first[0]], ":"), strings.Contains(sessionTemplate.ReplaceAllString(name, ""), "{{"):
		return invalidParameter("The username has an invalid template.")
	case slices.ContainsFunc(groups, func(g string) bool { return strings.HasPrefix(g, "system:") || strings.Contains(g, "{{") || g == "" }):
		return invalidParameter("The kubernetes group name is invalid, it cannot start with system:")
	}
	return nil
}

// Other accounts' principals are taken to exist, but for an SSO role without its path.
func (c *call) checkPrincipal(principal, kind string) error {
	m := principalARN.FindStringSubmatch(principal)
	_, exists := c.idOf(c.iam.read(c), principal)
	switch _, node := nodeUsernames[kind]; {
	case m == nil || m[1] != c.opts.Partition || m[2] == c.opts.AccountID && !exists || strings.Contains(principal, ":role/AWSReservedSSO_"):
		return invalidParameter("The specified principalArn is invalid: invalid principal.")
	case strings.Contains(principal, ":role/aws-service-role/"):
		return invalidParameter("The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role")
	case !node && kind != "STANDARD", node && (m[2] != c.opts.AccountID || !strings.HasPrefix(m[3], "role/")):
		return invalidParameter("An entry of type %s needs a role of the cluster's account.", kind)
	}
	return nil
}

func (e *accessEntry) tag(tags map[string]string) error {
	merged := maps.Clone(e.Tags)
	for key, value := range tags {
		if merged[key] = value; key == "" || len(key) > 128 || len(value) > 256 || !tagText.MatchString(key+value) || len(merged) > tagQuota {
			return eksError(http.StatusBadRequest, "BadRequest", "The tag %q is invalid, or there are too many.", key)
		}
	}
	e.Tags = merged
	return nil
}

func (c *call) createAccessEntry(in *eks.CreateAccessEntryInput) (*eks.CreateAccessEntryOutput, error) {
	k, err := c.withEntries(in.ClusterName)
	principal, kind := val(in.PrincipalArn), cmp.Or(val(in.Type), "STANDARD")
	if err := cmp.Or(err, c.checkPrincipal(principal, kind), checkIdentity(kind, in.Username, in.KubernetesGroups), (&accessEntry{AccessEntry: types.AccessEntry{Tags: map[string]string{}}}).tag(in.Tags)); err != nil {
		return nil, err
	}
	switch e := k.entries[principal]; {
	case e != nil && e.token != "" && e.token == val(in.ClientRequestToken):
		return &eks.CreateAccessEntryOutput{AccessEntry: &e.AccessEntry}, nil
	case e != nil:
		return nil, eksError(http.StatusConflict, "ResourceInUse", "The specified access entry resource is already in use on this cluster.")
	case len(k.entries) >= entryQuota:
		return nil, eksError(http.StatusBadRequest, "ResourceLimitExceeded", "The cluster has its limit of %d access entries.", entryQuota)
	}
	e := c.addEntry(k, principal, kind)
	e.token, e.Username, e.KubernetesGroups = val(in.ClientRequestToken), cmp.Or(in.Username, e.Username), append(e.KubernetesGroups, in.KubernetesGroups...)
	return &eks.CreateAccessEntryOutput{AccessEntry: &e.AccessEntry}, e.tag(in.Tags)
}

func (c *call) listAccessEntries(in *eks.ListAccessEntriesInput) (*eks.ListAccessEntriesOutput, error) {
	k, missing := c.withEntries(in.ClusterName)
	arns, next, err := page(c, slices.Sorted(maps.Keys(k.entries)), in.NextToken, in.MaxResults, 100, 100)
	return &eks.ListAccessEntriesOutput{AccessEntries: arns, NextToken: next}, cmp.Or(missing, err)
}

func (c *call) describeAccessEntry(in *eks.DescribeAccessEntryInput) (*eks.DescribeAccessEntryOutput, error) {
	e, err := c.entry(in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	return &eks.DescribeAccessEntryOutput{AccessEntry: &e.AccessEntry}, nil
}

// updateAccessEntry keeps what is omitted, which is the reading that would leave access behind.
func (c *call) updateAccessEntry(in *eks.UpdateAccessEntryInput) (*eks.UpdateAccessEntryOutput, error) {
	e, err := c.entry(in.ClusterName, in.PrincipalArn)
	if err == nil {
		err = checkIdentity(*e.Type, in.Username, in.KubernetesGroups)
	}
	if err != nil {
		return nil, err
	}
	if e.Username = cmp.Or(in.Username, e.Username); in.KubernetesGroups != nil {
		e.KubernetesGroups = in.KubernetesGroups
	}
	return &eks.UpdateAccessEntryOutput{AccessEntry: &e.AccessEntry}, nil
}

func (c *call) deleteAccessEntry(in *eks.DeleteAccessEntryInput) (*eks.DeleteAccessEntryOutput, error) {
	_, err := c.entry(in.ClusterName, in.PrincipalArn)
	if err == nil {
		delete(c.in.clusters[*in.ClusterName].entries, *in.PrincipalArn)
	}
	return &eks.DeleteAccessEntryOutput{}, err
}

func (c *call) associateAccessPolicy(in *eks.AssociateAccessPolicyInput) (*eks.AssociateAccessPolicyOutput, error) {
	e, err := c.entry(in.ClusterName, in.PrincipalArn)
	scope := val(in.AccessScope)
	switch {
	case err != nil:
		return nil, err
	case *e.Type != "STANDARD":
		return nil, invalidParameter("This operation can only be performed on Access Entries with a type of STANDARD.")
	case path.Dir(val(in.PolicyArn)) != path.Dir(c.clusterAdminPolicy()):
		return nil, resourceNotFound("The specified policyArn could not be found.")
	case (scope.Type == types.AccessScopeTypeNamespace) != (len(scope.Namespaces) > 0):
		return nil, invalidParameter("Namespaces go with the scope namespace, and only with it.")
	}
	if _, there := e.policies[*in.PolicyArn]; !there && !c.admin && c.opts.Lag > 0 {
		e.adminSince = c.now.Add(c.opts.Lag)
	}
	e.policies[*in.PolicyArn] = scope
	return &eks.AssociateAccessPolicyOutput{}, nil
}

func (c *call) disassociateAccessPolicy(in *eks.DisassociateAccessPolicyInput) (*eks.DisassociateAccessPolicyOutput, error) {
	e, err := c.entry(in.ClusterName, in.PrincipalArn)
	if err == nil {
		delete(e.policies, val(in.PolicyArn))
	}
	return &eks.DisassociateAccessPolicyOutput{}, err
}

func (c *call) listAssociatedAccessPolicies(in *eks.ListAssociatedAccessPoliciesInput) (*eks.ListAssociatedAccessPoliciesOutput, error) {
	e, err := c.entry(in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	var policies []types.AssociatedAccessPolicy
	for _, arn := range slices.Sorted(maps.Keys(e.policies)) {
		policies = append(policies, types.AssociatedAccessPolicy{PolicyArn: &arn, AccessScope: new(e.policies[arn])})
	}
	policies, next, err := page(c, policies, in.NextToken, in.MaxResults, 100, 100)
	return &eks.ListAssociatedAccessPoliciesOutput{AssociatedAccessPolicies: policies, NextToken: next}, err
}

func (c *call) entryByARN(arn *string) (*accessEntry, error) {
	for _, k := range c.in.clusters {
		for _, e := range k.entries {
			if *e.AccessEntryArn == val(arn) {
				return e, nil
			}
		}
	}
	return nil, eksError(http.StatusNotFound, "NotFound", "The resource %s could not be found.", val(arn))
}

func (c *call) tagResource(in *eks.TagResourceInput) (*eks.TagResourceOutput, error) {
	e, err := c.entryByARN(in.ResourceArn)
	if err == nil {
		err = e.tag(in.Tags)
	}
	return &eks.TagResourceOutput{}, err
}

func (c *call) untagResource(in *eks.UntagResourceInput) (*eks.UntagResourceOutput, error) {
	e, err := c.entryByARN(in.ResourceArn)
	if err == nil {
		e.Tags = without(e.Tags, in.TagKeys...)
	}
	return &eks.UntagResourceOutput{}, err
}
