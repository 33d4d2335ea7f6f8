package shared

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// Attachments are the policies that one owner wants on a role of anyone's.
type Attachments struct {
	RoleName   string
	PolicyARNs []string
	// Exclusive detaches all else, but for Keep and what other owners list.
	Exclusive bool
	Keep      []string
}

// PutAttachments attaches what is listed and then detaches what no longer is.
// former are the policies that the request listed before; id is its physical id.
func (c *Client) PutAttachments(ctx context.Context, want Attachments, former []string, id string) error {
	a := c.attacherOf(want.RoleName, former)
	a.want, a.exclusive, a.keep = want.PolicyARNs, want.Exclusive, want.Keep
	var f *found
	d := c.NewStaleReadWindow()
	err := retry.Until(ctx, func() (err error) {
		if f, err = a.load(ctx); err == nil && f == nil {
			return d.Retry(errors.New("there is no such role. Check the name, and that this resource depends on whatever makes the role"))
		}
		return err
	})
	if err == nil {
		c.req.Claim(id)
		if c.req.InPlace {
			a.warnOfLostTags(ctx, f)
		}
		err = a.sync(ctx, f)
	}
	return iamapi.Wrap(err, "set the policies of %s", a.role)
}

// ReleaseAttachments detaches what the request attached and no other owner lists.
func (c *Client) ReleaseAttachments(ctx context.Context, roleName string, former []string) error {
	a, d := c.attacherOf(roleName, former), c.NewStaleReadWindow()
	return iamapi.Wrap(retry.Until(ctx, func() error {
		f, err := a.load(ctx)
		switch {
		case err != nil:
			return err
		case f != nil && f.tags[a.key] != "":
			return a.sync(ctx, f)
		case len(former) > 0 && d.Open():
			return retry.Again(iamapi.ErrNotVisible)
		case f != nil:
			a.warnOfLostTags(ctx, f)
		}
		return nil
	}), "release the policies of %s", a.role)
}

func (a *attacher) warnOfLostTags(ctx context.Context, f *found) {
	if left := lists.Without(lists.Intersect(a.known, f.attached), a.want); f.tags[a.key] == "" && len(left) > 0 {
		logs.From(ctx).Warn("the role lacks the tags that would say Stackhand attached these policies, so they stay", "role", a.name, "policies", left)
	}
}

func (c *Client) attacherOf(roleName string, former []string) *attacher {
	return &attacher{role: &role{Client: c, name: roleName}, key: listPrefix + c.req.Owner.ID(), known: former}
}

// attacher brings one listing, and the role's attachments with it, to want.
//
// A policy is listed before it is attached, and marked outgoing before it is
// detached; each time the writer reads until it sees its own tag. So of one owner
// that adds a policy and another that drops it, either the second sees that the
// policy is wanted and leaves it, or the first sees it going, waits, and attaches it again.
type attacher struct {
	*role
	key       string
	want      []string
	known     []string // may be attached, whatever a stale list says
	keep      []string
	exclusive bool

	tags     iamapi.Tags // as last read, with our own writes
	attached []string
	detaches []string // what mayDetach decided
	decided  bool
	listed   string // the listing as it last wrote it
}

func (a *attacher) mine() listing { return parseListing(a.tags[a.key]) }

func (a *attacher) sync(ctx context.Context, f *found) error {
	a.tags, a.attached = f.tags, f.attached
	missing, err := a.announce(ctx)
	if err != nil {
		return err
	}
	if err := a.attachAll(ctx, missing); err != nil {
		return err
	}
	detaches, err := a.mayDetach(ctx)
	for _, arn := range detaches {
		if err == nil {
			err = a.Detach(ctx, a.name, arn)
		}
	}
	if err != nil {
		return err
	}
	return a.tidy(ctx)
}

func (a *attacher) isAttached(arn string) bool {
	return slices.ContainsFunc(a.attached, func(other string) bool { return strings.EqualFold(arn, other) })
}

// markersFor are the markers that the policies need and lack.
func (a *attacher) markersFor(arns []string) iamapi.Tags {
	markers := iamapi.Tags{}
	for _, arn := range arns {
		markers[markerKey(arn)] = cmp.Or(a.tags[markerKey(arn)], stored.Set(""))
	}
	return markers.ChangedFrom(a.tags)
}

func (a *attacher) write(ctx context.Context, tags iamapi.Tags) error {
	if tags = tags.ChangedFrom(a.tags); len(tags) == 0 {
		return nil
	}
	if len(tags[a.key]) > longestTagValue {
		return errors.New("too many policies change at once; make the change in two updates")
	}
	if err := a.tags.CheckRoom(tags); err != nil {
		return err
	}
	a.tags, a.listed = a.tags.With(tags), cmp.Or(tags[a.key], a.listed)
	return a.RetryUntilVisible(ctx, func() error { return a.tag(ctx, tags) })
}

// await reads the role's tags until they pass a test.
func (a *attacher) await(ctx context.Context, test func(iamapi.Tags) error) error {
	return retry.For(ctx, retry.Propagation, func() error {
		tags, err := a.readTags(ctx)
		if err != nil {
			return retry.AgainOn(err, iamapi.NoSuchEntity)
		}
		if err = test(tags); err == nil {
			a.tags = tags
		}
		return retry.Again(err)
	})
}

var errOutgoing = errors.New("waiting for another resource to finish detaching a policy")

// announce lists the wanted policies, and returns those that need attaching.
func (a *attacher) announce(ctx context.Context) (missing []string, err error) {
	ours := lists.Filter(a.want, func(arn string) bool { return !a.isAttached(arn) || a.tags[markerKey(arn)] != "" })
	unsure := lists.Filter(a.want, func(arn string) bool { return !a.mine().wants(arn) || otherListings(a.tags, a.key).drops(arn) })
	missing = lists.Filter(a.want, func(arn string) bool { return !a.isAttached(arn) || slices.Contains(unsure, arn) })
	if len(unsure) > 0 {
		listed := iamapi.Tags{a.key: a.mine().marking(a.want, wanted).tagValue(a.tags[a.key])}
		if err := a.tags.CheckRoom(listed.With(a.markersFor(ours))); err != nil {
			return nil, err
		}
		if err := a.write(ctx, listed); err != nil {
			return nil, err
		}
		err = a.await(ctx, func(tags iamapi.Tags) error {
			going := lists.Filter(a.want, otherListings(tags, a.key).drops)
			ours = append(ours, lists.Filter(going, func(arn string) bool { return tags[markerKey(arn)] != "" })...)
			if len(lists.Filter(a.want, parseListing(tags[a.key]).wants)) < len(a.want) {
				return iamapi.ErrNotVisible
			} else if len(going) > 0 {
				return errOutgoing
			}
			return nil
		})
		// An owner that has been at it for so long is dead. If it comes back, it looks again.
		if err != nil && !errors.Is(err, errOutgoing) {
			return nil, err
		}
	}
	absent, err := a.confirm(ctx, lists.Filter(lists.Without(unsure, ours), func(arn string) bool { return a.tags[markerKey(arn)] == "" }))
	if err != nil {
		return nil, err
	}
	return missing, a.write(ctx, a.markersFor(append(ours, absent...)))
}

// confirm checks that policies were there before, and are not in a stale list
// after a detachment. It returns those that were not.
func (a *attacher) confirm(ctx context.Context, arns []string) (absent []string, err error) {
	d := a.NewStaleReadWindow()
	if len(arns) == 0 || !d.Open() {
		return nil, nil
	}
	err = retry.Until(ctx, func() error {
		if d.Open() {
			return retry.Again(iamapi.ErrNotVisible)
		}
		a.attached, err = a.ListAttached(ctx, a.name)
		return err
	})
	return lists.Filter(arns, func(arn string) bool { return !a.isAttached(arn) }), err
}

// attachAll attaches first and leaves detaching for later, so that no permission
// lapses. Only at the quota is an outgoing policy taken off first, one for one,
// and then all of those are put back if a policy cannot be attached.
func (a *attacher) attachAll(ctx context.Context, arns []string) (err error) {
	var freed, added []string
	for i, arn := range arns {
		err = a.RetryUntilVisible(ctx, func() error { return a.Attach(ctx, a.name, arn) })
		for awserr.HasCode(err, iamapi.LimitExceeded) {
			spare, lookErr := a.mayDetach(ctx)
			spare = lists.Without(spare, freed)
			if needed := lists.Without(arns[i:], a.attached); lookErr != nil || len(spare) < max(1, len(needed)) {
				err = cmp.Or(lookErr, fmt.Errorf("%w. List fewer policies, or have the quota raised", err))
				break
			}
			if err = a.Detach(ctx, a.name, spare[0]); err == nil {
				freed = append(freed, spare[0])
				err = a.RetryUntilVisible(ctx, func() error { return a.Attach(ctx, a.name, arn) })
			}
		}
		if err != nil {
			return errors.Join(err, a.putBack(ctx, freed, added))
		}
		if len(freed) > 0 && !a.isAttached(arn) {
			added = append(added, arn)
		}
	}
	return nil
}

func (a *attacher) putBack(ctx context.Context, freed, added []string) (err error) {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the next invocation goes on
	}
	for _, arn := range added {
		err = errors.Join(err, a.Detach(ctx, a.name, arn))
	}
	for _, arn := range freed {
		err = errors.Join(err, a.Attach(ctx, a.name, arn))
	}
	return err
}

// leaving are the policies that this owner has a reason to detach.
func (a *attacher) leaving() []string {
	mine, others, stay := a.mine(), otherListings(a.tags, a.key), listing{}.marking(slices.Concat(a.want, a.keep), wanted)
	return lists.Filter(lists.SortedSet(slices.Concat(a.attached, a.known)), func(arn string) bool {
		return !stay.has(arn) && (mine.has(arn) || a.exclusive && a.isAttached(arn) && !others.wants(arn))
	})
}

// mayDetach marks the leaving policies, and returns those that nobody else wants
// and that were not there before.
func (a *attacher) mayDetach(ctx context.Context) ([]string, error) {
	leaving := a.leaving()
	if a.decided || len(leaving) == 0 {
		return a.detaches, nil
	}
	if err := a.write(ctx, iamapi.Tags{a.key: a.mine().marking(leaving, outgoing).tagValue(a.tags[a.key])}); err != nil {
		return nil, err
	}
	d := a.NewStaleReadWindow()
	err := a.await(ctx, func(tags iamapi.Tags) error {
		if len(lists.Filter(leaving, parseListing(tags[a.key]).drops)) < len(leaving) && d.Open() {
			return iamapi.ErrNotVisible
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// If the marks never showed, a second writer of this listing has finished the
	// job, or has written over them from a stale read.
	if len(lists.Filter(leaving, a.mine().wants)) > 0 {
		return a.mayDetach(ctx)
	}
	mine, others := a.mine(), otherListings(a.tags, a.key)
	a.decided, a.detaches = true, lists.Filter(leaving, func(arn string) bool {
		return mine.drops(arn) && !others.wants(arn) && (a.exclusive || a.tags[markerKey(arn)] != "")
	})
	return a.detaches, nil
}

// tidy removes the markers of what nobody lists any more, and then the outgoing marks.
func (a *attacher) tidy(ctx context.Context) error {
	final, others := listing{}.marking(a.want, wanted), otherListings(a.tags, a.key)
	var obsolete []string
	for _, id := range slices.Sorted(maps.Keys(a.mine())) {
		key := markerPrefix + stored.HexDigest(id, 5)
		listedElsewhere := slices.ContainsFunc(others, func(l listing) bool { return l[id] == wanted })
		if final[id] == 0 && !listedElsewhere && a.tags[key] != "" {
			obsolete = append(obsolete, key)
		}
	}
	if len(final) == 0 && a.listed+a.tags[a.key] != "" {
		obsolete = append(obsolete, a.key)
	}
	if len(obsolete) > 0 {
		if err := a.untag(ctx, obsolete...); err != nil {
			return err
		}
	}
	if len(final) == 0 {
		return nil
	}
	value := final.tagValue(a.tags[a.key])
	if a.listed != "" && a.listed != value { // whatever a read has shown, that write may be the latest
		return a.tag(ctx, iamapi.Tags{a.key: value})
	}
	return a.write(ctx, iamapi.Tags{a.key: value})
}
