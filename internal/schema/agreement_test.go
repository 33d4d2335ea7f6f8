package schema_test

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/catalog"
)

const casesPerType = 300

// Each case is a sample event's properties, with one or two changes at any depth.
func TestTheSchemaAgreesWithTheDecoders(t *testing.T) {
	for i, kind := range catalog.Types() {
		t.Run(kind.Serves(), func(t *testing.T) {
			shape := kind.Shape()
			samples := propertiesOfEvents(t, kind)
			paths := slices.Sorted(maps.Keys(samples))
			g := generator{Rand: rand.New(rand.NewPCG(1, uint64(i)))}
			var taken, refused int
			for range casesPerType {
				properties := asJSON(samples[pick(g, paths)]).(map[string]any)
				for range 1 + g.IntN(2) {
					g.changeObject(properties, shape)
				}
				properties["ServiceToken"] = "token" // which only the schema requires
				raw := encode(properties)
				document := templateOf(kind.Serves(), asJSON(properties))
				faults := kind.Validate(raw)
				if len(faults) == 0 {
					taken++
					require.NoError(t, withTags().Validate(document), "%s", raw)
					require.NoError(t, noTags().Validate(document), "%s", raw)
				} else if slices.ContainsFunc(faults, func(f props.Fault) bool { return aSchemaCanFind(f, shape) }) {
					refused++
					require.Error(t, noTags().Validate(document), "%s\n%v", raw, faults)
				}
			}
			t.Logf("both take %d and refuse %d of %d", taken, refused, casesPerType)
			assert.Greater(t, taken, casesPerType/10)
			assert.Greater(t, refused, casesPerType/10)
		})
	}
}

var (
	structuralFault = regexp.MustCompile(`^(is required|is not a known property|must be a (single value|map of)|` +
		`must have one of|cannot be used together|".*" is not one of)`)
	// conditionalRule matches the rules that depend on another property's value.
	conditionalRule = regexp.MustCompile(`with (IamPolicy|PermissionSetName)$|one of IamPolicy`)
	// unjudgedText is a number or a boolean, or has more than printable ASCII.
	unjudgedText = regexp.MustCompile(`^"(true|false|[\d.-]+)" |\\[^"]|[^ -~]`)
)

// aSchemaCanFind reports whether a fault is of a kind that the schema promises to find.
func aSchemaCanFind(fault props.Fault, shape *props.Shape) bool {
	if conditionalRule.MatchString(fault.Message) || unjudgedText.MatchString(fault.Message) {
		return false
	}
	found := structuralFault.MatchString(fault.Message) || strings.Contains(fault.Message, "is not a whole number")
	walk(shape, func(s *props.Shape) {
		if len(s.Formats) == 1 && strings.HasSuffix(fault.Message, " is not "+s.Formats[0].Description()) {
			found = true
		}
	})
	return found
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices []T) T { return choices[g.IntN(len(choices))] }

// changeObject changes one member, or something in it.
func (g generator) changeObject(object map[string]any, shape *props.Shape) {
	m := pick(g, shape.Members)
	switch g.IntN(12) {
	case 0:
		delete(object, m.Name)
	case 1:
		object[m.Name+"z"] = "misspelt"
	default:
		object[m.Name] = g.changed(object[m.Name], &m.Shape)
	}
}

func (g generator) changed(old any, shape *props.Shape) any {
	object, isObject := old.(map[string]any)
	list, isList := old.([]any)
	switch {
	case g.IntN(5) == 0:
		return g.oddValue()
	case isObject && shape.Kind == props.KindObject:
		g.changeObject(object, shape)
		return object
	case isList && len(list) > 0 && shape.Kind == props.KindList:
		i := g.IntN(len(list))
		list[i] = g.changed(list[i], shape.Item)
		return list
	}
	return g.value(shape)
}

func (g generator) oddValue() any {
	return pick(g, []any{
		nil, "", " ", "word", "two words", "a/b", "-", "é", "line\nbreak", true, 0, 1.5, 123456789012,
		[]any{}, []any{nil, ""}, []any{"a", "b"}, []any{[]any{"a"}}, map[string]any{}, map[string]any{"Odd": "a"},
	})
}

// value is mostly of the shape, in any of the spellings that a decoder takes.
func (g generator) value(shape *props.Shape) any {
	if g.IntN(20) == 0 {
		return g.oddValue()
	}
	switch shape.Kind {
	case props.KindObject:
		return g.object(shape)
	case props.KindList:
		item := g.value(shape.Item)
		return pick(g, []any{item, []any{item}, []any{"", item, nil}})
	case props.KindMap:
		item := g.value(shape.Item)
		if shape.KeyName != "" && g.IntN(2) == 0 {
			return []any{map[string]any{shape.KeyName: "Name", shape.ValueName: item}}
		}
		return map[string]any{"Name": item}
	case props.KindInt:
		return pick(g, []any{shape.Lowest - 1, shape.Lowest, shape.Highest, shape.Highest + 1, " +3600 "})
	case props.KindBool:
		return pick(g, []any{true, false, "True", " FALSE\n", "yes"})
	}
	if shape.AsJSON {
		return pick(g, []any{map[string]any{"Any": 1}, ` {"Any": 1}`})
	}
	return g.text(shape)
}

func (g generator) object(shape *props.Shape) any {
	if shape.AsJSON && g.IntN(4) == 0 {
		return shape.Example // a valid document as text, into which a schema cannot look
	}
	object := map[string]any{}
	for _, m := range shape.Members {
		if m.Required || g.IntN(6) == 0 {
			object[m.Name] = g.value(&m.Shape)
		}
	}
	for _, group := range shape.AtLeastOne {
		m := shape.Member(pick(g, group))
		object[m.Name] = g.value(&m.Shape)
	}
	return object
}

func (g generator) text(shape *props.Shape) string {
	text := "word"
	switch {
	case len(shape.Choices) > 0:
		text = pick(g, shape.Choices)
	case len(shape.Formats) > 0:
		text = pick(g, shape.Formats).Example()
	case shape.Example != "":
		text = shape.Example
	}
	return pick(g, []string{
		text, text, text, " " + text + " ", "\u00a0" + text + "\n",
		strings.ToLower(text), strings.ToUpper(text), text[1:], text + "!",
	})
}
