package awsauth

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/props"
)

// Edit adds, replaces or removes one row.
type Edit struct {
	Row *Row     // nil to add
	To  *Mapping // nil to remove
	// Text, if set, is the row's source as Source gave it, to be put back as it was.
	Text string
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
	data := map[string]string{}
	maps.Copy(data, d.Data)
	var intended []Row
	for _, section := range Sections {
		rows, text := d.applyTo(section, slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.section() != section }))
		if intended = append(intended, rows...); text == "" && d.Data[section] != "" {
			delete(data, section)
		} else if text != d.Data[section] {
			data[section] = text
		}
	}
	result := Parse(data)
	if len(result.Broken) > 0 || !slices.EqualFunc(intended, result.Rows, func(a, b Row) bool {
		return a.Section == b.Section && a.ARN == b.ARN && a.Matcher == b.Matcher && Same(&a.Mapping, &b.Mapping)
	}) {
		return d, fmt.Errorf("its layout cannot be edited without changing other rows. Rewrite %s as a plain list, without anchors or a second document", edits[0].section())
	}
	return result, nil
}

func (d Document) rowsOf(section string) []Row {
	return slices.DeleteFunc(slices.Clone(d.Rows), func(r Row) bool { return r.Section != section })
}

func (d Document) applyTo(section string, edits []Edit) (intended []Row, text string) {
	rows := d.rowsOf(section)
	if len(edits) == 0 {
		return rows, d.Data[section]
	}
	l := layOut(d.Data[section], len(rows))
	byIndex, added := map[int]Edit{}, []Edit{}
	for _, e := range edits {
		if e.Row == nil {
			added = append(added, e)
		} else {
			byIndex[e.Row.Index] = e
		}
	}

	var out strings.Builder
	write := func(e Edit) {
		if e.To == nil {
			return
		}
		intended = append(intended, Row{Mapping: *e.To, Section: section})
		if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
			out.WriteString("\n")
		}
		if e.Text == "" {
			e.Text = render(section, *e.To)
		}
		for line := range strings.Lines(e.Text) {
			if strings.TrimSpace(line) != "" {
				out.WriteString(l.indent)
			}
			out.WriteString(line)
		}
	}
	out.WriteString(l.head)
	for i, item := range l.items[:min(len(l.items), len(rows))] {
		if e, edited := byIndex[i]; edited {
			write(e)
		} else {
			intended = append(intended, rows[i])
			out.WriteString(item.text)
		}
		out.WriteString(item.after)
	}
	for _, e := range added {
		write(e)
	}
	if out.WriteString(l.tail); len(l.items) != len(rows) {
		return rows, "!" // fails the reading back
	}
	return intended, out.String()
}

// Source is the text of a row, without the list's indentation.
func (d Document) Source(row Row) string {
	l := layOut(d.Data[row.Section], len(d.rowsOf(row.Section)))
	if row.Index >= len(l.items) {
		return ""
	}
	var text strings.Builder
	for line := range strings.Lines(l.items[row.Index].text) {
		text.WriteString(strings.TrimPrefix(line, l.indent))
	}
	return strings.TrimSuffix(text.String(), "\n") + "\n"
}

// layout is a section's text, cut at its items.
type layout struct {
	head, indent, tail string
	items              []item
}

// item is a row's lines, and the comments and blank lines between it and the next.
type item struct{ text, after string }

func layOut(text string, rows int) layout {
	l := cut(text)
	if rows == 0 { // of [] and its like, only comments are worth keeping
		l = layout{}
		for line := range strings.Lines(text) {
			if _, comment, found := strings.Cut(line, "#"); found {
				l.head += "#" + comment
			}
		}
	} else if list, err := parseList(text); err == nil && list.Style&yaml.FlowStyle != 0 {
		l = cut(asBlock(text))
	}
	return l
}

func asBlock(text string) string {
	var root yaml.Node
	var block bytes.Buffer
	_ = yaml.Unmarshal([]byte(text), &root) // it has parsed before
	list := root.Content[0]
	list.Style, list.HeadComment, list.LineComment = 0, strings.TrimSpace(list.HeadComment+"\n"+list.LineComment), ""
	encoder := yaml.NewEncoder(&block)
	encoder.SetIndent(2)
	_ = encoder.Encode(&root) // a failure shows in the reading back
	return block.String()
}

func cut(text string) (l layout) {
	var current, between strings.Builder
	flush := func() {
		if current.Len() == 0 {
			l.head = between.String()
		} else {
			l.items = append(l.items, item{current.String(), between.String()})
		}
		current.Reset()
		between.Reset()
	}
	rest := text
	for line := range strings.Lines(text) {
		content := strings.TrimSpace(line)
		indent := line[:len(line)-len(strings.TrimLeft(line, " "))]
		started := current.Len() > 0
		switch {
		case started && (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...")):
			l.tail = rest
			flush()
			return l
		case (content == "-" || strings.HasPrefix(content, "- ")) && (!started || indent == l.indent):
			flush()
			l.indent = indent
			current.WriteString(line)
		case !started, content == "", content[0] == '#':
			between.WriteString(line)
		default:
			current.WriteString(between.String() + line)
			between.Reset()
		}
		rest = rest[len(line):]
	}
	flush()
	return l
}

func render(section string, m Mapping) string {
	if section == MapAccounts {
		return "- " + strconv.Quote(m.ARN) + "\n"
	}
	text := "- " + map[string]string{MapRoles: "rolearn", MapUsers: "userarn"}[section] + ": " + scalar(m.ARN) + "\n"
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
