package shared

import (
	"cmp"
	"context"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// PutRoleJob makes the request an owner of a role that matches spec. former are
// the policies that the resource listed before.
func PutRoleJob(env awsenv.Env, req *plan.Request, spec Spec, adopt bool, former []string) plan.Job {
	w := newWorker(env, req, role, spec)
	w.want.Adopt = adopt
	w.want.Former = former
	w.want.BoundaryIsDefault = spec.Boundary == ""
	w.want.Spec.Boundary = w.BoundaryARN(spec.Boundary)
	w.want.Spec.Session = cmp.Or(spec.Session, defaultSession)
	return plan.NewJob(joiner{w})
}

// PutPolicyJob makes the request an owner of a managed policy that matches spec.
func PutPolicyJob(env awsenv.Env, req *plan.Request, spec Spec, adopt bool) plan.Job {
	w := newWorker(env, req, policy, spec)
	w.want.Adopt = adopt
	w.policyARN = iamapi.ARNOfPolicy(req, spec.Path, spec.Name)
	if req.InPlace {
		w.policyARN = req.PhysicalID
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
	if j.facts.Role.Exists || spec.Policy != nil {
		if err := j.readPolicy(ctx, spec); err != nil {
			return err
		}
	}
	j.facts.Now = time.Now()
	j.facts.OwnersReadAt = j.facts.Now
	return nil
}

func (j joiner) Plan(f facts) plan.Plan[action] { return planPut(f, j.want) }

func (j joiner) Apply(ctx context.Context, a action) error { return j.apply(ctx, a) }

func (j joiner) Finish(_ context.Context, err error) (plan.Result, error) {
	if err != nil {
		return plan.Result{}, iamapi.Wrap(err, "set up %s", j.want)
	}
	thing := j.facts.owned(j.want)
	if j.want.Kind == policy {
		attributes := map[string]string{"Arn": thing.ARN, "DefaultVersionId": thing.Version}
		return plan.Result{ID: thing.ARN, Attributes: attributes}, nil
	}
	j.AwaitNewRole(thing.Created)
	attributes := map[string]string{"Arn": thing.ARN, "RoleId": thing.ID, "PolicyArn": ""}
	if j.want.Spec.Policy != nil {
		attributes["PolicyArn"] = j.facts.Policy.ARN
	}
	return plan.Result{ID: thing.Name, Attributes: attributes}, nil
}
