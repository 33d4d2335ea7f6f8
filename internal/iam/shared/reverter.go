package shared

import (
	"context"
	"maps"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// reverter serves a rollback that has an undo log. Once the values are back, it may go on as a leaver.
type reverter struct{ *leaver }

func newReverter(w *worker) plan.Job { return plan.NewJob(reverter{leaver: &leaver{worker: w}}) }

func (r reverter) Read(ctx context.Context) (facts, error) {
	var err error
	switch {
	case r.facts.isPastPuttingBack(r.want):
		return r.leaver.Read(ctx)
	case r.facts.Committed:
		err = r.readProgress(ctx, r.facts.Restoration.Spec)
	default:
		err = r.readAll(ctx)
	}
	return r.facts, err
}

func (r reverter) readAll(ctx context.Context) error {
	var err error
	if r.want.leavesAfterRollback() {
		err = r.read(ctx)
	} else {
		err = r.readOwners(ctx)
	}
	if err != nil || !r.facts.owned(r.want).Exists || r.facts.Leave.Marked > held {
		return err
	}
	if r.want.Kind == role {
		if err := r.readAttached(ctx); err != nil {
			return err
		}
		if err := r.readPolicyTags(ctx, false); err != nil {
			return err
		}
	}
	if err := r.readWholePolicy(ctx); err != nil {
		return err
	}
	r.facts.Restoration = restorationOf(r.facts, r.want)
	return nil
}

// readWholePolicy reads all that it takes to rewrite the policy, or to delete it.
func (r reverter) readWholePolicy(ctx context.Context) error {
	current := &r.facts.Policy
	if !current.Exists {
		return nil
	}
	document, err := r.FetchVersion(ctx, current.ARN, current.Version)
	if err != nil {
		return err
	}
	current.Document = &document
	if err := r.readPolicyUsers(ctx); err != nil {
		return err
	}
	return r.readVersions(ctx)
}

func (r reverter) Plan(f facts) plan.Plan[action] { return planRollback(f, r.want) }

// Apply turns the failure of a part into a fact, and asks for another round, which goes on with the other parts.
func (r reverter) Apply(ctx context.Context, a action) error {
	err := r.leaver.Apply(ctx, a)
	if err == nil || a.Part.Name == "" || retry.IsAgain(err) || ctx.Err() != nil {
		return err
	}
	failures := map[string]failure{a.Part.Name: {part: a.Part, Err: err}}
	maps.Copy(failures, r.facts.Failures)
	r.facts.Failures = failures
	return retry.Again(err)
}

func (r reverter) Finish(ctx context.Context, err error) (plan.Result, error) {
	if r.want.Releasing {
		return r.leaver.Finish(ctx, err)
	}
	return r.resultOfRollback(), iamapi.Wrap(err, "roll back %s", r.want)
}

// resultOfRollback has attributes even for a thing that is gone, since other resources may refer to them.
func (w *worker) resultOfRollback() plan.Result {
	spec := w.want.Spec
	thing := w.facts.of(w.want.Kind)
	if !thing.Exists {
		id, _ := iamapi.LastLogged[string](w.want.Undo, undoID)
		*thing = found{Name: spec.Name, Path: spec.Path, ARN: w.policyARN, ID: id}
		if w.want.Kind == role {
			thing.ARN = iamapi.ARNOfRole(w.Request, spec.Path, spec.Name)
		}
	}
	if w.want.Kind == role {
		w.facts.Policy.ARN = w.facts.rolePolicyARN(w.want)
	}
	return w.result()
}
