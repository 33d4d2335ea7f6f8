package shared

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// These are the findings of a drift check that no step puts right. Each goes from what is declared to what is there.

// departures are the declared values that the thing does not have.
func (f facts) departures(w wanted) []plan.Change {
	thing := f.owned(w)
	name := string(w.Kind) + " " + thing.Name
	undeclared := lists.Without(thing.Tags.Keys(), w.Spec.Tags.Keys())
	changes := iamapi.TagChanges(name, w.Spec.Tags, thing.Tags.Without(undeclared...))
	if w.Spec.Policy != nil {
		policyName := "policy " + thing.Name
		changes = append(changes,
			policydoc.Changes(policyName, "PolicyDocument", w.Spec.Policy, f.Policy.Document, w.Partition)...)
	}
	if w.Kind == policy {
		return changes
	}

	isAddition := w.BoundaryIsDefault && thing.Boundary != ""
	if !isAddition {
		changes = append(changes, boundaryChanges(name, w.Spec.Boundary, thing.Boundary)...)
	}
	return slices.Concat(
		policydoc.Changes(name, "AssumeRolePolicyDocument", w.Spec.Trust, thing.Document, w.Partition),
		sessionChanges(name, w.Spec.Session, thing.Session),
		plan.Compare(name, "Description", w.Spec.Description, thing.Description),
		attachments.Detached(name, thing.snapshot(), policiesOf(w.Spec, f.rolePolicyARN(w))),
		changes,
	)
}

// onlyLacksTags reports whether all the departures are tags that have been removed.
func onlyLacksTags(departures []plan.Change) bool {
	return lists.All(departures, func(c plan.Change) bool { return strings.HasPrefix(c.Field, "Tags.") && c.After == "" })
}

// additions are what others have put on a role: managed policies, inline policies and a boundary.
func (f facts) additions(w wanted) []plan.Change {
	if w.Kind == policy {
		return nil
	}
	name := "role " + f.Role.Name
	changes := attachments.Additions(name, f.Role.snapshot(), policiesOf(w.Spec, f.rolePolicyARN(w)), attachments.RoleKey)
	for _, inline := range slices.Sorted(maps.Keys(f.InlineDocuments)) {
		changes = append(changes, inlineChanges(name, inline, f.InlineDocuments[inline], w.Partition)...)
	}
	if w.BoundaryIsDefault && f.Role.Boundary != "" {
		changes = append(changes, boundaryChanges(name, w.Spec.Boundary, f.Role.Boundary)...)
	}
	return changes
}

func inlineChanges(thing, name string, document policydoc.Document, partition string) []plan.Change {
	field := "inline policy " + name
	changes := policydoc.Changes(thing, field, nil, &document, partition)
	if len(changes) == 0 || document.Incomplete() { // what could not be read may allow anything
		changes = append(changes, plan.Compare(thing, field, "", plan.Exists, plan.Widens)...)
	}
	return changes
}
