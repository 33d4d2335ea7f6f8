package template

import (
	"bytes"
	"cmp"
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// Condition evaluates the condition that name gives. An Absent name holds, and so does a condition that only a macro
// or a newer function can decide, so that what depends on it is still looked at.
func (s Scope) Condition(name Value) (bool, error) {
	if name.Kind == Absent {
		return true, nil
	}
	return newEvaluation(s).holds(name)
}

// outcome is what a condition evaluates to.
type outcome struct {
	holds bool
	// unknown is the first unknown thing that the condition depends on, if there is one.
	unknown Unknown
	err     error
}

// decisions are the outcomes of all of a template's conditions, and the inputs that they hold for.
type decisions struct {
	stack      arn.ARN
	parameters map[string]string
	hasStandIn bool
	outcomes   map[string]outcome
}

func newDecisions(s Scope, outcomes map[string]outcome) decisions {
	return decisions{
		stack:      s.Stack,
		parameters: maps.Clone(s.Parameters),
		hasStandIn: s.StandIn != nil,
		outcomes:   outcomes,
	}
}

// outcomesFor is nil for a scope with other inputs.
func (d decisions) outcomesFor(s Scope) map[string]outcome {
	if d.stack != s.Stack || d.hasStandIn != (s.StandIn != nil) || !maps.Equal(d.parameters, s.Parameters) {
		return nil
	}
	return d.outcomes
}

// holds evaluates a condition for a resource or a Fn::If.
func (e *evaluation) holds(name Value) (bool, error) {
	o := e.condition(name)
	if o.err != nil || o.unknown.What == "" {
		return o.holds, o.err
	}
	if e.scope.StandIn != nil {
		return false, Value{Line: o.unknown.Line}.errorf(
			"a condition depends on a value that cannot be read, such as a NoEcho parameter. Give that parameter a value")
	}
	e.note(name, o.unknown.What)
	return o.holds, nil
}

// condition evaluates each condition once, since conditions may share their parts many times over.
func (e *evaluation) condition(name Value) outcome {
	if isCall(name) {
		resolved, err := e.resolve(name)
		if err != nil {
			return outcome{err: err}
		}
		name = resolved
	}
	if o, found := e.decided[name.Text]; found {
		return o
	}
	if o, found := e.outcomes[name.Text]; found {
		return o
	}
	definition, exists := e.scope.Template.names.conditions[name.Text]
	if !exists && (name.Guessed || e.scope.Template.names.moreConditions) {
		return outcome{holds: true, unknown: unknownAt(name, "the condition %s", name.Text)}
	}
	if !exists {
		return outcome{err: name.errorf("there is no condition %q", name.Text)}
	}
	// Only a circle finds this.
	e.outcomes[name.Text] = outcome{err: definition.errorf("the condition %s refers to itself", name.Text)}
	o := e.test(definition)
	e.outcomes[name.Text] = o
	return o
}

func (e *evaluation) test(v Value) outcome {
	if name := v.Get("Condition"); name.Kind != Absent {
		return e.condition(name)
	}
	function, argument := v.intrinsic()
	switch function {
	case "Fn::Equals":
		return e.equals(v, argument)
	case "Fn::And", "Fn::Or", "Fn::Not":
		return e.testParts(function, argument)
	}
	result, unknown, err := e.resolveOperand(v)
	isTrue := strings.EqualFold(result.Text, "true")
	switch {
	case err != nil:
		return outcome{err: err}
	case result.Guessed:
		return outcome{holds: true, unknown: unknown}
	case isTrue || strings.EqualFold(result.Text, "false"):
		return outcome{holds: isTrue, unknown: unknown}
	}
	return outcome{err: v.errorf("a condition is made of Fn::Equals, Fn::And, Fn::Or, Fn::Not and other conditions")}
}

func (e *evaluation) testParts(function string, argument Value) outcome {
	var whole outcome
	trueParts := 0
	for _, part := range argument.Items {
		o := e.test(part)
		if o.err != nil {
			return o
		}
		if o.holds {
			trueParts++
		}
		whole.unknown = cmp.Or(whole.unknown, o.unknown)
	}
	whole.holds, _ = combine(function, trueParts, len(argument.Items))
	return whole
}

// combine applies Fn::And, Fn::Or or Fn::Not. It knows no other function.
func combine(function string, trueParts, parts int) (holds, known bool) {
	switch function {
	case "Fn::And":
		return trueParts == parts, true
	case "Fn::Or":
		return trueParts > 0, true
	case "Fn::Not":
		return trueParts == 0, true
	}
	return false, false
}

func (e *evaluation) equals(call, argument Value) outcome {
	if len(argument.Items) != 2 && !isCall(argument) {
		return outcome{err: call.errorf("Fn::Equals takes two values")}
	}
	sides, unknown, err := e.resolveOperand(argument)
	if err != nil {
		return outcome{err: err}
	}
	same := len(sides.Items) == 2 && bytes.Equal(sides.Items[0].JSON(), sides.Items[1].JSON())
	return outcome{holds: same, unknown: unknown}
}

// resolveOperand resolves a part of a condition. What is unknown in it is noted where the condition is used.
func (e *evaluation) resolveOperand(v Value) (resolved Value, unknown Unknown, err error) {
	noted := e.scope.Noted
	defer func() { e.scope.Noted = noted }()
	e.scope.Noted = func(what string) { unknown = cmp.Or(unknown, Unknown{Line: v.Line, What: what}) }
	resolved, err = e.resolve(v)
	if resolved.contains(isGuessed) {
		unknown = cmp.Or(unknown, unknownAt(v, "a value in a condition"))
	} else if e.scope.StandIn != nil {
		unknown = Unknown{} // as when Fn::Select passes it over
	}
	return resolved, unknown, err
}
