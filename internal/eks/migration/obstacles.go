package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// entryQuota is EKS's fixed limit for a cluster.
const entryQuota = 3000

func (p *planner) obstacle(format string, args ...any) {
	p.Obstacles = append(p.Obstacles, fmt.Sprintf(format, args...))
}

func (p *planner) findObstacles() {
	toAPI, own := p.Options.Target == cluster.APIMode, awsauth.KeyOf(p.Function)
	if p.Function != "" && slices.ContainsFunc(p.Abandon, func(name string) bool { return awsauth.KeyOf(name) == own }) {
		p.obstacle("Abandon names the function's own role, %s. Apply it out", p.Function)
	}
	if row, override := p.Document.InForce(own), p.Overrides[own]; row != nil && override.Groups != nil && !override.InGroup(awsauth.Masters) && len(override.MissingGroups(*row)) > 0 {
		p.obstacle("Overrides would take the groups %q from the function's own role. Change its row instead, and see that it still works", override.MissingGroups(*row))
	}
	if total := len(p.Entries) + len(p.create); total > entryQuota {
		p.obstacle("the cluster would have %d access entries, and EKS allows %d. Remove rows", total, entryQuota)
	}

	after := accessentry.Entries{}
	for key, e := range p.Entries {
		if !p.correctable(e) && p.works(key, e) {
			after[key] = e
		}
	}
	var blocked, reduced []Line
	for _, line := range p.Lines {
		if line.entry != nil {
			after[line.key] = line.entry
		}
		switch {
		case line.Verdict != Blocked || line.Abandoned:
		case line.entry != nil && p.Mode == cluster.ConfigMapMode:
			reduced = append(reduced, line)
		case toAPI:
			blocked = append(blocked, line)
		}
	}
	if len(reduced) > 0 {
		p.obstacle("leaving CONFIG_MAP would take access from nodes: %s. Bind those rights to the nodes another way, and then accept the change in Overrides", list(reduced))
	}
	if len(blocked) > 0 {
		p.obstacle("API mode would drop blocked rows: %s. Settle each in Overrides, or let it go with Abandon", list(blocked))
	}
	if toAPI && p.Principals != nil {
		p.checkNodes(after)
		p.checkAdministrators(after, own)
	}
}

// works reports whether an entry's principal is still the one that it was made for.
func (p *planner) works(key string, e *accessentry.Entry) bool {
	principal, exists := p.Principals[key]
	return awsauth.AccountOf(key) != p.Account || exists && !principal.NewerThan(e)
}

func list(lines []Line) string {
	const most = 8
	var items []string
	for _, l := range lines[:min(len(lines), most)] {
		items = append(items, fmt.Sprintf("%s (%s)", strings.TrimSpace(l.Position+" "+l.Principal), l.Reason))
	}
	if len(lines) > most {
		items = append(items, fmt.Sprintf("and %d more, which the log has", len(lines)-most))
	}
	return strings.Join(items, "; ")
}

func (p *planner) checkNodes(after accessentry.Entries) {
	for _, node := range p.NodeRoles {
		e := after[awsauth.KeyOf(node.ARN)]
		if node.ARN != "" && (e == nil || e.Type != node.Type && (e.Type != cluster.Windows || node.Type != cluster.Linux)) {
			p.obstacle("%s needs an access entry of type %s for %s, which would have %s. Create that entry", node.UsedBy, node.Type, node.ARN, e.Access())
		}
	}
}

func (p *planner) checkAdministrators(after accessentry.Entries, own string) {
	for key, e := range after {
		if key != own && e.Mapping().InGroup(awsauth.Masters) {
			return
		}
	}
	const problem = "no administrator would be left but the function"
	if p.Mode == cluster.ConfigMapMode { // who created the cluster cannot be found out
		p.Warnings = append(p.Warnings, problem+", unless EKS makes an entry for the cluster's creator; if it does not, the migration stops at API_AND_CONFIG_MAP")
	} else {
		p.obstacle("%s. Map a role to %s, or give one an access entry with %s", problem, awsauth.Masters, accessentry.AdminPolicy)
	}
}
