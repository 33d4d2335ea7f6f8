package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/live"
)

// errNoCluster keeps a wrong Region from passing for a job well done.
var errNoCluster = errors.New("there is no cluster in those accounts and Regions")

// clusterFlags choose the clusters that a command looks at.
type clusterFlags struct {
	placeFlags
	clusters    []string
	allClusters bool
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.placeFlags.addTo(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.clusters, "cluster", nil, "a cluster to reach with your AWS credentials; may be repeated")
	flags.BoolVar(&f.allClusters, "all-clusters", false, "every cluster of each account and Region")
	cmd.MarkFlagsMutuallyExclusive("cluster", "all-clusters")
}

// chosen reports whether the flags choose any cluster.
func (f *clusterFlags) chosen() bool { return f.allClusters || len(f.clusters) > 0 }

// fleet checks the flags and loads the user's AWS settings. It makes no call.
func (f *clusterFlags) fleet(ctx context.Context) (live.Fleet, error) {
	if !f.chosen() {
		return live.Fleet{}, errors.New("give --cluster NAME or --all-clusters")
	}
	var names []string
	for _, name := range f.clusters {
		if err := checkClusterName(name); err != nil {
			return live.Fleet{}, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	places, err := f.places(ctx)
	return live.Fleet{Places: places, Names: names}, err
}
