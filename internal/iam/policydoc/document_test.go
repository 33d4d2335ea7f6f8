package policydoc_test

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/testkit/seeded"
)

func genList(t *rapid.T, words ...string) policydoc.List {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(words), 1, 3, rapid.ID[string]).Draw(t, "list")
}

func teamCondition(teams policydoc.List) map[string]map[string]policydoc.List {
	return map[string]map[string]policydoc.List{"StringEquals": {"aws:PrincipalTag/Team": teams}}
}

// genDocument draws a trust policy or a permissions policy, with distinct statements.
func genDocument(t *rapid.T, trust bool) policydoc.Document {
	d := policydoc.Document{Version: policydoc.CurrentLanguage}
	for i := range rapid.IntRange(1, 3).Draw(t, "statements") {
		actions := genList(t, "s3:Get*", "sts:AssumeRole", "ec2:RunInstances")
		ownAction := "own:Action" + strings.Repeat("x", i)
		s := policydoc.Statement{Effect: "Allow", Action: append(actions, ownAction)}
		if trust {
			principals := genList(t, "111122223333", "012345670123", "arn:aws-cn:iam::444455556666:role/a+b")
			s.Principal = map[string]policydoc.List{"AWS": principals}
		} else {
			s.Resource = genList(t, "*", "arn:aws-cn:s3:::a+b c/100%", "arn:aws-cn:s3:::<é😀>")
		}
		if rapid.Bool().Draw(t, "conditional") {
			s.Condition = teamCondition(genList(t, "true", "7", "", "Ops"))
		}
		d.Statement = append(d.Statement, s)
	}
	return d
}

// respellList shuffles a list, gives some items their other spelling, and may unwrap a list of one.
func respellList(t *rapid.T, list policydoc.List, otherSpelling func(string) any) any {
	var items []any
	for _, item := range rapid.Permutation(list).Draw(t, "order") {
		if rapid.Bool().Draw(t, "respell") {
			items = append(items, otherSpelling(item))
		} else {
			items = append(items, item)
		}
	}
	if len(items) == 1 && rapid.Bool().Draw(t, "scalar") {
		return items[0]
	}
	return items
}

func accountAsRoot(principal string) any {
	if props.AccountID.Matches(principal) {
		return "arn:aws-cn:iam::" + principal + ":root"
	}
	return principal
}

// unquoted writes a number or a boolean as one.
func unquoted(value string) any {
	if json.Valid([]byte(value)) {
		return json.RawMessage(value)
	}
	return value
}

func respellStatement(t *rapid.T, s policydoc.Statement, trust bool) map[string]any {
	written := map[string]any{
		"Effect": s.Effect,
		"Action": respellList(t, s.Action, func(action string) any { return strings.ToUpper(action) }),
	}
	if trust {
		written["Principal"] = map[string]any{"AWS": respellList(t, s.Principal["AWS"], accountAsRoot)}
	} else {
		written["Resource"] = respellList(t, s.Resource, func(resource string) any { return resource })
	}
	teams := s.Condition["StringEquals"]["aws:PrincipalTag/Team"]
	if teams != nil {
		tests := map[string]any{"aws:principaltag/team": respellList(t, teams, unquoted)}
		written["Condition"] = map[string]any{"StringEquals": tests}
	}
	return written
}

// respell writes a document as a person or IAM might, and reads it back.
func respell(t *rapid.T, d policydoc.Document, trust bool) policydoc.Document {
	var statements []any
	for _, s := range rapid.Permutation(d.Statement).Draw(t, "order") {
		statements = append(statements, respellStatement(t, s, trust))
	}
	whole := map[string]any{"Version": d.Version, "Statement": statements}
	if len(statements) == 1 && rapid.Bool().Draw(t, "lone") {
		whole["Statement"] = statements[0]
	}
	text, err := json.MarshalIndent(whole, "", "  ")
	require.NoError(t, err)
	return read(t, url.PathEscape(string(text)), trust)
}

func read(t *rapid.T, encoded string, trust bool) policydoc.Document {
	d, lossless := policydoc.ParseStored(&encoded, func(v props.Value) *policydoc.Document {
		if trust {
			return policydoc.DecodeTrust(v)
		}
		return policydoc.DecodePolicy(v, 0)
	})
	require.True(t, lossless, encoded)
	return d
}

func TestSpellingDoesNotChangeMeaning(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		trust := rapid.Bool().Draw(t, "trust")
		d := genDocument(t, trust)
		other := respell(t, d, trust)
		assert.True(t, d.Equal(other, "aws-cn"))
		assert.True(t, d.Equal(read(t, url.PathEscape(d.String()), trust), "aws-cn"), "what is sent reads back the same")
		assert.Equal(t, shared.Spec{Policy: &d}.Fingerprint("aws-cn"), shared.Spec{Policy: &other}.Fingerprint("aws-cn"))
	})
}

func TestEveryChangeOfMeaningIsSeen(t *testing.T) {
	changes := []func(*policydoc.Document, *policydoc.Statement){
		func(d *policydoc.Document, _ *policydoc.Statement) { d.Version = "" },
		func(d *policydoc.Document, _ *policydoc.Statement) { d.Statement = d.Statement[1:] },
		func(_ *policydoc.Document, s *policydoc.Statement) { s.Effect = "Deny" },
		func(_ *policydoc.Document, s *policydoc.Statement) { s.Action = s.Action[1:] },
		func(_ *policydoc.Document, s *policydoc.Statement) {
			s.NotAction = s.Action
			s.Action = nil
		},
		func(_ *policydoc.Document, s *policydoc.Statement) {
			s.NotResource = s.Resource
			s.Resource = nil
			s.NotPrincipal = s.Principal
			s.Principal = nil
		},
		func(_ *policydoc.Document, s *policydoc.Statement) {
			s.Resource = append(s.Resource, "arn:aws-cn:s3:::A+B C/100%")
		},
		func(_ *policydoc.Document, s *policydoc.Statement) { // the root of another partition's account
			s.Principal = map[string]policydoc.List{"AWS": append(s.Principal["AWS"], "arn:aws:iam::111122223333:root")}
		},
		func(_ *policydoc.Document, s *policydoc.Statement) {
			s.Condition = teamCondition(append(s.Condition["StringEquals"]["aws:principaltag/team"], "ops"))
		},
		func(_ *policydoc.Document, s *policydoc.Statement) {
			s.Condition = map[string]map[string]policydoc.List{"StringNotEquals": s.Condition["StringEquals"]}
		},
	}
	seeded.Check(t, 200, func(t *rapid.T) {
		trust := rapid.Bool().Draw(t, "trust")
		d := genDocument(t, trust)
		other := respell(t, d, trust)
		changes[rapid.IntRange(0, len(changes)-1).Draw(t, "change")](&other, &other.Statement[0])
		assert.False(t, d.Equal(other, "aws-cn"))
	})
}
