package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

const (
	masters            = "system:masters"
	clusterAdminPolicy = "AmazonEKSClusterAdminPolicy"
)

// Mapping is what a test declares for a principal. It works out the access
// that should follow with none of the functions' code.
type Mapping struct {
	Username string
	Groups   []string               // sorted
	Policies []sandbox.AccessPolicy // by name
	// EC2 makes it a node's mapping, which has no Username or Groups.
	EC2 bool
}

// RandomMapping draws a person's mapping. Its scopes often overlap with those of the next.
func RandomMapping(random *rand.Rand) Mapping {
	usernames := []string{"dev", "dev", "dev", "pat"}
	groups := [][]string{nil, nil, {"view"}, {"edit"}, {"edit", "view"}, {masters}}
	scopes := [][]string{nil, {"web"}, {"db"}, {"db", "web"}, {"dev-*"}, {"dev-1", "web"}}
	m := Mapping{Username: usernames[random.IntN(len(usernames))], Groups: groups[random.IntN(len(groups))]}

	names := []string{"AmazonEKSAdminViewPolicy", clusterAdminPolicy, "AmazonEKSEditPolicy", "AmazonEKSViewPolicy"}
	for _, name := range names {
		isTwiceAdmin := name == clusterAdminPolicy && slices.Contains(m.Groups, masters)
		if random.IntN(5) < 2 && !isTwiceAdmin {
			m.Policies = append(m.Policies, sandbox.AccessPolicy{Name: name, Namespaces: scopes[random.IntN(len(scopes))]})
		}
	}
	return m
}

// AutoModeNode is the mapping of an Auto Mode node's role.
func AutoModeNode() Mapping {
	return Mapping{EC2: true, Policies: []sandbox.AccessPolicy{{Name: "AmazonEKSAutoNodePolicy"}}}
}

// Item writes the mapping as an item of Mappings, in YAML.
func (m Mapping) Item(arn string) string {
	members := fmt.Sprintf("Username: %s, Groups: %s", m.Username, yamlList(m.Groups))
	if m.EC2 {
		members = "Type: EC2"
	}
	var policies []string
	for _, policy := range m.Policies {
		scope := "Type: cluster"
		if policy.Namespaces != nil {
			scope = "Type: namespace, Namespaces: " + yamlList(policy.Namespaces)
		}
		policies = append(policies, fmt.Sprintf("{PolicyArn: %s, AccessScope: {%s}}", policy.Name, scope))
	}
	if len(policies) > 0 {
		members += ", AccessPolicies: [" + strings.Join(policies, ", ") + "]"
	}
	return fmt.Sprintf("{Arn: %q, %s}", arn, members)
}

func yamlList(items []string) string { return string(Payload(append([]string{}, items...))) }

// Identity is what the cluster should make of the principal.
func (m Mapping) Identity() sandbox.Identity {
	who := sandbox.Identity{Username: m.Username, Groups: m.Groups, Admin: slices.Contains(m.Groups, masters)}
	if m.EC2 {
		who = sandbox.Identity{Username: "system:node:{{SessionName}}", Groups: []string{"system:nodes"}}
	}
	for _, policy := range m.Policies {
		if policy.Name == clusterAdminPolicy && policy.Namespaces == nil {
			who.Admin = true
		} else {
			who.Policies = append(who.Policies, policy)
		}
	}
	return who
}

// Access is what Cluster.Access should say of the principal.
func (m Mapping) Access() string { return describeAccess(m.Identity()) }

func describeAccess(who sandbox.Identity) string {
	groups := slices.DeleteFunc(slices.Clone(who.Groups), func(group string) bool {
		return group == masters || group == "system:bootstrappers"
	})
	access := fmt.Sprint(who.Username, " ", groups)
	for _, policy := range who.Policies {
		access += " " + policy.String()
	}
	if who.Admin {
		access += " admin"
	}
	return access
}
