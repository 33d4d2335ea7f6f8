package schema

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/stackhand/stackhand/internal/props"
)

// value is the schema of a place where a value stands. name is its path, which names the objects in it.
func (b *builder) value(name string, shape *props.Shape, required bool) *Schema {
	forms := append(b.literals(name, shape), ref(computedName))
	if !required {
		forms = append(forms, ref(unsetName))
	}
	return anyOf(forms...)
}

// literals are the ways to write a value out. The usual one comes first, since an editor reports its faults.
func (b *builder) literals(name string, shape *props.Shape) []*Schema {
	if shape.AsJSON {
		return b.document(name, shape)
	}
	switch shape.Kind {
	case props.KindAny:
		return []*Schema{{}}
	case props.KindObject:
		return []*Schema{b.object(name, shape)}
	case props.KindList:
		list := &Schema{Type: "array", Items: b.value(name, shape.Item, false)}
		return append([]*Schema{list}, b.literals(name, shape.Item)...)
	case props.KindMap:
		return b.mapOf(name, shape)
	}
	forms := scalars(shape)
	if !b.NoTags {
		// Any list or map may be what is left of a tag that makes a scalar, such as !Length or !ToJsonString.
		forms = append(forms, &Schema{Type: "array"}, &Schema{Type: "object"})
	}
	return forms
}

func (b *builder) document(name string, shape *props.Shape) []*Schema {
	asText := text(`\{.*`, "a map, or a string that holds a JSON object")
	if shape.Kind == props.KindObject {
		return []*Schema{b.object(name, shape), asText}
	}
	return []*Schema{{Type: "object"}, asText}
}

func (b *builder) mapOf(name string, shape *props.Shape) []*Schema {
	asMap := &Schema{Type: "object", AdditionalProperties: b.value(name, shape.Item, false)}
	if shape.KeyName == "" {
		return []*Schema{asMap}
	}
	pair := &props.Shape{Kind: props.KindObject, Members: []*props.Member{
		{Name: shape.KeyName, Required: true, Doc: "The name", Shape: props.Shape{Kind: props.KindText}},
		{Name: shape.ValueName, Doc: "Its value", Shape: *shape.Item},
	}}
	return []*Schema{asMap, {Type: "array", Items: b.value(name+".pair", pair, false)}}
}

func scalars(shape *props.Shape) []*Schema {
	words := valueWords(shape, false)
	switch shape.Kind {
	case props.KindBool:
		return []*Schema{{Type: "boolean"}, text(inAnyCase(shape.Choices), words)}
	case props.KindEnum:
		return []*Schema{{Type: "string", Enum: shape.Choices}, text(inAnyCase(shape.Choices), words)}
	case props.KindInt:
		number := &Schema{Type: "integer", Minimum: new(shape.Lowest), Maximum: new(shape.Highest)}
		return []*Schema{number, text(`[+-]?\d+`, words)}
	}
	asText := &Schema{Type: "string", MinLength: 1}
	if len(shape.Formats) > 0 {
		asText = text(inAnyFormat(shape.Formats), words)
	} else if shape.Example != "" {
		asText.Examples = []string{shape.Example}
	}
	// A pattern cannot judge these, which CloudFormation turns into text.
	return []*Schema{asText, {Type: "number"}, {Type: "boolean"}}
}

// text matches a string that has the pattern once it is trimmed. Go and JavaScript agree on
// white space and letter case only in printable ASCII, so a string with anything else passes.
func text(pattern, words string) *Schema {
	return &Schema{
		Type:           "string",
		Pattern:        `^ *(?:` + pattern + `) *$|[^ -~]`,
		PatternMessage: "Expected " + plainText.Replace(words) + ".",
	}
}

func inAnyFormat(formats []props.Format) string {
	var patterns []string
	for _, f := range formats {
		// JavaScript has no such flag, and it matters only to a line break.
		patterns = append(patterns, strings.TrimPrefix(f.Pattern(), "(?s)"))
	}
	return strings.Join(patterns, "|")
}

// inAnyCase spells each letter both ways, since a schema's pattern takes no flags.
func inAnyCase(choices []string) string {
	var pattern strings.Builder
	for i, choice := range choices {
		if i > 0 {
			pattern.WriteString("|")
		}
		for _, r := range choice {
			if unicode.IsLetter(r) {
				pattern.WriteString("[" + string(unicode.ToUpper(r)) + string(unicode.ToLower(r)) + "]")
			} else {
				pattern.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
	}
	return pattern.String()
}
