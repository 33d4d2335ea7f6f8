package attachments

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
)

var errNoRole = errors.New(
	"there is no such role. Check the name, and that this resource depends on whatever makes the role")

// DecodePolicyARNs reads the policies to attach to one role.
func DecodePolicyARNs(v props.Value) []string {
	const most = 25 // the highest that IAM's quota goes
	arns := v.Matches(iamapi.PolicyARN)
	if len(arns) > most {
		v.Failf("lists %d policies; no role can have more than %d", len(arns), most)
	}
	return arns
}

// Put attaches what is declared and then detaches what no longer is.
// former are the policies that the resource listed before; id is its physical id.
func Put(env awsenv.Env, req *plan.Request, id string, declared Declaration, former []string) plan.Job {
	return plan.NewJob(&reconciler{
		Worker:   newWorker(env, req, declared, former),
		id:       id,
		inPlace:  req.InPlace,
		previous: former,
	})
}

// ReleaseJob detaches what the resource attached and no other owner lists.
func ReleaseJob(env awsenv.Env, req *plan.Request, roleName string, former []string) plan.Job {
	return plan.NewJob(&reconciler{Worker: newWorker(env, req, Declaration{RoleName: roleName}, former), release: true})
}

func newWorker(env awsenv.Env, req *plan.Request, declared Declaration, former []string) *Worker {
	recorded := iamapi.Holds(req.MayHold)
	return &Worker{
		Client: iamapi.New(env, req),
		Want: Wanted{
			Declaration: declared,
			Key:         listingPrefix + req.Owner.ID(),
			Names:       Names{Stack: req.Owner.StackName(), LogicalID: req.Owner.LogicalID, Region: req.Region},
			Former:      lists.SortedSet(slices.Concat(former, recorded.Policies())),
			Lag:         env.Lag(),
			Checking:    req.Checking,
			Recorded:    recorded,
		},
	}
}

// reconciler serves a Custom::IamPolicyAttachments, whose role may be anyone's.
type reconciler struct {
	*Worker
	id               string
	inPlace, release bool
	// previous are the policies of the event's old properties.
	previous []string
	// begun says that a step has been tried, so that the first read stands.
	begun bool
}

// Read returns nil if there is no such role.
func (r *reconciler) Read(ctx context.Context) (*Facts, error) {
	if r.begun {
		err := r.Worker.Read(ctx)
		return new(r.Facts), err
	}
	role, attached, err := r.Client.FindRoleAndPolicies(ctx, r.Want.RoleName)
	if err != nil || role == nil {
		return nil, err
	}
	if !r.release {
		r.Client.Request.Claim(r.id) // an earlier delivery of the event may have written
	}
	r.Facts = Begin(Snapshot{ID: *role.RoleId, Tags: iamapi.TagsOf(role.Tags), Attached: attached}, time.Now())
	return new(r.Facts), nil
}

func (r *reconciler) Plan(f *Facts) plan.Plan[Action] {
	if undo := r.Client.Request.Undo; undo != nil {
		return planRollback(f, r.Want, undo, r.begun)
	}
	if r.release {
		return planRelease(f, r.Want)
	}
	if r.Want.Checking {
		return planCheck(f, r.Want, r.begun)
	}
	past := r.Client.Request.Past
	if past.Direction == plan.Backward && r.inPlace && f != nil {
		return planUnloggedRollback(f, r.Want, r.previous, past.MayHold)
	}
	return planPut(f, r.Want, r.inPlace)
}

func (r *reconciler) Apply(ctx context.Context, a Action) error {
	r.begun = true
	return r.Worker.Apply(ctx, a)
}

func (r *reconciler) Finish(_ context.Context, err error) (plan.Result, error) {
	if r.release {
		return plan.Result{}, iamapi.Wrap(err, "release the policies of the role %s", r.Want.RoleName)
	}
	return plan.Result{ID: r.id}, iamapi.Wrap(err, "set the policies of the role %s", r.Want.RoleName)
}

func planPut(f *Facts, w Wanted, inPlace bool) plan.Plan[Action] {
	if f == nil {
		return plan.RefuseAfter[Action](w.Lag, errNoRole)
	}
	p, after := Plan(*f, w)
	p.Holds = holds(after.Role, w.PolicyARNs)
	if inPlace {
		p.Warnings = append(p.Warnings, lostTagsWarning(f.First, w)...)
	}
	return p
}

func planRelease(f *Facts, w Wanted) plan.Plan[Action] {
	var p plan.Plan[Action]
	if f != nil && f.First.Tags[w.Key] != "" {
		p, _ = Plan(*f, w)
		return p
	}
	if len(w.Former) > 0 {
		p.Wait(w.Lag, iamapi.ErrNotVisible.Error())
	}
	if f != nil {
		p.Warnings = lostTagsWarning(f.First, w)
	}
	return p
}

// lostTagsWarning is for a role whose tags someone has stripped, as Terraform does.
func lostTagsWarning(role Snapshot, w Wanted) []string {
	left := lists.Without(lists.Intersect(w.Former, role.Attached), w.PolicyARNs)
	if role.Tags[w.Key] != "" || len(left) == 0 {
		return nil
	}
	const format = "the role %s lacks the tags that would say Stackhand attached these policies, so they stay: %s"
	return []string{fmt.Sprintf(format, w.RoleName, strings.Join(left, ", "))}
}
