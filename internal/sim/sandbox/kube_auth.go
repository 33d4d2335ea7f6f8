package sandbox

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"
)

// Who a cluster takes a caller for is worked out here with no code of the
// functions, so that tests can hold their plans against it.

// Identity is what a cluster makes of a caller.
type Identity struct {
	Username string
	Groups   []string // sorted
	// Admin is from system:masters or the cluster-admin access policy.
	Admin bool
}

var stsHost = regexp.MustCompile(`^sts(-fips)?(\.[a-z0-9-]+)?\.amazonaws\.com(\.cn)?$`)

func tokenURL(token string) (*url.URL, error) {
	encoded, prefixed := strings.CutPrefix(token, "k8s-aws-v1.")
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(token) > 4096 {
		return nil, errors.New("not a k8s-aws-v1 token")
	}
	return url.Parse(string(raw))
}

func accessKeyOf(u *url.URL) (key, region string) {
	scope := append(strings.Split(u.Query().Get("X-Amz-Credential"), "/"), "", "")
	return scope[0], scope[2]
}

// verify checks a token as the authenticator and STS do, and returns its caller.
func (c *call) verify(token, clusterName string) (string, error) {
	u, err := tokenURL(token)
	if err != nil {
		return "", err
	}
	query := u.Query()
	signed, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	if err != nil || c.now.Sub(signed) > 15*time.Minute || u.Scheme != "https" || !stsHost.MatchString(u.Host) || u.Path != "/" ||
		strings.HasSuffix(u.Host, ".cn") != (c.opts.Partition == "aws-cn") || query.Get("Action") != "GetCallerIdentity" || query.Get("X-Amz-Expires") == "" {
		return "", errors.New("the token is not a current request to STS")
	}
	unsigned := *u
	unsigned.RawQuery = url.Values{"Action": query["Action"], "Version": query["Version"], "X-Amz-Expires": query["X-Amz-Expires"]}.Encode()
	key, region := accessKeyOf(u)
	const emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	expected, _, err := v4.NewSigner().PresignHTTP(context.Background(),
		aws.Credentials{AccessKeyID: key, SecretAccessKey: SecretKey, SessionToken: query.Get("X-Amz-Security-Token")},
		&http.Request{Method: http.MethodGet, URL: &unsigned, Header: http.Header{"X-K8s-Aws-Id": {clusterName}}}, emptyHash, "sts", region, signed)
	if err != nil || !strings.Contains(expected, "X-Amz-Signature="+query.Get("X-Amz-Signature")) || len(query.Get("X-Amz-Signature")) != 64 {
		return "", errors.New("the token is not signed for this cluster")
	}
	return c.principal(key), nil
}

// Authenticate is the cluster's token webhook.
func (a *Account) Authenticate(region, name, token string) (Identity, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &call{Account: a, in: a.region(region), now: time.Now(), admin: true}
	caller, err := c.verify(token, name)
	if err != nil {
		return Identity{}, false
	}
	return c.identify(c.in.clusters[name], caller)
}

// Identify is what a cluster would make of a principal, with templates left as they are.
func (a *Account) Identify(region, name, principal string) (Identity, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &call{Account: a, in: a.region(region), now: time.Now(), admin: true}
	c.advance()
	return c.identify(c.in.clusters[name], principal)
}

// canonical is a caller as the authenticator knows it: a role, without path or session.
func canonical(principal string) string {
	if head, rest, session := strings.Cut(principal, ":assumed-role/"); session {
		return strings.Replace(head, ":sts:", ":iam:", 1) + ":role/" + path.Dir(rest)
	}
	if head, rest, isRole := strings.Cut(principal, ":role/"); isRole {
		return head + ":role/" + path.Base(rest)
	}
	return principal
}

var nodeGroups = map[string][]string{
	"EC2_LINUX": {}, "HYBRID_LINUX": {}, "EC2_WINDOWS": {"eks:kube-proxy-windows"}, "FARGATE_LINUX": {"system:node-proxier"},
}

func newIdentity(username string, groups []string) (Identity, bool) {
	groups = slices.Compact(slices.Sorted(slices.Values(groups)))
	return Identity{username, groups, slices.Contains(groups, "system:masters")}, true
}

func (c *call) identify(k *cluster, principal string) (Identity, bool) {
	caller := canonical(principal)
	for arn, e := range k.entries {
		if id, _ := c.idOf(c.iam.latest(), arn); !strings.EqualFold(canonical(arn), caller) || id != e.principalID {
			continue
		}
		groups := e.KubernetesGroups
		if extra, node := nodeGroups[*e.Type]; node {
			groups = append([]string{"system:bootstrappers", "system:nodes"}, extra...)
		}
		identity, _ := newIdentity(*e.Username, groups)
		identity.Admin = e.policies[c.clusterAdminPolicy()].Type == types.AccessScopeTypeCluster && !c.now.Before(e.adminSince)
		return identity, true
	}
	if k.Mode == types.AuthenticationModeApi {
		return Identity{}, false
	}
	if identity, mapped := val(k.objects["configmaps/aws-auth"]).mapped(caller); mapped {
		return identity, true
	}
	if caller == c.principal(adminKey) && k.Mode == types.AuthenticationModeConfigMap {
		return newIdentity("kubernetes-admin", []string{"system:masters"})
	}
	return Identity{}, false
}

type authRow struct {
	RoleARN, UserARN, Username string
	Groups                     []string
}

// authRows are the rows of a section, with the ARN that counts there in RoleARN.
func authRows(section, text string) (rows []authRow) {
	raw, _ := k8syaml.YAMLToJSON([]byte(text))
	_ = json.Unmarshal(raw, &rows)
	for i := range rows {
		if section == "mapUsers" {
			rows[i].RoleARN = rows[i].UserARN
		}
	}
	return rows
}

type authTable struct {
	rows     map[string]authRow
	accounts []string
}

func newAuthTable(data map[string]string) *authTable {
	t := &authTable{rows: map[string]authRow{}}
	for _, section := range []string{"mapUsers", "mapRoles"} {
		for _, row := range authRows(section, data[section]) {
			t.rows[strings.ToLower(row.RoleARN)] = row
		}
	}
	_ = yaml.Unmarshal([]byte(data["mapAccounts"]), &t.accounts)
	return t
}

func (o kubeObject) mapped(caller string) (Identity, bool) {
	if o.table == nil {
		return Identity{}, false
	}
	table := o.table()
	if row, found := table.rows[strings.ToLower(caller)]; found {
		return newIdentity(row.Username, row.Groups)
	}
	if slices.Contains(table.accounts, append(strings.Split(caller, ":"), "", "", "", "")[4]) {
		return newIdentity(caller, nil)
	}
	return Identity{}, false
}

// permits is RBAC within kube-system, for bindings to groups.
func (k *cluster) permits(who Identity, verb, resource, name string) bool {
	for _, binding := range k.objects {
		if !slices.ContainsFunc(binding.Subjects, func(s kubeSubject) bool { return s.Kind == "Group" && slices.Contains(who.Groups, s.Name) }) {
			continue
		}
		for _, rule := range val(k.objects["roles/"+binding.RoleRef.Name]).Rules {
			if slices.Contains(rule.Verbs, verb) && slices.Contains(rule.Resources, resource) && (rule.ResourceNames == nil || slices.Contains(rule.ResourceNames, name)) {
				return true
			}
		}
	}
	return who.Admin
}
