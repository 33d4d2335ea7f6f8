package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/smithy-go/middleware"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

const (
	// clustersAtOnce bounds the clusters that are open together, and so the memory that a run takes.
	clustersAtOnce = 16
	// eksCallsAtOnce bounds the calls to EKS in one place, whose clusters share one throttle.
	eksCallsAtOnce = 24
)

// Fleet is a choice of clusters.
type Fleet struct {
	Places []Place
	// Names are looked for in every place. None stands for all clusters.
	Names []string
}

// ClusterVisit is what was found in one cluster, or why it could not be read.
type ClusterVisit[T any] struct {
	Place Place
	// Name is empty for a place whose clusters could not be listed.
	Name  string
	Found T
	Err   error

	// opened and absent say that the cluster is known to exist, or known not to.
	opened, absent bool
	// turn counts the clusters before this one in its place.
	turn int
}

// String names the cluster in messages.
func (v ClusterVisit[T]) String() string {
	if v.Name == "" {
		return v.Place.String()
	}
	return v.Name + " of " + v.Place.String()
}

// VisitClusters opens each cluster of a fleet and calls visit, for several at once. The results are in
// the order of the places, and then of the names. A cluster or a place that fails does not stop the others.
//
// A name need not be in every place. It is an error, in each place, only if no place has it.
func VisitClusters[T any](
	ctx context.Context, fleet Fleet, progress Progress,
	visit func(context.Context, Place, *cluster.Cluster) (T, error),
) []ClusterVisit[T] {
	visits := findClusters[T](ctx, fleet, progress)
	var done atomic.Int64
	progress("clusters", 0, len(visits))
	_ = together.Each(ctx, clustersAtOnce, placesInTurn(visits), func(_ int, v *ClusterVisit[T]) error {
		if v.Err == nil {
			v.Err = together.Guard(ctx, func() error { return v.open(ctx, visit) })
		}
		progress("clusters", int(done.Add(1)), len(visits))
		return nil
	})
	return withoutAbsent(visits, fleet)
}

// placesInTurn puts each place's first cluster before any place's second, so that no throttle stands idle.
func placesInTurn[T any](visits []ClusterVisit[T]) []*ClusterVisit[T] {
	queue := make([]*ClusterVisit[T], len(visits))
	for i := range visits {
		queue[i] = &visits[i]
	}
	slices.SortStableFunc(queue, func(a, b *ClusterVisit[T]) int { return a.turn - b.turn })
	return queue
}

func (v *ClusterVisit[T]) open(
	ctx context.Context, visit func(context.Context, Place, *cluster.Cluster) (T, error),
) error {
	c, err := v.Place.OpenCluster(ctx, v.Name)
	if err != nil {
		v.absent = errors.Is(err, cluster.ErrGone)
		return err
	}
	defer c.Close()
	v.opened = true
	v.Found, err = visit(ctx, v.Place, c)
	return err
}

// findClusters returns the visits that are to be made, and those that have failed with their place.
func findClusters[T any](ctx context.Context, fleet Fleet, progress Progress) []ClusterVisit[T] {
	var visits []ClusterVisit[T]
	for _, place := range VisitAll(ctx, fleet.Places, progress, fleet.namesIn) {
		place.Place.Env.AWS.APIOptions = lists.With(place.Place.Env.AWS.APIOptions, limitEKSCalls())
		paced := retry.NewPacedRetryer()
		place.Place.Env.AWS.Retryer = func() aws.Retryer { return paced }
		names := place.Found
		if place.Err != nil && len(fleet.Names) > 0 {
			names = fleet.Names
		} else if place.Err != nil {
			names = []string{""}
		}
		for turn, name := range names {
			visits = append(visits, ClusterVisit[T]{Place: place.Place, Name: name, Err: place.Err, turn: turn})
		}
	}
	return visits
}

// limitEKSCalls returns an option that lets eksCallsAtOnce calls be under way among all clients that have it.
func limitEKSCalls() func(*middleware.Stack) error {
	slots := make(chan struct{}, eksCallsAtOnce)
	wait := middleware.InitializeMiddlewareFunc("LimitEKSCalls", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		if middleware.GetServiceID(ctx) == eks.ServiceID {
			slots <- struct{}{} // the calls that hold the slots end with the same context
			defer func() { <-slots }()
		}
		return next.HandleInitialize(ctx, in)
	})
	return func(stack *middleware.Stack) error { return stack.Initialize.Add(wait, middleware.After) }
}

func (f Fleet) namesIn(ctx context.Context, place Place) ([]string, error) {
	if len(f.Names) > 0 {
		return f.Names, nil
	}
	paginator := eks.NewListClustersPaginator(eks.NewFromConfig(place.Env.AWS), &eks.ListClustersInput{})
	names, err := pages.All(ctx, paginator, func(page *eks.ListClustersOutput) []string { return page.Clusters })
	if err != nil {
		return nil, fmt.Errorf("list the clusters: %w", err)
	}
	slices.Sort(names)
	return names, nil
}

// withoutAbsent drops a listed cluster that has gone since, and a named one that is in another place.
func withoutAbsent[T any](visits []ClusterVisit[T], fleet Fleet) []ClusterVisit[T] {
	opened := map[string]bool{}
	for _, v := range visits {
		if v.opened {
			opened[v.Name] = true
		}
	}
	return slices.DeleteFunc(visits, func(v ClusterVisit[T]) bool {
		return v.absent && (len(fleet.Names) == 0 || opened[v.Name])
	})
}
