package awsauthmapping

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// administrators is what is known of who administers a cluster, by key. RBAC bindings
// are not known, and neither are the creator's rights in CONFIG_MAP mode.
type administrators struct {
	byRow map[string]bool
	// byEntry is false for an entry that hides its principal's row and makes no administrator.
	byEntry map[string]bool
}

func knownAdministrators(rows *awsauth.Snapshot, entries accessentry.Entries) administrators {
	a := administrators{byRow: map[string]bool{}, byEntry: map[string]bool{}}
	if rows != nil {
		for _, row := range rows.Document.Rows {
			a.byRow[row.Key()] = isAdministrator(rows.Document.InForce(row.Key()))
		}
	}
	for key, e := range entries {
		a.byEntry[key] = isAdministrator(e.Mapping())
	}
	return a
}

func isAdministrator(m *awsauth.Mapping) bool {
	return m != nil && m.AdminAsGroup().InGroup(awsauth.Masters)
}

// inForce lists the keys of those who are administrators.
func (a administrators) inForce() []string {
	inForce := maps.Clone(a.byRow)
	maps.Copy(inForce, a.byEntry)
	maps.DeleteFunc(inForce, func(_ string, isAdmin bool) bool { return !isAdmin })
	return slices.Sorted(maps.Keys(inForce))
}

// after is what changes of rows and entries make of the administrators.
func (a administrators) after(rows, entries []awsauth.Change) administrators {
	next := administrators{byRow: maps.Clone(a.byRow), byEntry: maps.Clone(a.byEntry)}
	for _, c := range rows {
		next.byRow[c.Key] = isAdministrator(c.To)
	}
	for _, c := range entries {
		next.byEntry[c.Key] = isAdministrator(c.To)
		if c.To == nil {
			delete(next.byEntry, c.Key)
		}
	}
	return next
}

// lastDemoted names, by key, the principals that the changes demote if they leave no administrator.
func (a administrators) lastDemoted(rows, entries []awsauth.Change) map[string]string {
	if len(a.after(rows, entries).inForce()) > 0 {
		return nil
	}
	before := a.inForce()
	demoted := map[string]string{}
	for _, c := range slices.Concat(rows, entries) {
		if slices.Contains(before, c.Key) {
			demoted[c.Key] = c.Principal()
		}
	}
	return demoted
}

// readLastAdministrators finds out whether the changes leave the cluster with no known administrator.
// Its first answer stands, since later rounds see only the part of the changes that is left.
func (r *reconciler) readLastAdministrators(ctx context.Context, rows, entries []awsauth.Change) {
	if r.facts.lastAdministrators != nil {
		return
	}
	if !slices.ContainsFunc(slices.Concat(rows, entries), demotes) {
		return
	}
	r.facts.lastAdministrators = map[string]string{}

	// An administrator's row counts only if no entry hides it.
	known := knownAdministrators(r.facts.rows, nil)
	others, err := r.client.ReadAdministrators(ctx, func(key string) bool {
		_, alreadyRead := r.facts.entries[key]
		return known.byRow[key] && !alreadyRead
	})
	if err != nil { // a warning is not worth failing a request for
		logs.From(ctx).Warn("could not tell whether an administrator is left", "error", awserr.Explain(err))
		return
	}
	maps.Copy(others, r.facts.entries)
	maps.Copy(r.facts.lastAdministrators, knownAdministrators(r.facts.rows, others).lastDemoted(rows, entries))
}

func demotes(c awsauth.Change) bool { return isAdministrator(c.From) && !isAdministrator(c.To) }

func (p *planner) warnOfLastAdministrator(principal string) {
	warning := fmt.Sprintf("%s is the last known administrator of %s, and stops being one", principal, p.name)
	if !slices.Contains(p.result.Warnings, warning) { // its row and its entry may both change
		p.result.Warnings = append(p.result.Warnings, warning)
	}
}
