package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/live/access"
)

type accessFlags struct {
	clusterFlags
	authPath, principal string
}

func accessCommand(c *console) *cobra.Command {
	var f accessFlags
	cmd := &cobra.Command{
		Use:   "access (--cluster NAME... | --all-clusters | --aws-auth FILE)",
		Short: "Show who can get into which cluster, as what, and who granted it",
		Long: `Show the access in force in EKS clusters: each principal's username, groups and access
policies, the roles that RBAC binds to them, and the stacks that own the row or entry. It only
reads, with your AWS credentials. --output also takes csv, and html for a page to filter.

It exits with 1 if a cluster could not be read.`,
		Example: "  stackhand access --cluster prod\n" +
			"  stackhand access --all-clusters --regions us-east-1,eu-west-1 --output html > access.html\n" +
			"  stackhand access --all-clusters --principal deployer",
		Args:        takes(0, 0),
		Annotations: map[string]string{moreFormats: "csv html"},
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := f.report(cmd, c)
			if err != nil {
				return err
			}
			if err := c.writeAccess(report); err != nil {
				return err
			}
			return failUnless(report.Complete())
		},
	}
	f.addTo(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.authPath, "aws-auth", "", "a saved aws-auth ConfigMap, as YAML or JSON; - for standard input")
	flags.StringVar(&f.principal, "principal", "",
		"show only a role or user, by its ARN or name, or those of an account, by its id")
	return cmd
}

func (f *accessFlags) report(cmd *cobra.Command, c *console) (access.Report, error) {
	fromFile := f.authPath != ""
	if fromFile == f.chosen() {
		return access.Report{}, errors.New("give one of --cluster NAME, --all-clusters and --aws-auth FILE")
	}
	var filter access.Filter
	if cmd.Flags().Changed("principal") {
		var err error
		filter, err = access.ParseFilter(f.principal)
		if err != nil {
			return access.Report{}, fmt.Errorf("--principal: %w", err)
		}
	}
	if fromFile {
		return f.reportOfFile(c, filter)
	}
	fleet, err := f.fleet(cmd.Context())
	if err != nil {
		return access.Report{}, err
	}
	progress, erase := c.progress()
	defer erase()
	return access.Read(cmd.Context(), fleet, filter, progress), nil
}

func (f *accessFlags) reportOfFile(c *console, filter access.Filter) (access.Report, error) {
	if f.region != "" || len(f.regions) > 0 || len(f.roleARNs) > 0 {
		return access.Report{}, errors.New("--region, --regions and --role-arns do not go with --aws-auth")
	}
	file, err := c.readAWSAuth(f.authPath)
	if err != nil {
		return access.Report{}, err
	}
	name := f.authPath
	if name == "-" {
		name = "standard input"
	}
	return access.OfFile(name, file, filter), nil
}

func (c *console) writeAccess(report access.Report) error {
	switch c.format {
	case "csv":
		return c.exportAccess(report, access.WriteCSV)
	case "html":
		return c.exportAccess(report, access.WritePage)
	}
	c.result(report)
	c.showAccess(report)
	return nil
}

func (c *console) exportAccess(report access.Report, write func(io.Writer, access.Report) error) error {
	c.warnOfUnreadable(report)
	var text strings.Builder
	if err := write(&text, report); err != nil {
		return err
	}
	return c.document(text.String())
}

// warnOfUnreadable explains the exit status to someone who sends the report to a file.
func (c *console) warnOfUnreadable(report access.Report) {
	for _, cluster := range report.Clusters {
		if cluster.Error != "" {
			c.errorf("stackhand: %s: %s\n", accessHeading(cluster), cluster.Error)
		}
	}
}

func (c *console) showAccess(report access.Report) {
	if len(report.Clusters) == 0 {
		c.printf("Found no cluster.\n")
		return
	}
	for _, cluster := range report.Clusters {
		c.printf("%s\n", c.paint(bold, terminal.Plain(accessHeading(cluster))))
		rows := lists.Filter(report.Rows, func(row access.Row) bool { return row.Location == cluster.Location })
		for _, row := range rows {
			c.showAccessRow(row)
		}
		if len(rows) == 0 && report.Principal != "" {
			c.printf("  No row or entry is for %s.\n", terminal.Plain(report.Principal))
		} else if len(rows) == 0 {
			c.printf("  No row or entry.\n")
		}
		for _, note := range cluster.Notes {
			c.printf("  %s\n", c.paint(faint, "note: "+terminal.Plain(note)))
		}
		c.printf("\n")
	}
	c.printf("%s\n", accessSummary(report))
}

func accessHeading(cluster access.Cluster) string {
	heading := cmp.Or(cluster.Cluster, "The clusters")
	if cluster.Region != "" {
		heading += " of " + cmp.Or(cluster.Account, "your account") + " in " + cluster.Region
	}
	if cluster.Mode != "" {
		heading += " (" + cluster.Mode + ")"
	}
	return heading
}

func (c *console) showAccessRow(row access.Row) {
	if row.Error != "" {
		c.printf("  %s %s\n", c.paint(red, "could not be read:"), terminal.Plain(row.Error))
		return
	}
	line := terminal.Plain(row.Principal)
	if row.Administrator {
		line += "  " + c.paint(red, "administrator")
	}
	if row.Dead {
		line += "  " + c.paint(yellow, "dead: "+row.DeadReason)
	}
	c.printf("  %s\n", line)

	field := func(label, text string) {
		c.printf("    %s %s\n", c.paint(faint, fmt.Sprintf("%-9s", label)), terminal.Plain(text))
	}
	origin := string(row.Source) + ", " + access.NotOurs
	if len(row.Owners) > 0 {
		origin = string(row.Source) + ", owned by " + row.OwnedBy()
	}
	field("source", origin)
	field("username", orNone(row.Username))
	for _, group := range row.Groups {
		if slices.Contains(row.UnboundGroups, group) {
			group += " (bound to nothing)"
		}
		field("group", group)
	}
	for _, policy := range row.Policies {
		field("policy", policy.String())
	}
	for _, role := range row.Roles {
		field("role", role.String())
	}
}

func accessSummary(report access.Report) string {
	read := lists.Filter(report.Clusters, func(cluster access.Cluster) bool { return cluster.Error == "" })
	count := func(test func(access.Row) bool) int { return len(lists.Filter(report.Rows, test)) }
	inForce := count(func(row access.Row) bool { return row.Error == "" && !row.Dead })
	administrators := count(func(row access.Row) bool { return row.Administrator })
	dead := count(func(row access.Row) bool { return row.Dead })

	summary := fmt.Sprintf("%s read: %s in force, %d as administrator, and %d dead.",
		plural(len(read), "cluster"), plural(inForce, "grant"), administrators, dead)
	if !report.Complete() {
		summary += fmt.Sprintf(" %d could not be read.", len(report.Clusters)-len(read))
	}
	return summary
}
