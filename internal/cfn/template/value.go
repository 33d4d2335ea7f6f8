package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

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
		text, _ := json.Marshal(v.Text) // a string always encodes
		return text
	}
	parts := make([][]byte, len(v.Items))
	for i, item := range v.Items {
		if parts[i] = item.JSON(); v.Kind == Map {
			parts[i] = fmt.Appendf(nil, "%s:%s", Value{Kind: Scalar, Text: v.Keys[i]}.JSON(), parts[i])
		}
	}
	if v.Kind == Map {
		return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",")))
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
}

// MaxSize is CloudFormation's limit on a template, in bytes.
const MaxSize = 1 << 20

// ParseValue reads YAML or JSON.
func ParseValue(source []byte) (Value, error) {
	if len(source) > MaxSize {
		return Value{}, &Error{Line: 1, Message: "the template is larger than the 1 MB that CloudFormation takes"}
	}
	roots, err := yamlfile.Documents(source)
	if err != nil {
		return Value{}, err
	}
	var whole Value
	for _, root := range roots {
		budget := MaxSize / 2 // nodes; only aliases can make more than this
		v, err := convert(root, &budget, 0)
		switch {
		case err != nil:
			return v, err
		case v.Kind != Absent && whole.Kind != Absent:
			return v, v.errorf("a second YAML document begins here; a template is one document")
		case v.Kind != Absent:
			whole = v
		}
	}
	return whole, nil
}

// CloudFormation reads YAML 1.1, where these do not stay as they are written.
var ambiguous = regexp.MustCompile(`^(0\d+|\d+\.\d+0|(?i:yes|no|on|off))$`)

func convert(node *yaml.Node, budget *int, depth int) (Value, error) {
	const deepest = 200
	v := Value{Line: node.Line}
	if *budget--; *budget < 0 || depth > deepest {
		return v, v.errorf("the template nests too deeply, or its aliases expand too far")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return convert(node.Alias, budget, depth+1)
	case yaml.ScalarNode:
		if node.ShortTag() != "!!null" {
			v.Kind, v.Text, v.Ambiguous = Scalar, node.Value, node.Style == 0 && ambiguous.MatchString(node.Value)
		}
	case yaml.SequenceNode:
		v.Kind = List
	default:
		v.Kind = Map
	}
	seen := map[string]bool{}
	for i, child := range node.Content {
		if v.Kind == Map && i%2 == 0 {
			if child.ShortTag() == "!!merge" {
				return v, &Error{Line: child.Line, Message: "CloudFormation does not support YAML merge keys"}
			}
			if seen[child.Value] {
				return v, &Error{Line: child.Line, Message: fmt.Sprintf("the key %q is given twice", child.Value)}
			}
			v.Keys, seen[child.Value] = append(v.Keys, child.Value), true
			continue
		}
		item, err := convert(child, budget, depth+1)
		if err != nil {
			return v, err
		}
		if v.Kind == Map {
			item.Line = node.Content[i-1].Line
		}
		v.Items = append(v.Items, item)
	}

	function, short := strings.CutPrefix(node.Tag, "!")
	if !short || function == "" || function[0] == '!' {
		return v, nil
	}
	if function != "Ref" && function != "Condition" {
		function = "Fn::" + function
	}
	return Value{Kind: Map, Keys: []string{function}, Items: []Value{v}, Line: v.Line}, nil
}
