package policydoc

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/testkit/seeded"
)

func withStatements(t *testing.T, statements string) *Document {
	var d Document
	require.NoError(t, json.Unmarshal([]byte(`{"Statement":[`+statements+`]}`), &d))
	return &d
}

func TestARenameDoesNotHideAWiderCondition(t *testing.T) {
	const trust = `{"Sid":"Payments","Effect":"Allow","Principal":{"Federated":"github"},"Action":"sts:AssumeRole",
		"Condition":{"StringLike":{"sub":"repo:acme/payments:*"}}}`
	wider := strings.NewReplacer("Payments", "GitHub", "acme/payments:", "").Replace(trust)
	changes := Changes("role ci", "Trust", withStatements(t, trust), withStatements(t, wider), "aws")
	assert.Equal(t, []string{
		"~ role ci",
		"    Trust statement GitHub, Sid: Payments -> GitHub",
		"    Trust statement GitHub, Condition StringLike sub: repo:acme/payments:* -> repo:*  [widens]",
	}, plan.Renderer{}.Lines(changes))
}

func TestRisksOfAChangedPolicy(t *testing.T) {
	const (
		read = `{"Effect":"Allow","Action":"s3:GetObject","Resource":"*"}`
		deny = `{"Effect":"Deny","Action":"s3:GetObject","Resource":"arn:secret"}`
	)
	action := func(to string) string { return strings.Replace(read, `"s3:GetObject"`, to, 1) }
	for name, c := range map[string]struct {
		before, after string
		want          []plan.Risk
	}{
		"respelled":      {read, action(`["S3:getobject"]`), nil},
		"a wildcard":     {read, action(`"s3:*"`), []plan.Risk{plan.Widens}},
		"narrowed":       {action(`"s3:*"`), read, []plan.Risk{plan.Revokes}},
		"exchanged":      {read, action(`"s3:PutObject"`), []plan.Risk{plan.Widens, plan.Revokes}},
		"everything":     {read, action(`"*"`), []plan.Risk{plan.Admin, plan.Widens}},
		"a Deny added":   {read, read + "," + deny, []plan.Risk{plan.Revokes}},
		"a Deny removed": {read + "," + deny, read, []plan.Risk{plan.Widens}},
	} {
		changes := Changes("policy", "PolicyDocument", withStatements(t, c.before), withStatements(t, c.after), "aws")
		assert.Equal(t, c.want, plan.RisksOf(changes...), name)
	}
}

func TestRisksOfAnAttachment(t *testing.T) {
	risks := func(arn string, attached bool) []plan.Risk { return AttachmentChange("", "", arn, attached).Risks }
	assert.Contains(t, risks("arn:aws-cn:iam::aws:policy/AdministratorAccess", true), plan.Admin)
	assert.Equal(t, []plan.Risk{plan.Widens}, risks("arn:aws:iam::aws:policy/ReadOnlyAccess", true))
	assert.Equal(t, []plan.Risk{plan.Revokes}, risks("arn:aws:iam::aws:policy/ReadOnlyAccess", false))
	assert.Contains(t, risks("arn:aws:iam::aws:policy/AWSDenyAll", false), plan.Widens)
	assert.Contains(t, risks("arn:aws:iam::111122223333:policy/guardrail", false), plan.Widens)
}

// In the generated documents every action, resource, principal and value is one of
// these, so that all requests can be tried.
var (
	someNames    = []string{"aa", "ab", "ba"}
	somePatterns = []string{"aa", "ab", "ba", "a*", "?a", "*"}
)

type request struct{ action, resource, principal, value string }

func allRequests() []request {
	var requests []request
	for i := range 81 {
		requests = append(requests, request{someNames[i%3], someNames[i/3%3], someNames[i/9%3], someNames[i/27]})
	}
	return requests
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

func passes(listed, notListed []string, name string) bool {
	if len(listed) > 0 {
		return matchesAny(listed, name)
	}
	return !matchesAny(notListed, name)
}

func applies(s Statement, r request) bool {
	for operator, tests := range s.Condition {
		if matchesAny(tests["key"], r.value) != (operator == "StringLike") {
			return false
		}
	}
	return passes(s.Action, s.NotAction, r.action) &&
		passes(s.Resource, s.NotResource, r.resource) &&
		passes(s.Principal["AWS"], s.NotPrincipal["AWS"], r.principal)
}

// allows evaluates a document as IAM would, with no code in common with Changes.
func allows(d Document, r request) bool {
	allowed := false
	for _, s := range d.Statement {
		if applies(s, r) && s.Effect == "Deny" {
			return false
		}
		allowed = allowed || applies(s, r)
	}
	return allowed
}

func drawList(t *rapid.T, from []string) List {
	return rapid.SliceOfN(rapid.SampledFrom(from), 1, 2).Draw(t, "list")
}

// drawElement sets an element or its Not form.
func drawElement(t *rapid.T, from []string) (listed, notListed List) {
	if rapid.IntRange(0, 3).Draw(t, "negated") == 3 {
		return nil, drawList(t, from)
	}
	return drawList(t, from), nil
}

// redraw gives one part of a statement a new value.
func redraw(t *rapid.T, s *Statement, part int) {
	switch part {
	case 0:
		s.Action, s.NotAction = drawElement(t, somePatterns)
	case 1:
		s.Resource, s.NotResource = drawElement(t, somePatterns)
	case 2:
		listed, notListed := drawElement(t, someNames)
		s.Principal = map[string]List{"AWS": listed}
		s.NotPrincipal = map[string]List{"AWS": notListed}
	case 3:
		s.Condition = map[string]map[string]List{}
		operators := rapid.SliceOfN(rapid.SampledFrom([]string{"StringLike", "StringNotLike"}), 0, 2)
		for _, operator := range operators.Draw(t, "operators") {
			s.Condition[operator] = map[string]List{"key": drawList(t, somePatterns)}
		}
	case 4:
		s.Effect = rapid.SampledFrom([]string{"Allow", "Allow", "Deny"}).Draw(t, "effect")
	default:
		s.Sid = rapid.SampledFrom([]string{"", "A", "B"}).Draw(t, "sid")
	}
}

const statementParts = 6

func drawStatement(t *rapid.T) Statement {
	var s Statement
	for part := range statementParts {
		redraw(t, &s, part)
	}
	return s
}

func drawEdit(t *rapid.T, d Document) Document {
	d.Statement = slices.Clone(d.Statement)
	i := rapid.IntRange(0, len(d.Statement)-1).Draw(t, "statement")
	edit := rapid.IntRange(0, statementParts+1).Draw(t, "edit")
	switch {
	case edit < statementParts:
		redraw(t, &d.Statement[i], edit)
	case edit == statementParts && len(d.Statement) > 1:
		d.Statement = slices.Delete(d.Statement, i, i+1)
	default:
		d.Statement = append(d.Statement, drawStatement(t))
	}
	return d
}

func TestWidensAndRevokesAreNeverMissed(t *testing.T) {
	requests := allRequests()
	seeded.Check(t, 3000, func(t *rapid.T) {
		before := Document{Statement: rapid.SliceOfN(rapid.Custom(drawStatement), 1, 3).Draw(t, "statements")}
		after := before
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			after = drawEdit(t, after)
		}
		risks := plan.RisksOf(Changes("policy", "PolicyDocument", &before, &after, "aws")...)
		for _, r := range requests {
			if allows(after, r) && !allows(before, r) {
				require.Contains(t, risks, plan.Widens, "%v is now allowed", r)
			}
			if allows(before, r) && !allows(after, r) {
				require.Contains(t, risks, plan.Revokes, "%v is no longer allowed", r)
			}
		}
	})
}
