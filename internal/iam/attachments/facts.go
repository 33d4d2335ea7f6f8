// Package attachments keeps the managed policies that several owners want on one role.
//
// A policy is listed in a tag before it is attached, and marked outgoing before it is
// detached; each time the writer reads until it sees its own tag. So of one owner that adds
// a policy and another that drops it, either the second sees that the policy is wanted and
// leaves it, or the first sees it going, waits, and attaches it again. docs/iam-protocol.md
// goes through the cases.
package attachments

import (
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
)

// Declaration is the policies that one owner wants on a role.
type Declaration struct {
	RoleName   string
	PolicyARNs []string
	// Exclusive detaches all else, but for Keep and what other owners list.
	Exclusive bool
	Keep      []string
}

// Wanted is all that a plan needs to know of the request.
type Wanted struct {
	Declaration
	// Key is the tag that holds the owner's listing.
	Key string
	// Names go into that tag.
	Names Names
	// Former are policies that the owner may have attached, whatever a stale list says.
	Former []string
	// Lag is how long a read may be stale.
	Lag time.Duration
	// Restoration is set in a rollback that has an undo log. See Restoration.Of.
	Restoration *Restoration
	// LeaveDetached are wanted policies that are listed but not attached, since a rollback repairs no drift.
	LeaveDetached []string
	// Checking says that the request is a drift check, to which a tag that has gone is a visible change.
	Checking bool
	// Recorded is what the owner's earlier plans left in its record.
	Recorded iamapi.Holds
}

// Snapshot is a role's tags and managed policies.
type Snapshot struct {
	// ID tells the role from a later one of the same name.
	ID       string
	Tags     iamapi.Tags
	Attached []string
}

// IsAttached ignores letter case, as IAM does.
func (s Snapshot) IsAttached(arn string) bool {
	return slices.ContainsFunc(s.Attached, func(other string) bool { return strings.EqualFold(arn, other) })
}

// Facts are what a request has read of a role's policies, and what it has written.
type Facts struct {
	Now time.Time
	// First is the role as the request found it.
	First Snapshot
	// Role is the latest read that was not known to be stale, with the request's writes since.
	Role Snapshot
	// LastWritten is the listing as the request last wrote it.
	LastWritten string

	// ListedAt is when it listed the wanted policies.
	ListedAt time.Time
	// Contested says that a read showed its listing, and another owner dropping a wanted policy.
	Contested bool
	// SeenGoing are wanted policies that Stackhand had attached, and that another owner was dropping.
	SeenGoing []string
	// ClearAt is when a read showed its listing, and no other owner to wait for.
	ClearAt time.Time
	// Rechecked says that the attached policies were listed again, a whole lag after ClearAt.
	Rechecked bool

	// Outgoing are the policies that it marked as such, at MarkedAt.
	Outgoing []string
	MarkedAt time.Time
	// MarksRead says that a read has shown those marks, or was too late to be stale.
	MarksRead bool

	// Attaches and Detaches are the policies for which it has made those calls.
	Attaches, Detaches []string
	// QuotaError is IAM's refusal of the latest attachment, if the role was full.
	QuotaError error
	// QuotaRefusals counts those refusals since an attachment last succeeded.
	QuotaRefusals int
	// Freed were detached to make room, and Swapped attached since. A failure reverses both.
	Freed, Swapped []string
	// Refusals are IAM's errors for each policy that a rollback has tried to give back.
	Refusals map[string][]error
}

// Begin returns the facts of a request that has read the role once, and written nothing.
func Begin(role Snapshot, now time.Time) Facts {
	return Facts{Now: now, First: role, Role: role}
}

// unsure are the wanted policies that another owner could detach without knowing of this one.
func (f Facts) unsure(w Wanted) []string {
	mine := ListingIn(f.First.Tags, w.Key)
	others := OtherListings(f.First.Tags, w.Key)
	return lists.Filter(w.PolicyARNs, func(arn string) bool { return !mine.Wants(arn) || others.drop(arn) })
}

// ours are the wanted policies that are Stackhand's to detach some day. The rest were there before.
func (f Facts) ours(w Wanted) []string {
	return lists.Filter(lists.Without(w.PolicyARNs, w.LeaveDetached), func(arn string) bool {
		if w.Restoration != nil && !slices.Contains(w.Restoration.attach, arn) {
			return false // it is only listed again
		}
		marked := hasMarker(f.First.Tags, arn) || w.recallsMarker(markerKey(arn))
		thereBefore := f.First.IsAttached(arn) && !marked
		wentSince := slices.Contains(f.SeenGoing, arn) || !f.Role.IsAttached(arn)
		application := ownership.Application{Foreign: thereBefore && !wentSince, Matches: true}
		return ownership.Attachment.Admit(application) == ownership.Own
	})
}

// needsRecheck reports whether a policy seems to be someone else's. A stale list
// that still shows it after a detachment would look the same.
func (f Facts) needsRecheck(w Wanted) bool {
	if f.Rechecked || w.Lag == 0 {
		return false
	}
	foreign := lists.Without(f.unsure(w), f.ours(w))
	return slices.ContainsFunc(foreign, func(arn string) bool { return !hasMarker(f.Role.Tags, arn) })
}

func (f Facts) awaitsListing() bool { return !f.ListedAt.IsZero() && f.ClearAt.IsZero() }

func (f Facts) awaitsMarks() bool { return !f.MarkedAt.IsZero() && !f.MarksRead }

// afterListingRead takes in tags that were read in order to see the request's own listing.
func (f Facts) afterListingRead(tags iamapi.Tags, w Wanted) Facts {
	going := lists.Filter(w.PolicyARNs, OtherListings(tags, w.Key).drop)
	goingOfOurs := lists.Filter(going, func(arn string) bool { return hasMarker(tags, arn) })
	f.SeenGoing = lists.SortedSet(slices.Concat(f.SeenGoing, goingOfOurs))
	if !lists.All(w.PolicyARNs, ListingIn(tags, w.Key).Wants) {
		return f
	}
	f.Contested = len(going) > 0
	// An owner that has been detaching for longer is dead. If it comes back, it looks again.
	if f.Contested && f.Now.Sub(f.ListedAt) < retry.Propagation {
		return f
	}
	f.Role.Tags = tags
	f.ClearAt = f.Now
	return f
}

// afterMarksRead takes in tags that were read in order to see the request's outgoing marks.
func (f Facts) afterMarksRead(tags iamapi.Tags, w Wanted) Facts {
	shown := lists.All(f.Outgoing, ListingIn(tags, w.Key).drops)
	if !shown && f.Now.Sub(f.MarkedAt) < w.Lag {
		return f
	}
	f.Role.Tags = tags
	f.MarksRead = true
	return f
}

// leaving are the policies that this owner has a reason to detach.
func (f Facts) leaving(w Wanted) []string {
	mine := ListingIn(f.Role.Tags, w.Key)
	others := OtherListings(f.Role.Tags, w.Key)
	mayGo := func(arn string) bool {
		unlisted := f.Role.IsAttached(arn) && !others.Want(arn)
		return mine.Has(arn) || w.Exclusive && unlisted
	}
	if w.Restoration != nil {
		return lists.Filter(w.Restoration.unlist, mayGo)
	}
	staying := Listing{}.with(slices.Concat(w.PolicyARNs, w.Keep), wanted)
	return lists.Filter(lists.SortedSet(slices.Concat(f.Role.Attached, w.Former)), func(arn string) bool {
		return !staying.Has(arn) && mayGo(arn)
	})
}

// detachable are the outgoing policies that nobody else wants, that were not
// there before, and that the request has yet to detach.
func (f Facts) detachable(w Wanted) []string {
	mine := ListingIn(f.Role.Tags, w.Key)
	others := OtherListings(f.Role.Tags, w.Key)
	return lists.Filter(lists.Without(f.Outgoing, f.Detaches), func(arn string) bool {
		departure := ownership.Departure{Holds: mine.drops(arn), Origin: ownership.Found, OthersStay: others.Want(arn)}
		if w.Exclusive || hasMarker(f.Role.Tags, arn) {
			departure.Origin = ownership.Made
		}
		return ownership.Release(departure) == ownership.Remove
	})
}
