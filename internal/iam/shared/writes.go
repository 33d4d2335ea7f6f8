package shared

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// write is what one step does. Each is a plain value.
type write interface {
	// apiActions names the writes that call may make.
	apiActions() []string
	// call makes the calls. It adds to the worker's facts only what IAM's answer tells.
	call(context.Context, *worker) error
	// record returns the facts as they are after the write. Both the planner and the worker use it.
	record(facts) facts
}

type setTags struct {
	On   kind
	Tags iamapi.Tags
}

func (a setTags) apiActions() []string {
	if a.On == role {
		return []string{"iam:TagRole"}
	}
	return []string{"iam:TagPolicy"}
}

func (a setTags) call(ctx context.Context, w *worker) error {
	if a.On == role {
		return w.TagRole(ctx, w.want.Spec.Name, a.Tags)
	}
	_, err := w.API.TagPolicy(ctx, &iam.TagPolicyInput{PolicyArn: &w.facts.Policy.ARN, Tags: a.Tags.List()})
	return err
}

func (a setTags) record(f facts) facts {
	thing := f.of(a.On)
	thing.Tags = thing.Tags.With(a.Tags)
	return f
}

type removeTags struct {
	On   kind
	Keys []string
}

func (a removeTags) apiActions() []string {
	if a.On == role {
		return []string{"iam:UntagRole"}
	}
	return []string{"iam:UntagPolicy"}
}

func (a removeTags) call(ctx context.Context, w *worker) error {
	var err error
	if a.On == role {
		err = w.UntagRole(ctx, w.want.Spec.Name, a.Keys)
	} else {
		_, err = w.API.UntagPolicy(ctx, &iam.UntagPolicyInput{PolicyArn: &w.facts.Policy.ARN, TagKeys: a.Keys})
	}
	return iamapi.Wrap(err, "remove the tags %s", strings.Join(a.Keys, ", "))
}

func (a removeTags) record(f facts) facts {
	thing := f.of(a.On)
	thing.Tags = thing.Tags.Without(a.Keys...)
	return f
}

// announce writes the tag of an owner that is joining.
type announce setTags

func (a announce) apiActions() []string { return setTags(a).apiActions() }

func (a announce) call(ctx context.Context, w *worker) error {
	w.claim()
	return retry.AgainOn(setTags(a).call(ctx, w), iamapi.NoSuchEntity)
}

func (a announce) record(f facts) facts {
	f.AnnouncedOn = f.of(a.On).ID
	return setTags(a).record(f)
}

// mark writes the tag of an owner that is leaving or closing.
type mark struct {
	On       kind
	Standing standing
	Tags     iamapi.Tags
}

func (a mark) apiActions() []string { return setTags{On: a.On}.apiActions() }

func (a mark) call(ctx context.Context, w *worker) error {
	err := setTags{On: a.On, Tags: a.Tags}.call(ctx, w)
	w.facts.Leave.Gone = awserr.HasCode(err, iamapi.NoSuchEntity)
	return awserr.Ignore(err, iamapi.NoSuchEntity)
}

func (a mark) record(f facts) facts {
	f.Leave.Marked = a.Standing
	return setTags{On: a.On, Tags: a.Tags}.record(f)
}

// stay takes back the mark of an owner whose Delete has failed.
type stay setTags

func (a stay) apiActions() []string { return setTags(a).apiActions() }

func (a stay) call(ctx context.Context, w *worker) error {
	_ = setTags(a).call(ctx, w) // should this fail too, the mark expires
	return nil
}

func (a stay) record(f facts) facts { return setTags(a).record(f) }

// withdraw removes an owner's tag, and leaves the thing to the others.
type withdraw struct {
	On  kind
	Key string
}

func (a withdraw) removal() removeTags { return removeTags{On: a.On, Keys: []string{a.Key}} }

func (a withdraw) apiActions() []string { return a.removal().apiActions() }

func (a withdraw) call(ctx context.Context, w *worker) error {
	return awserr.Ignore(a.removal().call(ctx, w), iamapi.NoSuchEntity)
}

func (a withdraw) record(f facts) facts { return a.removal().record(f) }
