package shared

import (
	"slices"

	"github.com/stackhand/stackhand/internal/base/lists"
)

// sparingOthers is for a rollback with no undo log, which has only the event's properties to go by. A value that
// is not what the rolled-back request declared was not written by that request, and so stays.
func (f facts) sparingOthers(w wanted) Spec {
	spec := w.Spec
	failed := w.RolledBack
	if f.Policy.Exists && spec.Policy != nil && failed.Policy != nil {
		if !sameDocument(f.Policy.Document, failed.Policy, w.Partition) {
			spec.Policy = f.Policy.Document
		}
	}
	if w.Kind == policy {
		return spec
	}
	if !sameDocument(f.Role.Document, failed.Trust, w.Partition) {
		spec.Trust = f.Role.Document
	}
	if f.Role.ownsBoundary() && f.Role.Boundary != failed.Boundary {
		spec.Boundary = f.Role.Boundary
	}
	listed := lists.Filter(slices.Concat(f.Role.Attached, spec.PolicyARNs), func(arn string) bool {
		return f.Role.listing().Wants(arn) && arn != f.rolePolicyARN(w)
	})
	added := lists.Without(failed.PolicyARNs, spec.PolicyARNs)
	removed := lists.Without(spec.PolicyARNs, failed.PolicyARNs)
	spec.PolicyARNs = lists.SortedSet(slices.Concat(lists.Without(listed, added), removed))
	return spec
}
