package awsauthmapping

import (
	"context"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/record"
)

// CheckDrift checks every record of the function. With ClusterName it compares those clusters with the
// notes that they hold, and then with their mappings' records, since a deleted entry takes its notes with it.
var CheckDrift = provider.NewDriftAction(decodeOptionalCheck, checkClustersAndRecords)

func decodeOptionalCheck(o *props.Object) check {
	if !o.Get("ClusterName").IsSet() && !o.Get("AssumeRoleArn").IsSet() {
		return check{}
	}
	return decodeCheck(o)
}

func checkClustersAndRecords(
	ctx context.Context, env awsenv.Env, records provider.DriftCheck, c check,
) (provider.DriftReport, error) {
	if len(c.clusters) == 0 {
		return records.RunWithMetric(ctx)
	}
	var ofClusters Report
	var failure error
	if records.After == "" { // or else an earlier invocation has done it
		ofClusters, failure = checkDrift(ctx, env, c)
	}
	records.Covers = c.covers
	records.Reported = ofClusters.has
	ofRecords, err := records.Run(ctx)
	if err != nil { // the clusters' own notes need no record
		reason := awserr.Explain(err)
		logs.From(ctx).Warn("going on without the records, so a deleted access entry is not seen", "error", reason)
		ofRecords.Failed = append(ofRecords.Failed, provider.Notice{Reason: reason})
	}
	records.EmitFailureMetric(ctx, len(ofRecords.Failed) > 0)
	for _, address := range c.clusters {
		inCluster := func(f provider.Finding) bool { return f.Cluster == address.Name }
		if slices.ContainsFunc(ofRecords.Changes, inCluster) {
			emitMetric(logs.From(ctx).With("ClusterName", address.Name), true)
		}
	}

	report := ofClusters.asDriftReport()
	report.Add(ofRecords)
	return report, failure
}

// covers reports whether a record is of a mapping in one of the check's clusters.
func (c check) covers(r *record.Record) bool {
	here := &plan.Request{Account: awsauth.AccountOf(r.StackID)}
	return slices.ContainsFunc(c.clusters, func(address cluster.Address) bool {
		return r.Accepted.PhysicalID == physicalID(here, Properties{Cluster: address})
	})
}

// has reports whether a finding in a record is one that the cluster's own notes have shown.
func (r Report) has(f provider.Finding) bool {
	foreignAddition := f.Unrepairable && f.Change == provider.Added
	return slices.ContainsFunc(r.Changes, func(d awsauth.Difference) bool {
		if d.Cluster != f.Cluster || awsauth.KeyOf(d.Principal) != awsauth.KeyOf(f.Principal) {
			return false
		}
		if foreignAddition {
			return strings.Contains(d.After, f.After)
		}
		return d.Ours
	})
}

func (r Report) asDriftReport() provider.DriftReport {
	report := provider.NewDriftReport()
	report.Drifted = r.Drifted
	report.Repaired = r.Repaired
	for _, d := range r.Changes {
		report.Changes = append(report.Changes, provider.Finding{
			Cluster:   d.Cluster,
			Where:     d.Where,
			Principal: d.Principal,
			Change:    d.Change,
			Before:    d.Before,
			After:     d.After,
			Ours:      d.Ours,
		})
	}
	return report
}
