package props

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// Value is one property, or one item of a list.
type Value struct {
	path   string
	raw    json.RawMessage
	faults *Faults
}

// IsSet reports whether the value was given. Null and the empty string count as
// unset, because that is how a template passes on an optional parameter.
func (v Value) IsSet() bool {
	s := string(bytes.TrimSpace(v.raw))
	return s != "" && s != "null" && s != `""`
}

// Failf records a fault. Only a value's first fault is kept, since later ones
// follow from it.
func (v Value) Failf(format string, args ...any) {
	if n := len(*v.faults); n > 0 && (*v.faults)[n-1].Path == v.path {
		return
	}
	*v.faults = append(*v.faults, Fault{Path: v.path, Message: fmt.Sprintf(format, args...)})
}

func (v Value) startsWith(c byte) bool {
	trimmed := bytes.TrimSpace(v.raw)
	return len(trimmed) > 0 && trimmed[0] == c
}

// Text returns a scalar exactly as it was written.
func (v Value) Text() string {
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

// Format is a pattern together with the words that describe it to a user.
type Format struct {
	pattern string
	what    string
}

// NewFormat describes the strings that match pattern in full. The pattern is
// compiled on first use, which keeps it out of a function's cold start.
func NewFormat(pattern, what string) Format { return Format{pattern: pattern, what: what} }

// Matches reports whether s has the format.
func (f Format) Matches(s string) bool { return compiled(f.pattern).MatchString(s) }

func compiled(pattern string) *regexp.Regexp {
	re, ok := patterns.Load(pattern)
	if !ok {
		re, _ = patterns.LoadOrStore(pattern, regexp.MustCompile(`^(?:`+pattern+`)$`))
	}
	return re.(*regexp.Regexp)
}

var patterns sync.Map

// Match returns a trimmed scalar that has the given format.
func (v Value) Match(f Format) string {
	if !v.IsSet() {
		return ""
	}
	s := v.Trimmed()
	if !f.Matches(s) {
		v.Failf("%s is not %s", Quote(s), f.what)
		return ""
	}
	return s
}

// Bool returns a boolean, false when unset.
func (v Value) Bool() bool { return v.Enum("false", "true") == "true" }

// Int returns a whole number within bounds, or 0 when unset.
func (v Value) Int(lowest, highest int) int {
	if !v.IsSet() {
		return 0
	}
	s := v.Trimmed()
	n, err := strconv.Atoi(s)
	if err != nil || n < lowest || n > highest {
		v.Failf("%s is not a whole number from %d to %d", Quote(s), lowest, highest)
		return 0
	}
	return n
}

// Enum returns the choice that the value spells in any letter case. The first
// choice is the default.
func (v Value) Enum(choices ...string) string {
	if !v.IsSet() {
		return choices[0]
	}
	s := v.Trimmed()
	for _, choice := range choices {
		if strings.EqualFold(s, choice) {
			return choice
		}
	}
	v.Failf("%s is not one of %s", Quote(s), strings.Join(choices, ", "))
	return choices[0]
}

// List returns the items that are set. Anything but a list is a list of one.
func (v Value) List() []Value {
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
	var raws []json.RawMessage
	if !v.startsWith('[') || json.Unmarshal(v.raw, &raws) != nil {
		return []Value{v}
	}
	items := make([]Value, len(raws))
	for i, raw := range raws {
		items[i] = Value{fmt.Sprintf("%s[%d]", v.path, i), raw, v.faults}
	}
	return items
}

// Matches returns the distinct items of a list, each of the given format.
func (v Value) Matches(f Format) []string {
	var out []string
	seen := map[string]bool{"": true}
	for _, item := range v.List() {
		if s := item.Match(f); !seen[s] {
			seen[s] = true
			out = append(out, s)
		}
	}
	return out
}

// Object hands a nested object to read, if it is set.
func (v Value) Object(read func(*Object)) {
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
	} else if key := repeatedKey(v.raw); key != "" {
		o.member(key).Failf("is given twice")
	}
	return o
}

// repeatedKey finds a key that an object has twice. encoding/json would keep
// the last, and in a policy the first may be the one that says Deny.
func repeatedKey(raw json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	_, err := decoder.Token()
	for seen := map[json.Token]bool{}; err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		key, _ := decoder.Token()
		if seen[key] {
			return fmt.Sprint(key)
		}
		seen[key] = true
	}
	return ""
}

// Members yields the members of a map whose keys the user chooses, in order.
func (v Value) Members() iter.Seq2[string, Value] {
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
	if !v.startsWith('[') {
		return v.Members()
	}
	var keys []string
	values := map[string]Value{}
	for _, item := range v.List() {
		item.Object(func(o *Object) {
			key, value := o.Require(keyName).Text(), o.Get(valueName)
			if _, twice := values[key]; twice {
				o.Get(keyName).Failf("%s is given twice", Quote(key))
			} else if key != "" {
				keys, values[key] = append(keys, key), value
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

var (
	tagKey   = NewFormat(`[\p{L}\p{Z}\p{N}_.:/=+@-]+`, "")
	tagValue = NewFormat(`[\p{L}\p{Z}\p{N}_.:/=+@-]*`, "")
)

// Tags reads tags, given as a map or as a list of Key and Value.
func (v Value) Tags() map[string]string {
	tags, seen := map[string]string{}, map[string]bool{}
	for key, value := range v.Named("Key", "Value") {
		tags[key] = value.Text()
	}
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		tag, lower := Value{path: v.path + "." + key, faults: v.faults}, strings.ToLower(key)
		switch {
		case strings.HasPrefix(lower, "aws:"), strings.HasPrefix(lower, "stackhand:"):
			tag.Failf("begins with a reserved prefix")
		case seen[lower]:
			tag.Failf("is given twice, in different letter case")
		case utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(tags[key]) > 256:
			tag.Failf("is too long: a key has at most 128 characters, and a value 256")
		case !tagKey.Matches(key) || !tagValue.Matches(tags[key]):
			tag.Failf("may have only letters, digits, spaces and _.:/=+@-")
		}
		seen[lower] = true
	}
	return tags
}

// JSON returns an object that was given as itself or as a string of JSON. Its
// faults never quote the content, which may be secret.
func (v Value) JSON() json.RawMessage {
	if !v.IsSet() {
		return nil
	}
	if v.startsWith('{') {
		return v.raw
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

// Embedded is JSON for a value that is to be read further.
func (v Value) Embedded() Value {
	v.raw = v.JSON()
	return v
}

// Quote renders a user's text for a message: escaped, and cut if it is long.
func Quote(s string) string {
	const longest = 160
	if len(s) > longest {
		return strconv.Quote(strings.ToValidUTF8(s[:longest], "")) + "..."
	}
	return strconv.Quote(s)
}

// ShellWord renders a user's text as one word of a command that a message suggests.
func ShellWord(s string) string {
	if NewFormat(`[\w:/.,@+=-]+`, "").Matches(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
