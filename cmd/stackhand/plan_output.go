package main

import (
	"cmp"
	"strings"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
)

type migrationResult struct {
	// AuthenticationMode is left out for a saved aws-auth, which does not tell it.
	AuthenticationMode cluster.Mode `json:",omitempty"`
	Account            string       `json:",omitempty"`
	migration.Report
}

func newMigrationResult(report migration.Report, facts migration.Facts) migrationResult {
	result := migrationResult{Account: facts.Account, Report: report}
	if facts.Entries != nil {
		result.AuthenticationMode = facts.Mode
	}
	return result
}

func (c *console) showMigration(report migration.Report, facts migration.Facts) {
	c.result(newMigrationResult(report, facts))
	c.printMigration(report, facts)
}

func (c *console) printMigration(report migration.Report, facts migration.Facts) {
	if facts.Mode == cluster.APIMode {
		c.printf("The cluster is in API mode already, so there is nothing to migrate.\n")
		return
	}

	abbreviate := abbreviations(facts).Replace
	rows := [][]cell{headerRow("PRINCIPAL", "TODAY", "AFTER", "VERDICT", "REASON")}
	for _, line := range report.Lines {
		rows = append(rows, migrationRow(line, abbreviate))
	}
	c.table(rows)

	counts := countVerdicts(report)
	c.printf("\n%d to migrate, %d present, %d dead, %d blocked, %d abandoned. Target %s, PlanHash %s\n",
		counts[migration.Migrate], counts[migration.Present], counts[migration.Dead], counts[migration.Blocked],
		counts[abandoned], report.Target, report.Hash)
	for _, warning := range report.Warnings {
		c.printf("%s %s\n", c.paint(yellow, "warning:"), terminal.Plain(warning))
	}
	for _, obstacle := range report.Obstacles {
		c.printf("%s %s\n", c.paint(red, "in the way:"), terminal.Plain(obstacle))
	}
	if facts.Principals == nil {
		c.showNotes([]string{
			"the cluster's account is taken to be " + cmp.Or(facts.Account, "unknown") + "; give --account if it is not",
			"* needs IAM, for whether the principal exists and for its path",
			"existing entries, node groups and Fargate profiles need --cluster",
			"so do remote networks, and the RBAC bindings that depend on a lost group",
			migration.CreatorWarning,
		})
	}
}

func countVerdicts(report migration.Report) map[migration.Verdict]int {
	counts := map[migration.Verdict]int{}
	for _, line := range report.Lines {
		counts[shownVerdict(line)]++
	}
	return counts
}

// abbreviations drop the words that every row of the table would repeat.
func abbreviations(facts migration.Facts) *strings.Replacer {
	iamPrefix := "arn:" + facts.Partition + ":iam::"
	return strings.NewReplacer(
		iamPrefix+facts.Account+":", "",
		iamPrefix, "",
		"username ", "",
		" with groups ", " ",
		`"`, "",
		accessentry.AdminPolicy, "cluster admin",
	)
}

// abandoned is shown in place of the verdict of a blocked row that may be left behind.
const abandoned migration.Verdict = "abandoned"

var verdictStyles = map[migration.Verdict]style{
	migration.Migrate: green,
	migration.Present: green,
	migration.Dead:    faint,
	migration.Blocked: red,
	abandoned:         yellow,
}

func shownVerdict(line migration.Line) migration.Verdict {
	if line.Abandoned {
		return abandoned
	}
	return line.Verdict
}

func migrationRow(line migration.Line, abbreviate func(string) string) []cell {
	after := cell{text: "the same"}
	if line.Differs {
		after = cell{text: abbreviate(line.After), style: yellow}
	}
	verdict := cell{text: string(shownVerdict(line)), style: verdictStyles[shownVerdict(line)]}
	if line.NeedsIAM && line.Verdict == migration.Migrate {
		verdict.text += " *"
	}
	reason := line.Reason
	if line.Verdict == migration.Dead || line.Verdict == migration.Blocked {
		reason = line.Position + ": " + reason
	}
	return []cell{
		{text: orNone(abbreviate(line.Principal))},
		{text: abbreviate(line.Today)},
		after,
		verdict,
		{text: reason},
	}
}
