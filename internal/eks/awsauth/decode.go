package awsauth

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// DecodeAccess reads what a principal is given: a Type, or a Username and Groups.
func DecodeAccess(o *props.Object, arn string) Mapping {
	o.AtMostOneOf("Type", "Username")
	o.AtMostOneOf("Type", "Groups")
	if kind := o.Get("Type"); kind.IsSet() {
		if arn != "" && !strings.Contains(arn, ":role/") {
			kind.Failf("is for the role of nodes, and %s is no role", arn)
		}
		return NodeMapping(arn, kind.Enum(cluster.Linux, cluster.Windows, cluster.Fargate, cluster.Hybrid))
	}
	m := Mapping{ARN: arn, Username: o.Get("Username").Trimmed()}
	for _, item := range o.Get("Groups").List() {
		if group := item.Trimmed(); group != "" && !slices.Contains(m.Groups, group) {
			m.Groups = append(m.Groups, group)
		}
	}
	return m
}
