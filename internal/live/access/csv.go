package access

import (
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/base/terminal"
)

var csvColumns = []string{
	"Account", "Region", "Cluster", "Principal", "Username", "Groups", "Policies", "Roles", "UnboundGroups",
	"Source", "Owners", "Administrator", "Dead", "DeadReason", "Error", "Mode", "Notes",
}

// rbacNotRead stands for the roles in a cluster whose bindings could not be listed.
const rbacNotRead = "not read"

// formulaStart matches what a spreadsheet may take for the start of a formula. Where the decimal
// mark is a comma, a spreadsheet splits lines at semicolons, so a cell can begin after one too.
var formulaStart = regexp.MustCompile(`(^|; ?)([\p{Zs}"]*[-=+@－＝＋＠])`)

// WriteCSV writes a line for each row. A cluster that has no row gets a line with no principal,
// so that the file names every cluster that was looked at.
func WriteCSV(w io.Writer, report Report) error {
	rows := map[Location][]Row{}
	for _, row := range report.Rows {
		rows[row.Location] = append(rows[row.Location], row)
	}

	lines := [][]string{csvColumns}
	for _, cluster := range report.Clusters {
		if cluster.Error != "" || len(rows[cluster.Location]) == 0 {
			lines = append(lines, csvLine(clusterFields(cluster)))
			continue
		}
		for _, row := range rows[cluster.Location] {
			lines = append(lines, csvLine(rowFields(cluster, row)))
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// csvFields are the values of one line, by column.
type csvFields map[string]string

func clusterFields(cluster Cluster) csvFields {
	return csvFields{
		"Account": cluster.Account,
		"Region":  cluster.Region,
		"Cluster": cluster.Cluster,
		"Error":   cluster.Error,
		"Mode":    cluster.Mode,
		"Notes":   csvList(cluster.Notes),
	}
}

func rowFields(cluster Cluster, row Row) csvFields {
	fields := clusterFields(cluster)
	fields["Principal"] = row.Principal
	fields["Username"] = row.Username
	fields["Groups"] = csvList(row.Groups)
	fields["Policies"] = csvList(describeEach(row.Policies))
	fields["Roles"] = csvList(describeEach(row.Roles))
	fields["UnboundGroups"] = csvList(row.UnboundGroups)
	fields["Source"] = string(row.Source)
	fields["Owners"] = row.OwnedBy()
	fields["Administrator"] = strconv.FormatBool(row.Administrator)
	fields["Dead"] = strconv.FormatBool(row.Dead)
	fields["DeadReason"] = row.DeadReason
	if !cluster.RBACRead {
		fields["Roles"] = rbacNotRead
		fields["UnboundGroups"] = rbacNotRead
	}
	return fields
}

func csvLine(fields csvFields) []string {
	line := make([]string, len(csvColumns))
	for i, column := range csvColumns {
		line[i] = spreadsheetText(fields[column])
	}
	return line
}

func csvList(items []string) string { return strings.Join(items, "; ") }

func describeEach[T fmt.Stringer](items []T) []string {
	var descriptions []string
	for _, item := range items {
		descriptions = append(descriptions, item.String())
	}
	return descriptions
}

// spreadsheetText escapes control characters, and puts an apostrophe before what could run as a formula.
func spreadsheetText(text string) string {
	return formulaStart.ReplaceAllString(terminal.Plain(text), "$1'$2")
}
