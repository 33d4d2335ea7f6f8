package awsauth

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
)

// Edit adds, replaces or removes one row.
type Edit struct {
	Row *Row     // nil to add
	To  *Mapping // nil to remove
	// Text, if set, is the row's source as Source gave it, to be put back as it was
	// if it still means To: it may refer to an anchor that has changed since.
	Text string
	// AheadOf, if set, is a row that the added one goes before, so as not to hide it.
	AheadOf *Row
}

func (e Edit) section() string {
	switch {
	case e.Row != nil:
		return e.Row.Section
	case e.To.IsAccount():
		return MapAccounts
	case strings.Contains(e.To.ARN, ":role/"):
		return MapRoles
	}
	return MapUsers
}

// Apply returns the document with the edits made. It splices lines, so that every
// other byte stays; only a list in [flow] style is first laid out as a block.
// The result is read back, and refused unless it means exactly what was intended.
func (d Document) Apply(edits []Edit) (Document, error) {
	if len(edits) == 0 {
		return d, nil
	}
	if err := d.Err(); err != nil {
		return d, err
	}
	data := map[string]string{}
	maps.Copy(data, d.Data)
	for _, section := range Sections {
		own := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.section() != section })
		if len(own) == 0 {
			continue
		}
		text, ok := d.applyTo(section, own)
		if !ok {
			text, ok = d.applyTo(section, withoutText(own))
		}
		if !ok {
			return d, fmt.Errorf("its layout cannot be edited without changing other rows. "+
				"Rewrite %s as a plain, evenly indented list, without anchors or a second document", section)
		}
		data[section] = text
		if text == "" {
			delete(data, section)
		}
	}
	return Parse(data), nil
}

func withoutText(edits []Edit) []Edit {
	var plain []Edit
	for _, e := range edits {
		plain = append(plain, Edit{Row: e.Row, To: e.To, AheadOf: e.AheadOf})
	}
	return plain
}

func (d Document) rowsOf(section string) []Row {
	return slices.DeleteFunc(slices.Clone(d.Rows), func(r Row) bool { return r.Section != section })
}

// applyTo returns a section's new text, and whether that means what was intended.
func (d Document) applyTo(section string, edits []Edit) (text string, ok bool) {
	rows := d.rowsOf(section)
	l, ok := layOut(d.Data[section], len(rows))
	if !ok {
		return "", false
	}
	byIndex := map[int]Edit{}
	ahead := map[int]Edit{}
	var added []Edit
	for _, e := range edits {
		switch {
		case e.Row != nil:
			byIndex[e.Row.Index] = e
		case e.AheadOf != nil && e.AheadOf.Section == section:
			ahead[e.AheadOf.Index] = e
		default:
			added = append(added, e)
		}
	}

	var intended []Row
	var list strings.Builder
	write := func(e Edit) {
		if e.To != nil {
			intended = append(intended, Row{Mapping: *e.To, Section: section})
			list.WriteString(l.indented(e.source(l.newline)))
		}
	}
	for i, item := range l.items {
		write(ahead[i])
		if e, edited := byIndex[i]; edited {
			write(e)
		} else {
			intended = append(intended, rows[i])
			list.WriteString(item.text)
		}
		list.WriteString(item.after)
	}
	for _, e := range added {
		write(e)
	}

	text = l.around(list.String())
	read, broken := parseSection(section, text)
	return text, broken == nil && slices.EqualFunc(intended, read, sameMeaning)
}

func sameMeaning(a, b Row) bool {
	return a.ARN == b.ARN && a.Matcher == b.Matcher && SameAccess(&a.Mapping, &b.Mapping)
}

// source is the text of the row that an edit writes.
func (e Edit) source(newline string) string {
	if e.Text != "" {
		return e.Text
	}
	return strings.ReplaceAll(render(e.section(), *e.To), "\n", newline)
}

// Source is the text of a row, without the list's indentation.
func (d Document) Source(row Row) string {
	l, ok := layOut(d.Data[row.Section], len(d.rowsOf(row.Section)))
	if !ok || row.Index >= len(l.items) {
		return ""
	}
	return l.unindented(l.items[row.Index].text)
}

func render(section string, m Mapping) string {
	if section == MapAccounts {
		return "- " + strconv.Quote(m.ARN) + "\n"
	}
	field := "rolearn"
	if section == MapUsers {
		field = "userarn"
	}
	text := "- " + field + ": " + scalar(m.ARN) + "\n"
	if m.Username != "" {
		text += "  username: " + scalar(m.Username) + "\n"
	}
	if len(m.Groups) > 0 {
		text += "  groups:\n"
	}
	for _, group := range m.Groups {
		text += "  - " + scalar(group) + "\n"
	}
	return text
}

var (
	harmless = props.NewFormat(`[A-Za-z][\w:/.@+=,{}-]*[\w}]`, "")
	keywords = []string{"null", "true", "false", "yes", "no", "on", "off"}
)

// scalar quotes whatever YAML 1.1 might read as anything but this text. Go's
// escapes are all YAML's too.
func scalar(text string) string {
	if harmless.Matches(text) && !slices.Contains(keywords, strings.ToLower(text)) {
		return text
	}
	return strconv.QuoteToASCII(text)
}
