package attachments

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// Action is one write to a role's listing or attachments.
type Action interface {
	call(context.Context, *Worker) error
	// record returns the facts as they are after the write.
	record(Facts, Wanted) Facts
}

// Worker makes the calls for one listing, and keeps its facts up to date.
type Worker struct {
	Client *iamapi.Client
	Want   Wanted
	Facts  Facts
}

// Read looks again at what the request is waiting for, if anything.
func (w *Worker) Read(ctx context.Context) error {
	if w.Facts.awaitsListing() || w.Facts.awaitsMarks() {
		return w.readTags(ctx)
	}
	w.Facts.Now = time.Now()
	recheckIsDue := w.Facts.needsRecheck(w.Want) && w.Facts.Now.Sub(w.Facts.ClearAt) >= w.Want.Lag
	if !recheckIsDue {
		return nil
	}
	attached, err := w.Client.ListAttached(ctx, w.Want.RoleName)
	if err != nil {
		return err
	}
	w.Facts.Role.Attached = attached
	w.Facts.Rechecked = true
	return nil
}

func (w *Worker) readTags(ctx context.Context) error {
	role, err := w.Client.FindRole(ctx, w.Want.RoleName)
	if err != nil {
		return err
	}
	if role == nil {
		return retry.Again(errNoRole)
	}
	w.Facts.Now = time.Now()
	if w.Facts.awaitsListing() {
		w.Facts = w.Facts.afterListingRead(iamapi.TagsOf(role.Tags), w.Want)
	} else {
		w.Facts = w.Facts.afterMarksRead(iamapi.TagsOf(role.Tags), w.Want)
	}
	return nil
}

// Apply makes an action's calls.
func (w *Worker) Apply(ctx context.Context, a Action) error {
	if err := a.call(ctx, w); err != nil {
		return err
	}
	w.Facts.Now = time.Now()
	w.Facts = a.record(w.Facts, w.Want)
	return nil
}

// setTags writes markers or the listing.
type setTags struct{ Tags iamapi.Tags }

func (a setTags) call(ctx context.Context, w *Worker) error {
	if len(a.Tags) == 0 {
		return nil
	}
	return w.Client.RetryUntilVisible(ctx, func() error { return w.Client.TagRole(ctx, w.Want.RoleName, a.Tags) })
}

func (a setTags) record(f Facts, w Wanted) Facts {
	f.Role.Tags = f.Role.Tags.With(a.Tags)
	if a.Tags[w.Key] != "" {
		f.LastWritten = a.Tags[w.Key]
	}
	return f
}

// listWanted starts the handshake for attaching. Tags is empty if the listing has the policies already.
type listWanted struct{ Tags iamapi.Tags }

func (a listWanted) call(ctx context.Context, w *Worker) error { return setTags(a).call(ctx, w) }

func (a listWanted) record(f Facts, w Wanted) Facts {
	f.ListedAt = f.Now
	return setTags(a).record(f, w)
}

// listOutgoing starts the handshake for detaching. Tags is empty if the listing has the marks already.
type listOutgoing struct {
	ARNs []string
	Tags iamapi.Tags
}

func (a listOutgoing) call(ctx context.Context, w *Worker) error {
	return setTags{Tags: a.Tags}.call(ctx, w)
}

func (a listOutgoing) record(f Facts, w Wanted) Facts {
	f.Outgoing = a.ARNs
	f.MarkedAt = f.Now
	f.MarksRead = false
	return setTags{Tags: a.Tags}.record(f, w)
}

type removeTags struct{ Keys []string }

func (a removeTags) call(ctx context.Context, w *Worker) error {
	return w.Client.UntagRole(ctx, w.Want.RoleName, a.Keys)
}

func (a removeTags) record(f Facts, w Wanted) Facts {
	f.Role.Tags = f.Role.Tags.Without(a.Keys...)
	if slices.Contains(a.Keys, w.Key) {
		f.LastWritten = ""
	}
	return f
}

type attach struct{ ARN string }

// call finds the quota by meeting it, since it differs between accounts.
func (a attach) call(ctx context.Context, w *Worker) error {
	err := w.Client.RetryUntilVisible(ctx, func() error { return w.Client.Attach(ctx, w.Want.RoleName, a.ARN) })
	if awserr.HasCode(err, iamapi.LimitExceeded) {
		w.Facts.QuotaError = err
		w.Facts.QuotaRefusals++
		return retry.Again(err)
	}
	if err != nil {
		return errors.Join(err, w.putBack(ctx))
	}
	return nil
}

func (a attach) record(f Facts, _ Wanted) Facts {
	f.QuotaError = nil
	f.QuotaRefusals = 0
	f.Attaches = lists.With(f.Attaches, a.ARN)
	if f.Role.IsAttached(a.ARN) {
		return f
	}
	f.Role.Attached = lists.With(f.Role.Attached, a.ARN)
	if len(f.Freed) > 0 {
		f.Swapped = lists.With(f.Swapped, a.ARN)
	}
	return f
}

// giveBack is attach in a rollback, which goes on if IAM refuses.
type giveBack attach

func (a giveBack) call(ctx context.Context, w *Worker) error {
	err := w.Client.RetryUntilVisible(ctx, func() error { return w.Client.Attach(ctx, w.Want.RoleName, a.ARN) })
	if err == nil || ctx.Err() != nil {
		return err
	}
	refusals := map[string][]error{}
	maps.Copy(refusals, w.Facts.Refusals)
	refusals[a.ARN] = lists.With(refusals[a.ARN], err)
	w.Facts.Refusals = refusals
	return retry.Again(err)
}

func (a giveBack) record(f Facts, w Wanted) Facts { return attach(a).record(f, w) }

type detach struct {
	ARN        string
	ToMakeRoom bool
}

func (a detach) call(ctx context.Context, w *Worker) error {
	err := w.Client.Detach(ctx, w.Want.RoleName, a.ARN)
	if err != nil && a.ToMakeRoom {
		return errors.Join(err, w.putBack(ctx))
	}
	return err
}

func (a detach) record(f Facts, _ Wanted) Facts {
	f.Detaches = lists.With(f.Detaches, a.ARN)
	f.Role.Attached = lists.Filter(f.Role.Attached, func(arn string) bool { return !strings.EqualFold(arn, a.ARN) })
	if a.ToMakeRoom {
		f.Freed = lists.With(f.Freed, a.ARN)
	}
	return f
}

// putBack reverses the swaps that were made at the quota.
type putBack struct{}

func (putBack) call(ctx context.Context, w *Worker) error { return w.putBack(ctx) }

func (putBack) record(f Facts, _ Wanted) Facts {
	f.Role.Attached = lists.With(lists.Without(f.Role.Attached, f.Swapped), f.Freed...)
	f.Freed = nil
	f.Swapped = nil
	return f
}

func (w *Worker) putBack(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the next invocation goes on
	}
	var errs []error
	for _, arn := range w.Facts.Swapped {
		errs = append(errs, w.Client.Detach(ctx, w.Want.RoleName, arn))
	}
	for _, arn := range w.Facts.Freed {
		errs = append(errs, w.Client.Attach(ctx, w.Want.RoleName, arn))
	}
	return errors.Join(errs...)
}
