package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// A table lies between these markers. The first names its subject: a type, a type and
// the path of an object in it, as in "Custom::AwsAuthMapping Mappings", or commonSubject.
const (
	tableStart    = "<!-- make generate: properties of "
	tableEnd      = "<!-- end of generated table -->"
	commonSubject = "every type"
)

// WriteTables returns a page of the manual with the table between each pair of markers written anew.
func WriteTables(page string, types []provider.Type) (string, error) {
	var written strings.Builder
	for {
		before, rest, found := strings.Cut(page, tableStart)
		written.WriteString(before)
		if !found {
			return written.String(), nil
		}
		subject, rest, _ := strings.Cut(rest, " -->")
		old, after, ended := strings.Cut(rest, tableEnd)
		if !ended || strings.Contains(old, tableStart) {
			return "", errors.New("a generated table lacks its " + tableEnd)
		}
		table, err := tableOf(subject, types)
		if err != nil {
			return "", err
		}
		written.WriteString(tableStart + subject + " -->\n\n" + table + "\n" + tableEnd)
		page = after
	}
}

func tableOf(subject string, types []provider.Type) (string, error) {
	if subject == commonSubject {
		return header("Property") + rows(provider.CommonShape().Members), nil
	}
	name, path, nested := strings.Cut(subject, " ")
	i := slices.IndexFunc(types, func(t provider.Type) bool { return t.Serves() == name })
	if i < 0 {
		return "", fmt.Errorf("a table is of %q, which is no type", name)
	}
	shape := types[i].Shape()
	if !nested {
		own := types[i].Properties()
		members := slices.DeleteFunc(shape.Members, func(m *props.Member) bool { return !slices.Contains(own, m.Name) })
		return header("Property") + rows(members), nil
	}
	for step := range strings.SplitSeq(path, ".") {
		m := shape.Member(step)
		if m == nil {
			return "", fmt.Errorf("a table is of %s, which %s does not have", path, name)
		}
		shape = &m.Shape
		if shape.Item != nil {
			shape = shape.Item
		}
	}
	return header("Key") + rows(withInnerMembers(shape.Members)), nil
}

// withInnerMembers follows each member that is an object with its own members, as AccessScope.Type.
func withInnerMembers(members []*props.Member) []*props.Member {
	var all []*props.Member
	for _, m := range members {
		all = append(all, m)
		for _, inner := range m.Members {
			qualified := *inner
			qualified.Name = m.Name + "." + inner.Name
			all = append(all, &qualified)
		}
	}
	return all
}

func header(first string) string { return "| " + first + " | Meaning | Value |\n| --- | --- | --- |\n" }

func rows(members []*props.Member) string {
	cell := strings.NewReplacer("|", `\|`).Replace
	var text strings.Builder
	for _, m := range members {
		fmt.Fprintf(&text, "| `%s` | %s | %s |\n", m.Name, cell(meaning(m)), cell(valueWords(&m.Shape, !m.Required)))
	}
	return text.String()
}
