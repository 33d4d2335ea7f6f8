package props

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Value is one property, or one item of a list.
type Value struct {
	path   string
	raw    json.RawMessage
	faults *Faults
	// example goes with the value's faults.
	example string

	// shape is set only in Describe, and collects what is asked of the value. seemsSet is then what IsSet says.
	shape    *Shape
	seemsSet bool
}

// Like gives an example of a form that the decoder checks for itself, to report with a fault.
func (v Value) Like(example string) Value {
	v.shape.noteExample(example)
	v.example = example
	return v
}

// IsSet reports whether the value was given. Null and the empty string count as
// unset, because that is how a template passes on an optional parameter.
func (v Value) IsSet() bool {
	if v.shape != nil {
		return v.seemsSet
	}
	s := string(bytes.TrimSpace(v.raw))
	return s != "" && s != "null" && s != `""`
}

// Failf records a fault. Only a value's first fault is kept, since later ones
// follow from it.
func (v Value) Failf(format string, args ...any) {
	if n := len(*v.faults); n > 0 && (*v.faults)[n-1].Path == v.path {
		return
	}
	fault := Fault{Path: v.path, Message: fmt.Sprintf(format, args...), Example: v.example}
	*v.faults = append(*v.faults, fault)
}

func (v Value) startsWith(c byte) bool {
	trimmed := bytes.TrimSpace(v.raw)
	return len(trimmed) > 0 && trimmed[0] == c
}

// Text returns a scalar exactly as it was written.
func (v Value) Text() string {
	v.shape.noteText()
	switch {
	case !v.IsSet():
		return ""
	case v.startsWith('{'), v.startsWith('['):
		v.Failf("must be a single value, not a list or a map")
		return ""
	}
	var s string
	if json.Unmarshal(v.raw, &s) != nil {
		return string(bytes.TrimSpace(v.raw)) // a number or a boolean
	}
	return s
}

// Trimmed returns a scalar without the spaces round it.
func (v Value) Trimmed() string { return strings.TrimSpace(v.Text()) }

// Match returns a trimmed scalar that has the given format.
func (v Value) Match(f Format) string {
	v.shape.noteFormat(f)
	if !v.IsSet() {
		return ""
	}
	s := v.Trimmed()
	if !f.Matches(s) {
		v.Like(f.example).Failf("%s is not %s", Quote(s), f.description)
		return ""
	}
	return s
}

// Bool returns a boolean, false when unset.
func (v Value) Bool() bool {
	choice := v.Enum("false", "true")
	v.shape.noteBool()
	return choice == "true"
}

// Int returns a whole number within bounds, or 0 when unset.
func (v Value) Int(lowest, highest int) int {
	v.shape.noteInt(lowest, highest)
	if !v.IsSet() {
		return 0
	}
	s := v.Trimmed()
	n, err := strconv.Atoi(s)
	if err != nil || n < lowest || n > highest {
		v.Like(strconv.Itoa(highest)).Failf("%s is not a whole number from %d to %d", Quote(s), lowest, highest)
		return 0
	}
	return n
}

// Enum returns the choice that the value spells in any letter case. The first
// choice is the default.
func (v Value) Enum(choices ...string) string {
	v.shape.noteEnum(choices, v.IsSet())
	if !v.IsSet() {
		return choices[0]
	}
	s := v.Trimmed()
	for _, choice := range choices {
		if strings.EqualFold(s, choice) {
			return choice
		}
	}
	v.Like(choices[0]).Failf("%s is not one of %s", Quote(s), strings.Join(choices, ", "))
	return choices[0]
}

// List returns the items that are set. Anything but a list is a list of one.
func (v Value) List() []Value {
	if v.shape != nil {
		return v.items()
	}
	return slices.DeleteFunc(v.items(), func(item Value) bool { return !item.IsSet() })
}

// Texts returns every item of a list exactly as it was written, even an empty one.
func (v Value) Texts() []string {
	var texts []string
	for _, item := range v.items() {
		texts = append(texts, item.Text())
	}
	return texts
}

func (v Value) items() []Value {
	if v.shape != nil {
		return []Value{v.describedItem(KindList)}
	}
	var raws []json.RawMessage
	if !v.startsWith('[') || json.Unmarshal(v.raw, &raws) != nil {
		return []Value{v}
	}
	items := make([]Value, len(raws))
	for i, raw := range raws {
		items[i] = Value{path: fmt.Sprintf("%s[%d]", v.path, i), raw: raw, faults: v.faults}
	}
	return items
}

// Matches returns the distinct items of a list, each of the given format.
func (v Value) Matches(f Format) []string {
	var distinct []string
	seen := map[string]bool{}
	for _, item := range v.List() {
		s := item.Match(f)
		if s == "" || seen[s] {
			continue
		}
		seen[s] = true
		distinct = append(distinct, s)
	}
	return distinct
}

// Object hands a nested object to read, if it is set.
func (v Value) Object(read func(*Object)) {
	if v.shape != nil {
		v.shape.Kind = KindObject
		read(&Object{self: v})
		return
	}
	if !v.IsSet() {
		return
	}
	if o := v.open(); o.members != nil {
		read(o)
		o.reportUnknown()
	}
}

func (v Value) open() *Object {
	o := &Object{self: v}
	if v.IsSet() && json.Unmarshal(v.raw, &o.members) != nil {
		v.Failf("must be a map of names to values")
		return o
	}
	if key := repeatedKey(v.raw); key != "" {
		o.member(key).Failf("is given twice")
	}
	return o
}

// repeatedKey finds a key that an object has twice. encoding/json would keep
// the last, and in a policy the first may be the one that says Deny.
func repeatedKey(raw json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	if _, err := decoder.Token(); err != nil { // the opening brace
		return ""
	}
	seen := map[json.Token]bool{}
	for decoder.More() {
		key, _ := decoder.Token()
		if seen[key] {
			return fmt.Sprint(key)
		}
		seen[key] = true
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return ""
		}
	}
	return ""
}

// Members yields the members of a map whose keys the user chooses, in order.
func (v Value) Members() iter.Seq2[string, Value] {
	if v.shape != nil {
		return maps.All(map[string]Value{"": v.describedItem(KindMap)})
	}
	o := v.open()
	return func(yield func(string, Value) bool) {
		for _, key := range slices.Sorted(maps.Keys(o.members)) {
			if !yield(key, o.member(key)) {
				return
			}
		}
	}
}

// Named yields the members of a map, or of a list of objects with the two named members.
func (v Value) Named(keyName, valueName string) iter.Seq2[string, Value] {
	v.shape.notePairs(keyName, valueName)
	if !v.startsWith('[') {
		return v.Members()
	}
	var keys []string
	values := map[string]Value{}
	for _, item := range v.List() {
		item.Object(func(o *Object) {
			key := o.Require(keyName).Text()
			value := o.Get(valueName)
			if _, twice := values[key]; twice {
				o.Get(keyName).Failf("%s is given twice", Quote(key))
			} else if key != "" {
				keys = append(keys, key)
				values[key] = value
			}
		})
	}
	return func(yield func(string, Value) bool) {
		for _, key := range keys {
			if !yield(key, values[key]) {
				return
			}
		}
	}
}

// JSON returns an object that was given as itself or as a string of JSON. Its
// faults never quote the content, which may be secret.
func (v Value) JSON() json.RawMessage {
	v.shape.noteJSON()
	if !v.IsSet() {
		return nil
	}
	if v.startsWith('{') {
		return v.raw
	}
	if v.example == "" {
		v.example = "{}"
	}
	var members map[string]json.RawMessage
	var text []byte
	if v.startsWith('"') {
		text = []byte(v.Trimmed())
	}
	err := json.Unmarshal(text, &members)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && len(text) > 0 {
		v.Failf("is not valid JSON: see line %d of it", 1+bytes.Count(text[:syntax.Offset], []byte("\n")))
		return nil
	}
	if members == nil {
		v.Failf("must be a map, or a string that holds a JSON object")
		return nil
	}
	return text
}

// Embedded is like the method JSON, but returns a Value whose members can be read in turn.
func (v Value) Embedded() Value {
	v.raw = v.JSON()
	return v
}
