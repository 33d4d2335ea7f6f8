package template

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
)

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
		c := converter{nodesLeft: maxNodes}
		v, err := c.convert(root, 0)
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

const (
	maxNodes = MaxSize / 2 // only aliases can make more than this
	maxDepth = 200
)

// converter turns the nodes of one YAML document into a Value.
type converter struct {
	nodesLeft int
}

func (c *converter) convert(node *yaml.Node, depth int) (Value, error) {
	v := Value{Line: node.Line}
	c.nodesLeft--
	if c.nodesLeft < 0 || depth > maxDepth {
		return v, v.errorf("the template nests too deeply, or its aliases expand too far")
	}
	var err error
	switch node.Kind {
	case yaml.AliasNode:
		return c.convert(node.Alias, depth+1)
	case yaml.ScalarNode:
		v = convertScalar(node)
	case yaml.SequenceNode:
		v, err = c.convertList(node, depth)
	default:
		v, err = c.convertMap(node, depth)
	}
	if err != nil {
		return v, err
	}
	return expandShortForm(node.Tag, v), nil
}

func convertScalar(node *yaml.Node) Value {
	if node.ShortTag() == "!!null" {
		return Value{Kind: Absent, Line: node.Line}
	}
	isPlain := node.Style == 0 // neither quoted nor tagged
	tag := node.ShortTag()
	return Value{
		Kind:            Scalar,
		Text:            node.Value,
		Line:            node.Line,
		Ambiguous:       isPlain && ambiguous.MatchString(node.Value),
		NumberOrBoolean: tag == "!!int" || tag == "!!float" || tag == "!!bool",
	}
}

func (c *converter) convertList(node *yaml.Node, depth int) (Value, error) {
	v := Value{Kind: List, Line: node.Line}
	for _, child := range node.Content {
		item, err := c.convert(child, depth+1)
		if err != nil {
			return v, err
		}
		v.Items = append(v.Items, item)
	}
	return v, nil
}

func (c *converter) convertMap(node *yaml.Node, depth int) (Value, error) {
	v := Value{Kind: Map, Line: node.Line}
	seen := map[string]bool{}
	for i := 0; i+1 < len(node.Content); i += 2 { // keys and values alternate
		key := node.Content[i]
		if key.ShortTag() == "!!merge" {
			return v, &Error{Line: key.Line, Message: "CloudFormation does not support YAML merge keys"}
		}
		if seen[key.Value] {
			return v, &Error{Line: key.Line, Message: fmt.Sprintf("the key %q is given twice", key.Value)}
		}
		seen[key.Value] = true
		item, err := c.convert(node.Content[i+1], depth+1)
		if err != nil {
			return v, err
		}
		item.Line = key.Line
		v.Keys = append(v.Keys, key.Value)
		v.Items = append(v.Items, item)
	}
	return v, nil
}

// expandShortForm turns !Sub x into {Fn::Sub: x}. It leaves YAML's own tags, such as !!str, alone.
func expandShortForm(tag string, v Value) Value {
	function, tagged := strings.CutPrefix(tag, "!")
	if !tagged || function == "" || strings.HasPrefix(function, "!") {
		return v
	}
	if function != "Ref" && function != "Condition" {
		function = "Fn::" + function
	}
	return Value{Kind: Map, Keys: []string{function}, Items: []Value{v}, Line: v.Line}
}
