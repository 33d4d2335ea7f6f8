package accessentry

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// ReadAdministrators returns the entries that have AdminPolicy at any scope, and those whose keys are
// wanted too. EKS does the search, which spares two calls for each of the other entries.
func (c Client) ReadAdministrators(ctx context.Context, alsoWanted func(key string) bool) (Entries, error) {
	if c.Mode == cluster.ConfigMapMode {
		return Entries{}, nil
	}
	in := &eks.ListAccessEntriesInput{ClusterName: &c.Name, AssociatedPolicyArn: c.policyARN(AdminPolicy)}
	arns, err := pages.All(ctx, eks.NewListAccessEntriesPaginator(c.EKS, in),
		func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries })
	if err != nil {
		return nil, fmt.Errorf("list the administrators of %s: %w", c.Name, err)
	}
	withPolicy := map[string]bool{}
	for _, arn := range arns {
		withPolicy[awsauth.KeyOf(arn)] = true
	}
	return c.Read(ctx, func(key string) bool { return withPolicy[key] || alsoWanted(key) })
}
