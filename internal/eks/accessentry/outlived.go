package accessentry

import (
	"fmt"
	"time"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/plan"
)

// OlderThan reports whether the entry was made for an earlier principal of the same name.
// EKS binds an entry to its principal's hidden id, so it gives the present one nothing.
func (e *Entry) OlderThan(p Principal) bool {
	planned := e.Created.IsZero()
	return !planned && p.Created.Truncate(time.Second).After(e.Created)
}

// Whom an entry is for, as a plan words it.
const (
	earlierPrincipal = "a deleted principal of this name"
	presentPrincipal = "the present one"
)

// Declared is the mapping that the entry's owners want it to give. It is nil for an entry that has none.
func (e *Entry) Declared() *awsauth.Mapping {
	h := e.Holding()
	if !h.Ours() {
		return nil
	}
	return e.overridden(h.InForce())
}

// outlived reports whether the entry of a declared principal, which may be nil, is older than that principal.
func (d Declaration) outlived(key string, e *Entry) bool {
	return e != nil && e.OlderThan(d.Principals[key])
}

// rejectOutlived is about someone else's entry, which is not ours to make again. It fails a new
// mapping, and only warns of one that is kept or rolled back to.
func (r *Revision) rejectOutlived(e *Entry, d Declaration, key string) error {
	problem := fmt.Errorf("%s has no access: its access entry, which Stackhand did not make, is for %s. "+
		"Delete that entry first", e.ARN, earlierPrincipal)
	if d.Unchanged[key] || d.Direction == plan.Backward {
		r.Warnings = append(r.Warnings, problem.Error())
		return nil
	}
	return problem
}

// renewal is the change of making an entry anew, if it is to be. It gives all that the entry has.
func renewal(thing string, to *Entry) []plan.Change {
	if !to.Renews {
		return nil
	}
	if to.Admin {
		return plan.Compare(thing, "Principal", earlierPrincipal, presentPrincipal, plan.Admin, plan.Widens)
	}
	return plan.Compare(thing, "Principal", earlierPrincipal, presentPrincipal, plan.Widens)
}
