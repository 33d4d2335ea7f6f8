package awsauth

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// Groups with a meaning of their own.
const (
	Masters = "system:masters"
	Nodes   = "system:nodes"
	// FunctionGroup is the group that stackhand grant gives its rights to.
	FunctionGroup = "stackhand"
)

// PrincipalARN is the format of an ARN that can be mapped.
var PrincipalARN = props.NewFormat(
	`arn:aws[a-z-]*:iam::\d{12}:(root|(role|user)/(\S*/)?[\w+=,.@-]+)`, "the ARN of an IAM role or user").
	WithExample("arn:aws:iam::123456789012:role/example")

// Mapping is what a row or an access entry grants. For an item of mapAccounts, ARN is the account's id.
type Mapping struct {
	ARN      string   `json:"arn"`
	Username string   `json:"username,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	// Policies are left out of the JSON if there are none, as is EC2, since digests of it are stored.
	Policies AccessPolicies `json:"policies,omitempty"`
	// EC2 asks for an entry of type EC2. The username and groups alone are also those of a hybrid node.
	EC2 bool `json:"ec2,omitempty"`
}

// NodeMapping is the standard row for the nodes of an entry type.
func NodeMapping(arn, entryType string) Mapping {
	m := Mapping{ARN: arn, Username: "system:node:{{EC2PrivateDNSName}}", Groups: []string{"system:bootstrappers", Nodes}}
	switch entryType {
	case cluster.Windows:
		m.Groups = append(m.Groups, "eks:kube-proxy-windows")
	case cluster.Fargate:
		m.Username = "system:node:{{SessionName}}"
		m.Groups = append(m.Groups, "system:node-proxier")
	case cluster.Hybrid:
		m.Username = "system:node:{{SessionName}}"
	case cluster.EC2:
		m.Username = "system:node:{{SessionName}}"
		m.EC2 = true
	}
	return m
}

// DefaultUsername is the name that EKS gives a principal whose access entry has none.
func DefaultUsername(arn string) string {
	head, name, isRole := strings.Cut(arn, ":role/")
	if !isRole {
		return arn
	}
	return strings.Replace(head, ":iam:", ":sts:", 1) + ":assumed-role/" + path.Base(name) + "/{{SessionName}}"
}

// WithoutPath is an ARN as aws-auth must have it: a caller's role is known
// without its path, and a user with it.
func WithoutPath(arn string) string {
	if head, name, isRole := strings.Cut(arn, ":role/"); isRole {
		return head + ":role/" + path.Base(name)
	}
	return arn
}

// KeyOf is the same for every spelling of a principal.
func KeyOf(arn string) string { return WithoutPath(strings.ToLower(arn)) }

// AccountOf is the account in an ARN. It is empty for anything else.
func AccountOf(arn string) string {
	const accountField = 4
	fields := strings.Split(arn, ":")
	if len(fields) <= accountField {
		return ""
	}
	return fields[accountField]
}

// IsAccount reports whether the mapping is an item of mapAccounts.
func (m Mapping) IsAccount() bool { return !strings.Contains(m.ARN, ":") }

// InGroup reports whether the mapping has a group.
func (m Mapping) InGroup(group string) bool { return slices.Contains(m.Groups, group) }

// MissingGroups returns the groups of other that m does not have.
func (m Mapping) MissingGroups(other Mapping) []string {
	return slices.DeleteFunc(slices.Clone(other.Groups), m.InGroup)
}

// SameAccess reports whether two mappings, either of which may be nil, grant the same.
func SameAccess(a, b *Mapping) bool {
	if a == nil || b == nil {
		return a == b
	}
	one := a.AdminAsGroup()
	other := b.AdminAsGroup()
	sameGroups := len(one.MissingGroups(other)) == 0 && len(other.MissingGroups(one)) == 0
	return one.Username == other.Username && sameGroups && one.EC2 == other.EC2 && one.Policies.Equal(other.Policies)
}

// Access describes what a mapping, which may be nil, grants.
func Access(m *Mapping) string {
	switch {
	case m == nil:
		return "nothing"
	case m.IsAccount():
		return "the whole account"
	}
	text := fmt.Sprintf("username %q with groups %q", m.Username, m.Groups)
	if m.EC2 {
		text = cluster.EC2 + " node"
	}
	for _, policy := range m.Policies {
		text += " and " + policy.String()
	}
	return text
}
