package shared

import (
	"cmp"
	"context"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// PutRoleJob makes the request an owner of a role that matches spec. old is what the resource declared before.
func PutRoleJob(env awsenv.Env, req *plan.Request, spec, old Spec, adopt bool) plan.Job {
	w := newWorker(env, req, role, spec)
	w.want.Adopt = adopt
	w.want.Former = lists.With(old.PolicyARNs, w.want.recorded().Policies()...)
	w.want.BoundaryIsDefault = spec.Boundary == ""
	w.want.Spec.Boundary = w.BoundaryARN(spec.Boundary)
	w.want.Spec.Session = cmp.Or(spec.Session, defaultSession)
	old.Boundary = w.BoundaryARN(old.Boundary)
	return putJob(w, old)
}

// PutPolicyJob makes the request an owner of a managed policy that matches spec.
func PutPolicyJob(env awsenv.Env, req *plan.Request, spec, old Spec, adopt bool) plan.Job {
	w := newWorker(env, req, policy, spec)
	w.want.Adopt = adopt
	w.policyARN = iamapi.ARNOfPolicy(req, spec.Path, spec.Name)
	if req.InPlace {
		w.policyARN = req.PhysicalID
	}
	return putJob(w, old)
}

func putJob(w *worker, old Spec) plan.Job {
	if w.want.Undo != nil {
		return newReverter(w)
	}
	if w.want.Direction == plan.Backward && w.want.InPlace {
		w.want.RolledBack = &old
	}
	return plan.NewJob(joiner{w})
}

// joiner serves a Create or an Update.
type joiner struct{ *worker }

func (j joiner) Read(ctx context.Context) (facts, error) {
	var err error
	if j.facts.Committed {
		err = j.readProgress(ctx, j.want.Spec)
	} else {
		err = j.readAll(ctx)
	}
	if err != nil {
		return facts{}, err
	}
	if j.facts.roster(j.want).mine() != absent {
		j.claim() // an earlier delivery of the event has written
	}
	if j.facts.isAdopting(j.want) {
		err = j.readUndo(ctx)
	}
	return j.facts, err
}

func (j joiner) readAll(ctx context.Context) error {
	spec := j.want.Spec
	j.facts = facts{AnnouncedOn: j.facts.AnnouncedOn}
	if j.want.Kind == role {
		got, attached, err := j.FindRoleAndPolicies(ctx, spec.Name)
		if err != nil {
			return err
		}
		j.facts.Role = foundRole(got)
		if got != nil {
			j.facts.Role.Attached = attached
		}
	}
	if j.want.Checking && j.facts.Role.Exists {
		var err error
		j.facts.InlineDocuments, err = j.InlineDocuments(ctx, spec.Name)
		if err != nil {
			return err
		}
	}
	if j.facts.Role.Exists || spec.Policy != nil {
		if err := j.readPolicy(ctx, spec); err != nil {
			return err
		}
	}
	j.facts.Now = time.Now()
	j.facts.OwnersReadAt = j.facts.Now
	if j.want.RolledBack != nil && j.facts.roster(j.want).mine() != absent {
		j.facts.Spared = new(j.facts.sparingOthers(j.want))
	}
	return nil
}

func (j joiner) Plan(f facts) plan.Plan[action] {
	if j.want.Checking {
		return planAgainAfterCreation(planCheck(f, j.want))
	}
	return planAgainAfterCreation(planPut(f, j.want))
}

func (j joiner) Apply(ctx context.Context, a action) error { return j.apply(ctx, a) }

func (j joiner) Finish(_ context.Context, err error) (plan.Result, error) {
	if err != nil && j.want.Checking {
		return plan.Result{}, iamapi.Wrap(err, "repair %s", j.want)
	}
	if err != nil {
		return plan.Result{}, iamapi.Wrap(err, "set up %s", j.want)
	}
	if j.facts.nothingToRollBack(j.want) {
		return j.resultOfRollback(), nil
	}
	j.AwaitNewRole(j.facts.Role.Created)
	return j.result(), nil
}

// result is the physical id and the attributes.
func (w *worker) result() plan.Result {
	thing := w.facts.owned(w.want)
	if w.want.Kind == policy {
		attributes := map[string]string{"Arn": thing.ARN, "DefaultVersionId": thing.Version}
		return plan.Result{ID: thing.ARN, Attributes: attributes}
	}
	attributes := map[string]string{"Arn": thing.ARN, "RoleId": thing.ID, "PolicyArn": ""}
	if w.want.Spec.Policy != nil {
		attributes["PolicyArn"] = w.facts.Policy.ARN
	}
	return plan.Result{ID: thing.Name, Attributes: attributes}
}
