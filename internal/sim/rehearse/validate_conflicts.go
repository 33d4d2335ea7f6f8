package rehearse

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

// checkConflicts finds two resources that declare one thing differently.
func checkConflicts(scope template.Scope, ours []checkedResource) []Finding {
	var findings []Finding
	earlier := map[string][]claim{} // by key; one for each condition, which keeps the work linear
	for i := range ours {
		if !ours[i].decodes {
			continue
		}
		for _, c := range claimsOf(&ours[i], scope.Stack.AccountID) {
			isFirstOfCondition := true
			for _, other := range earlier[c.key] {
				findings = append(findings, checkPair(scope, other, c)...)
				isFirstOfCondition = isFirstOfCondition && other.condition() != c.condition()
			}
			if isFirstOfCondition {
				earlier[c.key] = append(earlier[c.key], c)
			}
		}
	}
	return findings
}

func (c claim) condition() string { return c.resource.Body.Get("Condition").Text }

func checkPair(scope template.Scope, first, second claim) []Finding {
	bothOn := first.resource.wanted && second.resource.wanted
	oneCondition := first.condition() == second.condition()
	neverApart := oneCondition || first.condition() == "" || second.condition() == ""
	if first.resource == second.resource || !bothOn && !neverApart {
		return nil
	}
	differing := differingProperties(first, second)
	if len(differing) == 0 {
		return nil
	}

	finding := Finding{
		Line:      second.line,
		Severity:  SeverityError,
		Rule:      RuleConflict,
		LogicalID: second.resource.LogicalID,
		Property:  second.namePath,
		Message: fmt.Sprintf("%s (line %d) and %s declare %s differently, in %s", first.resource.LogicalID,
			first.line, second.resource.LogicalID, second.thing, strings.Join(differing, ", ")),
	}
	switch {
	case !bothOn:
		finding.Severity = SeverityWarning
		finding.Message += " (a condition is false with these parameters)"
	case !oneCondition && (first.hasUnknownCondition(scope) || second.hasUnknownCondition(scope)):
		finding.Severity = SeverityWarning
		finding.Message += " (a condition that depends on an unknown value may keep them apart)"
	}
	return []Finding{finding}
}

func (c claim) hasUnknownCondition(scope template.Scope) bool {
	metUnknown := false
	scope.Noted = func(string) { metUnknown = true }
	_, _ = scope.Condition(c.resource.Body.Get("Condition")) // it has been evaluated before, without fault
	return metUnknown
}

// differingProperties names the properties in which two claims are known to differ in meaning.
func differingProperties(first, second claim) []string {
	if first.declared.Guessed || second.declared.Guessed { // either may have properties that are not written
		return nil
	}
	var known []string
	for _, name := range lists.SortedSet(slices.Concat(first.declared.Keys, second.declared.Keys)) {
		if first.unknownsOf(name) == second.unknownsOf(name) {
			known = append(known, name)
		}
	}
	agreesWithSecondIn := func(names ...string) bool {
		return first.agree(first.declared.JSON(), withPropertiesOf(first.declared, second.declared, names).JSON())
	}
	if agreesWithSecondIn(known...) {
		return nil
	}
	return slices.DeleteFunc(known, func(name string) bool { return agreesWithSecondIn(name) })
}

func (c claim) unknownsOf(property string) string {
	return c.unknownsIn(c.declared.Get(property), strings.TrimPrefix(c.path+"."+property, "."))
}

// withPropertiesOf is a copy of a map in which the named properties are as another has them, or lacks them.
func withPropertiesOf(base, other template.Value, names []string) template.Value {
	mixed := template.Value{Kind: template.Map}
	for _, name := range lists.SortedSet(slices.Concat(base.Keys, names)) {
		value := base.Get(name)
		if slices.Contains(names, name) {
			value = other.Get(name)
		}
		if value.Kind != template.Absent {
			mixed.Keys = append(mixed.Keys, name)
			mixed.Items = append(mixed.Items, value)
		}
	}
	return mixed
}
