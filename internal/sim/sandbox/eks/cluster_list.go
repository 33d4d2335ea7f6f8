package eks

import (
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

func (s *Service) listClusters(req *core.Request, in *sdk.ListClustersInput) (*sdk.ListClustersOutput, error) {
	names := slices.Sorted(maps.Keys(s.clusters[req.Region]))
	page, next, err := core.Page(req, names, in.NextToken, in.MaxResults, pages)
	return &sdk.ListClustersOutput{Clusters: page, NextToken: next}, err
}
