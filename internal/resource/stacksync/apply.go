package stacksync

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/cfn/stack"
)

const (
	// stepLease covers a call to CloudFormation and its retries.
	stepLease = time.Minute
	// fetchLimit bounds a download, which renews no lease.
	fetchLimit = 4 * time.Minute
)

// apply makes one step's calls. If another sync has taken the stack, the error is errTaken.
func (s *syncer) apply(ctx context.Context, a action) error {
	limited, cancel := s.limit(ctx, a.InRollback)
	defer cancel()
	err := s.perform(limited, a)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errTaken):
		s.record = nil
		s.facts = facts{}
	case ctx.Err() != nil:
		s.interrupted = err
	case a.InRollback && !retry.IsAgain(err):
		s.facts.Skipped = err
		return retry.Againf("going on without the stack")
	}
	return err
}

func (s *syncer) perform(ctx context.Context, a action) error {
	switch a.Kind {
	case amendState:
		s.record.amend(a.State)
		return nil
	case holdLease:
		return s.hold(ctx, a.State)
	case commitState:
		return s.commit(ctx, a.State)
	case removeState:
		return s.record.remove(ctx)
	case resumeDeployment, abandonDeployment:
		return s.resume(ctx, a)
	case deployRevision:
		return s.deploy(ctx, a)
	case destroyStack:
		return s.stacks.DeleteDescribed(ctx, a.Deletion, func() error { return s.record.hold(ctx, stepLease) })
	}
	return fmt.Errorf("internal error: unknown action %q", a.Kind)
}

// hold stores the state. What other stacks show counts only if it is read after
// that: of two that come to wait for each other, at least one then sees the cycle.
func (s *syncer) hold(ctx context.Context, next State) error {
	s.waited = s.waited || next.Waiting != s.record.Waiting
	s.record.amend(next)
	clear(s.facts.OtherStates)
	clear(s.facts.OtherStacks)
	return s.record.hold(ctx, stepLease)
}

// commit stores the job's result, and keeps the lease only to send notifications.
func (s *syncer) commit(ctx context.Context, next State) error {
	before := s.record.clone()
	s.record.amend(next)
	var err error
	if len(next.Outbox) > 0 {
		err = s.record.hold(ctx, stepLease)
	} else {
		err = s.record.release(ctx)
	}
	if err != nil {
		s.record.amend(before) // the declaration of a request that fails must not come into force
	}
	return err
}

// resume takes up a deployment that was cut off.
func (s *syncer) resume(ctx context.Context, a action) error {
	open := *s.record.Open
	deployment := s.deployment(ctx, a)
	deployment.Abandon = a.Kind == abandonDeployment
	changed, err := s.runDeployment(ctx, deployment)
	if errors.Is(err, stack.ErrNothingOpen) {
		s.record.closeDeployment()
		return retry.Again(err)
	}
	err = s.recordOutcome(ctx, a.Declaration, open, changed, err)
	if deployment.Abandon && s.record.Open == nil {
		return nil // the failure of an older declaration is not this job's
	}
	return err
}

func (s *syncer) deploy(ctx context.Context, a action) error {
	attempt := Attempt{Revision: a.Revision, InputsDigest: a.Declaration.inputsDigest()}
	deployment := s.deployment(ctx, a)
	template, revision, err := s.fetch(ctx, a.Declaration.Source.Path)
	if err == nil {
		attempt.Revision = revision // the source may have moved on since it was asked
		err = s.attachTemplate(ctx, template, &deployment)
	}
	if err != nil {
		return s.recordOutcome(ctx, a.Declaration, attempt, false, err)
	}
	deployment.Description = "Stackhand: " + revision
	deployment.Reverts = revision == a.RevertsTo
	deployment.NewChangeSet = true

	attempt.At = time.Now()
	attempt.Secrets = a.Declaration.secrets()
	s.record.Open = new(attempt)
	s.record.Trace.ChangeSet = "stackhand-" + rand.Text()
	changed, err := s.runDeployment(ctx, deployment)
	s.facts.Deployed = err == nil
	return s.recordOutcome(ctx, a.Declaration, attempt, changed, err)
}

func (s *syncer) deployment(ctx context.Context, a action) stack.Deployment {
	return stack.Deployment{
		Name:     s.name,
		Settings: a.Declaration.Settings,
		Adopt:    a.Adopt,
		Trace:    &s.record.Trace,
		Save: func(acting bool) error {
			if acting {
				s.record.Serial++
			}
			return s.record.hold(ctx, stepLease)
		},
	}
}

func (s *syncer) runDeployment(ctx context.Context, d stack.Deployment) (changed bool, err error) {
	s.facts.Stack = nil
	s.facts.Outputs = nil
	settled, changed, err := s.stacks.Deploy(ctx, d)
	if err == nil {
		s.facts.Stack = &reading[stack.Stack]{Value: settled}
	}
	return changed, err
}

func (s *syncer) fetch(ctx context.Context, path string) (template []byte, revision string, err error) {
	if err := s.record.hold(ctx, fetchLimit); err != nil {
		return nil, "", err
	}
	limited, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	files, revision, err := s.source.Fetch(limited)
	if err == nil {
		defer files.Close()
		template, err = files.Read(limited, path)
	}
	tooSlow := ctx.Err() == nil && limited.Err() != nil
	if err != nil && tooSlow {
		return nil, "", fmt.Errorf("the download took more than %.0f minutes. Use a smaller source", fetchLimit.Minutes())
	}
	if err != nil {
		return nil, "", err
	}
	s.record.HeldUntil = time.Time{} // a shorter lease will do from here
	return bytes.TrimPrefix(template, []byte("\ufeff")), revision, nil
}

// attachTemplate puts the template in the deployment, or in the bucket if it is too large for a request.
func (s *syncer) attachTemplate(ctx context.Context, template []byte, d *stack.Deployment) (err error) {
	if len(bytes.TrimSpace(template)) == 0 {
		return errors.New("the template is empty")
	}
	if err := stack.CheckPackaged(template); err != nil {
		return err
	}
	if len(template) <= stack.MaxBody {
		d.Body = string(template)
		return nil
	}
	d.URL, err = s.record.store.putTemplate(ctx, template)
	return err
}

// recordOutcome notes how an attempt ended. One that was only interrupted has no outcome yet.
func (s *syncer) recordOutcome(ctx context.Context, d Declaration, a Attempt, changed bool, err error) error {
	a.At = time.Now()
	a.Secrets = nil
	to := recipient{Topic: d.TopicARN, StackName: s.name}
	if err == nil {
		s.record.closeDeployment()
		s.record.noteSuccess(to, a, changed)
		return nil
	}
	if ctx.Err() != nil || errors.Is(err, errTaken) {
		return err
	}
	if _, ended := errors.AsType[stack.Failure](err); ended {
		s.record.closeDeployment()
	}
	a.Reason = explain(ctx, err)
	s.record.noteFailure(to, a)
	return atRevision(a.Revision, err)
}

// close sends the outbox, stores what has not been stored, and lets go of the lease.
func (s *syncer) close(ctx context.Context) error {
	if s.record == nil || s.record.leasedElsewhere(time.Now()) {
		return nil
	}
	if s.waited {
		s.record.Waiting = "" // only the schedule's waiting outlives its invocation
	}
	if ctx.Err() == nil {
		s.sendOutbox(ctx)
	}
	return s.record.release(ctx)
}
