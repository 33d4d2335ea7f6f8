package policydoc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/plan"
)

// Changes lists how one document differs from another, statement by statement and
// element by element, with the risks. Either document may be nil.
func Changes(thing, field string, before, after *Document, partition string) []plan.Change {
	var changes []plan.Change
	if before != nil && after != nil {
		changes = headerChanges(thing, field, *before, *after)
	}
	for _, p := range pairStatements(number(before, partition), number(after, partition)) {
		changes = append(changes, p.changes(thing, field)...)
	}
	return changes
}

func headerChanges(thing, field string, before, after Document) []plan.Change {
	// The version decides whether ${...} is a variable, and so what a resource matches.
	changes := plan.Compare(thing, field+" Version",
		cmp.Or(before.Version, defaultLanguage), cmp.Or(after.Version, defaultLanguage), plan.Widens)
	var risks []plan.Risk
	if strings.HasSuffix(before.ID, unreadableMark) { // what could not be read may have been a restriction
		risks = []plan.Risk{plan.Widens}
	}
	return append(changes, plan.Compare(thing, field+" Id", before.ID, after.ID, risks...)...)
}

// numbered is a statement with its place in the document, and its elements by name.
type numbered struct {
	Statement
	position int // from 1
	elements map[string]element
}

func number(d *Document, partition string) []*numbered {
	if d == nil {
		return nil
	}
	var statements []*numbered
	for i, s := range d.Statement {
		n := &numbered{Statement: s, position: i + 1, elements: elementsOf(s, partition)}
		if !slices.ContainsFunc(statements, n.sameAs) {
			statements = append(statements, n)
		}
	}
	return statements
}

func (n *numbered) name(field string) string {
	return fmt.Sprintf("%s statement %s", field, cmp.Or(n.Sid, fmt.Sprint(n.position)))
}

// common counts the elements that mean the same in both statements.
func (n *numbered) common(other *numbered) int {
	count := 0
	for name, e := range n.elements {
		if counterpart, there := other.elements[name]; there && slices.Equal(e.meaning, counterpart.meaning) {
			count++
		}
	}
	return count
}

func (n *numbered) sameAs(other *numbered) bool {
	return n.sameSid(other) && n.sameElements(other)
}

func (n *numbered) sameSid(other *numbered) bool {
	return n.Effect == other.Effect && n.Sid == other.Sid
}

func (n *numbered) sameElements(other *numbered) bool {
	return n.Effect == other.Effect && n.common(other) == max(len(n.elements), len(other.elements))
}

// pair is a statement before and after. One side is nil if it comes or goes.
type pair struct{ before, after *numbered }

// pairStatements matches each statement with the one that it most likely became.
// A wrong match only makes the plan longer: the risks hold for any pair of one effect.
func pairStatements(before, after []*numbered) []pair {
	matchers := []func(a, b *numbered) bool{
		(*numbered).sameAs,
		(*numbered).sameElements,
		func(a, b *numbered) bool { return a.Sid != "" && a.sameSid(b) },
		func(a, b *numbered) bool { return a.Effect == b.Effect && a.common(b) > 1 },
		func(a, b *numbered) bool { return a.Effect == b.Effect && a.common(b) > 0 },
	}
	pairs := make([]pair, len(after))
	for _, matches := range matchers {
		for i, statement := range after {
			pairs[i].after = statement
			j := slices.IndexFunc(before, func(earlier *numbered) bool { return matches(earlier, statement) })
			if pairs[i].before == nil && j >= 0 {
				pairs[i].before = before[j]
				before = slices.Delete(before, j, j+1)
			}
		}
	}
	for _, removed := range before {
		pairs = append(pairs, pair{before: removed})
	}
	return pairs
}

func (p pair) changes(thing, field string) []plan.Change {
	switch {
	case p.before == nil:
		risks := p.after.risks(reach{grew: true})
		return plan.Compare(thing, p.after.name(field), "", string(CompactJSON(p.after.Statement)), risks...)
	case p.after == nil:
		return []plan.Change{{
			Thing:    thing,
			Field:    p.before.name(field),
			Before:   string(CompactJSON(p.before.Statement)),
			Risks:    p.before.risks(reach{shrank: true}),
			WasAdmin: p.before.allowsEverything(),
		}}
	}

	statement := p.after.name(field)
	changes := plan.Compare(thing, statement+", Sid", p.before.Sid, p.after.Sid)
	for _, name := range elementNames(p.before.elements, p.after.elements) {
		was := p.before.elements[name]
		is := p.after.elements[name]
		if was.present == is.present && slices.Equal(was.meaning, is.meaning) {
			continue
		}
		changes = append(changes, plan.Change{
			Thing:    thing,
			Field:    statement + ", " + cmp.Or(is.label, was.label),
			Before:   was.String(),
			After:    is.String(),
			Risks:    p.after.risks(compareReach(was, is)),
			WasAdmin: p.before.allowsEverything(),
		})
	}
	return changes
}

// risks says what it means for a statement to apply to more requests, or to fewer.
func (s Statement) risks(r reach) []plan.Risk {
	widens := r.grew
	revokes := r.shrank
	if s.Effect == "Deny" {
		widens = r.shrank
		revokes = r.grew
	}
	var risks []plan.Risk
	if widens && s.allowsEverything() {
		risks = append(risks, plan.Admin)
	}
	if widens {
		risks = append(risks, plan.Widens)
	}
	if revokes {
		risks = append(risks, plan.Revokes)
	}
	return risks
}

func (s Statement) allowsEverything() bool {
	return s.Effect == "Allow" && slices.Contains(s.Action, "*") && slices.Contains(s.Resource, "*")
}

// AllowsEverything reports whether a statement allows every action on every resource. d may be nil.
func (d *Document) AllowsEverything() bool {
	return d != nil && slices.ContainsFunc(d.Statement, Statement.allowsEverything)
}

// IsAdministratorAccess reports whether an ARN is that of AWS's policy of that name.
func IsAdministratorAccess(policyARN string) bool {
	_, name, _ := strings.Cut(policyARN, ":iam::aws:policy/")
	return strings.EqualFold(name, "AdministratorAccess")
}

// AttachmentChange is the attaching or detaching of a managed policy, judged by its ARN alone.
func AttachmentChange(thing, field, policyARN string, attached bool) plan.Change {
	_, name, ofAWS := strings.Cut(policyARN, ":iam::aws:policy/")
	admin := IsAdministratorAccess(policyARN)
	if attached {
		c := plan.Change{Thing: thing, Field: field, After: policyARN, Risks: []plan.Risk{plan.Widens}}
		if admin {
			c.Risks = []plan.Risk{plan.Admin, plan.Widens}
		}
		return c
	}
	c := plan.Change{Thing: thing, Field: field, Before: policyARN, Risks: []plan.Risk{plan.Revokes}, WasAdmin: admin}
	// An account's own policy may be a guardrail. AWS's are named for it when they are.
	if !ofAWS || strings.Contains(name, "Deny") || strings.Contains(name, "Quarantine") {
		c.Risks = []plan.Risk{plan.Widens, plan.Revokes}
	}
	return c
}
