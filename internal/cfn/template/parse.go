package template

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
)

// MaxSize is CloudFormation's limit on a template, in bytes.
const MaxSize = 1 << 20

// MaxExpandedBytes limits what expansion may add to a template.
const MaxExpandedBytes = yamlfile.MaxExpandedBytes

// KeyNote is a repeated key or a merge key, which AWS's tools read without complaint.
type KeyNote struct {
	Line int
	// Key is "<<" for a merge key.
	Key     string
	IsMerge bool
	// FirstLine is where a repeated key was first given. The last value counts.
	FirstLine int
	// Path leads from the root to the map that has the key, by keys and by indexes of lists,
	// as in Resources, Role, Properties. A map that aliases put in several places has a note for each.
	Path []string
	// DroppedTypes are those of the resources that are lost with a repeated logical id or a repeated Resources.
	DroppedTypes []string
}

// KeyNotes are the repeated keys and merge keys of the file from which ParseValue made v.
func (v Value) KeyNotes() []KeyNote {
	if v.keyNotes == nil {
		return nil
	}
	return *v.keyNotes
}

// KeyNotes are the repeated keys and merge keys of a template that came from Parse.
func (t *Template) KeyNotes() []KeyNote { return t.Root.KeyNotes() }

// ParseStrict is ParseValue for a file in which a repeated key is an error.
func ParseStrict(source []byte) (Value, error) {
	v, err := ParseValue(source)
	if err != nil {
		return Value{}, err
	}
	for _, note := range v.KeyNotes() {
		if !note.IsMerge {
			return Value{}, &Error{
				Line:     note.Line,
				Message:  fmt.Sprintf("the key %.100q is given twice", note.Key),
				Redacted: fmt.Sprintf("it repeats a key of line %d", note.FirstLine),
			}
		}
	}
	return v, nil
}

// ParseValue reads YAML or JSON. It reads repeated keys and merge keys as AWS's tools do; see KeyNotes.
func ParseValue(source []byte) (Value, error) {
	if len(source) > MaxSize {
		return Value{}, &Error{Line: 1, Message: "the file is larger than the 1 MB that CloudFormation takes"}
	}
	roots, err := yamlfile.Documents(source)
	if err != nil {
		return Value{}, err
	}
	var whole Value
	var c converter
	for _, root := range roots {
		v, err := c.convert(root)
		switch {
		case err != nil:
			return v, err
		case v.Kind != Absent && whole.Kind != Absent:
			return v, v.errorf("a second YAML document begins here; the file must be one document")
		case v.Kind != Absent:
			whole = v
		}
	}
	if len(c.notes) > 0 {
		whole.keyNotes = &c.notes
	}
	return whole, nil
}

// CloudFormation reads YAML 1.1, where these do not stay as they are written.
var ambiguous = regexp.MustCompile(`^(0\d+|\d+\.\d+0|(?i:yes|no|on|off))$`)

const (
	// maxPathBytes limits the paths of all values together. Walk spells out each, so
	// very long keys above very many values would take minutes.
	maxPathBytes = 256 << 20
	// maxNoteSteps limits the steps in the paths of all KeyNotes together.
	maxNoteSteps = 1_000_000
)

// converter turns YAML's nodes into a Value.
type converter struct {
	path       []string // to the node at hand
	pathLength int      // in bytes
	notes      []KeyNote

	pathBytes, noteSteps int
}

func (c *converter) convert(node *yaml.Node) (Value, error) {
	node = yamlfile.Target(node)
	var v Value
	var err error
	switch node.Kind {
	case yaml.ScalarNode:
		v = convertScalar(node)
	case yaml.SequenceNode:
		v, err = c.convertList(node)
	default:
		v, err = c.convertMap(node)
	}
	if err != nil {
		return v, err
	}
	return expandShortForm(node.Tag, v), nil
}

// convertChild converts the node that is one step, a key or an index, below the one at hand.
func (c *converter) convertChild(step string, node *yaml.Node) (Value, error) {
	c.path = append(c.path, step)
	c.pathLength += len(step)
	c.pathBytes += c.pathLength
	if c.pathBytes > maxPathBytes {
		return Value{}, tooLarge(node.Line, "the paths of the values pass the limit of %d MB together", maxPathBytes>>20)
	}
	v, err := c.convert(node)
	c.path = c.path[:len(c.path)-1]
	c.pathLength -= len(step)
	return v, err
}

func tooLarge(line int, format string, limit int) error {
	return &Error{Line: line, Message: fmt.Sprintf(format, limit), Limit: yamlfile.ErrExpandsTooFar}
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

func (c *converter) convertList(node *yaml.Node) (Value, error) {
	v := Value{Kind: List, Line: node.Line}
	v.Items = slices.Grow(v.Items, len(node.Content))
	for i, child := range node.Content {
		item, err := c.convertChild(strconv.Itoa(i), child)
		if err != nil {
			return v, err
		}
		v.Items = append(v.Items, item)
	}
	return v, nil
}

func (c *converter) convertMap(node *yaml.Node) (Value, error) {
	v := Value{Kind: Map, Line: node.Line}
	mapping, err := yamlfile.ReadMapping(node)
	if err != nil {
		return v, err
	}
	if err := c.noteKeys(mapping, node.Line); err != nil {
		return v, err
	}
	for _, entry := range mapping.Entries {
		item, err := c.convertChild(entry.Key, entry.Value)
		if err != nil {
			return v, err
		}
		item.Line = entry.Line
		v.Keys = append(v.Keys, entry.Key)
		v.Items = append(v.Items, item)
	}
	return v, nil
}

func (c *converter) noteKeys(mapping yamlfile.Mapping, line int) error {
	count := len(mapping.MergeLines) + len(mapping.Repeats)
	if count == 0 {
		return nil
	}
	c.noteSteps += count * len(c.path)
	if c.noteSteps > maxNoteSteps {
		return tooLarge(line, "repeated keys and merge keys pass the limit of %d, each counted by its depth", maxNoteSteps)
	}
	path := slices.Clip(slices.Clone(c.path))
	for _, mergeLine := range mapping.MergeLines {
		c.notes = append(c.notes, KeyNote{Line: mergeLine, Key: "<<", IsMerge: true, Path: path})
	}
	for _, repeat := range mapping.Repeats {
		c.notes = append(c.notes, KeyNote{
			Line: repeat.Line, Key: repeat.Key, FirstLine: repeat.FirstLine, Path: path,
			DroppedTypes: droppedTypes(path, repeat),
		})
	}
	return nil
}

func droppedTypes(path []string, repeat yamlfile.Repeat) []string {
	var resources []*yaml.Node
	if len(path) == 0 && repeat.Key == "Resources" {
		resources = repeat.Dropped.Content // its keys too, which have no Type
	}
	if slices.Equal(path, []string{"Resources"}) {
		resources = []*yaml.Node{repeat.Dropped}
	}
	var types []string
	for _, resource := range resources {
		for i := 0; i+1 < len(resource.Content); i += 2 { // keys and values alternate
			if resource.Content[i].Value == "Type" {
				types = append(types, resource.Content[i+1].Value)
			}
		}
	}
	return types
}

// expandShortForm turns !Sub x into {Fn::Sub: x}, and any other tag likewise: !Rain::Embed becomes
// Fn::Rain::Embed. It leaves YAML's own tags, such as !!str, alone.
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
