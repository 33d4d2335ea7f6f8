package access

import (
	"cmp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// matrix is a report arranged as principals by clusters.
type matrix struct {
	Report
	Columns []*matrixColumn
	Places  []matrixPlace
	// Principals has the administrators first, and is otherwise in order of name.
	Principals []*matrixPrincipal
	// Unread are the clusters and places that could not be read.
	Unread []Cluster
	// WithoutRBAC were read, but for their bindings.
	WithoutRBAC []Cluster
	Summary     matrixSummary
}

type matrixSummary struct {
	ClustersRead int
	// These count the principals that are so in at least one cluster.
	Administrators, Dead, NotOurs, Unbound int
}

// rowCounts count the rows of one cluster or one principal.
type rowCounts struct {
	Live, Administrators, Dead, NotOurs, Unbound int
}

// matrixPlace heads the columns of one account and Region.
type matrixPlace struct {
	Account, Region string
	Columns         int
}

type matrixColumn struct {
	Cluster
	Counts rowCounts
	// StartsPlace says that the column before is of another account or Region.
	StartsPlace bool
}

type matrixPrincipal struct {
	ARN string
	// Name is the end of the ARN, and Detail its account, kind and path.
	Name, Detail string
	Counts       rowCounts
	// Cells has an item for each column.
	Cells []matrixCell
}

type matrixCell struct {
	Column *matrixColumn
	// Rows can be several, where a dead row stands beside the one in force.
	Rows []matrixRow
}

type matrixRow struct {
	Row
	// Number links the row's mark to its details.
	Number int
}

func newMatrix(report Report) matrix {
	m := matrix{Report: report}
	columnOf := map[Location]int{}
	for i, cluster := range report.Clusters {
		columnOf[cluster.Location] = i
		m.addColumn(cluster)
	}

	principals := map[string]*matrixPrincipal{}
	for number, row := range report.Rows {
		if row.Error != "" {
			continue
		}
		principal := principals[row.Principal]
		if principal == nil {
			principal = newMatrixPrincipal(row.Principal, m.Columns)
			principals[row.Principal] = principal
			m.Principals = append(m.Principals, principal)
		}
		cell := &principal.Cells[columnOf[row.Location]]
		cell.Rows = append(cell.Rows, matrixRow{Row: row, Number: number})
		cell.Column.Counts.add(row)
		principal.Counts.add(row)
	}
	slices.SortFunc(m.Principals, administratorsFirst)
	m.Summary = m.summarize()
	return m
}

func (m *matrix) addColumn(cluster Cluster) {
	startsPlace := len(m.Columns) == 0 || !samePlace(cluster.Location, m.Columns[len(m.Columns)-1].Location)
	if startsPlace {
		m.Places = append(m.Places, matrixPlace{Account: cluster.Account, Region: cluster.Region})
	}
	m.Places[len(m.Places)-1].Columns++
	m.Columns = append(m.Columns, &matrixColumn{Cluster: cluster, StartsPlace: startsPlace})

	if cluster.Error != "" {
		m.Unread = append(m.Unread, cluster)
	} else if !cluster.RBACRead {
		m.WithoutRBAC = append(m.WithoutRBAC, cluster)
	}
}

func samePlace(a, b Location) bool { return a.Account == b.Account && a.Region == b.Region }

func newMatrixPrincipal(principal string, columns []*matrixColumn) *matrixPrincipal {
	p := &matrixPrincipal{ARN: principal, Name: principal}
	for _, column := range columns {
		p.Cells = append(p.Cells, matrixCell{Column: column})
	}

	isAccountID := len(principal) == 12 && strings.Trim(principal, "0123456789") == ""
	if isAccountID {
		p.Detail = "a whole account"
	}
	parsed, err := arn.Parse(principal)
	if err != nil {
		return p
	}
	nameStart := strings.LastIndex(parsed.Resource, "/") + 1
	p.Name = parsed.Resource[nameStart:]
	p.Detail = strings.TrimSpace(parsed.AccountID + " " + parsed.Resource[:nameStart])
	return p
}

func administratorsFirst(a, b *matrixPrincipal) int {
	return cmp.Or(
		cmp.Compare(b.Counts.Administrators, a.Counts.Administrators),
		cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)),
		cmp.Compare(a.ARN, b.ARN),
	)
}

func (c *rowCounts) add(row Row) {
	if row.Dead {
		c.Dead++
	} else {
		c.Live++
	}
	if row.Administrator {
		c.Administrators++
	}
	if len(row.Owners) == 0 {
		c.NotOurs++
	}
	if len(row.UnboundGroups) > 0 {
		c.Unbound++
	}
}

func (m *matrix) summarize() matrixSummary {
	s := matrixSummary{ClustersRead: len(m.Clusters) - len(m.Unread)}
	for _, principal := range m.Principals {
		s.Administrators += min(principal.Counts.Administrators, 1)
		s.Dead += min(principal.Counts.Dead, 1)
		s.NotOurs += min(principal.Counts.NotOurs, 1)
		s.Unbound += min(principal.Counts.Unbound, 1)
	}
	return s
}

// Kinds are the row's classes in page.css, by which page.js also filters.
func (r matrixRow) Kinds() string {
	kinds := "access"
	if r.Administrator {
		kinds += " admin"
	}
	if r.Dead {
		kinds += " dead"
	}
	if len(r.Owners) == 0 {
		kinds += " foreign"
	}
	if len(r.UnboundGroups) > 0 {
		kinds += " unbound"
	}
	return kinds
}

// Mark tells the kinds of access apart without colour.
func (r matrixRow) Mark() string {
	switch {
	case r.Dead:
		return "✕"
	case r.Administrator:
		return "A"
	case len(r.Owners) == 0:
		return "○"
	default:
		return "●"
	}
}

// Status is the mark in words.
func (r matrixRow) Status() string {
	switch {
	case r.Dead:
		return "Dead"
	case r.Administrator:
		return "Administrator"
	default:
		return "Access"
	}
}
