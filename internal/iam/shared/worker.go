// Package shared brings IAM roles and managed policies that many stacks own in
// line with a declaration.
//
// IAM is global, has no conditional writes, and serves reads from replicas that
// lag. What makes concurrent changes safe here is one assumption: a read that
// shows a write to a role or policy also shows the earlier writes to it. So a
// writer announces itself, reads until it sees its own announcement, and then
// knows of everyone who announced before. docs/iam-protocol.md goes through the cases.
//
// planPut, planCheck, planLeave and planRollback make every decision. The joiner, which serves
// the first two, the leaver and the reverter read for them.
package shared

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// worker makes one request's calls, and keeps its facts up to date.
type worker struct {
	*iamapi.Client
	ssm   *ssm.Client // for undo records
	want  wanted
	facts facts
	// policyARN is where a Custom::IamManagedPolicy is expected, until a read finds it elsewhere.
	policyARN string
	listing   attachments.Worker
}

func newWorker(env awsenv.Env, req *plan.Request, k kind, spec Spec) *worker {
	return &worker{
		Client: iamapi.New(env, req),
		ssm:    ssm.NewFromConfig(env.AWS),
		want: wanted{
			Kind:      k,
			Spec:      spec,
			Owner:     req.Owner,
			Past:      req.Past,
			InPlace:   req.InPlace,
			Partition: req.Partition,
			Region:    req.Region,
			Account:   req.Account,
			Lag:       env.Lag(),
		},
	}
}

func (w *worker) apply(ctx context.Context, a action) error {
	w.facts.Committed = a.Committed
	if err := a.Write.call(ctx, w); err != nil {
		return err
	}
	w.facts = a.Write.record(w.facts)
	return nil
}

// claim sets the physical id that a failed Create answers with.
func (w *worker) claim() {
	switch {
	case w.want.Kind == policy:
		w.Request.Claim(w.policyARN)
	case w.facts.Role.Exists:
		w.Request.Claim(w.facts.Role.Name)
	default:
		w.Request.Claim(w.want.Spec.Name)
	}
}

// readPolicyTags reads the policy without its document. With search it also finds one of another path or case.
func (w *worker) readPolicyTags(ctx context.Context, search bool) error {
	arn := w.policyARN
	switch {
	case w.facts.Role.Exists:
		arn = w.facts.rolePolicyARN(w.want)
	case w.want.Kind == role:
		arn = w.want.policyARN(w.want.Spec.Path, w.want.Spec.Name)
	}
	got, bestARN, err := w.FindPolicy(ctx, arn, search)
	w.policyARN = bestARN
	if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
		return err
	}
	w.facts.Policy = found{}
	if err == nil {
		w.facts.Policy = foundPolicy(got)
	}
	w.facts.PolicyOutdated = false
	w.facts.Versions = nil
	w.facts.PolicyUsers = nil
	return nil
}

// readPolicyContent reads what it takes to bring the policy to a declaration.
func (w *worker) readPolicyContent(ctx context.Context, spec Spec) error {
	current := &w.facts.Policy
	if !current.Exists {
		return nil
	}
	document, err := w.FetchVersion(ctx, current.ARN, current.Version)
	if err != nil {
		w.facts.PolicyOutdated = true
		return err
	}
	current.Document = &document

	rewritten := spec.Policy != nil && !spec.Policy.Equal(document, w.want.Partition)
	deleted := spec.Policy == nil && current.ofRole() && current.made()
	if deleted {
		if err := w.readPolicyUsers(ctx); err != nil {
			return err
		}
	}
	// A newcomer reads again before it writes, and can list the versions then.
	isOwner := w.facts.roster(w.want).mine() != absent
	if isOwner && (rewritten || deleted) {
		return w.readVersions(ctx)
	}
	return nil
}

func (w *worker) readPolicy(ctx context.Context, spec Spec) error {
	if err := w.readPolicyTags(ctx, spec.Policy != nil); err != nil {
		return err
	}
	return w.readPolicyContent(ctx, spec)
}

func (w *worker) readPolicyUsers(ctx context.Context) (err error) {
	w.facts.PolicyUsers, err = w.PolicyUsers(ctx, w.facts.Policy.ARN, w.facts.Role.Name)
	return err
}

func (w *worker) readVersions(ctx context.Context) (err error) {
	w.facts.Versions, err = w.ListVersions(ctx, w.facts.Policy.ARN)
	return awserr.Ignore(err, iamapi.NoSuchEntity)
}

// readProgress is the read of a request that is committed to a declaration. It
// knows the rest from its own writes, so it looks only at what it is waiting for.
func (w *worker) readProgress(ctx context.Context, spec Spec) error {
	w.facts.Now = time.Now()
	if w.facts.Attachments != nil {
		if err := w.listing.Read(ctx); err != nil {
			return err
		}
		w.facts.Attachments = new(w.listing.Facts)
	}
	unseen := spec.Policy == nil && w.facts.rolePolicyUnseen(w.want)
	if !w.facts.PolicyOutdated && !unseen {
		return nil
	}
	if w.want.Kind == role {
		return w.readPolicy(ctx, spec)
	}
	return w.rereadDocument(ctx, spec)
}

// rereadDocument reads a Custom::IamManagedPolicy again, and keeps its tags as the request left them.
func (w *worker) rereadDocument(ctx context.Context, spec Spec) error {
	got, _, err := w.FindPolicy(ctx, w.facts.Policy.ARN, false)
	if err != nil {
		return retry.AgainOn(err, iamapi.NoSuchEntity)
	}
	w.facts.Policy.Version = *got.DefaultVersionId
	w.facts.PolicyOutdated = false
	return w.readPolicyContent(ctx, spec)
}
