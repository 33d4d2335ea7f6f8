package accessentry

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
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
		paginator := eks.NewListAccessEntriesPaginator(c.EKS, &eks.ListAccessEntriesInput{ClusterName: &c.Name})
		arns, err = pages.All(ctx, paginator, func(page *eks.ListAccessEntriesOutput) []string {
			return page.AccessEntries
		})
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
// The text is on record, and the code that goes with it is not.
func justSwitched(err error) bool {
	const text = "authentication mode must be set"
	return awserr.Says(err, "InvalidRequestException", text) || awserr.Says(err, "InvalidParameterException", text)
}

// Read returns the entries whose keys are wanted; all of them if that is nil.
func (c Client) Read(ctx context.Context, wanted func(key string) bool) (Entries, error) {
	arns, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	if wanted != nil {
		arns = slices.DeleteFunc(arns, func(arn string) bool { return !wanted(awsauth.KeyOf(arn)) })
	}
	return c.DescribeAll(ctx, arns)
}

// DescribeAll reads the entries of the given principals, and leaves out those that have none.
func (c Client) DescribeAll(ctx context.Context, arns []string) (Entries, error) {
	found := make([]*Entry, len(arns))
	done := c.TrackProgress(ctx, "reading access entries", len(arns))
	err := together.Each(ctx, MaxConcurrent, arns, func(i int, arn string) error {
		defer done()
		e, err := c.describe(ctx, arn)
		if awserr.Ignore(err, cluster.NotFound) != nil {
			return fmt.Errorf("read the access entry of %s: %w", arn, err)
		}
		found[i] = e
		return nil
	})
	entries := Entries{}
	for _, e := range found {
		if e == nil {
			continue
		}
		// A role that was made again under another path can have two. The later one works.
		key := awsauth.KeyOf(e.ARN)
		if entries[key] == nil || entries[key].Created.Before(e.Created) {
			entries[key] = e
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
	if !e.takesPolicies() {
		return e, nil
	}
	in := &eks.ListAssociatedAccessPoliciesInput{ClusterName: &c.Name, PrincipalArn: &arn}
	policies, err := pages.All(ctx, eks.NewListAssociatedAccessPoliciesPaginator(c.EKS, in),
		func(page *eks.ListAssociatedAccessPoliciesOutput) []types.AssociatedAccessPolicy {
			return page.AssociatedAccessPolicies
		})
	if err != nil {
		return nil, err
	}
	for _, associated := range policies {
		policy := policyFromAPI(associated)
		if policy.MakesAdmin() {
			e.Admin = true
		} else {
			e.Policies = append(e.Policies, policy)
		}
	}
	e.Policies = e.Policies.Sorted()
	return e, nil
}

func (e *Entry) takesPolicies() bool { return e.Type == cluster.Standard || e.Type == cluster.EC2 }

func policyFromAPI(associated types.AssociatedAccessPolicy) awsauth.AccessPolicy {
	policy := awsauth.AccessPolicy{Name: path.Base(*associated.PolicyArn)}
	if associated.AccessScope.Type != types.AccessScopeTypeCluster {
		policy.Namespaces = lists.SortedSet(associated.AccessScope.Namespaces)
	}
	return policy
}

func fromAPI(e *types.AccessEntry) *Entry {
	return &Entry{
		ARN:      aws.ToString(e.PrincipalArn),
		Type:     aws.ToString(e.Type),
		Username: aws.ToString(e.Username),
		Groups:   e.KubernetesGroups,
		Created:  aws.ToTime(e.CreatedAt),
		Tags:     e.Tags,
		id:       aws.ToString(e.AccessEntryArn),
	}
}

// RemoveCommand is how a person deletes an entry.
func RemoveCommand(region, clusterName string, e *Entry) string {
	return fmt.Sprintf("aws eks delete-access-entry --region %s --cluster-name %s --principal-arn %s",
		region, clusterName, props.ShellWord(e.ARN))
}
