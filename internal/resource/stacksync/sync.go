package stacksync

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/source"
)

const (
	// stepLease covers a call to CloudFormation and its retries.
	stepLease = time.Minute
	// fetchLimit bounds a download, which renews no lease.
	fetchLimit = 4 * time.Minute
)

// syncer has one stack to itself.
type syncer struct {
	*record
	env    awsenv.Env
	stacks stack.Client

	// forced has a scheduled sync ignore RetryInterval.
	forced bool
	// rollsBack is for a request that must not fail. If the source is at revertsTo,
	// it takes the stack back to exactly what it was.
	rollsBack bool
	revertsTo string
	adopt     bool

	// settled is the stack as a deployment left it. A later read might be staler.
	settled *stack.Stack
}

// withStack runs work on a stack's state, and saves what became of it. If another
// sync has the stack or takes it meanwhile, the error is errTaken.
func withStack(ctx context.Context, env awsenv.Env, name string, scheduled bool, work func(*syncer) error) error {
	store, err := NewStore(env, env.Getenv(BucketVariable))
	if err != nil {
		return err
	}
	r, err := store.read(ctx, name)
	if err != nil {
		return err
	}
	if r.scheduled = scheduled; r.held(time.Now()) {
		// Once its change set exists, a sync can be carried on by anyone.
		if scheduled || !r.Yields || !strings.HasPrefix(r.Trace.ChangeSet, "arn:") {
			return retry.Again(errTaken)
		}
		if err := r.hold(ctx, stepLease); err != nil {
			return err
		}
	}
	logs.Conceal(ctx, cmp.Or(r.Open, &Attempt{}).Secrets...)
	for _, owner := range r.Owners {
		logs.Conceal(ctx, cmp.Or(owner.Accepted, &Declaration{}).secrets()...)
	}
	s := &syncer{record: r, env: env, stacks: stack.New(env)}
	if err = work(s); errors.Is(err, errTaken) {
		return err
	}
	if ctx.Err() == nil {
		s.notify(ctx)
	}
	return cmp.Or(s.release(ctx), err)
}

// sync brings the stack to the source's present revision, and records how that went.
func (s *syncer) sync(ctx context.Context, d Declaration) error {
	s.Checked, s.Waiting = time.Now(), ""
	if err := s.resume(ctx, d); err != nil || d.Suspend {
		return err
	}
	attempt := Attempt{Recipe: d.recipe()}
	changed, err := s.attempt(ctx, d, &attempt)
	if errors.Is(err, errNotYet) {
		return nil
	}
	return s.conclude(ctx, d, attempt, changed, err)
}

// resume takes up a deployment that was cut off. Its failure is d's only if it was of d.
func (s *syncer) resume(ctx context.Context, d Declaration) error {
	if s.Open == nil {
		return nil
	}
	open, deployment := *s.Open, s.deployment(ctx, d)
	deployment.Abandon = open.Recipe != d.recipe() || d.Suspend
	changed, err := s.deploy(ctx, deployment)
	if errors.Is(err, stack.ErrNothingOpen) {
		s.Open, s.Trace.ChangeSet = nil, ""
		return nil
	}
	if err = s.conclude(ctx, d, open, changed, err); deployment.Abandon && s.Open == nil {
		return nil
	}
	return err
}

// errNotYet ends a scheduled sync that has nothing to record.
var errNotYet = errors.New("not yet")

func (s *syncer) attempt(ctx context.Context, d Declaration, a *Attempt) (changed bool, err error) {
	src, err := source.Open(ctx, s.env, d.Source)
	if err == nil {
		a.Revision, err = src.Resolve(ctx)
	}
	if err != nil {
		return false, err
	}
	if s.Applied.is(a.Revision, a.Recipe) {
		now, err := s.describe(ctx)
		// One that someone else is changing is looked at again when they have finished.
		if err != nil || now.ID == s.Trace.StackID && (stack.Usable(now.Status) || s.scheduled && stack.Busy(now.Status)) {
			return false, err
		}
	}
	if before := s.failure(a.Revision, a.Recipe); s.scheduled && !s.forced && before != nil && !before.retryDue(d, time.Now()) {
		s.forget(func(a Attempt) bool { return a.Revision == "" }) // the source answers again
		return false, errNotYet
	}
	if err := s.awaitStacks(ctx, d, a.Revision); err != nil {
		return false, err
	}

	deployment := s.deployment(ctx, d)
	if err := s.fetch(ctx, src, a, &deployment); err != nil {
		return false, err
	}
	deployment.Description, deployment.Reverts = "Stackhand: "+a.Revision, a.Revision == s.revertsTo
	a.At, a.Secrets = time.Now(), d.secrets()
	s.Open, s.Trace.ChangeSet = new(*a), "stackhand-"+rand.Text()
	return s.deploy(ctx, deployment)
}

func (s *syncer) deployment(ctx context.Context, d Declaration) stack.Deployment {
	return stack.Deployment{Name: s.name, Settings: d.Settings, Adopt: s.adopt, Trace: &s.Trace, Save: func(acting bool) error {
		if acting {
			s.Serial++
		}
		return s.hold(ctx, stepLease)
	}}
}

func (s *syncer) deploy(ctx context.Context, d stack.Deployment) (changed bool, err error) {
	now, changed, err := s.stacks.Deploy(ctx, d)
	if err == nil {
		s.settled = &now
	}
	return changed, err
}

func (s *syncer) describe(ctx context.Context) (stack.Stack, error) {
	if s.settled != nil {
		return *s.settled, nil
	}
	return s.stacks.Describe(ctx, s.name)
}

func (s *syncer) fetch(ctx context.Context, src source.Source, a *Attempt, into *stack.Deployment) error {
	if err := s.hold(ctx, fetchLimit); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	template, revision, err := src.Fetch(limited)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("the download took more than %.0f minutes. Use a smaller source", fetchLimit.Minutes())
	}
	if err != nil {
		return err
	}
	s.HeldUntil = time.Time{} // a shorter lease will do from here
	a.Revision, template = revision, bytes.TrimPrefix(template, []byte("\ufeff"))
	if len(bytes.TrimSpace(template)) == 0 {
		return errors.New("the template is empty")
	}
	if err := stack.CheckPackaged(template); err != nil {
		return err
	}
	if len(template) <= stack.MaxBody {
		into.Body = string(template)
	} else {
		into.URL, err = s.store.putTemplate(ctx, template)
	}
	return err
}

// conclude records an attempt's outcome, and queues the message about it. One that
// was only interrupted has no outcome yet.
func (s *syncer) conclude(ctx context.Context, d Declaration, a Attempt, changed bool, err error) error {
	if err != nil && (ctx.Err() != nil || errors.Is(err, errTaken)) {
		return err
	}
	if _, ended := errors.AsType[stack.Failure](err); ended || err == nil {
		s.Open, s.Trace.ChangeSet = nil, ""
	}
	a.At, a.Secrets = time.Now(), nil
	if err != nil {
		const kept = 4
		if a.Reason = logs.Scrub(ctx, awserr.Explain(err)); s.failure(a.Revision, a.Recipe) == nil {
			s.queue(d, "Failed", a)
		}
		s.forget(func(other Attempt) bool { return other.is(a.Revision, a.Recipe) })
		if s.Failures = append(s.Failures[max(0, len(s.Failures)-kept):], a); a.Revision == "" {
			return err
		}
		return fmt.Errorf("revision %s: %w", a.Revision, err)
	}
	if s.failed() != nil {
		s.queue(d, "Recovered", a)
	} else if changed {
		s.queue(d, "Succeeded", a)
	}
	if s.Failures = nil; !s.Applied.is(a.Revision, a.Recipe) {
		s.Applied = &a
	}
	return nil
}
