package accessentry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// MaxConcurrent bounds the entries that are read or written at once.
const MaxConcurrent = 24

// Entries are a cluster's entries, by awsauth.KeyOf their principals.
type Entries map[string]*Entry

// Client reads and writes the entries of one cluster.
type Client struct {
	*cluster.Cluster
	// Progress, if set, is told how far a long step has come.
	Progress func(step string, done, total int)
}

// List returns the principals that have entries.
func (c Client) List(ctx context.Context) ([]string, error) {
	if c.Mode == cluster.ConfigMapMode {
		return nil, nil
	}
	var arns []string
	err := retry.For(ctx, c.Lag(), func() (err error) {
		arns, err = pages.All(ctx, eks.NewListAccessEntriesPaginator(c.EKS, &eks.ListAccessEntriesInput{ClusterName: &c.Name}),
			func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries })
		if justSwitched(err) {
			return retry.Again(err)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the access entries of %s: %w", c.Name, err)
	}
	return arns, nil
}

// justSwitched recognises a part of EKS that has not heard of the new mode yet.
func justSwitched(err error) bool {
	return awserr.Says(err, "InvalidRequestException", "authentication mode must be set")
}

// Read returns the entries whose keys are wanted; all of them if that is nil.
func (c Client) Read(ctx context.Context, wanted func(key string) bool) (Entries, error) {
	arns, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	return c.DescribeAll(ctx, slices.DeleteFunc(arns, func(arn string) bool { return wanted != nil && !wanted(awsauth.KeyOf(arn)) }))
}

// DescribeAll reads the entries of the given principals, and leaves out those that have none.
func (c Client) DescribeAll(ctx context.Context, arns []string) (Entries, error) {
	found, done := make([]*Entry, len(arns)), c.TrackProgress(ctx, "reading access entries", len(arns))
	err := together.Each(ctx, MaxConcurrent, arns, func(i int, arn string) (err error) {
		defer done()
		if found[i], err = c.describe(ctx, arn); awserr.Ignore(err, cluster.NotFound) != nil {
			return fmt.Errorf("read the access entry of %s: %w", arn, err)
		}
		return nil
	})
	entries := Entries{}
	for _, e := range found {
		// A role that was made again under another path can have two. The later one works.
		if e != nil && (entries[awsauth.KeyOf(e.ARN)] == nil || entries[awsauth.KeyOf(e.ARN)].Created.Before(e.Created)) {
			entries[awsauth.KeyOf(e.ARN)] = e
		}
	}
	return entries, err
}

func (c Client) describe(ctx context.Context, arn string) (*Entry, error) {
	out, err := c.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &arn})
	if err != nil {
		return nil, err
	}
	e := fromAPI(out.AccessEntry)
	if e.Type != cluster.Standard {
		return e, nil
	}
	policies, err := pages.All(ctx, eks.NewListAssociatedAccessPoliciesPaginator(c.EKS, &eks.ListAssociatedAccessPoliciesInput{ClusterName: &c.Name, PrincipalArn: &arn}),
		func(page *eks.ListAssociatedAccessPoliciesOutput) []types.AssociatedAccessPolicy {
			return page.AssociatedAccessPolicies
		})
	if err != nil {
		return nil, err
	}
	for _, p := range policies {
		if name := path.Base(*p.PolicyArn); name == AdminPolicy && p.AccessScope.Type == types.AccessScopeTypeCluster {
			e.Admin = true
		} else {
			e.Policies = append(e.Policies, name)
		}
	}
	return e, nil
}

func fromAPI(e *types.AccessEntry) *Entry {
	return &Entry{
		ARN: aws.ToString(e.PrincipalArn), Type: aws.ToString(e.Type), Username: aws.ToString(e.Username), Groups: e.KubernetesGroups,
		Created: aws.ToTime(e.CreatedAt), Tags: e.Tags, id: aws.ToString(e.AccessEntryArn),
	}
}

// RemoveCommand is how a person deletes an entry.
func (c Client) RemoveCommand(e *Entry) string {
	return fmt.Sprintf("aws eks delete-access-entry --region %s --cluster-name %s --principal-arn %s", c.AWS.Region, c.Name, props.ShellWord(e.ARN))
}

// ErrChanged means that an entry came or went since it was read. It comes marked by retry.Again.
var ErrChanged = errors.New("others keep changing it")

func explain(err error, verb string, e *Entry) error {
	if awserr.HasCode(err, cluster.InUse, cluster.NotFound, "NotFoundException") {
		err = retry.Again(ErrChanged)
	}
	if err != nil {
		return fmt.Errorf("%s the access entry of %s: %w", verb, e.ARN, err)
	}
	return nil
}

// Create makes an entry. An administrator has no rights until the second call, so
// the first leaves a tag by which any later run can finish the work.
func (c Client) Create(ctx context.Context, want *Entry) (*Entry, error) {
	in := &eks.CreateAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &want.ARN, Type: &want.Type, Tags: map[string]string{}}
	maps.Copy(in.Tags, want.Tags)
	if want.Type == cluster.Standard {
		in.Username, in.KubernetesGroups = ownUsername(want), want.Groups
	}
	if want.Admin {
		in.Tags[needsTag] = stored.Set("", "policy", AdminPolicy)
	}
	var made *Entry
	err := retry.For(ctx, retry.NewPrincipal(c.Lag()), func() error {
		out, err := c.EKS.CreateAccessEntry(ctx, in)
		if err == nil {
			made = fromAPI(out.AccessEntry)
		} else if awserr.Says(err, "InvalidParameterException", "invalid principal") || justSwitched(err) { // or only new
			return retry.Again(err)
		}
		return err
	})
	if err != nil {
		return nil, explain(err, "create", want)
	}
	return made, c.Finish(ctx, made)
}

// ownUsername leaves it to EKS to fill in the name that it would choose anyway.
func ownUsername(e *Entry) *string {
	if e.Username == awsauth.DefaultUsername(e.ARN) {
		return nil
	}
	return &e.Username
}

// Finish gives an entry the policy that it still needs. If that cannot be done the
// entry is removed, so that the row which it overrides works again.
func (c Client) Finish(ctx context.Context, e *Entry) error {
	if !e.Unfinished() {
		return nil
	}
	if err := c.setAdmin(ctx, e, true); err != nil {
		if ctx.Err() == nil && !awserr.HasCode(err, cluster.NotFound) {
			if stuck := c.remove(ctx, e); stuck != nil {
				err = fmt.Errorf("%w. The entry hides the principal's row until this is run: %s", err, c.RemoveCommand(e))
			}
		}
		return explain(err, "add "+AdminPolicy+" to", e)
	}
	e.Admin = true
	delete(e.Tags, needsTag)
	return explain(c.untag(ctx, e, needsTag), "finish", e)
}

func (c Client) setAdmin(ctx context.Context, e *Entry, admin bool) (err error) {
	policy := "arn:" + c.Partition + ":eks::aws:cluster-access-policy/" + AdminPolicy
	if !admin {
		_, err = c.EKS.DisassociateAccessPolicy(ctx, &eks.DisassociateAccessPolicyInput{ClusterName: &c.Name, PrincipalArn: &e.ARN, PolicyArn: &policy})
		return awserr.Ignore(err, cluster.NotFound)
	}
	return retry.For(ctx, c.Lag(), func() error { // a new entry takes some seconds to be found
		_, err = c.EKS.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
			ClusterName: &c.Name, PrincipalArn: &e.ARN, PolicyArn: &policy, AccessScope: &types.AccessScope{Type: types.AccessScopeTypeCluster},
		})
		return retry.AgainOn(err, cluster.NotFound)
	})
}

func (c Client) untag(ctx context.Context, e *Entry, keys ...string) error {
	_, err := c.EKS.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &e.id, TagKeys: keys})
	return err
}

func (c Client) remove(ctx context.Context, e *Entry) error {
	_, err := c.EKS.DeleteAccessEntry(ctx, &eks.DeleteAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &e.ARN})
	return explain(awserr.Ignore(err, cluster.NotFound), "delete", e)
}

// Edit takes one entry from how it is to how it should be. Either may be nil.
type Edit struct{ From, To *Entry }

func (s Edit) replaces() bool {
	return s.From != nil && s.To != nil && (s.From.Type != s.To.Type || s.From.ARN != s.To.ARN)
}

func (s Edit) sameIdentity() bool {
	return s.To.Type != cluster.Standard ||
		awsauth.SameAccess(&awsauth.Mapping{Username: s.From.Username, Groups: s.From.Groups}, &awsauth.Mapping{Username: s.To.Username, Groups: s.To.Groups})
}

// Needed reports whether the edit changes anything.
func (s Edit) Needed() bool {
	if s.From == nil || s.To == nil {
		return s.From != s.To
	}
	return s.replaces() || !s.sameIdentity() || s.From.Admin != s.To.Admin || !maps.Equal(s.From.Tags, s.To.Tags)
}

// Apply carries out an edit.
func (c Client) Apply(ctx context.Context, s Edit) (err error) {
	if !s.Needed() {
		return nil
	}
	if !s.To.Gives(s.From.Mapping()) {
		logs.From(ctx).Info("changing an access entry", "principal", cmp.Or(s.To, s.From).ARN, "from", s.From.Access(), "to", s.To.Access())
	}
	if s.To == nil || s.replaces() {
		if err := c.remove(ctx, s.From); err != nil || s.To == nil {
			return err
		}
	}
	if s.From == nil || s.replaces() {
		_, err = c.Create(ctx, s.To)
		return err
	}
	return explain(c.update(ctx, s), "update", s.To)
}

// update adds tags before it changes access and removes them after, so that
// wherever it is cut off the tags still say what remains to be done.
func (c Client) update(ctx context.Context, s Edit) (err error) {
	set, remove := tagChanges(s.From.Tags, s.To.Tags)
	if len(set) > 0 {
		_, err = c.EKS.TagResource(ctx, &eks.TagResourceInput{ResourceArn: &s.From.id, Tags: set})
	}
	if err == nil && s.To.Admin && !s.From.Admin {
		err = c.setAdmin(ctx, s.From, true)
	}
	if err == nil && !s.sameIdentity() { // an empty list clears the groups, where none might not
		_, err = c.EKS.UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{
			ClusterName: &c.Name, PrincipalArn: &s.From.ARN, Username: &s.To.Username, KubernetesGroups: append([]string{}, s.To.Groups...),
		})
	}
	if err == nil && s.From.Admin && !s.To.Admin {
		err = c.setAdmin(ctx, s.From, false)
	}
	if err == nil && len(remove) > 0 {
		err = c.untag(ctx, s.From, remove...)
	}
	return err
}
