package accessentry

import (
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// where is the Where of a difference in an entry.
const where = "access entry"

// Drift lists the entries that are not as their owners declared, and the edits that put them right.
func Drift(entries Entries, principals Principals, account string) (differences []awsauth.Difference, repairs []Edit) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e := entries[key]
		h := e.Holding()
		if !h.Ours() || slices.ContainsFunc(h.Claims, func(c awsauth.Claim) bool { return e.leaving(c.Owner) }) {
			continue
		}
		due := *e.Declared()
		outlived := e.OlderThan(principals[key])
		if outlived {
			due.ARN = principals[key].ARN
		}
		want, err := FromMapping(due, account)
		if err != nil { // it was migrated from a row that someone had edited
			continue
		}
		want.Renews = outlived
		want.Tags = maps.Clone(e.Tags)
		delete(want.Tags, needsTag)
		repair := Edit{From: e, To: want}
		if repair.Needed() {
			repairs = append(repairs, repair)
		}
		given := e.Access()
		if outlived {
			given = "nothing, since the entry is for " + earlierPrincipal
		}
		if repair.Needed() || len(e.ForeignPolicies()) > 0 {
			differences = append(differences, awsauth.Difference{
				Where: where, Principal: e.ARN, Change: "changed", Before: want.Access(), After: given, Ours: true,
			})
		}
	}
	return differences, repairs
}

// HiddenRows lists our rows that someone else's entry keeps from working.
func HiddenRows(entries Entries, ledger awsauth.Ledger) []awsauth.Difference {
	var differences []awsauth.Difference
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		e := entries[key]
		row := ledger.Holdings[key]
		if !row.Ours() || e.Holding().Ours() || e.Gives(row.InForce()) {
			continue
		}
		differences = append(differences, awsauth.Difference{
			Where: where, Principal: e.ARN, Change: "hidden", Ours: true,
			Before: awsauth.Access(row.InForce()), After: e.Access(),
		})
	}
	return differences
}
