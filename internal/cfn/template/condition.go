package template

import "bytes"

// Condition evaluates the condition that name gives. An Absent name holds.
func (s Scope) Condition(name Value) (bool, error) {
	if name.Kind == Absent {
		return true, nil
	}
	c := conditions{scope: s, inProgress: map[string]bool{}, results: map[string]bool{}}
	return c.byName(name)
}

// conditions is one evaluation of a condition, and of those that it refers to.
type conditions struct {
	scope      Scope
	inProgress map[string]bool // to find a condition that refers to itself
	results    map[string]bool // since conditions may share their parts many times over
}

func (c conditions) byName(name Value) (bool, error) {
	if holds, done := c.results[name.Text]; done {
		return holds, nil
	}
	definition := c.scope.Template.Root.Get("Conditions", name.Text)
	if definition.Kind == Absent {
		return false, name.errorf("there is no condition %q", name.Text)
	}
	if c.inProgress[name.Text] {
		return false, name.errorf("the condition %s refers to itself", name.Text)
	}
	c.inProgress[name.Text] = true
	defer delete(c.inProgress, name.Text)
	holds, err := c.evaluate(definition)
	if err != nil {
		return false, err
	}
	c.results[name.Text] = holds
	return holds, nil
}

func (c conditions) evaluate(v Value) (bool, error) {
	if name := v.Get("Condition"); name.Kind != Absent {
		return c.byName(name)
	}
	function, argument := v.intrinsic()
	if function == "Fn::Equals" && len(argument.Items) == 2 {
		return c.equals(v, argument)
	}
	trueParts := 0
	for _, part := range argument.Items {
		holds, err := c.evaluate(part)
		if err != nil {
			return false, err
		}
		if holds {
			trueParts++
		}
	}
	holds, known := combine(function, trueParts, len(argument.Items))
	if !known {
		return false, v.errorf("a condition is made of Fn::Equals, Fn::And, Fn::Or, Fn::Not and other conditions")
	}
	return holds, nil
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

func (c conditions) equals(call, argument Value) (bool, error) {
	// Fn::If starts an evaluation of its own, in which a circle would go unnoticed.
	if argument.contains(func(v Value) bool { return v.Get("Fn::If").Kind != Absent }) {
		return false, call.errorf("Fn::If cannot be used in a condition")
	}
	sides, err := c.scope.Resolve(argument)
	if err != nil {
		return false, err
	}
	if c.scope.StandIn != nil && sides.contains(func(v Value) bool { return v.Guessed }) {
		return false, call.errorf("a condition depends on a value that cannot be read, such as a NoEcho parameter. " +
			"Give that parameter a value")
	}
	return len(sides.Items) == 2 && bytes.Equal(sides.Items[0].JSON(), sides.Items[1].JSON()), nil
}
