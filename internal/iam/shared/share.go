package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// shared is a role or a managed policy that owners share.
type shared interface {
	taggable
	fmt.Stringer
	// read returns nil if the thing is missing.
	read(context.Context, Spec) (*found, error)
	// physicalID is what a failed Create answers with. f is nil for a thing about to be made.
	physicalID(f *found) string
	// check fails if want cannot be applied. f is nil for a thing about to be made.
	check(ctx context.Context, f *found, want Spec) error
	create(context.Context, Spec, iamapi.Tags) (*found, error)
	// converge makes the thing match want, and updates f's account of it.
	converge(ctx context.Context, f *found, want Spec) error
	// dispose deletes a thing that was made, and takes our traces off one that was adopted.
	dispose(context.Context) error
}

type taggable interface {
	readTags(context.Context) (iamapi.Tags, error)
	tag(context.Context, iamapi.Tags) error
	untag(ctx context.Context, keys ...string) error
}

func (c *Client) ownKey() string { return ownerPrefix + c.req.Owner.ID() }

func (c *Client) roster(tags iamapi.Tags) roster { return roster{tags, c.ownKey(), time.Now()} }

// share makes the request an owner of the thing, and the thing match want.
func (c *Client) share(ctx context.Context, s shared, want Spec, adopt bool) (*found, error) {
	j := &joiner{Client: c, thing: s, want: want, adopt: adopt, window: c.NewStaleReadWindow()}
	if err := retry.For(ctx, markLife+retry.Propagation, func() error { return j.step(ctx) }); err != nil {
		return nil, err
	}
	if err := s.converge(ctx, j.found, want); err != nil {
		return nil, err
	}
	if j.admission == byAdoption {
		return j.found, j.completeAdoption(ctx)
	}
	return j.found, nil
}

// joiner is a request on its way to owning a thing.
type joiner struct {
	*Client
	thing  shared
	want   Spec
	adopt  bool
	window *iamapi.StaleReadWindow

	found     *found
	admission admission
	announced string // the id of the thing that it has tagged
}

// step looks, and makes at most one move. It succeeds when a read shows the
// request's own tag and nobody on the way out, or when it has made the thing.
func (j *joiner) step(ctx context.Context) error {
	f, err := j.thing.read(ctx, j.want)
	if err != nil {
		return err
	}
	if f == nil {
		return j.create(ctx)
	}
	r := j.roster(f.tags)
	if r.standing(r.me) != absent {
		j.req.Claim(j.thing.physicalID(f))
	}
	if going := r.others(leaving, closing); len(going) > 0 {
		return retry.Againf("waiting for %s to finish leaving it", r.names(going))
	}
	if j.admission, err = r.admit(j.want.differences(f, j.req.Partition), j.req.InPlace, j.adopt); errors.Is(err, errForeign) {
		return err
	} else if err != nil {
		return j.window.Retry(err)
	}

	if j.admission == byRename && f.tags.Field(managedKey, "declared") == j.want.Fingerprint(j.req.Partition) {
		j.admission = asOwner // another Region is making this same change, and has the state before it
	}
	add := r.mark(j.req, held)
	if j.admission != asOwner {
		add[r.me] = stored.Set(add[r.me], "undo", string(j.admission))
	}
	if !f.managed() {
		add[managedKey] = stored.Set("", "origin", "adopted", "declared", j.want.Fingerprint(j.req.Partition))
	}
	if err := cmp.Or(j.want.immutable(f), j.thing.check(ctx, f, j.want), f.tags.CheckRoom(add.With(j.want.Tags))); err != nil {
		return err
	}
	if len(add.ChangedFrom(f.tags)) == 0 {
		j.found = f
		return nil
	}
	return j.announce(ctx, f, add)
}

func (j *joiner) announce(ctx context.Context, f *found, add iamapi.Tags) error {
	if j.announced == f.id && j.window.Open() {
		return retry.Again(iamapi.ErrNotVisible)
	}
	j.req.Claim(j.thing.physicalID(f))
	if j.admission != asOwner {
		record := undo{Format: 1, Spec: f.asDeclared(j.want)}
		if f.tags.Field(managedKey, "declared") != j.want.Fingerprint(j.req.Partition) {
			record.Rivals = j.roster(f.tags).others(held)
		}
		if err := j.saveUndo(ctx, j.thing, record); err != nil {
			return err
		}
	}
	if err := j.thing.tag(ctx, add); err != nil {
		return retry.AgainOn(err, iamapi.NoSuchEntity)
	}
	j.announced, j.window = f.id, j.NewStaleReadWindow()
	return retry.Again(iamapi.ErrNotVisible)
}

func (j *joiner) create(ctx context.Context) (err error) {
	if err := j.thing.check(ctx, nil, j.want); err != nil {
		return err
	}
	tags, _ := j.want.retag(&found{}, j.req.Partition)
	tags[managedKey] = stored.Set(tags[managedKey], "origin", "made")
	j.req.Claim(j.thing.physicalID(nil))
	j.admission = asOwner
	if j.found, err = j.thing.create(ctx, j.want, tags.With(j.roster(nil).mark(j.req, held))); err != nil {
		return retry.AgainOn(err, iamapi.AlreadyExists)
	}
	logs.From(ctx).Info("created", "arn", j.found.arn)
	return nil
}

// completeAdoption evicts the owners that declared something else. It comes
// last, so that an adoption that fails costs them nothing.
func (j *joiner) completeAdoption(ctx context.Context) error {
	record, err := j.loadUndo(ctx, j.thing, j.NewStaleReadWindow())
	if err != nil {
		return err
	}
	r := j.roster(j.found.tags)
	done := iamapi.Tags{r.me: stored.Set(r.tags[r.me], "undo", "")}
	if evicted := lists.Intersect(record.Rivals, r.others(held)); len(evicted) > 0 {
		logs.From(ctx).Warn("evicting owners that declare something else", "arn", j.found.arn, "owners", r.names(evicted))
		// They may still use it, so from now on it is never deleted.
		done[managedKey] = stored.Set(r.tags[managedKey], "origin", "adopted")
		if err := j.thing.tag(ctx, iamapi.Tags{managedKey: done[managedKey]}); err != nil {
			return err
		}
		if err := j.thing.untag(ctx, evicted...); err != nil {
			return err
		}
	}
	if err := j.dropUndo(ctx, j.thing, r.me); err != nil {
		return err
	}
	return j.thing.tag(ctx, done)
}

// syncTags brings the declared tags in step, and notes them in f.
func syncTags(ctx context.Context, t taggable, f *found, want Spec, partition string) error {
	add, remove := want.retag(f, partition)
	if len(remove) > 0 {
		if err := t.untag(ctx, remove...); err != nil {
			return iamapi.Wrap(err, "remove the tags %s", strings.Join(remove, ", "))
		}
	}
	if f.tags = f.tags.With(add); len(add) == 0 {
		return nil
	}
	return t.tag(ctx, add)
}
