package migration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	roles    = "arn:aws:iam::" + account + ":role/"
	adminRow = "- {rolearn: 'A:role/admin', username: admin, groups: [system:masters]}\n"
	devRow   = "- {rolearn: 'A:role/dev', username: dev, groups: [view]}\n"
	goneRow  = "- {rolearn: 'A:role/gone', username: gone}\n"
	// blockedRow has a group that entries refuse.
	blockedRow = "- {rolearn: 'A:role/dev', username: dev, groups: [system:monitoring]}\n"
	nodeRow    = "- {rolearn: 'A:role/node', username: 'system:node:{{EC2PrivateDNSName}}', groups: [system:nodes, x]}\n"
)

var (
	toMixed = migration.Input{Options: migration.Options{Target: cluster.MixedMode}, Approve: true}
	toAPI   = migration.Input{Options: migration.Options{Target: cluster.APIMode}, Approve: true}

	errRefused = errors.New("the cluster refuses")
)

// state is a cluster whose account has the roles admin, dev, node and function.
func state(mode cluster.Mode, rows string, entries ...*accessentry.Entry) migration.State {
	s := migration.State{Cluster: "prod", RequestID: "request", Facts: migration.Facts{
		Document: section(awsauth.MapRoles, rows), Partition: "aws", Account: account, Mode: mode,
		Function: roles + "function", Principals: accessentry.Principals{}, Entries: accessentry.Entries{},
	}}
	for _, name := range []string{"admin", "dev", "node", "function"} {
		s.Principals[roles+name] = accessentry.Principal{ARN: roles + name}
	}
	for _, e := range entries {
		s.Entries[e.ARN] = e
	}
	return s
}

// entry is one that the run "earlier" made.
func entry(name string, groups ...string) *accessentry.Entry {
	e := &accessentry.Entry{
		ARN: roles + name, Type: cluster.Standard, Username: name, Groups: groups, Admin: name == "admin",
		Tags: map[string]string{},
	}
	e.SetMigrationRun("earlier")
	return e
}

func halfMadeAdmin() *accessentry.Entry {
	e := entry("admin")
	e.Admin = false
	e.Tags["stackhand:needs"] = "policy=" + accessentry.AdminPolicy
	return e
}

func with[T any](value T, edit func(*T)) T {
	edit(&value)
	return value
}

func incomplete(s *migration.State) { s.Marks.Run = "earlier" }
func unreadable(s *migration.State) { s.ReadErr = errRefused }
func rollback(in *migration.Input)  { in.Rollback = true }

// outline names the steps. A bar follows each one that ends its round.
func outline(p plan.Plan[migration.Action]) string {
	var words []string
	for _, step := range p.Steps {
		if step.Wait != nil {
			words = append(words, "Wait")
		} else {
			words = append(words, strings.TrimPrefix(fmt.Sprintf("%T", step.Action), "migration."))
		}
		if step.ReadAgain != "" {
			words = append(words, "|")
		}
	}
	return strings.Join(words, " ")
}

type planCase struct {
	state                migration.State
	input                migration.Input
	steps, refusal, note string
}

func checkPlans(t *testing.T, cases map[string]planCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p, outcome := migration.Plan(c.state, c.input)
			assert.Equal(t, c.steps, outline(p))
			if c.refusal == "" {
				assert.NoError(t, p.Refusal)
			} else {
				assert.ErrorContains(t, p.Refusal, c.refusal)
			}
			assert.Contains(t, outcome.Note, c.note)
			assert.Equal(t, c.note == "", outcome.Note == "")

			again, _ := migration.Plan(c.state, c.input)
			assert.Equal(t, p, again, "planning changed the state")
		})
	}
}

func TestPlanOfAMove(t *testing.T) {
	fresh := state(cluster.ConfigMapMode, adminRow+devRow)
	migrated := state(cluster.MixedMode, adminRow+goneRow, entry("admin"))
	otherHash := with(toMixed, func(in *migration.Input) { in.ApprovedHash = "other" })
	checkPlans(t, map[string]planCase{
		"not approved": {state: fresh, note: "not approved"},
		"to mixed":     {state: fresh, input: toMixed, steps: "SwitchMode | Mark CreateEntries | Mark"},
		"to API": {
			state: fresh, input: toAPI, steps: "SwitchMode | Mark CreateEntries | BackUp Mark SwitchMode | DeleteAWSAuth",
		},
		"a busy cluster": {
			state: with(state(cluster.ConfigMapMode, ""), func(s *migration.State) { s.Busy = true }),
			input: toMixed, steps: "NoteBusy SwitchMode |",
		},
		"complete":        {state: migrated, input: toMixed},
		"all but the end": {state: with(migrated, incomplete), input: toMixed, steps: "Mark"},
		"a principal may be new": {
			state: with(migrated, func(s *migration.State) { s.IAMMayLag = true }),
			input: toAPI, steps: "Wait BackUp Mark SwitchMode | DeleteAWSAuth",
		},
		"closing already": {
			state: with(migrated, func(s *migration.State) { s.Marks.SwitchingToAPI = true }),
			input: toAPI, steps: "BackUp SwitchMode | DeleteAWSAuth",
		},
		"a blocked row":         {state: state(cluster.ConfigMapMode, blockedRow), input: toAPI, refusal: "blocked rows"},
		"another plan approved": {state: fresh, input: otherHash, refusal: "ApprovedPlanHash is other"},
		"an earlier plan approved": {
			state: with(fresh, func(s *migration.State) { s.Marks.PreviousPlanHash = "other" }),
			input: otherHash, note: "has been carried out",
		},
	})
}

func TestPlanAfterAFailure(t *testing.T) {
	halfMade := with(state(cluster.MixedMode, adminRow, halfMadeAdmin()), incomplete)
	outdated := with(state(cluster.MixedMode, adminRow+blockedRow, halfMadeAdmin(), entry("dev", "view")), incomplete)
	unreadMixed := with(state(cluster.MixedMode, ""), unreadable)
	checkPlans(t, map[string]planCase{
		"a half-made entry":             {state: halfMade, input: toMixed, steps: "FinishEntries Mark"},
		"a half-made entry, unapproved": {state: halfMade, note: "not approved"},
		"a half-made entry, locked out": {state: with(halfMade, unreadable), input: toAPI, steps: "FinishEntries |"},
		"corrections come before a refusal": {
			state: outdated, input: toAPI, steps: "FinishEntries | CorrectEntries |", refusal: "blocked rows",
		},
		"locked out":             {state: unreadMixed, input: toMixed, refusal: "refuses"},
		"locked out, a rollback": {state: unreadMixed, input: with(toMixed, rollback), note: "went on past an error"},
		"a rollback that is short of its target": {
			state: with(state(cluster.ConfigMapMode, ""), unreadable), input: with(toMixed, rollback), refusal: "refuses",
		},
	})
}

func TestPlanInAPIMode(t *testing.T) {
	left := func(l migration.Leftovers, entries ...*accessentry.Entry) migration.State {
		return with(state(cluster.APIMode, "", entries...), func(s *migration.State) { s.Leftovers = l })
	}
	refused := migration.Leftovers{Err: errRefused}
	checkPlans(t, map[string]planCase{
		"nothing left":      {state: left(migration.Leftovers{}), input: toAPI},
		"aws-auth is left":  {state: left(migration.Leftovers{Exists: true}), input: toAPI, steps: "DeleteAWSAuth"},
		"not approved":      {state: left(migration.Leftovers{Exists: true})},
		"aws-auth changed":  {state: left(migration.Leftovers{Exists: true, Changed: true}), input: toAPI, note: "kept"},
		"born in API mode":  {state: left(refused), input: toAPI},
		"locked out":        {state: left(refused, entry("dev")), input: toAPI, refusal: "refuses"},
		"past the target":   {state: left(refused, entry("dev")), input: toMixed},
		"a half-made entry": {state: left(refused, halfMadeAdmin()), input: toAPI, steps: "FinishEntries |"},
	})
}

func TestPlanMakesTheFunctionsEntryLast(t *testing.T) {
	s := with(state(cluster.MixedMode, "- {rolearn: 'A:role/function'}\n"+devRow), incomplete)
	p, _ := migration.Plan(s, toMixed)
	create := p.Steps[0].Action.(migration.CreateEntries)
	assert.Equal(t, roles+"function", create.Own.ARN)
	require.Len(t, create.Others, 1)
	assert.Equal(t, "earlier", create.Others[0].MigrationRun())
}

func TestRisksAreThoseOfTheDifferenceFromTheRow(t *testing.T) {
	override := func(name string, groups ...string) migration.Input {
		return with(toMixed, func(in *migration.Input) {
			in.Overrides = map[string]awsauth.Mapping{roles + name: {ARN: roles + name, Groups: groups}}
		})
	}
	abandon := func(in *migration.Input) { in.Abandon = []string{account} }
	nodeGroup := func(s *migration.State) { s.NodeRoles = []cluster.NodeRole{{ARN: roles + "node", Type: cluster.Linux}} }
	mixed := func(rows string, entries ...*accessentry.Entry) migration.State {
		return with(state(cluster.MixedMode, rows, entries...), incomplete)
	}
	for name, c := range map[string]struct {
		state migration.State
		input migration.Input
		risks string
	}{
		"entries take over":     {mixed(adminRow + devRow), toMixed, ""},
		"EC2 nodes take over":   {mixed(sessionNodeRow), toMixed, ""},
		"a switch":              {state(cluster.ConfigMapMode, adminRow), toMixed, "irreversible"},
		"an override promotes":  {mixed(devRow), override("dev", "view", awsauth.Masters), "admin widens"},
		"an override demotes":   {mixed(adminRow), override("admin", "view"), "widens revokes"},
		"abandoned, but works":  {mixed(blockedRow), with(toMixed, abandon), ""},
		"abandoned":             {mixed(adminRow + blockedRow), with(toAPI, abandon), "revokes irreversible"},
		"abandoned nodes":       {mixed(adminRow + nodeRow), with(toAPI, abandon), "revokes lockout irreversible"},
		"nodes without a row":   {with(state(cluster.ConfigMapMode, ""), nodeGroup), toMixed, "widens irreversible"},
		"finishing":             {mixed(adminRow, halfMadeAdmin()), toMixed, ""},
		"finishing, row unseen": {with(mixed("", halfMadeAdmin()), unreadable), toMixed, "admin widens"},
		"a row has gone":        {mixed("", entry("dev", "view")), toMixed, "revokes"},
		"a row has gained":      {mixed(devRow, entry("dev")), toMixed, "widens"},
		"a row applies again":   {mixed(blockedRow, entry("dev")), toMixed, "widens"},
	} {
		p, _ := migration.Plan(c.state, c.input)
		require.NoError(t, p.Refusal, name)
		assert.Equal(t, "["+c.risks+"]", fmt.Sprint(plan.RisksOf(p.Changes()...)), name)
		assert.False(t, slices.ContainsFunc(p.Changes(), func(c plan.Change) bool { return c.Before == c.After }), name)
	}
}
