package template

import (
	"slices"
	"strings"
)

// LanguageExtensions is the transform that Expand applies.
const LanguageExtensions = "AWS::LanguageExtensions"

// MaxExpandedSize bounds what an expansion reads and makes, and so its time and memory. Each value counts as its
// text and 8 bytes, each time that it is repeated. CloudFormation's own limit on the result is MaxSize, a quarter.
const MaxExpandedSize = 4 * MaxSize

const (
	valueSize  = 8
	loopPrefix = "Fn::ForEach::"
)

// HasLanguageExtensions reports whether the template names that transform.
func (t *Template) HasLanguageExtensions() bool {
	return slices.ContainsFunc(transforms(t.Root), func(name Value) bool { return name.Text == LanguageExtensions })
}

// Expand returns the scope's template as AWS::LanguageExtensions leaves it, which is unchanged if it does not name
// the transform. It expands Fn::ForEach, and evaluates Fn::Length, Fn::ToJsonString and Fn::FindInMap's DefaultValue.
// Other functions stay for Resolve, and every value keeps the line that it was written on.
//
// A loop over a parameter that has no value runs once, with a placeholder. Expand does no I/O, and takes time in
// proportion to the template and its expansion, which MaxExpandedSize bounds.
func (s Scope) Expand() (*Template, error) {
	if s.Template.HasLanguageExtensions() {
		root, err := newExpander(s).expandSections(withoutLanguageExtensions(s.Template.Root))
		if err != nil {
			return nil, err
		}
		s.Template, err = s.Template.withRoot(root)
		if err != nil {
			return nil, err
		}
	}
	measured, err := s.Measured()
	if err != nil {
		return nil, err
	}
	return measured.Template, nil
}

// expandSections changes root's items in place.
func (e *expander) expandSections(root Value) (Value, error) {
	for _, name := range []string{"Conditions", "Resources", "Outputs"} { // the other two may use the conditions
		i := slices.Index(root.Keys, name)
		if i < 0 {
			continue
		}
		section, err := e.expand(root.Items[i])
		if err != nil {
			return root, err
		}
		if name == "Conditions" {
			e.conditions = byKey(section)
		}
		if name == "Resources" {
			if err := e.evaluateAttributes(section); err != nil {
				return root, err
			}
		}
		root.Items[i] = section
	}
	return root, nil
}

func withoutLanguageExtensions(root Value) Value {
	root.Keys = slices.Clone(root.Keys)
	root.Items = slices.Clone(root.Items)
	i := slices.Index(root.Keys, "Transform")
	if i < 0 {
		return root
	}
	written := []Value{root.Items[i]}
	if root.Items[i].Kind == List {
		written = slices.Clone(root.Items[i].Items)
	}
	others := slices.DeleteFunc(written, func(v Value) bool {
		return v.Text == LanguageExtensions || v.Get("Name").Text == LanguageExtensions
	})
	root.Items[i] = Value{Kind: List, Items: others, Line: root.Items[i].Line}
	if len(others) == 0 {
		root.Keys = slices.Delete(root.Keys, i, i+1)
		root.Items = slices.Delete(root.Items, i, i+1)
	}
	return root
}

// expander is one expansion. It looks names up in maps of its own, since Get would make it quadratic.
type expander struct {
	scope     Scope
	sizeLeft  int
	variables map[string]Value // of the loops that it is inside

	parameters map[string]Value // those whose values it may use
	conditions map[string]Value // their definitions
	outcomes   map[string]Value // of the conditions that it has begun to evaluate
	// unset has the parameters with no value, and metUnset is whether it has needed one.
	unset    map[string]bool
	metUnset bool

	// lenient is set by Scope.Expanded. The fields below are used only then.
	lenient      bool
	depth        int               // of the value that is being expanded; a section's is 1
	placeholders map[string]string // by the collection, or the item, that each stands for
	notes        []Unknown
	noted        map[Unknown]bool
}

func newExpander(s Scope) *expander {
	e := &expander{
		scope:        s,
		sizeLeft:     MaxExpandedSize,
		variables:    map[string]Value{},
		parameters:   map[string]Value{},
		placeholders: map[string]string{},
		noted:        map[Unknown]bool{},
		outcomes:     map[string]Value{},
		unset:        map[string]bool{},
	}
	s.Noted = nil // a parameter may never be used
	for name, declared := range s.Template.names.parameters {
		v := s.parameter(name, declared)
		isSecret := strings.EqualFold(declared.Get("NoEcho").Text, "true")
		if v.Guessed {
			e.unset[name] = true
		} else if !isSecret { // a secret must not become part of the template
			v.NumberOrBoolean = false
			e.parameters[name] = v
		}
	}
	return e
}

// spend counts bytes against MaxExpandedSize, before they are made. at gives the error its line.
func (e *expander) spend(at Value, size int) error {
	e.sizeLeft -= size
	if e.sizeLeft < 0 {
		return at.errorf("%s expands the template to more than %d MB", LanguageExtensions, MaxExpandedSize>>20)
	}
	return nil
}

func (e *expander) expand(v Value) (Value, error) {
	if err := e.spend(v, valueSize+len(v.Text)); err != nil {
		return v, err
	}
	e.depth++
	defer func() { e.depth-- }()
	expanded := v
	expanded.Keys = nil
	expanded.Items = nil
	if v.Kind == Map {
		if err := e.addEntries(&expanded, map[string]bool{}, v); err != nil {
			return v, err
		}
		return e.expandCall(expanded)
	}
	for _, item := range v.Items {
		item, err := e.expand(item)
		if err != nil {
			return v, err
		}
		expanded.Items = append(expanded.Items, item)
	}
	return expanded, nil
}

// addEntries expands a map's entries into another map, whose keys so far are in taken.
func (e *expander) addEntries(into *Value, taken map[string]bool, from Value) error {
	for i, key := range from.Keys {
		item := from.Items[i]
		if strings.HasPrefix(key, loopPrefix) {
			if err := e.addLoop(into, taken, key, item); err != nil {
				return err
			}
			continue
		}
		key, err := e.fillIn(item, key, e.variables)
		if err != nil {
			return err
		}
		if taken[key] && !addsEntries(key) {
			return item.errorf("Fn::ForEach gives the key %q twice", key)
		}
		taken[key] = true
		item, err = e.expand(item)
		if err != nil {
			return err
		}
		into.Keys = append(into.Keys, key)
		into.Items = append(into.Items, item)
	}
	return nil
}

func (e *expander) expandAndEvaluate(v Value) (Value, error) {
	expanded, err := e.expand(v)
	if err != nil {
		return v, err
	}
	return e.evaluate(expanded)
}

// expandCall applies the loops' variables and the transform's functions to a map whose entries have been expanded.
func (e *expander) expandCall(call Value) (Value, error) {
	function, argument := call.intrinsic()
	switch function {
	case "Ref", "Fn::GetAtt":
		// The transform lets functions make up the name.
		name, err := e.evaluate(argument)
		if err != nil {
			return call, err
		}
		if variable, isVariable := e.variables[name.Text]; isVariable && function == "Ref" {
			return e.copyAt(call, variable)
		}
		call.Items[0] = name
	case "Fn::Sub":
		return e.substitute(call, argument, e.variables)
	case "Fn::Length", "Fn::ToJsonString":
		return e.evaluate(call)
	case "Fn::FindInMap":
		if len(argument.Items) > 3 {
			return e.evaluate(call)
		}
	}
	return call, nil
}

// evaluateAttributes evaluates the attributes of resources that take functions only under the transform.
func (e *expander) evaluateAttributes(resources Value) error {
	attributes := []string{"Condition", "DeletionPolicy", "DependsOn", "Type", "UpdateReplacePolicy"}
	for _, resource := range resources.Items {
		for i, key := range resource.Keys {
			if !slices.Contains(attributes, key) {
				continue
			}
			evaluated, err := e.evaluate(resource.Items[i])
			if err != nil {
				return err
			}
			resource.Items[i] = evaluated
		}
	}
	return nil
}
