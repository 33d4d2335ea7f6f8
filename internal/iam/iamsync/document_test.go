package iamsync

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/testkit/seeded"
)

func genList(t *rapid.T, words ...string) List {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(words), 1, 3, same).Draw(t, "list")
}

// genDocument draws a trust policy or a permissions policy, with distinct statements.
func genDocument(t *rapid.T, trust bool) Document {
	d := Document{Version: CurrentLanguage}
	for i := range rapid.IntRange(1, 3).Draw(t, "statements") {
		s := Statement{Effect: "Allow", Action: append(genList(t, "s3:Get*", "sts:AssumeRole", "ec2:RunInstances"), "own:Action"+strings.Repeat("x", i))}
		if trust {
			s.Principal = map[string]List{"AWS": genList(t, "111122223333", "012345670123", "arn:aws-cn:iam::444455556666:role/a+b")}
		} else {
			s.Resource = genList(t, "*", "arn:aws-cn:s3:::a+b c/100%", "arn:aws-cn:s3:::<é😀>")
		}
		if rapid.Bool().Draw(t, "conditional") {
			s.Condition = map[string]map[string]List{"StringEquals": {"aws:PrincipalTag/Team": genList(t, "true", "7", "", "Ops")}}
		}
		d.Statement = append(d.Statement, s)
	}
	return d
}

// respell writes a document as a person or IAM might, and reads it back.
func respell(t *rapid.T, d Document, trust bool) Document {
	maybe := func(label string) bool { return rapid.Bool().Draw(t, label) }
	list := func(l List, respell func(string) any) any {
		var items []any
		for _, item := range rapid.Permutation(l).Draw(t, "order") {
			if items = append(items, item); maybe("respell") {
				items[len(items)-1] = respell(item)
			}
		}
		if len(items) == 1 && maybe("scalar") {
			return items[0]
		}
		return items
	}
	var statements []any
	for _, s := range rapid.Permutation(d.Statement).Draw(t, "order") {
		written := map[string]any{"Effect": s.Effect, "Action": list(s.Action, func(a string) any { return strings.ToUpper(a) })}
		if trust {
			written["Principal"] = map[string]any{"AWS": list(s.Principal["AWS"], func(p string) any {
				if len(p) == 12 {
					return "arn:aws-cn:iam::" + p + ":root"
				}
				return p
			})}
		} else {
			written["Resource"] = list(s.Resource, func(r string) any { return r })
		}
		if values := s.Condition["StringEquals"]["aws:PrincipalTag/Team"]; values != nil {
			written["Condition"] = map[string]any{"StringEquals": map[string]any{"aws:principaltag/team": list(values, func(v string) any {
				if json.Valid([]byte(v)) {
					return json.RawMessage(v)
				}
				return v
			})}}
		}
		statements = append(statements, written)
	}
	whole := map[string]any{"Version": d.Version, "Statement": statements}
	if len(statements) == 1 && maybe("lone") {
		whole["Statement"] = statements[0]
	}
	text, err := json.MarshalIndent(whole, "", "  ")
	require.NoError(t, err)
	return read(t, url.PathEscape(string(text)), trust)
}

func read(t *rapid.T, encoded string, trust bool) Document {
	d, lossless := parseStored(&encoded, func(v props.Value) *Document {
		if trust {
			return DecodeTrust(v)
		}
		return DecodePolicy(v, 0)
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
		assert.Equal(t, Spec{Policy: &d}.fingerprint("aws-cn"), Spec{Policy: &other}.fingerprint("aws-cn"))
	})
}

func TestEveryChangeOfMeaningIsSeen(t *testing.T) {
	changes := []func(*Document, *Statement){
		func(d *Document, _ *Statement) { d.Version = "" },
		func(d *Document, _ *Statement) { d.Statement = d.Statement[1:] },
		func(_ *Document, s *Statement) { s.Effect = "Deny" },
		func(_ *Document, s *Statement) { s.Action = s.Action[1:] },
		func(_ *Document, s *Statement) { s.Action, s.NotAction = nil, s.Action },
		func(_ *Document, s *Statement) {
			s.Resource, s.NotResource, s.Principal, s.NotPrincipal = nil, s.Resource, nil, s.Principal
		},
		func(_ *Document, s *Statement) { s.Resource = append(s.Resource, "arn:aws-cn:s3:::A+B C/100%") },
		func(_ *Document, s *Statement) { // the root of another partition's account
			s.Principal = map[string]List{"AWS": append(s.Principal["AWS"], "arn:aws:iam::111122223333:root")}
		},
		func(_ *Document, s *Statement) {
			s.Condition = map[string]map[string]List{"StringEquals": {"aws:PrincipalTag/Team": append(s.Condition["StringEquals"]["aws:principaltag/team"], "ops")}}
		},
		func(_ *Document, s *Statement) {
			s.Condition = map[string]map[string]List{"StringNotEquals": s.Condition["StringEquals"]}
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

func TestStampKeepsTheVersionAndTheUsersSid(t *testing.T) {
	for _, text := range []string{"0.0.1", "10.20.30", "1.0.0-rc.1-Z"} {
		d := Document{Statement: []Statement{{Sid: "ZMine"}, {}}}
		stamped := d.stamped(stamp{12, semver.MustParse(text)})
		slices.Reverse(stamped.Statement)
		bare, s := stamped.unstamped()
		assert.Equal(t, []any{12, text, true}, []any{s.generation, s.version.String(), bare.Equal(d, "aws")})
	}
	_, s := Document{Statement: []Statement{{Sid: "Stackhand2G0V1x2x3QnewZ"}}}.unstamped()
	assert.Equal(t, "1.2.3", s.version.String(), "a later format")
}

func TestTagsKeepFieldsOfLaterFormats(t *testing.T) {
	assert.Equal(t, "v=2 new=x state=held", stored.Set("v=2 state=leaving at=5 new=x", "state", "held", "at", ""))
}
