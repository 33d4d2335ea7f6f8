package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// inlineQuota is how many characters a role's inline policies may have together.
const inlineQuota = 10240

// Policy is all the statements of a role.
type Policy struct {
	statements []Statement
}

// Parse reads a role's inline policies. It refuses what IAM would, and any
// condition that the sandbox could not judge.
func Parse(documents ...[]byte) (Policy, error) {
	var p Policy
	size := 0
	for _, text := range documents {
		document, err := Decode(text)
		if err != nil {
			return p, err
		}
		p.statements = append(p.statements, document.Statement...)
		size += len(text)
	}
	for _, statement := range p.statements {
		if err := statement.checkEnforceable(); err != nil {
			return p, err
		}
	}
	if size > inlineQuota {
		return p, fmt.Errorf("the inline policies have %d characters, and a role takes %d", size, inlineQuota)
	}
	return p, nil
}

func (s Statement) checkEnforceable() error {
	for operator := range s.Condition {
		_, known := comparisons[strings.TrimSuffix(operator, "IfExists")]
		if !known && operator != "Null" {
			return fmt.Errorf("the sandbox does not know the condition operator %s", operator)
		}
	}
	for _, resource := range s.Resource {
		isARN := strings.HasPrefix(resource, "arn:") && strings.Count(resource, ":") >= 5
		if !isARN && resource != "*" {
			return fmt.Errorf("the statement %s has a resource that is no ARN: %q", s.Sid, s.Resource)
		}
	}
	return nil
}

// Grants lists each action of each statement that allows, as "Sid action".
func (p Policy) Grants() []string {
	var grants []string
	for _, statement := range p.statements {
		if statement.Effect != "Allow" {
			continue
		}
		for _, action := range statement.Action {
			grants = append(grants, statement.Sid+" "+action)
		}
	}
	return grants
}

// grantsFor lists the grants that allow a need. There are none if a statement denies it.
func (p Policy) grantsFor(need Need) []string {
	var grants []string
	for _, statement := range p.statements {
		if !statement.appliesTo(need) {
			continue
		}
		if statement.Effect == "Deny" {
			return nil
		}
		grants = append(grants, statement.Sid+" "+need.Action)
	}
	return grants
}

func (s Statement) appliesTo(need Need) bool {
	if !covers(s.Action, s.NotAction, need.Action) || !covers(s.Resource, s.NotResource, need.Resource) {
		return false
	}
	for operator, conditions := range s.Condition {
		for key, allowed := range conditions {
			if !conditionHolds(operator, key, allowed, need.Context) {
				return false
			}
		}
	}
	return true
}

// covers judges a pair of members such as Action and NotAction.
func covers(included, excluded []string, text string) bool {
	if excluded != nil {
		return !anyLike(excluded, text)
	}
	return anyLike(included, text)
}

var comparisons = map[string]func(allowed []string, value string) bool{
	"StringEquals":    slices.Contains[[]string],
	"StringNotEquals": func(allowed []string, value string) bool { return !slices.Contains(allowed, value) },
	"StringLike":      anyLike,
}

func conditionHolds(operator, key string, allowed []string, supplied map[string]string) bool {
	value, present := supplied[key]
	if operator == "Null" { // "true" asks for the key to be absent
		return !slices.Contains(allowed, strconv.FormatBool(present))
	}
	comparison, optional := strings.CutSuffix(operator, "IfExists")
	if !present {
		return optional || comparison == "StringNotEquals"
	}
	return comparisons[comparison](allowed, value)
}

func anyLike(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return like(pattern, text) })
}

// like matches text against a pattern in which * stands for anything, and ? for any one character.
func like(pattern, text string) bool {
	wildcard := strings.IndexAny(pattern, "*?")
	if wildcard < 0 {
		return pattern == text
	}
	remainder, hasHead := strings.CutPrefix(text, pattern[:wildcard])
	if !hasHead {
		return false
	}
	rest := pattern[wildcard+1:]
	if pattern[wildcard] == '?' {
		_, size := utf8.DecodeRuneInString(remainder)
		return size > 0 && like(rest, remainder[size:])
	}
	for i := range remainder {
		if like(rest, remainder[i:]) {
			return true
		}
	}
	return like(rest, "")
}
