//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stackhand/stackhand/internal/live/access"
)

const (
	markupUsername = `<script>document.body.remove()</script><img src="x.png">`
	// unreadCluster is the one cluster of largeReport that could not be read.
	unreadCluster = "prod-ledger"
)

var (
	reportTeams = []string{
		"ads", "billing", "catalog", "checkout", "data", "fraud", "growth", "identity", "ledger", "logistics",
		"media", "mobile", "payments", "pricing", "reviews", "search", "shipping", "support", "tax", "web",
	}
	reportJobs = []string{
		"analyst", "batch", "developer", "lead", "legacy", "oncall", "operator", "pipeline", "tester", "viewer",
	}
)

// largeReport has 25 clusters by 200 principals, each named TEAM-JOB.
func largeReport() access.Report {
	report := access.Report{Time: time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC), Clusters: largeReportClusters()}
	random := rand.New(rand.NewPCG(1, 2))
	for i, cluster := range report.Clusters {
		if cluster.Error != "" {
			report.Rows = append(report.Rows, access.Row{Location: cluster.Location, Error: cluster.Error})
			continue
		}
		for _, team := range reportTeams {
			for _, job := range reportJobs {
				// Everyone is in the first cluster.
				if i == 0 || random.IntN(4) == 0 {
					report.Rows = append(report.Rows, largeReportRow(cluster, team, job))
				}
			}
		}
	}
	return report
}

func largeReportClusters() []access.Cluster {
	var clusters []access.Cluster
	for i, stage := range []string{"dev", "test", "staging", "prod", "standby"} {
		for _, purpose := range []string{"apps", "batch", "edge", "ledger", "tools"} {
			at := access.Location{Account: fmt.Sprint(111122223333 + i), Region: "eu-west-1", Cluster: stage + "-" + purpose}
			cluster := access.Cluster{Location: at, Mode: "API", RBACRead: true}
			switch at.Cluster {
			case unreadCluster:
				cluster = access.Cluster{Location: at, Error: "the cluster's endpoint is private, and did not answer"}
			case "test-edge":
				cluster.RBACRead = false
				cluster.Notes = []string{"the caller may not list RBAC bindings"}
			}
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

func largeReportRow(cluster access.Cluster, team, job string) access.Row {
	name := team + "-" + job
	row := access.Row{
		Location:  cluster.Location,
		Principal: "arn:aws:iam::111122223333:role/teams/" + name,
		Username:  name + ":{{SessionName}}",
		Groups:    []string{team + "-readers"},
		Policies:  []access.Policy{{Name: "AmazonEKSEditPolicy", Namespaces: []string{team, team + "-jobs"}}},
		Source:    access.FromEntry,
		Owners:    []string{team + "-access"},
	}
	if cluster.RBACRead {
		row.Roles = []access.Role{
			{Kind: "ClusterRole", Name: "view", Binding: "readers", SubjectKind: "Group", Subject: row.Groups[0]},
		}
	}
	switch name {
	case "data-oncall", "identity-oncall", "web-operator":
		row.Policies = []access.Policy{{Name: "AmazonEKSClusterAdminPolicy"}}
		row.Administrator = true
	case "ads-legacy", "billing-legacy":
		row.Dead = true
		row.DeadReason = "the role does not exist"
	case "ads-viewer":
		if cluster.RBACRead {
			row.Roles = nil
			row.UnboundGroups = row.Groups
		}
	case "tax-tester":
		row.Username = markupUsername
	case "tax-viewer":
		row.Username = "=1+1"
	}
	if job == "legacy" || job == "operator" {
		row.Owners = nil
	}
	return row
}
