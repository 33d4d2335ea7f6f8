package shared

import (
	"context"
	"path"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// ReleaseRoleJob ends the request's ownership of a role, for which it listed the policies former.
func ReleaseRoleJob(env awsenv.Env, req *plan.Request, name string, former []string) plan.Job {
	w := newWorker(env, req, role, Spec{Name: name})
	w.want.Former = lists.With(former, w.want.recorded().Policies()...)
	return releaseJob(w)
}

// ReleasePolicyJob ends the request's ownership of a managed policy.
func ReleasePolicyJob(env awsenv.Env, req *plan.Request, arn string) plan.Job {
	w := newWorker(env, req, policy, Spec{Name: path.Base(arn)})
	w.policyARN = arn
	return releaseJob(w)
}

func releaseJob(w *worker) plan.Job {
	w.want.Releasing = true
	if w.want.Undo != nil {
		return newReverter(w)
	}
	return plan.NewJob(&leaver{worker: w})
}

// leaver serves a Delete.
type leaver struct {
	*worker
	// conflictSince is when a call first asked for another round, after the owner's mark.
	conflictSince time.Time
}

func (l *leaver) Read(ctx context.Context) (facts, error) {
	if l.facts.Leave.ended() {
		return l.facts, nil
	}
	err := l.noteError(ctx, l.read(ctx))
	return l.facts, err
}

func (l *leaver) Plan(f facts) plan.Plan[action] { return planLeave(f, l.want) }

func (l *leaver) Apply(ctx context.Context, a action) error {
	return l.noteError(ctx, l.applyInTime(ctx, a))
}

func (l *leaver) Finish(ctx context.Context, err error) (plan.Result, error) {
	if err == nil && l.facts.Leave.AbsenceConfirmed {
		logs.From(ctx).Info("nothing to release: it is gone, or this resource does not own it")
	}
	return plan.Result{}, iamapi.Wrap(err, "release %s", l.want)
}

// applyInTime has the last owner write only while its mark still holds newcomers off.
func (l *leaver) applyInTime(ctx context.Context, a action) error {
	if l.facts.Leave.Marked != closing || l.facts.Leave.Failure != nil {
		return l.apply(ctx, a)
	}
	ctx, cancel := context.WithDeadline(ctx, l.facts.OwnersReadAt.Add(disposalLimit))
	defer cancel()
	return l.apply(ctx, a)
}

// noteError turns an error that would leave the owner's mark behind into a fact, and
// asks for another round. The plan of that round takes the mark back, and then fails.
func (l *leaver) noteError(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || l.facts.Leave.Marked <= held {
		return err
	}
	if l.conflictSince.IsZero() {
		l.conflictSince = time.Now()
	}
	mayPass := retry.IsAgain(err) && time.Since(l.conflictSince) < retry.Propagation
	if !mayPass {
		l.facts.Leave.Failure = retry.Final(err)
	}
	return retry.Again(err)
}

func (l *leaver) read(ctx context.Context) error {
	if l.facts.Committed {
		var spec Spec // an adopted role is handed back with nothing declared
		if l.facts.isRollback(l.want) {
			spec = Spec(l.facts.Undo.Spec)
		}
		return l.readProgress(ctx, spec)
	}
	if err := l.readOwners(ctx); err != nil {
		return err
	}
	r := l.facts.roster(l.want)
	if r.mine() == absent {
		return l.confirmAbsence(ctx)
	}
	l.facts.Leave.AbsentSince = time.Time{}
	unmarked := l.facts.Leave.Marked <= held // as far as this invocation knew
	l.facts.Leave.Marked = max(l.facts.Leave.Marked, r.mine())

	if l.facts.isRollback(l.want) {
		if err := l.readForRollback(ctx); err != nil {
			return err
		}
	}
	// The last owner looks at what it is to dispose of twice: at the start, so that its
	// plan is whole, and once it is closing, when no other owner can change the thing.
	atStart := unmarked && r.alone()
	closes := r.mine() == closing && len(r.others(leaving, closing)) == 0
	if atStart || closes {
		return l.readForDisposal(ctx, closes)
	}
	return nil
}

// readOwners reads the thing itself, in one call.
func (l *leaver) readOwners(ctx context.Context) error {
	if l.want.Kind == policy {
		if err := l.readPolicyTags(ctx, true); err != nil {
			return err
		}
	} else {
		got, err := l.FindRole(ctx, l.want.Spec.Name)
		if err != nil {
			return err
		}
		l.facts.Role = foundRole(got)
	}
	l.facts.Now = time.Now()
	l.facts.OwnersReadAt = l.facts.Now
	l.facts.InlinePolicies = nil
	l.facts.InstanceProfiles = nil
	l.facts.PolicyUsers = nil
	if l.want.Kind == role && !l.facts.roster(l.want).alone() {
		l.facts.PolicyOutdated = true // another owner may replace it
	}
	return nil
}

// confirmAbsence looks for a stray undo record, once a stale read can no longer explain the missing tag.
func (l *leaver) confirmAbsence(ctx context.Context) error {
	progress := &l.facts.Leave
	if progress.AbsentSince.IsZero() {
		progress.AbsentSince = l.facts.Now
	}
	if l.facts.Now.Sub(progress.AbsentSince) < l.want.Lag {
		return nil
	}
	progress.AbsenceConfirmed = true
	return l.readUndo(ctx)
}

func (l *leaver) readForRollback(ctx context.Context) error {
	if err := l.readUndo(ctx); err != nil {
		return err
	}
	if !l.facts.Undo.counts() {
		return nil
	}
	spec := Spec(l.facts.Undo.Spec)
	if l.want.Kind == policy {
		return l.readPolicyContent(ctx, spec)
	}
	if err := l.readAttached(ctx); err != nil {
		return err
	}
	return l.readPolicy(ctx, spec)
}

func (l *leaver) readForDisposal(ctx context.Context, closes bool) error {
	if l.want.Kind == role {
		if err := l.readRoleContent(ctx); err != nil {
			return err
		}
	}
	ours := l.want.Kind == policy || l.facts.Policy.ofRole()
	if !ours || !l.facts.Policy.made() {
		return nil
	}
	reads := []func() error{func() error { return l.readPolicyUsers(ctx) }}
	if closes {
		reads = append(reads, func() error { return l.readVersions(ctx) })
	}
	return together.Do(ctx, reads...)
}

func (l *leaver) readRoleContent(ctx context.Context) error {
	// Only an owner changes whose the policy is, so while this one is alone an earlier read of that stands.
	known := l.facts.Policy.ofRole() && !l.facts.PolicyOutdated
	justRead := l.facts.isRollback(l.want) && l.facts.Undo.counts()
	if !known && !justRead {
		if err := l.readPolicyTags(ctx, false); err != nil {
			return err
		}
	}
	var reads []func() error
	if !justRead {
		reads = append(reads, func() error { return l.readAttached(ctx) })
	}
	name := l.want.Spec.Name
	if l.facts.Role.made() {
		reads = append(reads,
			func() (err error) {
				l.facts.InlinePolicies, err = l.InlinePolicies(ctx, name)
				return err
			},
			func() (err error) {
				l.facts.InstanceProfiles, err = l.InstanceProfiles(ctx, name)
				return err
			},
		)
	}
	return retry.AgainOn(together.Do(ctx, reads...), iamapi.NoSuchEntity)
}

func (l *leaver) readAttached(ctx context.Context) (err error) {
	l.facts.Role.Attached, err = l.ListAttached(ctx, l.want.Spec.Name)
	return retry.AgainOn(err, iamapi.NoSuchEntity)
}
