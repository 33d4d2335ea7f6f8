package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
)

type check struct {
	clusters []cluster.Address
	repair   bool
}

// Report is the result of CheckDrift.
type Report struct {
	// Drifted says that something of ours was not as declared, even if it has now been repaired.
	Drifted bool
	Changes []awsauth.Difference
	// Repaired counts what was put right.
	Repaired int `json:",omitempty"`
}

// ClusterName may be a list, so that one schedule can watch several clusters.
func decodeCheck(o *props.Object) check {
	c := check{repair: o.Get("Repair").Bool()}
	role := o.Get("AssumeRoleArn").Match(props.RoleARN)
	for _, name := range o.Require("ClusterName").Matches(cluster.Name) {
		c.clusters = append(c.clusters, cluster.Address{Name: name, RoleARN: role})
	}
	return c
}

func checkDrift(ctx context.Context, env awsenv.Env, c check) (Report, error) {
	report := Report{Changes: []awsauth.Difference{}}
	var failures []error
	for _, address := range c.clusters {
		checker := &driftChecker{env: env, address: address, repair: c.repair}
		if _, err := plan.NewJob(checker).Run(ctx); err != nil {
			failures = append(failures, fmt.Errorf("cluster %s: %w", address.Name, err))
		}
		if !checker.looked {
			continue // the other clusters are still watched
		}
		differences := checker.found
		drifted := slices.ContainsFunc(differences, func(d awsauth.Difference) bool { return d.Ours })
		log := logs.From(ctx).With("ClusterName", address.Name)
		logDifferences(log, differences)
		emitMetric(log, drifted)

		for _, d := range differences {
			d.Cluster = address.Name
			report.Changes = append(report.Changes, d)
		}
		report.Drifted = report.Drifted || drifted
		report.Repaired += checker.repaired
	}
	return report, errors.Join(failures...)
}

func logDifferences(log *slog.Logger, differences []awsauth.Difference) {
	for _, d := range differences {
		log.Warn("changed outside Stackhand", "where", d.Where, "principal", d.Principal,
			"change", d.Change, "before", d.Before, "after", d.After, "ours", d.Ours)
	}
}

// emitMetric takes a logger that has the attribute ClusterName.
func emitMetric(log *slog.Logger, drifted bool) {
	logs.Metric{Name: "Drifted", Dimension: "ClusterName"}.Emit(log, "checked for drift", drifted)
}
