package accessentry

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
)

// EditWrites are the API actions that applying an Edit may call.
var EditWrites = []string{
	"eks:CreateAccessEntry", "eks:UpdateAccessEntry", "eks:DeleteAccessEntry",
	"eks:AssociateAccessPolicy", "eks:DisassociateAccessPolicy", "eks:TagResource", "eks:UntagResource",
}

// Changes describes an edit. An entry that is replaced is deleted, and then made.
func (s Edit) Changes(clusterName string) []plan.Change {
	if s.From == nil && s.To == nil {
		return nil
	}
	if s.From != nil && s.To != nil && (s.From.Type != s.To.Type || s.From.ARN != s.To.ARN) {
		return append(Edit{From: s.From}.Changes(clusterName), Edit{To: s.To}.Changes(clusterName)...)
	}
	thing := thingOf(clusterName, cmp.Or(s.To, s.From))
	from := cmp.Or(s.From, &Entry{})
	to := cmp.Or(s.To, &Entry{})
	if s.To == nil || to.Renews { // the foreign policies go too
		from = from.governing(from.Policies)
	}
	changes := slices.Concat(
		renewal(thing, to),
		awsauth.AccessChanges(thing, s.From.identity(), s.To.identity()),
		plan.Compare(thing, "Type", from.nodeType(), to.nodeType()),
		policyChanges(thing, from, to),
	)
	if s.To != nil && !maps.Equal(from.Tags, to.Tags) {
		changes = append(changes, plan.Note(thing, "Tags", tagList(from.Tags), tagList(to.Tags)))
	}
	return changes
}

func thingOf(clusterName string, e *Entry) string {
	return "access entry " + e.ARN + " of " + clusterName
}

// identity is the username and groups that the entry sets. Those of a node follow from its type.
func (e *Entry) identity() *awsauth.Mapping {
	switch {
	case e == nil:
		return nil
	case e.Type != cluster.Standard:
		return &awsauth.Mapping{ARN: e.ARN}
	}
	return &awsauth.Mapping{ARN: e.ARN, Username: e.Username, Groups: e.Groups}
}

func (e *Entry) nodeType() string {
	if e.Type == cluster.Standard {
		return ""
	}
	return e.Type
}

// policyChanges has a change for each policy that comes, goes or gets another scope.
func policyChanges(thing string, from, to *Entry) []plan.Change {
	governed, _ := from.governing(to.Policies).partPolicies()
	before := from.withAdmin(governed)
	after := to.withAdmin(to.Policies)

	var changes []plan.Change
	for _, name := range lists.SortedSet(slices.Concat(before, after).Names()) {
		was, wasThere := before.Named(name)
		is, isThere := after.Named(name)
		if was.Equal(is) {
			continue
		}
		change := plan.Change{Thing: thing, Field: "AccessPolicies", Before: from.word(was), After: to.word(is)}
		if is.MakesAdmin() {
			change.Risks = append(change.Risks, plan.Admin)
		}
		if isThere && (!wasThere || !was.Covers(is)) {
			change.Risks = append(change.Risks, plan.Widens)
		}
		if wasThere && (!isThere || !is.Covers(was)) {
			change.Risks = append(change.Risks, plan.Revokes)
		}
		change.WasAdmin = was.MakesAdmin()
		changes = append(changes, change)
	}
	return changes
}

// word describes one of the entry's policies. It is empty for the zero policy.
func (e *Entry) word(policy awsauth.AccessPolicy) string {
	if policy.MakesAdmin() && !e.governs(AdminPolicy) {
		return AdminPolicy + " (for " + awsauth.Masters + ")"
	}
	return policy.String()
}

func tagList(tags map[string]string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		items = append(items, key+"="+tags[key])
	}
	return strings.Join(items, ", ")
}
