package stacksync

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// State is all that is stored of one synced stack.
type State struct {
	Format int `json:"format"`
	// Owners are in the order that they were accepted. The last one's declaration is in force.
	Owners []Owner     `json:"owners"`
	Trace  stack.Trace `json:"trace"`

	// Open is the deployment whose change set Trace names.
	Open    *Attempt `json:"open,omitempty"`
	Applied *Attempt `json:"applied,omitempty"`
	// Failures are the different things that have failed since the last success, the latest last.
	Failures []Attempt `json:"failures,omitempty"`
	// Waiting says which stack the last sync waited for.
	Waiting string    `json:"waiting,omitempty"`
	Checked time.Time `json:"checked,omitzero"`
	// Outbox has the notifications that have not been sent yet.
	Outbox []Notification `json:"outbox,omitempty"`

	// Serial forces a write, which is how a sync learns that it has lost the stack.
	Serial    int       `json:"serial,omitempty"`
	Holder    string    `json:"holder,omitempty"`
	HeldUntil time.Time `json:"heldUntil,omitzero"`
	// Yields says that the holder is a scheduled sync, which a request need not wait out.
	Yields bool `json:"yields,omitempty"`
}

// Owner is a resource that syncs the stack.
type Owner struct {
	ID        string `json:"id"`
	Stack     string `json:"stack"`
	LogicalID string `json:"logicalId"`
	// Accepted is the declaration of its last request that succeeded, if one has.
	Accepted   *Declaration `json:"accepted,omitempty"`
	AcceptedAt time.Time    `json:"acceptedAt,omitzero"`
	// Previous is the digest of the one before that, which had reached PreviousRevision.
	Previous         string `json:"previous,omitempty"`
	PreviousRevision string `json:"previousRevision,omitempty"`
	// EvictedBy is the owner that has adopted the stack from this one.
	EvictedBy string `json:"evictedBy,omitempty"`
	// WaitFor is from its last request, whatever became of that.
	WaitFor []string `json:"waitFor,omitempty"`
}

// Attempt is one try at a revision.
type Attempt struct {
	Revision string    `json:"revision,omitempty"`
	Recipe   string    `json:"recipe"`
	At       time.Time `json:"at"`
	Reason   string    `json:"reason,omitempty"`
	// Secrets are what a later sync must mask, if it is the one to see an open attempt fail.
	Secrets []string `json:"secrets,omitempty"`
}

func (a *Attempt) is(revision, recipe string) bool {
	return a != nil && a.Revision == revision && a.Recipe == recipe
}

// failed is the last attempt, if it failed.
func (s *State) failed() *Attempt {
	if len(s.Failures) == 0 {
		return nil
	}
	return &s.Failures[len(s.Failures)-1]
}

func (s *State) failure(revision, recipe string) *Attempt {
	if i := slices.IndexFunc(s.Failures, func(a Attempt) bool { return a.is(revision, recipe) }); i >= 0 {
		return &s.Failures[i]
	}
	return nil
}

func (s *State) forget(gone func(Attempt) bool) { s.Failures = slices.DeleteFunc(s.Failures, gone) }

func (s *State) owner(id string) *Owner {
	if i := slices.IndexFunc(s.Owners, func(o Owner) bool { return o.ID == id }); i >= 0 {
		return &s.Owners[i]
	}
	return nil
}

func (s *State) drop(id string) {
	s.Owners = slices.DeleteFunc(s.Owners, func(o Owner) bool { return o.ID == id })
}

// inForce is the declaration that the schedule follows, or nil.
func (s *State) inForce() *Declaration {
	for _, o := range slices.Backward(s.Owners) {
		if o.Accepted != nil && o.EvictedBy == "" {
			return o.Accepted
		}
	}
	return nil
}

func (s *State) held(now time.Time) bool { return s.Holder != "" && now.Before(s.HeldUntil) }

// tickPeriod is how often the template's schedule sends Sync.
const tickPeriod = time.Minute

// elapsed allows for a tick coming a little early, which would otherwise cost a whole period.
func elapsed(since, now time.Time, d time.Duration) bool { return now.Sub(since) >= d-tickPeriod/2 }

// due reports whether a tick should start a sync.
func (s *State) due(now time.Time) bool {
	d := s.inForce()
	switch {
	case s.held(now):
		return false
	case s.Open != nil, len(s.Outbox) > 0 && elapsed(s.Checked, now, 5*tickPeriod):
		return d != nil
	case d == nil || d.Suspend:
		return false
	case s.Waiting != "", s.Applied != nil && s.Applied.Recipe != d.recipe() && s.failed() == nil: // a rollback ran out of time
		return true
	}
	return d.Interval > 0 && (elapsed(s.Checked, now, d.Interval) || s.failed() != nil && s.failed().retryDue(*d, now))
}

func (a *Attempt) retryDue(d Declaration, now time.Time) bool {
	return elapsed(a.At, now, cmp.Or(d.RetryInterval, d.Interval))
}

// Status is a synced stack, as stackhand status and the Sync action report it.
type Status struct {
	StackName string
	// State is Ready, Syncing, Waiting, Failed or Suspended.
	State                 string
	LastAppliedRevision   string    `json:",omitempty"`
	LastAttemptedRevision string    `json:",omitempty"`
	Reason                string    `json:",omitempty"`
	LastChecked           time.Time `json:",omitzero"`
}

func (s *State) status(name string) Status {
	applied, last := cmp.Or(s.Applied, &Attempt{}), cmp.Or(s.Open, s.failed(), s.Applied, &Attempt{})
	status := Status{name, "Ready", applied.Revision, last.Revision, last.Reason, s.Checked}
	switch d := s.inForce(); {
	case s.Open != nil && s.failed().is(s.Open.Revision, s.Open.Recipe) && !s.held(time.Now()):
		status.State, status.Reason = "Failed", s.failed().Reason
	case s.Open != nil:
		status.State = "Syncing"
	case d != nil && d.Suspend:
		status.State = "Suspended"
	case s.Waiting != "":
		status.State, status.Reason = "Waiting", s.Waiting
	case s.failed() != nil:
		status.State = "Failed"
	case s.Applied == nil:
		status.State = "Syncing"
	}
	return status
}
