package sandbox

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Need is one permission that a call takes.
type Need struct {
	Action, Resource string
	// Context has the condition keys that AWS supplies with it.
	Context map[string]string
}

// Policy is all the statements of a role.
type Policy struct{ statements []statement }

// ParsePolicy reads a role's inline policies. It refuses what IAM would, and any
// condition that the sandbox could not judge.
func ParsePolicy(documents ...[]byte) (Policy, error) {
	const inlineQuota = 10240
	var p Policy
	size := 0
	for _, text := range documents {
		var d document
		if err := decodeStrictly(string(text), &d); err != nil {
			return p, err
		}
		p.statements, size = append(p.statements, d.Statement...), size+len(text)
	}
	for _, s := range p.statements {
		for operator := range s.Condition {
			if comparisons[strings.TrimSuffix(operator, "IfExists")] == nil && operator != "Null" {
				return p, fmt.Errorf("the sandbox does not know the condition operator %s", operator)
			}
		}
		if slices.ContainsFunc(s.Resource, func(r string) bool { return r != "*" && (!strings.HasPrefix(r, "arn:") || strings.Count(r, ":") < 5) }) {
			return p, fmt.Errorf("the statement %s has a resource that is no ARN: %q", s.Sid, s.Resource)
		}
	}
	if size > inlineQuota {
		return p, fmt.Errorf("the inline policies have %d characters, and a role takes %d", size, inlineQuota)
	}
	return p, nil
}

// Grants lists each action of each statement that allows, as "Sid action".
func (p Policy) Grants() (grants []string) {
	for _, s := range p.statements {
		for _, action := range s.Action {
			if s.Effect == "Allow" {
				grants = append(grants, s.Sid+" "+action)
			}
		}
	}
	return grants
}

// like matches text against a pattern in which * stands for anything.
func like(pattern, text string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild || !strings.HasPrefix(text, head) {
		return pattern == text
	}
	for i := len(head); i <= len(text); i++ {
		if like(rest, text[i:]) {
			return true
		}
	}
	return false
}

func anyLike(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return like(pattern, text) })
}

var comparisons = map[string]func(allowed []string, value string) bool{
	"StringEquals":    slices.Contains[[]string],
	"StringNotEquals": func(allowed []string, value string) bool { return !slices.Contains(allowed, value) },
	"StringLike":      anyLike,
}

func (s statement) appliesTo(n Need) bool {
	if s.NotAction == nil && !anyLike(s.Action, n.Action) || anyLike(s.NotAction, n.Action) ||
		s.NotResource == nil && !anyLike(s.Resource, n.Resource) || anyLike(s.NotResource, n.Resource) {
		return false
	}
	for operator, tests := range s.Condition {
		for key, allowed := range tests {
			value, supplied := n.Context[key]
			name, optional := strings.CutSuffix(operator, "IfExists")
			switch {
			case operator == "Null":
				if slices.Contains(allowed, fmt.Sprint(supplied)) {
					return false
				}
			case !supplied:
				if !optional && name != "StringNotEquals" {
					return false
				}
			case !comparisons[name](allowed, value):
				return false
			}
		}
	}
	return true
}

// Enforce holds the calls of a role's sessions to a policy. Any other caller may do anything.
func (a *Account) Enforce(role string, p Policy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.enforced[role] = &enforcement{p, map[string]bool{}}
}

type enforcement struct {
	Policy
	used map[string]bool // of its Grants
}

// UsedGrants lists those of a role's Grants that have allowed something.
func (a *Account) UsedGrants(role string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(val(a.enforced[role]).used))
}

// Permits judges a need of a role, for a service that the sandbox does not serve.
func (a *Account) Permits(role string, n Need) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.enforced[role].permits(n)
}

func (e *enforcement) permits(n Need) bool {
	if e == nil {
		return true
	}
	var allowedBy []string
	for _, s := range e.statements {
		if !s.appliesTo(n) {
			continue
		}
		if s.Effect == "Deny" {
			return false
		}
		allowedBy = append(allowedBy, s.Sid+" "+n.Action)
	}
	for _, grant := range allowedBy {
		e.used[grant] = true
	}
	return allowedBy != nil
}

func (c *call) authorize(record Call) *Error {
	e := c.enforced[path.Base(canonical(record.Caller))]
	if e == nil {
		return nil
	}
	for _, n := range c.needs(record) {
		if !e.permits(n) {
			refusal := Denied(record)
			refusal.Message = fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s", record.Caller, n.Action, n.Resource)
			return refusal
		}
	}
	return nil
}
