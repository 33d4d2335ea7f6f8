package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

var (
	innerCapital = regexp.MustCompile(`\B[A-Z]`)
	// link gives a Markdown link's text, page and anchor.
	link = regexp.MustCompile(`\[([^\]]+)\]\(([^)#]*)(#[^)]*)?\)`)

	escapeMarkdown = strings.NewReplacer(`*`, `\*`, `_`, `\_`)
	plainText      = strings.NewReplacer(`\*`, `*`, `\_`, `_`, "`", "", "**", "")
)

// pageOf is the name of a type's page in the docs folder.
func pageOf(t provider.Type) string {
	name := strings.TrimPrefix(t.Serves(), "Custom::")
	return strings.ToLower(innerCapital.ReplaceAllString(name, "-$0")) + ".md"
}

// meaning is a member's description, which begins by saying whether it is required.
func meaning(m *props.Member) string {
	if m.Required {
		return "Required. " + m.Doc
	}
	return m.Doc
}

// hover is what an editor shows of a member. It cannot follow a link into the manual, so it names the page.
func hover(m *props.Member, page string) string {
	unlinked := link.ReplaceAllStringFunc(meaning(m), func(found string) string {
		parts := link.FindStringSubmatch(found)
		return fmt.Sprintf("%s (docs/%s)", parts[1], cmp.Or(parts[2], page))
	})
	return unlinked + ".\n\nValue: " + valueWords(&m.Shape, !m.Required) + "."
}

// valueWords says in Markdown what a value may be. A default is named only where the value may be left out.
func valueWords(shape *props.Shape, optional bool) string {
	if shape.AsJSON {
		return "a map, or a string of JSON"
	}
	switch shape.Kind {
	case props.KindBool, props.KindEnum:
		return choiceWords(shape, optional)
	case props.KindInt:
		return fmt.Sprintf("a whole number from %d to %d", shape.Lowest, shape.Highest)
	case props.KindList:
		return listWords(shape.Item)
	case props.KindMap:
		if shape.KeyName != "" {
			return fmt.Sprintf("a map, or a list of `%s` and `%s`", shape.KeyName, shape.ValueName)
		}
		return "a map"
	case props.KindObject:
		return "a map"
	}
	if len(shape.Formats) > 0 {
		return escapeMarkdown.Replace(shape.Formats[0].Description())
	}
	if shape.Example != "" {
		return "text, such as `" + shape.Example + "`"
	}
	return "text"
}

func listWords(item *props.Shape) string {
	switch {
	case item.Kind == props.KindObject:
		return "a list of maps"
	case item.Kind == props.KindText && len(item.Formats) == 0:
		return "a list of strings"
	}
	return "a list, each " + valueWords(item, false)
}

func choiceWords(shape *props.Shape, optional bool) string {
	var words []string
	for _, choice := range shape.Choices {
		word := "`" + choice + "`"
		if optional && choice == shape.Default {
			word += " (default)"
		}
		words = append(words, word)
	}
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
