package main

import (
	"context"
	"strconv"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/live"
)

// clusterPlan is the plan of one of several clusters, or why there is none.
type clusterPlan struct {
	Account string `json:",omitempty"`
	Region  string
	// Cluster is left out for a place whose clusters could not be listed.
	Cluster string           `json:",omitempty"`
	Error   string           `json:",omitempty"`
	Plan    *migrationResult `json:",omitempty"`

	title string
	facts migration.Facts
}

// planFleet plans for each cluster with the same options.
func planFleet(ctx context.Context, c *console, fleet live.Fleet, options migration.Options) error {
	show, erase := c.progress()
	visits := live.VisitClusters(ctx, fleet, show,
		func(ctx context.Context, place live.Place, target *cluster.Cluster) (migration.Facts, error) {
			return readFacts(ctx, place, accessentry.Client{Cluster: target})
		})
	erase()
	if err := ctx.Err(); err != nil {
		return err
	}

	if len(visits) == 0 {
		return errNoCluster
	}

	plans := []clusterPlan{}
	allCanGoAhead := true
	for _, visit := range visits {
		p := newClusterPlan(visit, options)
		plans = append(plans, p)
		if p.Plan == nil || !canGoAhead(p.Plan.Report) {
			allCanGoAhead = false
		}
	}
	c.result(struct{ Clusters []clusterPlan }{Clusters: plans})
	c.printFleetPlans(plans)
	return failUnless(allCanGoAhead)
}

func newClusterPlan(visit live.ClusterVisit[migration.Facts], options migration.Options) clusterPlan {
	p := clusterPlan{
		Account: visit.Place.Account,
		Region:  visit.Place.Region,
		Cluster: visit.Name,
		title:   visit.String(),
		facts:   visit.Found,
	}
	if visit.Err != nil {
		p.Error = awserr.Explain(visit.Err)
		return p
	}
	p.Plan = new(newMigrationResult(migration.NewReport(p.facts, options), p.facts))
	return p
}

func (c *console) printFleetPlans(plans []clusterPlan) {
	rows := [][]cell{headerRow(
		"ACCOUNT", "REGION", "CLUSTER", "MODE", "MIGRATE", "PRESENT", "DEAD", "BLOCKED", "ABANDONED", "HASH", "STATE")}
	for _, p := range plans {
		rows = append(rows, p.summaryRow())
	}
	c.table(rows)

	for _, p := range plans {
		if p.Plan != nil && p.facts.Mode != cluster.APIMode {
			c.printf("\n%s\n", c.paint(bold, terminal.Plain(p.title)))
			c.printMigration(p.Plan.Report, p.facts)
		}
	}
}

var summaryVerdicts = []migration.Verdict{
	migration.Migrate, migration.Present, migration.Dead, migration.Blocked, abandoned,
}

func (p clusterPlan) summaryRow() []cell {
	blank := cell{text: "-"}
	mode := blank
	if p.Plan != nil {
		mode = cell{text: string(p.facts.Mode)}
	}
	row := []cell{{text: orNone(p.Account)}, {text: p.Region}, {text: orNone(p.Cluster)}, mode}

	if p.Plan == nil || p.facts.Mode == cluster.APIMode {
		for range summaryVerdicts {
			row = append(row, blank)
		}
		return append(row, blank, p.state())
	}
	counts := countVerdicts(p.Plan.Report)
	for _, verdict := range summaryVerdicts {
		row = append(row, cell{text: strconv.Itoa(counts[verdict])})
	}
	return append(row, cell{text: p.Plan.Hash}, p.state())
}

func (p clusterPlan) state() cell {
	switch {
	case p.Plan == nil:
		return cell{text: "not read: " + p.Error, style: red}
	case len(p.Plan.Obstacles) > 0 && p.facts.Mode == cluster.APIMode: // it has no table below to say why
		return cell{text: p.Plan.Obstacles[0], style: red}
	case !canGoAhead(p.Plan.Report):
		return cell{text: "not ready", style: red}
	case p.facts.Mode == cluster.APIMode:
		return cell{text: "nothing to migrate", style: faint}
	}
	return cell{text: "ready", style: green}
}
