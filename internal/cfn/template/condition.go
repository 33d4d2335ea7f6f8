package template

import "slices"

// Condition evaluates the condition that name gives. An Absent name holds.
func (s Scope) Condition(name Value) (bool, error) {
	if name.Kind == Absent {
		return true, nil
	}
	return s.named(name, nil, map[string]bool{})
}

// named evaluates a condition by name. within lists those being evaluated, and
// known keeps the results, since conditions may share their parts many times over.
func (s Scope) named(name Value, within []string, known map[string]bool) (bool, error) {
	if holds, done := known[name.Text]; done {
		return holds, nil
	}
	definition := s.Template.Root.Get("Conditions", name.Text)
	if definition.Kind == Absent {
		return false, name.errorf("there is no condition %q", name.Text)
	}
	if slices.Contains(within, name.Text) {
		return false, name.errorf("the condition %s refers to itself", name.Text)
	}
	holds, err := s.holds(definition, append(within, name.Text), known)
	known[name.Text] = holds
	return holds, err
}

func (s Scope) holds(v Value, within []string, known map[string]bool) (bool, error) {
	if name := v.Get("Condition"); name.Kind != Absent {
		return s.named(name, within, known)
	}
	function, argument := v.call()
	if function == "Fn::Equals" && len(argument.Items) == 2 {
		var circular bool
		argument.Walk("", func(_ string, v Value) { circular = circular || v.Get("Fn::If").Kind != Absent })
		if circular {
			return false, v.errorf("Fn::If cannot be used in a condition")
		}
		sides, err := s.Resolve(argument)
		return len(sides.Items) == 2 && string(sides.Items[0].JSON()) == string(sides.Items[1].JSON()), err
	}
	held := 0
	for _, part := range argument.Items {
		holds, err := s.holds(part, within, known)
		if err != nil {
			return false, err
		}
		if holds {
			held++
		}
	}
	switch function {
	case "Fn::And":
		return held == len(argument.Items), nil
	case "Fn::Or":
		return held > 0, nil
	case "Fn::Not":
		return held == 0, nil
	}
	return false, v.errorf("a condition is made of Fn::Equals, Fn::And, Fn::Or, Fn::Not and other conditions")
}
