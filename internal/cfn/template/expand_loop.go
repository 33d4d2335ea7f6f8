package template

import (
	"slices"
	"strconv"
)

// addLoop adds the entries that a Fn::ForEach makes.
func (e *expander) addLoop(into *Value, taken map[string]bool, key string, loop Value) error {
	if err := e.spend(loop, len(key)); err != nil {
		return err
	}
	wellFormed := loop.Kind == List && len(loop.Items) == 3 && loop.Items[2].Kind == Map
	if !wellFormed && e.lenient {
		return e.keepLoop(into, key, loop)
	}
	if !wellFormed {
		return loop.errorf("Fn::ForEach takes an identifier, a collection and a map")
	}
	identifier, err := e.expandAndEvaluate(loop.Items[0])
	if err != nil {
		return err
	}
	if identifier.Kind != Scalar && e.lenient {
		return e.keepLoop(into, key, loop)
	}
	if identifier.Kind != Scalar {
		return identifier.errorf("the identifier of Fn::ForEach must be a string")
	}
	if _, inUse := e.variables[identifier.Text]; inUse {
		return identifier.errorf("an outer Fn::ForEach already has the identifier %q", identifier.Text)
	}
	items, err := e.collection(loop.Items[1])
	if err != nil {
		return err
	}
	isInSection := e.depth == 1
	if e.lenient && !isInSection && anyGuessed(items) {
		return e.keepLoop(into, key, loop) // a placeholder would make up the names of properties
	}
	if isInSection && anyGuessed(items) {
		e.notef(loop, "the collection of %s is not known, so a placeholder stands for its items", key)
	}
	if isInSection && len(items) == 0 {
		e.notef(loop, "the collection of %s is empty, so its body is not read", key)
	}
	return e.repeat(into, taken, loop, identifier.Text, items)
}

func (e *expander) repeat(into *Value, taken map[string]bool, loop Value, identifier string, items []Value) error {
	defer delete(e.variables, identifier)
	for _, item := range items {
		if err := e.spend(loop, valueSize+len(identifier)); err != nil {
			return err
		}
		item.NumberOrBoolean = false
		e.variables[identifier] = item
		first := len(into.Items)
		if err := e.addEntries(into, taken, loop.Items[2]); err != nil {
			return err
		}
		if e.lenient && item.Guessed {
			for i := first; i < len(into.Items); i++ {
				into.Items[i].Guessed = true
			}
		}
	}
	return nil
}

// keepLoop leaves a loop as it is written, which makes the map that it is in partly unknown.
func (e *expander) keepLoop(into *Value, key string, loop Value) error {
	into.Keys = append(into.Keys, key)
	into.Items = append(into.Items, loop)
	return e.spend(loop, loop.size(valueSize))
}

// collection lists the strings that a loop runs over.
func (e *expander) collection(written Value) ([]Value, error) {
	list, err := e.expandAndEvaluate(written)
	if err != nil {
		return nil, err
	}
	switch {
	case list.Kind == List && allScalars(list.Items):
		return list.Items, nil
	case e.lenient && list.Kind == List:
		items := slices.Clone(list.Items)
		for i, item := range items {
			if item.Kind != Scalar {
				items[i] = e.placeholderFor(item)
			}
		}
		return items, nil
	case e.lenient, e.metUnset && list.contains(isCall):
		return []Value{e.placeholderFor(list)}, nil
	}
	return nil, written.errorf("the collection of Fn::ForEach must be a list of strings, " +
		"from the template, its mappings or a parameter that is not NoEcho")
}

// placeholderFor gives loops over one collection the same item, since they may refer to each other's entries,
// and loops over different ones different items, since their keys may have the same pattern.
func (e *expander) placeholderFor(v Value) Value {
	expression := string(v.JSON())
	placeholder, found := e.placeholders[expression]
	if !found {
		placeholder = "Placeholder"
		if len(e.placeholders) > 0 {
			placeholder += strconv.Itoa(len(e.placeholders) + 1)
		}
		e.placeholders[expression] = placeholder
	}
	return e.scope.guess("the collection of a Fn::ForEach", placeholder)
}

// notef says a thing once, however often a loop comes to it.
func (e *expander) notef(at Value, format string, args ...any) {
	note := unknownAt(at, format, args...)
	if !e.noted[note] {
		e.noted[note] = true
		e.notes = append(e.notes, note)
	}
}
