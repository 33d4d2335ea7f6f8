package shared

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// policyError says that an error is about a role's policy, and not the role. If it
// asks for another round, the policy is read again then.
func (w *worker) policyError(err error, doing string) error {
	if retry.IsAgain(err) {
		w.facts.PolicyOutdated = true
	}
	if w.want.Kind == policy {
		return err
	}
	return iamapi.Wrap(err, "%s its policy", doing)
}

type createPolicy struct {
	Spec Spec
	Tags iamapi.Tags
}

func (createPolicy) apiActions() []string { return []string{"iam:CreatePolicy"} }

func (a createPolicy) call(ctx context.Context, w *worker) error {
	w.claim()
	out, err := w.API.CreatePolicy(ctx, &iam.CreatePolicyInput{
		PolicyName:     &a.Spec.Name,
		Path:           &a.Spec.Path,
		Description:    iamapi.Optional(a.Spec.Description),
		PolicyDocument: new(a.Spec.Policy.String()),
		Tags:           a.Tags.List(),
	})
	w.facts.PolicyNameTaken = awserr.HasCode(err, iamapi.AlreadyExists)
	if err != nil {
		return w.policyError(retry.AgainOn(err, iamapi.AlreadyExists), "write")
	}
	w.facts.Policy = foundPolicy(out.Policy)
	return nil
}

func (a createPolicy) record(f facts) facts {
	f.Policy.Exists = true
	f.Policy.Name = a.Spec.Name
	f.Policy.Tags = a.Tags
	f.Policy.Document = a.Spec.Policy
	f.Committed = true
	return f
}

// addVersion makes a document the default, first deleting the version Drop, if any, to make room.
type addVersion struct {
	Document *policydoc.Document
	Drop     string
}

func (a addVersion) apiActions() []string {
	if a.Drop == "" {
		return []string{"iam:CreatePolicyVersion"}
	}
	return []string{"iam:DeletePolicyVersion", "iam:CreatePolicyVersion"}
}

func (a addVersion) call(ctx context.Context, w *worker) error {
	version, err := w.AddVersion(ctx, w.facts.Policy.ARN, *a.Document, a.Drop)
	if err != nil {
		return w.policyError(retry.AgainOn(err, iamapi.NoSuchEntity), "write")
	}
	w.facts.Policy.Version = version
	return nil
}

func (a addVersion) record(f facts) facts {
	f.Policy.Document = a.Document
	return f
}

// deletePolicy deletes the old versions first, as IAM demands.
type deletePolicy struct{ OldVersions []string }

func (deletePolicy) apiActions() []string {
	return []string{"iam:DeletePolicyVersion", "iam:DeletePolicy"}
}

func (a deletePolicy) call(ctx context.Context, w *worker) error {
	arn := w.facts.Policy.ARN
	for _, version := range a.OldVersions {
		if err := w.DeleteVersion(ctx, arn, version); err != nil {
			return w.policyError(err, "remove")
		}
	}
	_, err := w.API.DeletePolicy(ctx, &iam.DeletePolicyInput{PolicyArn: &arn})
	if awserr.HasCode(err, iamapi.DeleteConflict) && w.facts.PolicyInUseSince.IsZero() {
		w.facts.PolicyInUseSince = time.Now()
	}
	return w.policyError(retry.AgainOn(awserr.Ignore(err, iamapi.NoSuchEntity), iamapi.DeleteConflict), "remove")
}

func (deletePolicy) record(f facts) facts {
	f.Policy = found{}
	f.PolicyDropped = true
	return f
}

// disownPolicy takes Stackhand's tag off a role's policy that outlives the role's owners.
type disownPolicy struct{}

func (disownPolicy) removal() removeTags { return removeTags{On: policy, Keys: []string{managedKey}} }

func (a disownPolicy) apiActions() []string { return a.removal().apiActions() }

func (a disownPolicy) call(ctx context.Context, w *worker) error {
	return w.policyError(awserr.Ignore(a.removal().call(ctx, w), iamapi.NoSuchEntity), "remove")
}

func (a disownPolicy) record(f facts) facts {
	f.PolicyDropped = true
	return a.removal().record(f)
}
