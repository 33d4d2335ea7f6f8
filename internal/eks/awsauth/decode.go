package awsauth

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// maxPolicyBytes bounds the JSON of a mapping's policies. An entry's tags hold
// that, and during a change they hold the earlier policies too.
const maxPolicyBytes = 3000

var (
	policyARN = props.NewFormat(`(arn:aws[a-z-]*:eks::aws:cluster-access-policy/)?[A-Za-z][\w-]{0,127}`,
		"the name or ARN of an EKS access policy, such as AmazonEKSViewPolicy").
		WithExample("AmazonEKSViewPolicy")
	namespacePattern = props.NewFormat(`[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?|([a-z0-9][a-z0-9-]{0,61})?\*`,
		"the name of a namespace, or the start of one followed by *").
		WithExample("example")
)

// DecodeAccess reads what a principal is given: a Type, or a Username and Groups; and AccessPolicies.
func DecodeAccess(o *props.Object, arn string) Mapping {
	o.AtMostOneOf("Type", "Username")
	o.AtMostOneOf("Type", "Groups")
	policies := o.Get("AccessPolicies")
	if kind := o.Get("Type"); kind.IsSet() {
		return decodeNode(kind, policies, arn)
	}
	m := Mapping{ARN: arn, Username: o.Get("Username").Trimmed(), Policies: decodePolicies(policies)}
	for _, item := range o.Get("Groups").List() {
		if group := item.Trimmed(); group != "" && !slices.Contains(m.Groups, group) {
			m.Groups = append(m.Groups, group)
		}
	}
	if _, twice := m.Policies.Named(AdminPolicy); twice && m.InGroup(Masters) {
		policies.Failf("has %s, which is also what the group %s becomes in an access entry; give only one of them",
			AdminPolicy, Masters)
	}
	return m
}

func decodeNode(kind, policies props.Value, arn string) Mapping {
	if arn != "" && !strings.Contains(arn, ":role/") {
		kind.Failf("is for the role of nodes, and %s is no role", arn)
	}
	entryType := kind.Enum(cluster.Linux, cluster.Windows, cluster.Fargate, cluster.Hybrid, cluster.EC2)
	m := NodeMapping(arn, entryType)
	m.Policies = decodePolicies(policies)
	if len(m.Policies) > 0 && !m.EC2 {
		policies.Failf("cannot go with the Type %s; of the types of nodes, only %s takes policies",
			props.Quote(kind.Trimmed()), cluster.EC2)
	}
	return m
}

// decodePolicies sorts what it reads, so that neither order nor spelling makes another declaration.
func decodePolicies(list props.Value) AccessPolicies {
	var policies AccessPolicies
	for _, item := range list.List() {
		item.Object(func(o *props.Object) {
			policy := decodePolicy(o)
			_, twice := policies.Named(policy.Name)
			switch {
			case policy.Name == "": // the item is invalid, and has said so
			case twice:
				item.Failf("has %s a second time; a policy has one scope, so list all its namespaces in one item",
					policy.Name)
			default:
				policies = append(policies, policy)
			}
		})
	}
	raw, _ := json.Marshal(policies) // strings always encode
	if len(raw) > maxPolicyBytes {
		list.Failf("takes %d bytes to record, and an access entry's tags have room for %d; "+
			"cover several namespaces with one pattern, such as team-*", len(raw), maxPolicyBytes)
	}
	return policies.Sorted()
}

func decodePolicy(o *props.Object) AccessPolicy {
	o.Document(policyDocs)
	var policy AccessPolicy
	if arn := o.Require("PolicyArn").Match(policyARN); arn != "" {
		policy.Name = path.Base(arn)
	}
	o.Require("AccessScope").Object(func(scope *props.Object) {
		policy.Namespaces = decodeScope(scope)
	})
	return policy
}

// decodeScope returns no namespaces for the whole cluster.
func decodeScope(o *props.Object) []string {
	o.Document(scopeDocs)
	kind := o.Require("Type")
	scope := kind.Enum("cluster", "namespace")
	list := o.Get("Namespaces")
	namespaces := list.Matches(namespacePattern)
	switch {
	case scope == "cluster" && len(namespaces) > 0:
		list.Failf("cannot go with the Type cluster; to limit the policy to them, write Type: namespace")
	case scope == "namespace" && len(list.List()) == 0:
		kind.Failf("is namespace, which needs at least one item in Namespaces")
	case scope == "namespace":
		return lists.SortedSet(namespaces)
	}
	return nil
}
