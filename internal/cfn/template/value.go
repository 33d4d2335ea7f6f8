package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
)

// Kind is the shape of a Value.
type Kind int

// The shapes. Absent stands for null, a missing key and AWS::NoValue.
const (
	Absent Kind = iota
	Scalar
	List
	Map
)

// Value is a part of a template. Every scalar is text, as it is when it reaches
// a custom resource, and a short form such as !Ref is held in its long form.
type Value struct {
	Kind  Kind
	Text  string
	Keys  []string // of a Map, in step with Items
	Items []Value
	Line  int

	// Guessed marks a value that stands in for one that only AWS could supply.
	Guessed bool
	// Ambiguous marks unquoted text that YAML may read as another value.
	Ambiguous bool
	// NumberOrBoolean marks text that was written as one, which Fn::ToJsonString does not quote.
	NumberOrBoolean bool

	keyNotes *[]KeyNote // only at the root of a file
}

// Error is a fault at a line of a template.
type Error = yamlfile.Error

// ErrorAt is an Error at a byte offset of source.
func ErrorAt(source []byte, offset int, message string) error {
	return &Error{Line: 1 + bytes.Count(source[:min(offset, len(source))], []byte("\n")), Message: message}
}

func (v Value) errorf(format string, args ...any) error {
	return &Error{Line: v.Line, Message: fmt.Sprintf(format, args...)}
}

// Get follows keys down through maps.
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		next := Value{Line: v.Line}
		for i, k := range v.Keys {
			if k == key {
				next = v.Items[i]
			}
		}
		v = next
	}
	return v
}

// Texts is the text of each item. A scalar is a list of one.
func (v Value) Texts() []string {
	if v.Kind == Scalar {
		return []string{v.Text}
	}
	var texts []string
	for _, item := range v.Items {
		texts = append(texts, item.Text)
	}
	return texts
}

func (v Value) firstText() string {
	texts := v.Texts()
	if len(texts) == 0 {
		return ""
	}
	return texts[0]
}

// contains reports whether v, or anything below it, matches.
func (v Value) contains(matches func(Value) bool) bool {
	return matches(v) || slices.ContainsFunc(v.Items, func(item Value) bool { return item.contains(matches) })
}

// Walk visits v and all below it, with paths such as Mappings[2].Arn.
func (v Value) Walk(path string, visit func(path string, v Value)) {
	visit(path, v)
	for i, item := range v.Items {
		if v.Kind == Map {
			item.Walk(strings.TrimPrefix(path+"."+v.Keys[i], "."), visit)
		} else {
			item.Walk(fmt.Sprintf("%s[%d]", path, i), visit)
		}
	}
}

// JSON encodes the value.
func (v Value) JSON() json.RawMessage {
	switch v.Kind {
	case Absent:
		return json.RawMessage("null")
	case Scalar:
		quoted, _ := json.Marshal(v.Text) // a string always encodes
		return quoted
	}
	parts := make([][]byte, len(v.Items))
	for i, item := range v.Items {
		parts[i] = item.JSON()
		if v.Kind == Map {
			parts[i] = fmt.Appendf(nil, "%s:%s", text(v.Keys[i]).JSON(), parts[i])
		}
	}
	if v.Kind == Map {
		return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",")))
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
}
