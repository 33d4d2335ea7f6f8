package iamsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/Masterminds/semver/v3"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
)

// Release is the policy that goes with one version of something that is
// installed Region by Region. The policy is global, and the highest version's wins.
type Release struct {
	Name     string
	Document Document
	// Version is nil for a document that replaces whatever is there and keeps its rank.
	Version *semver.Version
	// Assumed is the version that an unstamped policy counts as.
	Assumed *semver.Version
	// Downgrade makes this release outrank the higher versions so far.
	Downgrade bool
}

// releasePlan is the next write for a Release.
type releasePlan struct {
	write *Document // nil when there is nothing to do
	keep  string    // the highest-ranked version, which must not be deleted to make room
}

// plan picks the next write from a policy's versions, oldest first.
//
// Every write is a new default version, so IAM's numbering orders the writers.
// One that finds that it has buried a higher release writes that again. As
// nobody deletes the best version it knows of, the last writer finds the best of all.
//
// A writer that has written competes no further with its equals, or two stacks
// that disagree about one version would never stop.
func (r Release) plan(versions []version, partition string, written bool) releasePlan {
	best, document, rank := r.best(versions)
	own := stamp{rank.generation, cmp.Or(r.Version, rank.version)}
	if r.Downgrade && !written && own.compare(rank) < 0 {
		own.generation++
	}
	switch order := own.compare(rank); {
	case order > 0, order == 0 && !written && !r.Document.Equal(document, partition):
		return releasePlan{new(r.Document.stamped(own)), best.id}
	case !best.isDefault:
		return releasePlan{&best.document, best.id}
	}
	return releasePlan{}
}

// best is the highest-ranked version, the later of equals. Without a stamp, only
// the default counts.
func (r Release) best(versions []version) (best version, bare Document, rank stamp) {
	rank.version = &semver.Version{}
	for _, v := range versions {
		document, s := v.document.unstamped()
		if s.version == nil && v.isDefault {
			s = stamp{rank.generation, cmp.Or(r.Assumed, &semver.Version{})}
		}
		if s.version != nil && (best.id == "" || s.compare(rank) >= 0) {
			best, bare, rank = v, document, s
		}
	}
	return best, bare, rank
}

// checkRelease fails if a policy of the name exists that serves something other
// than the role of that name.
func (c *Client) checkRelease(ctx context.Context, name string) error {
	arn := ARNOfPolicy(c.req, "/", name)
	if attached, _ := c.listAttached(ctx, name); slices.Contains(attached, arn) {
		return nil
	}
	p := &policy{c, arn}
	got, err := p.get(ctx, true)
	if err != nil {
		return wrap(awserr.Ignore(err, noSuchEntity), "look up %s", p)
	}
	users, err := p.users(ctx, "")
	if err != nil {
		return wrap(err, "look up what uses %s", p)
	}
	if p.arn != arn || tagsOf(got.Tags)[managedKey] != "" || len(users) > 0 && !slices.Contains(users, "the role "+name) {
		return fmt.Errorf("the policy %s was made for something else, and has the name that the role's policy needs. Rename it, or give the ARN of a role of your own", p.arn)
	}
	return nil
}

// PutRelease creates or updates the policy, unless a higher version's is there,
// and attaches it to the role of the same name.
func (c *Client) PutRelease(ctx context.Context, r Release) error {
	arn := ARNOfPolicy(c.req, "/", r.Name)
	fetched := map[string]Document{}
	written := "" // the id of our latest write
	err := retry.For(ctx, retry.Propagation, func() error {
		versions, err := c.readVersions(ctx, arn, fetched)
		if awserr.HasCode(err, noSuchEntity) && versions == nil && written == "" {
			return c.createRelease(ctx, r)
		}
		if err != nil {
			return retry.AgainOn(err, noSuchEntity)
		}
		if len(versions) == 0 || serial(versions[len(versions)-1].id) < serial(written) {
			return retry.Again(errNotVisible)
		}
		plan := r.plan(versions, c.req.Partition, written != "")
		if plan.write == nil {
			return nil
		}
		id, err := c.addVersion(ctx, arn, *plan.write, expendable(versions, plan.keep))
		if err != nil {
			return err
		}
		written = id
		return retry.Again(errNotVisible)
	})
	if err != nil {
		return fmt.Errorf("write the policy %s: %w", arn, err)
	}
	return c.ensureAttached(ctx, r.Name, arn)
}

func (c *Client) createRelease(ctx context.Context, r Release) error {
	document := r.Document
	if r.Version != nil {
		document = document.stamped(stamp{version: r.Version})
	}
	_, err := c.api.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: &r.Name, PolicyDocument: new(document.String())})
	if err == nil {
		logs.From(ctx).Info("created a policy", "policy", r.Name)
	}
	return retry.AgainOn(err, alreadyExists)
}

// readVersions lists the versions with their documents, fetching each just once.
func (c *Client) readVersions(ctx context.Context, arn string, fetched map[string]Document) ([]version, error) {
	versions, err := c.listVersions(ctx, arn)
	if err != nil {
		return nil, err
	}
	err = together.Each(ctx, versionQuota, versions, func(i int, v version) (err error) {
		if versions[i].document = fetched[v.id]; versions[i].document.Statement == nil {
			versions[i].document, err = c.fetchVersion(ctx, arn, v.id)
		}
		return err
	})
	for _, v := range versions {
		fetched[v.id] = v.document
	}
	return versions, err
}
