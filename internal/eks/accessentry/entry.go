// Package accessentry reads and writes the access entries of an EKS cluster, and
// keeps track of who owns them.
package accessentry

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// AdminPolicy is the access policy that stands in for system:masters.
const AdminPolicy = "AmazonEKSClusterAdminPolicy"

// Entry is an access entry, as it is or as it should be.
type Entry struct {
	ARN      string // of the principal, with its path
	Type     string
	Username string
	Groups   []string
	Admin    bool     // has AdminPolicy over the whole cluster
	Policies []string // the names of any others
	Created  time.Time
	Tags     map[string]string

	id string // the entry's own ARN
}

// Mapping is the row that would give what the entry gives, or will once it is
// finished. It is nil for a nil entry.
func (e *Entry) Mapping() *awsauth.Mapping {
	switch {
	case e == nil:
		return nil
	case e.Type != cluster.Standard:
		return new(awsauth.NodeMapping(e.ARN, e.Type))
	}
	m := &awsauth.Mapping{ARN: e.ARN, Username: e.Username, Groups: slices.Clone(e.Groups)}
	if e.Admin || e.Unfinished() {
		m.Groups = append(m.Groups, awsauth.Masters)
	}
	return m
}

// Gives reports whether the entry gives what a mapping does, and no more.
func (e *Entry) Gives(m *awsauth.Mapping) bool {
	return awsauth.SameAccess(e.Mapping(), m) && (e == nil || len(e.Policies) == 0)
}

// Access describes what the entry, which may be nil, gives.
func (e *Entry) Access() string {
	switch {
	case e == nil:
		return awsauth.Access(nil)
	case e.Type != cluster.Standard:
		return e.Type + " node"
	}
	text := awsauth.Access(&awsauth.Mapping{ARN: e.ARN, Username: e.Username, Groups: e.Groups})
	if e.Admin {
		text += " and " + AdminPolicy
	}
	for _, policy := range e.Policies {
		text += " and " + policy
	}
	return text
}

// ServiceLinked reports whether a role belongs to an AWS service. aws-auth hides
// the path that says so, but IAM keeps the name's prefix for such roles too.
func ServiceLinked(arn string) bool {
	return strings.Contains(arn, ":role/aws-service-role/") || strings.Contains(arn, ":role/AWSServiceRoleFor")
}

// NodeType is the kind of node that a row is for, if it is for one.
func NodeType(m awsauth.Mapping) string {
	kinds := []string{cluster.Linux, cluster.Hybrid}
	if m.InGroup("eks:kube-proxy-windows") {
		kinds[0] = cluster.Windows
	}
	if m.InGroup("system:node-proxier") {
		kinds[1] = cluster.Fargate
	}
	for _, kind := range kinds {
		if m.InGroup(awsauth.Nodes) && m.Username == awsauth.NodeMapping("", kind).Username {
			return kind
		}
	}
	return ""
}

// FromMapping returns the entry for a mapping whose ARN has its path, in a cluster of
// the given account. The error says why there can be none.
func FromMapping(m awsauth.Mapping, account string) (*Entry, error) {
	e := &Entry{ARN: m.ARN, Type: cmp.Or(NodeType(m), cluster.Standard)}
	foreign := awsauth.AccountOf(m.ARN) != account
	switch {
	case m.IsAccount():
		return nil, errors.New("no access entry admits a whole account; map its roles one by one")
	case ServiceLinked(m.ARN):
		return nil, errors.New("only its service can make an entry for a service-linked role")
	case foreign && strings.Contains(m.ARN, ":role/AWSReservedSSO_"):
		return nil, errors.New("an entry needs this SSO role's ARN with its path, which cannot be looked up in another account")
	case e.Type == cluster.Standard:
		e.Username, e.Admin = cmp.Or(m.Username, awsauth.DefaultUsername(m.ARN)), m.InGroup(awsauth.Masters)
		e.Groups = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(m.Groups))), func(g string) bool { return g == awsauth.Masters })
		if err := e.checkIdentity(); err != nil {
			return nil, err
		}
	case foreign || !strings.Contains(m.ARN, ":role/"):
		return nil, errors.New("a node's entry needs a role of the cluster's own account")
	case len(e.Mapping().MissingGroups(m)) > 0:
		return nil, fmt.Errorf("an entry of type %s cannot carry the groups %q", e.Type, e.Mapping().MissingGroups(m))
	}
	return e, nil
}

func (e *Entry) checkIdentity() error {
	prefix, _, prefixed := strings.Cut(e.Username, ":")
	if prefixed && slices.Contains([]string{"system", "eks", "aws", "amazon", "iam"}, prefix) {
		return fmt.Errorf("entries refuse a username that begins with %s:", prefix) //nolint:revive,staticcheck // the colon is part of it
	}
	if strings.Contains(strings.NewReplacer("{{SessionName}}", "", "{{SessionNameRaw}}", "").Replace(e.Username), "{{") {
		return errors.New("entries take no template in a username but {{SessionName}} and {{SessionNameRaw}}")
	}
	if strings.Contains(prefix, "{{") {
		return errors.New("entries need a colon before the template in a username")
	}
	for _, group := range e.Groups {
		if strings.HasPrefix(group, "system:") || strings.Contains(group, "{{") {
			return fmt.Errorf("entries refuse the group %s", props.Quote(group))
		}
	}
	return nil
}
