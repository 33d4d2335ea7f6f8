package kubernetes

import (
	"encoding/json"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/base/yamlfile"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/eks"
)

// Identity is what a cluster makes of a caller.
type Identity struct {
	Username string
	Groups   []string // sorted
	// Admin is from system:masters or the cluster-admin access policy.
	Admin bool
	// Policies are the other access policies that are in force, by name.
	Policies []eks.Policy
}

func newIdentity(username string, groups []string) Identity {
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	return Identity{Username: username, Groups: groups, Admin: slices.Contains(groups, "system:masters")}
}

// Can reports whether the caller may do something whatever RBAC says: as an administrator, or by
// an access policy. An empty namespace stands for the whole cluster.
func (who Identity) Can(verb, resource, namespace string) bool {
	return who.Admin || slices.ContainsFunc(who.Policies, func(p eks.Policy) bool {
		return p.Allows(verb, resource, namespace)
	})
}

// Authenticate is a cluster's token webhook. The cluster must exist.
func (s *Service) Authenticate(req *core.Request, clusterName, token string) (Identity, bool) {
	caller, valid := verifyToken(req, token, clusterName)
	if !valid {
		return Identity{}, false
	}
	return s.Identify(req, clusterName, caller)
}

// Identify is what a cluster makes of a principal, with templates left as they
// are. An access entry comes before aws-auth. The cluster must exist.
func (s *Service) Identify(req *core.Request, clusterName, principal string) (Identity, bool) {
	cluster, err := s.eks.Cluster(req.Region, clusterName)
	if err != nil {
		panic(err) // "no access" would let a test with a mistyped name pass
	}
	caller := core.CanonicalARN(principal)
	if access, hasEntry := s.eks.AccessOf(req, clusterName, caller); hasEntry {
		identity := newIdentity(access.Username, access.Groups)
		identity.Admin = access.ClusterAdmin
		identity.Policies = access.Policies
		return identity, true
	}
	if cluster.Mode == ekstypes.AuthenticationModeApi {
		return Identity{}, false
	}
	if identity, mapped := s.objectsOf(req.Region, clusterName).awsAuth().identify(caller); mapped {
		return identity, true
	}
	isCreator := caller == req.AdminARN()
	if isCreator && cluster.Mode == ekstypes.AuthenticationModeConfigMap {
		return newIdentity("kubernetes-admin", []string{"system:masters"}), true
	}
	return Identity{}, false
}

// awsAuth is the aws-auth ConfigMap as the authenticator reads it.
type awsAuth struct {
	rows     map[string]authRow // by lower-case ARN
	accounts []string
}

type authRow struct {
	RoleARN  string
	UserARN  string
	Username string
	Groups   []string

	principal string // the one of the two ARNs that counts in the row's section
}

// awsAuth is empty if there is no such ConfigMap.
func (n store) awsAuth() awsAuth {
	configMap, exists := n[objectKey{resource: "configmaps", namespace: kubeSystem, name: "aws-auth"}]
	if !exists {
		return awsAuth{}
	}
	return configMap.asAWSAuth()
}

// parseAWSAuth ignores what it cannot read. Of two rows for one ARN, the later counts.
func parseAWSAuth(data map[string]string) awsAuth {
	auth := awsAuth{rows: map[string]authRow{}}
	for _, row := range parseRows(data["mapUsers"]) {
		row.principal = row.UserARN
		auth.rows[strings.ToLower(row.principal)] = row
	}
	for _, row := range parseRows(data["mapRoles"]) {
		row.principal = row.RoleARN
		auth.rows[strings.ToLower(row.principal)] = row
	}
	accounts := []byte(data["mapAccounts"])
	if yamlfile.CheckLimits(accounts) == nil {
		_ = yaml.Unmarshal(accounts, &auth.accounts)
	}
	return auth
}

func parseRows(section string) []authRow {
	if yamlfile.CheckLimits([]byte(section)) != nil {
		return nil
	}
	var rows []authRow
	asJSON, _ := k8syaml.YAMLToJSON([]byte(section))
	_ = json.Unmarshal(asJSON, &rows)
	return rows
}

func (a awsAuth) identify(caller string) (Identity, bool) {
	if row, found := a.rows[strings.ToLower(caller)]; found {
		return newIdentity(row.Username, row.Groups), true
	}
	if slices.Contains(a.accounts, accountOf(caller)) {
		return newIdentity(caller, nil), true
	}
	return Identity{}, false
}

func accountOf(principal string) string {
	const accountField = 4 // arn:partition:service:region:account:resource
	fields := strings.Split(principal, ":")
	if len(fields) <= accountField {
		return ""
	}
	return fields[accountField]
}
