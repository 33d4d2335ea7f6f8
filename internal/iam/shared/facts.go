package shared

import (
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
)

// kind tells the two things that owners share.
type kind string

const (
	role   kind = "role"
	policy kind = "policy"
)

// wanted is all that a plan needs to know of the request.
type wanted struct {
	Kind kind
	// Spec has only a Name in a Delete.
	Spec  Spec
	Adopt bool
	// BoundaryIsDefault says that none was declared, so the function's gives way to anyone's.
	BoundaryIsDefault bool
	// Former are the policies that the resource listed before.
	Former []string

	// RolledBack is what the request declared that this one rolls back, if the event has to stand in for an undo log.
	RolledBack *Spec
	// Releasing says that the request is to let go of the thing.
	Releasing bool
	plan.Past

	Owner                      ownership.Owner
	InPlace                    bool
	Partition, Region, Account string
	// Lag is how long a read may be stale.
	Lag time.Duration
}

func (w wanted) ownKey() string { return ownerPrefix + w.Owner.ID() }

// String names the thing in messages. The names of undo parameters are made of it too.
func (w wanted) String() string { return "the " + string(w.Kind) + " " + w.Spec.Name }

func (w wanted) policyARN(path, name string) string {
	return iamapi.ARNOfPolicyIn(w.Partition, w.Account, path, name)
}

// facts are what a request has read, with its own writes since.
type facts struct {
	Now time.Time
	// OwnersReadAt is when the owners were read. Their marks are judged as of then.
	OwnersReadAt time.Time

	// Role is zero for a Custom::IamManagedPolicy.
	Role found
	// Policy is the Custom::IamManagedPolicy, or the policy that has the role's name.
	Policy found

	// These are read only where a plan may need them.

	Versions         []iamapi.PolicyVersion
	PolicyUsers      []string // but for the role
	InlinePolicies   []string
	InstanceProfiles []string
	// InlineDocuments are the role's inline policies by name, for a drift check.
	InlineDocuments map[string]policydoc.Document
	// Undo is the owner's undo record, or nil if no read has found it.
	Undo *undoRecord

	// Committed says that the handshake is over, and the thing is being changed. The owners are
	// then not read again, or two Regions with different Updates would undo each other's for ever.
	Committed bool
	// Attachments is nil until the first step that concerns the role's listing.
	Attachments *attachments.Facts

	// PolicyOutdated says that a write has shown the read of the policy to be out of date.
	PolicyOutdated bool
	// PolicyNameTaken says that IAM refused to make the policy, because there is one.
	PolicyNameTaken bool
	// PolicyInUseSince is when IAM first refused to delete the policy.
	PolicyInUseSince time.Time
	// PolicyDropped says that the request has deleted the role's policy, or let go of it.
	PolicyDropped bool

	// AnnouncedOn is the ID of the thing on which the request has put its owner tag.
	AnnouncedOn string

	// Spared stands in for the declaration in a rollback with no undo log. See sparingOthers.
	Spared *Spec
	// Restoration is what a rollback with an undo log is to leave, as of the read before its first write.
	Restoration *restoration
	// Failures are the parts of that rollback that IAM has refused, by name.
	Failures map[string]failure

	Leave leaveFacts
}

// leaveFacts are how far a Delete has got.
type leaveFacts struct {
	// Marked is the furthest standing that it has written or seen.
	Marked standing
	// AbsentSince is when its reads stopped showing its owner tag.
	AbsentSince time.Time
	// AbsenceConfirmed says that they have not shown it for a whole lag, and that Undo was read then.
	AbsenceConfirmed bool
	// UndoSettled says that it has dropped the undo records, after any rollback.
	UndoSettled bool
	// Gone says that a write found the thing deleted.
	Gone bool
	// Failure is the error that ended it after it had marked itself as leaving.
	Failure error
}

// ended reports whether the outcome is settled, so that no read can change it.
func (l leaveFacts) ended() bool { return l.Gone || l.Failure != nil }

func (f *facts) of(k kind) *found {
	if k == role {
		return &f.Role
	}
	return &f.Policy
}

// owned is the thing that carries the owners' tags.
func (f facts) owned(w wanted) found { return *f.of(w.Kind) }

func (f facts) roster(w wanted) roster {
	return roster{tags: f.owned(w).Tags, me: w.ownKey(), now: f.OwnersReadAt}
}

// rolePolicyARN is where the PolicyDocument of the role belongs.
func (f facts) rolePolicyARN(w wanted) string { return w.policyARN(f.Role.Path, f.Role.Name) }

// rolePolicyUnseen reports whether the role lists a policy of its own that no read has shown.
func (f facts) rolePolicyUnseen(w wanted) bool {
	return f.Role.listing().Has(f.rolePolicyARN(w)) && !f.Policy.ofRole() && !f.PolicyDropped
}

// attachmentFacts are those of the role's listing, whether or not a step has concerned it yet.
func (f facts) attachmentFacts() attachments.Facts {
	if f.Attachments != nil {
		return *f.Attachments
	}
	return attachments.Begin(f.Role.snapshot(), f.Now)
}

// asDeclared is the declaration that would leave the thing as it is, in all that w would change.
func (f facts) asDeclared(w wanted) Spec {
	thing := f.owned(w)
	s := Spec{Name: thing.Name, Path: thing.Path, Description: thing.Description, Tags: thing.declaredTags()}
	for key := range w.Spec.Tags {
		if value, there := thing.Tags[key]; there {
			s.Tags[key] = value
		}
	}
	if f.Policy.ofRole() || w.Spec.Policy != nil {
		s.Policy = f.Policy.Document
	}
	if w.Kind == policy {
		return s
	}

	s.Trust = thing.Document
	s.Session = thing.Session
	s.Exclusive = thing.exclusive()
	if w.Spec.Boundary != "" || thing.ownsBoundary() {
		s.Boundary = thing.Boundary
	}
	listing := thing.listing()
	for _, arn := range lists.SortedSet(slices.Concat(thing.Attached, w.Spec.PolicyARNs)) {
		if listing.Wants(arn) && arn != f.Policy.ARN {
			s.PolicyARNs = append(s.PolicyARNs, arn)
		}
	}
	return s
}

// differences describes how the declaration differs from the thing.
func (f facts) differences(w wanted) []string {
	actual := f.asDeclared(w)
	declaredAlike := f.owned(w).fingerprint() == w.Spec.Fingerprint(w.Partition)
	if declaredAlike {
		actual.Exclusive = w.Spec.Exclusive // an Update by the first release leaves that field as it was
	}
	if actual.Policy == nil && declaredAlike {
		actual.Policy = w.Spec.Policy // whoever made the role is about to make its policy
	}
	if w.Kind == policy && w.Spec.Description == "" {
		actual.Description = "" // a policy's cannot be removed
	}
	return w.Spec.aspects(w.Partition).differencesFrom(actual.aspects(w.Partition))
}
