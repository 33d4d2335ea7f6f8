package ownership

import (
	"fmt"
	"slices"
)

// Rules are the two points on which kinds of thing differ.
type Rules struct {
	// UpdateWins lets an owner's Update overrule the other owners. A stack set
	// changes a shared role one Region at a time, so the first must be able to.
	// Without it, owners in different stacks must agree at all times.
	UpdateWins bool
	// UsesForeign lets an owner rely on someone else's thing that is already as
	// declared, without taking it over.
	UsesForeign bool
}

// The rules for each kind of thing.
var (
	// SharedIAM is for roles and managed policies.
	SharedIAM = Rules{UpdateWins: true}
	// Attachment is for one policy on one role.
	Attachment = Rules{UsesForeign: true}
	// ClusterAccess is for a principal's row in aws-auth, or its access entry.
	ClusterAccess = Rules{UsesForeign: true}
	// SyncedStack is for a stack that is kept in step with a source.
	SyncedStack = Rules{UpdateWins: true}
)

// Claim is another owner's hold on a thing.
type Claim struct {
	// Owner is the owner's ID, or a key that ends in it.
	Owner string
	// Agrees says that it does not stand in the way of what is wanted: it declares
	// the same, or has been overruled already.
	Agrees bool
}

// Application is an owner's wish to have a thing as it declares it.
type Application struct {
	// Owner is in the same form as in the claims.
	Owner string
	// Holds says that the owner has a claim already, and has not been evicted.
	Holds bool
	// Adopt is the resource's Adopt property.
	Adopt bool
	// StackIsNew says that the owner's stack is being created.
	StackIsNew bool

	// Foreign says that the thing exists, and that Stackhand neither made nor adopted it.
	Foreign bool
	// Matches says that the thing exists, and is as declared.
	Matches bool
	Others  []Claim
}

// Right is that by which an owner may go on, or the reason why it may not.
type Right string

// The outcomes of Admit.
const (
	// Own lets the owner make the thing, share it or change it.
	Own Right = "own"
	// Use lets the owner rely on a foreign thing, which it must neither change nor remove.
	Use Right = "use"
	// Rename lets a new logical id take over from another in the same stack, and change the thing as
	// that one could have. Its rollback must put the thing back.
	Rename Right = "rename"
	// Adopt takes the thing from whoever made it, or from the owners that disagree.
	Adopt Right = "adopt"
	// RefuseForeign is for a thing that someone else made.
	RefuseForeign Right = "refuse: foreign"
	// RefuseRival is for a thing that another stack declares differently.
	RefuseRival Right = "refuse: rival"
	// RefuseTwin is for a thing that another resource of a new stack declares differently.
	RefuseTwin Right = "refuse: twin"
)

// Admit decides what an owner may do with a thing.
//
//	The thing                                  Without Adopt    With Adopt
//	is missing, or all its owners agree        Own              Own
//	is foreign, and as declared                Use (1)          Use (1)
//	is foreign, and differs                    RefuseForeign    Adopt
//	is declared otherwise by another stack     RefuseRival (2)  Adopt (2)
//	is declared otherwise by the same stack    Rename (3)       Rename (3)
//
//	(1) With UsesForeign. Otherwise as if it differed.
//	(2) With UpdateWins, an owner gets Own, and a new logical id in an owner's stack Rename.
//	(3) An owner that holds it already gets Own. In a stack that is being created
//	    there is nothing to rename, and it is RefuseTwin.
func (r Rules) Admit(a Application) Right {
	if a.StackIsNew && len(a.Twins()) > 0 {
		return RefuseTwin
	}
	overrules := r.UpdateWins && (a.Holds || len(a.Siblings()) > 0)
	if len(a.Rivals()) > 0 && !overrules {
		return adoptOr(a, RefuseRival)
	}
	if a.Foreign {
		if a.Matches && r.UsesForeign {
			return Use
		}
		return adoptOr(a, RefuseForeign)
	}
	someoneDisagrees := slices.ContainsFunc(a.Others, func(c Claim) bool { return !c.Agrees })
	if someoneDisagrees && !a.Holds {
		return Rename
	}
	return Own
}

func adoptOr(a Application, refusal Right) Right {
	if a.Adopt {
		return Adopt
	}
	return refusal
}

// Rivals are the owners in other stacks that want something else. An adoption evicts or outranks them.
func (a Application) Rivals() []string {
	var rivals []string
	for _, other := range a.Others {
		if !other.Agrees && !SameStack(other.Owner, a.Owner) {
			rivals = append(rivals, other.Owner)
		}
	}
	return rivals
}

// Siblings are the other owners in the same stack: this resource under another logical id.
func (a Application) Siblings() []string {
	var siblings []string
	for _, other := range a.Others {
		if SameStack(other.Owner, a.Owner) {
			siblings = append(siblings, other.Owner)
		}
	}
	return siblings
}

// Twins are the siblings that want something else.
func (a Application) Twins() []string {
	var twins []string
	for _, other := range a.Others {
		if !other.Agrees && SameStack(other.Owner, a.Owner) {
			twins = append(twins, other.Owner)
		}
	}
	return twins
}

// TwinError words RefuseTwin.
func TwinError(logicalID, twinLogicalID string) error {
	return fmt.Errorf("%s and %s of this stack declare it differently. Make the two the same, or remove one",
		twinLogicalID, logicalID)
}

// RenameWarning is logged for Rename.
func RenameWarning(thing, oldLogicalID, newLogicalID string) string {
	return fmt.Sprintf("%s is declared differently by %s and %s of this stack, which is taken for a rename: %s wins",
		thing, oldLogicalID, newLogicalID, newLogicalID)
}
