package template

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// Scope is what a template's references resolve against.
type Scope struct {
	Template   *Template
	Stack      arn.ARN           // gives the pseudo parameters
	Parameters map[string]string // override the defaults
	// Attribute returns a resource's attribute, or its Ref for an empty name.
	// If it is nil, or returns an Absent value, a placeholder stands in.
	Attribute func(r Resource, name string) (Value, error)
	// Imports has the values of exports, by name, that the user gave. They come before Import.
	Imports map[string]string
	// Import, if set, returns the value of an export. If that is Absent, a placeholder stands in.
	Import func(name string) (Value, error)
	// StandIn, if set, words the placeholder for a parameter that is not in Parameters, given its name, or
	// for a function that cannot be evaluated, given its expression. No condition may then depend on one.
	StandIn func(expression string) string
	// Noted, if set, is told of each placeholder.
	Noted func(what string)
}

func text(s string) Value { return Value{Kind: Scalar, Text: s} }

// Resolve evaluates the intrinsic functions in v.
func (s Scope) Resolve(v Value) (Value, error) {
	if function, argument := v.intrinsic(); function != "" {
		result, err := s.evaluate(v, function, argument)
		if result.Line == 0 || function == "Ref" {
			result = result.atLine(v.Line)
		}
		return result, err
	}
	resolved := v
	resolved.Keys = nil
	resolved.Items = nil
	for i, item := range v.Items {
		item, err := s.Resolve(item)
		if err != nil {
			return v, err
		}
		if item.Kind == Absent {
			continue
		}
		resolved.Items = append(resolved.Items, item)
		if v.Kind == Map {
			resolved.Keys = append(resolved.Keys, v.Keys[i])
		}
	}
	return resolved, nil
}

// atLine returns a copy of v in which everything is on the given line.
func (v Value) atLine(line int) Value {
	v.Line = line
	v.Items = slices.Clone(v.Items)
	for i := range v.Items {
		v.Items[i] = v.Items[i].atLine(line)
	}
	return v
}

// evaluate applies an intrinsic function. call is the whole expression, which gives errors their line.
func (s Scope) evaluate(call Value, function string, argument Value) (Value, error) {
	if function == "Fn::If" {
		return s.chooseBranch(call, argument)
	}
	argument, err := s.Resolve(argument)
	if err != nil {
		return call, err
	}
	switch function {
	case "Ref", "Fn::GetAtt":
		return s.lookUp(call, strings.Join(argument.Texts(), "."))
	case "Fn::Sub":
		return s.substitute(call, argument)
	case "Fn::Join":
		if len(argument.Items) != 2 {
			return call, call.errorf("Fn::Join takes a separator and a list")
		}
		joined := text(strings.Join(argument.Items[1].Texts(), argument.Items[0].Text))
		joined.Guessed = argument.contains(func(v Value) bool { return v.Guessed })
		return joined, nil
	case "Fn::Split":
		if len(argument.Items) != 2 {
			return call, call.errorf("Fn::Split takes a separator and a string")
		}
		return split(argument.Items[1], argument.Items[0].Text), nil
	case "Fn::FindInMap", "Fn::Select":
		return s.pick(call, function, argument), nil
	case "Fn::ImportValue":
		return s.importValue(call, argument)
	}
	return s.guessResult(function, argument), nil
}

// guessResult returns a placeholder for what a function gives.
func (s Scope) guessResult(function string, argument Value) Value {
	if s.StandIn == nil {
		return s.guess(function, "placeholder")
	}
	expression := function + " " + string(argument.JSON())
	if function == "Fn::FindInMap" {
		expression += string(s.Template.Root.Get("Mappings", argument.firstText()).JSON())
	}
	return s.guess(function, s.StandIn(expression))
}

// importValue evaluates Fn::ImportValue.
func (s Scope) importValue(call, name Value) (Value, error) {
	if s.StandIn != nil && name.Guessed {
		return s.guessResult("Fn::ImportValue", name), nil
	}
	if given, found := s.Imports[name.Text]; found {
		return text(given), nil
	}
	if s.Import != nil && !name.Guessed {
		v, err := s.Import(name.Text)
		if err != nil {
			return call, call.errorf("%v", err)
		}
		if v.Kind != Absent {
			return v, nil
		}
	}
	return s.guess("the import "+name.Text, name.Text), nil
}

// chooseBranch evaluates Fn::If, and resolves only the branch that is taken.
func (s Scope) chooseBranch(call, argument Value) (Value, error) {
	if len(argument.Items) != 3 {
		return call, call.errorf("Fn::If takes a condition and two values")
	}
	holds, err := s.Condition(argument.Items[0])
	if err != nil {
		return call, err
	}
	if holds {
		return s.Resolve(argument.Items[1])
	}
	return s.Resolve(argument.Items[2])
}

// pick evaluates Fn::FindInMap and Fn::Select.
func (s Scope) pick(call Value, function string, argument Value) Value {
	keys := argument.Texts()
	switch {
	case function == "Fn::FindInMap" && len(keys) >= 3:
		if v := s.Template.Root.Get("Mappings").Get(keys[:3]...); v.Kind != Absent {
			return v.atLine(call.Line)
		}
		if len(keys) == 4 && !anyGuessed(argument.Items[:3]) {
			return argument.Items[3].Get("DefaultValue")
		}
	case len(keys) == 2:
		list := argument.Items[1].Items
		index, err := strconv.Atoi(keys[0])
		if err == nil && index >= 0 && index < len(list) {
			return list[index]
		}
	}
	// What is missing for this Region or these placeholders may be there for the real ones.
	return s.guessResult(function, argument)
}

func split(v Value, separator string) Value {
	list := Value{Kind: List, Guessed: v.Guessed}
	for item := range strings.SplitSeq(v.Text, separator) {
		list.Items = append(list.Items, Value{Kind: Scalar, Text: item, Guessed: v.Guessed})
	}
	return list
}

// guess returns a placeholder for something that only AWS could supply.
func (s Scope) guess(what, placeholder string) Value {
	if s.Noted != nil {
		s.Noted(what)
	}
	return Value{Kind: Scalar, Text: placeholder, Guessed: true}
}

// substitute evaluates Fn::Sub.
func (s Scope) substitute(call, argument Value) (result Value, err error) {
	pattern := argument
	variables := Value{}
	if len(argument.Items) == 2 {
		pattern = argument.Items[0]
		variables = argument.Items[1]
	}
	if pattern.Kind != Scalar {
		return call, call.errorf("Fn::Sub takes a string, or a string and a map")
	}
	result.Kind = Scalar
	result.Guessed = pattern.Guessed
	result.Text = substitution.ReplaceAllStringFunc(pattern.Text, func(match string) string {
		name := strings.TrimSpace(match[2 : len(match)-1])
		if literal, escaped := strings.CutPrefix(name, "!"); escaped {
			return "${" + literal + "}"
		}
		v := variables.Get(name)
		if v.Kind == Absent && err == nil {
			v, err = s.lookUp(call, name)
		}
		result.Guessed = result.Guessed || v.Guessed
		return v.Text
	})
	return result, err
}
