package servicerole

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// VersionedPolicy is the policy that goes with one version of something that is
// installed Region by Region. The policy is global, and the highest version's wins.
type VersionedPolicy struct {
	Name     string
	Document policydoc.Document
	// Version is nil for a document that replaces whatever is there and keeps its rank.
	Version *semver.Version
	// Assumed is the version that an unstamped policy counts as.
	Assumed *semver.Version
	// Downgrade makes this release outrank the higher versions so far.
	Downgrade bool
}

// policyPlan is the next write for a VersionedPolicy.
type policyPlan struct {
	write *policydoc.Document // nil when there is nothing to do
	keep  string              // the highest-ranked version, which must not be deleted to make room
}

// plan picks the next write from a policy's versions, oldest first.
//
// Every write is a new default version, so IAM's numbering orders the writers.
// One that finds that it has buried a higher release writes that again. As
// nobody deletes the best version it knows of, the last writer finds the best of all.
//
// A writer that has written competes no further with its equals, or two stacks
// that disagree about one version would never stop.
func (r VersionedPolicy) plan(versions []iamapi.PolicyVersion, partition string, written bool) policyPlan {
	best, document, rank := r.best(versions)
	own := stamp{rank.generation, cmp.Or(r.Version, rank.version)}
	if r.Downgrade && !written && own.compare(rank) < 0 {
		own.generation++
	}
	switch order := own.compare(rank); {
	case order > 0, order == 0 && !written && !r.Document.Equal(document, partition):
		return policyPlan{new(withStamp(r.Document, own)), best.ID}
	case !best.IsDefault:
		return policyPlan{&best.Document, best.ID}
	}
	return policyPlan{}
}

// best is the highest-ranked version, the later of equals. Without a stamp, only
// the default counts.
func (r VersionedPolicy) best(versions []iamapi.PolicyVersion) (best iamapi.PolicyVersion, bare policydoc.Document, rank stamp) {
	rank.version = &semver.Version{}
	for _, v := range versions {
		document, s := splitStamp(v.Document)
		if s.version == nil && v.IsDefault {
			s = stamp{rank.generation, cmp.Or(r.Assumed, &semver.Version{})}
		}
		if s.version != nil && (best.ID == "" || s.compare(rank) >= 0) {
			best, bare, rank = v, document, s
		}
	}
	return best, bare, rank
}

// checkVersionedPolicy fails if a policy of the name exists that serves something other
// than the role of that name.
func (c *Client) checkVersionedPolicy(ctx context.Context, name string) error {
	arn := iamapi.ARNOfPolicy(c.Request, "/", name)
	if attached, _ := c.ListAttached(ctx, name); slices.Contains(attached, arn) {
		return nil
	}
	got, foundARN, err := c.FindPolicy(ctx, arn, true)
	if err != nil {
		return iamapi.Wrap(awserr.Ignore(err, iamapi.NoSuchEntity), "look up the policy %s", path.Base(foundARN))
	}
	users, err := c.PolicyUsers(ctx, foundARN, "")
	if err != nil {
		return iamapi.Wrap(err, "look up what uses the policy %s", path.Base(foundARN))
	}
	if foundARN != arn || iamapi.TagsOf(got.Tags)[iamapi.ManagedTagKey] != "" || len(users) > 0 && !slices.Contains(users, "the role "+name) {
		return fmt.Errorf("the policy %s was made for something else, and has the name that the role's policy needs. Rename it, or give the ARN of a role of your own", foundARN)
	}
	return nil
}

// PutVersionedPolicy creates or updates the policy, unless a higher version's is there,
// and attaches it to the role of the same name.
func (c *Client) PutVersionedPolicy(ctx context.Context, r VersionedPolicy) error {
	arn := iamapi.ARNOfPolicy(c.Request, "/", r.Name)
	fetched := map[string]policydoc.Document{}
	written := "" // the id of our latest write
	err := retry.For(ctx, retry.Propagation, func() error {
		versions, err := c.readVersions(ctx, arn, fetched)
		if awserr.HasCode(err, iamapi.NoSuchEntity) && versions == nil && written == "" {
			return c.createVersionedPolicy(ctx, r)
		}
		if err != nil {
			return retry.AgainOn(err, iamapi.NoSuchEntity)
		}
		if len(versions) == 0 || iamapi.VersionNumber(versions[len(versions)-1].ID) < iamapi.VersionNumber(written) {
			return retry.Again(iamapi.ErrNotVisible)
		}
		plan := r.plan(versions, c.Request.Partition, written != "")
		if plan.write == nil {
			return nil
		}
		id, err := c.AddVersion(ctx, arn, *plan.write, iamapi.ExpendableVersion(versions, plan.keep))
		if err != nil {
			return err
		}
		written = id
		return retry.Again(iamapi.ErrNotVisible)
	})
	if err != nil {
		return fmt.Errorf("write the policy %s: %w", arn, err)
	}
	return c.ensureAttached(ctx, r.Name, arn)
}

func (c *Client) createVersionedPolicy(ctx context.Context, r VersionedPolicy) error {
	document := r.Document
	if r.Version != nil {
		document = withStamp(document, stamp{version: r.Version})
	}
	_, err := c.API.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: &r.Name, PolicyDocument: new(document.String())})
	if err == nil {
		logs.From(ctx).Info("created a policy", "policy", r.Name)
	}
	return retry.AgainOn(err, iamapi.AlreadyExists)
}

// readVersions lists the versions with their documents, fetching each just once.
func (c *Client) readVersions(ctx context.Context, arn string, fetched map[string]policydoc.Document) ([]iamapi.PolicyVersion, error) {
	versions, err := c.ListVersions(ctx, arn)
	if err != nil {
		return nil, err
	}
	err = together.Each(ctx, iamapi.VersionQuota, versions, func(i int, v iamapi.PolicyVersion) (err error) {
		if versions[i].Document = fetched[v.ID]; versions[i].Document.Statement == nil {
			versions[i].Document, err = c.FetchVersion(ctx, arn, v.ID)
		}
		return err
	})
	for _, v := range versions {
		fetched[v.ID] = v.Document
	}
	return versions, err
}
