package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// CheckDrift reports what has changed in a cluster since Stackhand last wrote to it.
var CheckDrift = provider.NewAction("CheckDrift", decodeCheck, checkDrift)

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
	all := Report{Changes: []awsauth.Difference{}}
	var failure error
	for _, address := range c.clusters { // one that fails does not keep the others from being watched
		report, err := checkCluster(ctx, env, address, c.repair)
		if err != nil {
			failure = errors.Join(failure, fmt.Errorf("cluster %s: %w", address.Name, err))
			continue
		}
		log := logs.From(ctx).With("ClusterName", address.Name)
		logDifferences(log, report.Changes)
		emitMetric(log, report)
		for _, d := range report.Changes {
			d.Cluster = address.Name
			all.Changes = append(all.Changes, d)
		}
		all.Drifted, all.Repaired = all.Drifted || report.Drifted, all.Repaired+report.Repaired
	}
	return all, failure
}

func checkCluster(ctx context.Context, env awsenv.Env, address cluster.Address, repair bool) (report Report, err error) {
	c, err := cluster.Open(ctx, env, address)
	if err != nil {
		return report, err
	}
	defer c.Close()
	var ledger awsauth.Ledger
	if c.Mode != cluster.APIMode {
		if err := retry.Until(ctx, func() (err error) {
			report, ledger, err = checkRows(ctx, c, repair)
			return err
		}); err != nil {
			return report, err
		}
	}

	client := accessentry.Client{Cluster: c}
	entries, err := client.Read(ctx, func(key string) bool { return c.Mode == cluster.APIMode || ledger.Holdings[key].Ours() })
	if err != nil {
		return report, err
	}
	differences, repairs := accessentry.Drift(entries, c.Account)
	report.Changes = slices.Concat(report.Changes, differences, overridden(ledger, entries))
	report.Drifted = slices.ContainsFunc(report.Changes, func(d awsauth.Difference) bool { return d.Ours })
	if !repair {
		return report, nil
	}
	repairs, err = safeRepairs(ctx, c, repairs, func(s accessentry.Edit) (_, _ *awsauth.Mapping) { return s.From.Mapping(), s.To.Mapping() })
	if err == nil {
		report.Repaired, err = report.Repaired+len(repairs), client.ApplyAll(ctx, repairs)
	}
	return report, err
}

func checkRows(ctx context.Context, c *cluster.Cluster, repair bool) (report Report, _ awsauth.Ledger, err error) {
	s, err := awsauth.Read(ctx, c)
	if err != nil {
		return report, awsauth.Ledger{}, err
	}
	var repairs []awsauth.Edit
	report.Changes, repairs = awsauth.Drift(s.Document, s.Ledger, s.Last())
	if !repair || len(s.Document.Broken) > 0 {
		return report, s.Ledger, nil
	}
	repairs, err = safeRepairs(ctx, c, repairs, func(e awsauth.Edit) (_, _ *awsauth.Mapping) { return s.Document.InForce(awsauth.KeyOf(e.To.ARN)), e.To })
	if err != nil || len(repairs) == 0 {
		return report, s.Ledger, err
	}
	repaired, err := s.Document.Apply(repairs)
	if err == nil {
		report.Repaired, err = len(repairs), s.Write(ctx, repaired, s.Ledger)
	}
	return report, s.Ledger, err
}

// overridden lists our rows that someone else's entry keeps from working.
func overridden(ledger awsauth.Ledger, entries accessentry.Entries) (differences []awsauth.Difference) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if e, h := entries[key], ledger.Holdings[key]; h.Ours() && !e.Holding().Ours() && !e.Gives(h.InForce()) {
			differences = append(differences, awsauth.Difference{
				Where: "access entry", Principal: e.ARN, Change: "hidden", Before: awsauth.Access(h.InForce()), After: e.Access(), Ours: true,
			})
		}
	}
	return differences
}

func logDifferences(log *slog.Logger, differences []awsauth.Difference) {
	for _, d := range differences {
		log.Warn("changed outside Stackhand", "where", d.Where, "principal", d.Principal, "change", d.Change, "before", d.Before, "after", d.After, "ours", d.Ours)
	}
}

// emitMetric logs a line in CloudWatch's embedded metric format, which takes
// neither a permission nor an endpoint. The metric is also kept without its
// dimension, for one alarm to cover all clusters.
func emitMetric(log *slog.Logger, report Report) {
	type metric struct{ Name, Unit string }
	type directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []metric
	}
	drifted := 0
	if report.Drifted {
		drifted = 1
	}
	log.Info("checked for drift", "Drifted", drifted, slog.Group("_aws", "Timestamp", time.Now().UnixMilli(),
		"CloudWatchMetrics", []directive{{"Stackhand", [][]string{{"ClusterName"}, {}}, []metric{{"Drifted", "Count"}}}}))
}
