package awsauth

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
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
	// Text, if set, is the row's source as Source gave it, to be put back as it was
	// if it still means To: it may refer to an anchor that has changed since.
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
			for i := range own {
				own[i].Text = ""
			}
			text, ok = d.applyTo(section, own)
		}
		if !ok {
			return d, fmt.Errorf("its layout cannot be edited without changing other rows. Rewrite %s as a plain, evenly indented list, without anchors or a second document", section)
		}
		if data[section] = text; text == "" {
			delete(data, section)
		}
	}
	return Parse(data), nil
}

func (d Document) rowsOf(section string) []Row {
	return slices.DeleteFunc(slices.Clone(d.Rows), func(r Row) bool { return r.Section != section })
}

func (d Document) applyTo(section string, edits []Edit) (text string, ok bool) {
	rows := d.rowsOf(section)
	l, ok := layOut(d.Data[section], len(rows))
	if !ok {
		return "", false
	}
	byIndex, added := map[int]Edit{}, []Edit{}
	for _, e := range edits {
		if e.Row == nil {
			added = append(added, e)
		} else {
			byIndex[e.Row.Index] = e
		}
	}

	var intended []Row
	var out strings.Builder
	write := func(e Edit) {
		if e.To == nil {
			return
		}
		intended = append(intended, Row{Mapping: *e.To, Section: section})
		if e.Text == "" {
			e.Text = strings.ReplaceAll(render(section, *e.To), "\n", l.newline)
		}
		for line := range strings.Lines(e.Text) {
			if strings.TrimSpace(line) != "" {
				out.WriteString(l.indent)
			}
			out.WriteString(line)
		}
	}
	out.WriteString(l.head)
	for i, item := range l.items {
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
	out.WriteString(l.tail)
	if text = out.String(); l.unterminated {
		text = strings.TrimSuffix(text, l.newline)
	}
	text = l.mark + text
	read, broken := parseSection(section, text)
	return text, broken == nil && slices.EqualFunc(intended, read, func(a, b Row) bool {
		return a.ARN == b.ARN && a.Matcher == b.Matcher && SameAccess(&a.Mapping, &b.Mapping)
	})
}

// Source is the text of a row, without the list's indentation.
func (d Document) Source(row Row) string {
	l, ok := layOut(d.Data[row.Section], len(d.rowsOf(row.Section)))
	if !ok || row.Index >= len(l.items) {
		return ""
	}
	var text strings.Builder
	for line := range strings.Lines(l.items[row.Index].text) {
		if strings.TrimSpace(line) != "" {
			line = strings.TrimPrefix(line, l.indent)
		}
		text.WriteString(line)
	}
	return text.String()
}

// layout is a section's text, cut at its items. Every line of it has an ending.
type layout struct {
	head, indent, tail string
	items              []item
	mark, newline      string // the byte order mark, if any, and the line ending
	unterminated       bool   // the last line had no ending
}

// item is a row's lines, and the comments and blank lines between it and the next.
type item struct{ text, after string }

// layOut fails if it cannot find each row, or would have to drop what follows the list.
func layOut(original string, rows int) (l layout, ok bool) {
	text, newline := strings.TrimPrefix(original, "\ufeff"), "\n"
	mark := strings.TrimSuffix(original, text)
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	unterminated := text != "" && !strings.HasSuffix(text, "\n")
	if unterminated {
		text += newline
	}
	switch list, err := parseList(text); {
	case blank(text):
		unterminated = false
	case rows > 0 && (err != nil || list.Style&yaml.FlowStyle == 0):
		l = cut(text)
	case !oneDocument(text):
		return l, false
	case rows > 0:
		l, unterminated = cut(strings.ReplaceAll(asBlock(text), "\n", newline)), false
	default: // of [] and its like, only comments are worth keeping
		for line := range strings.Lines(text) {
			if before, comment, found := strings.Cut(line, "#"); strings.TrimSpace(before) == "" {
				l.head += line
			} else if found {
				l.head += "#" + comment
			}
		}
		unterminated = unterminated && l.head == text
	}
	l.mark, l.newline, l.unterminated = mark, newline, unterminated
	return l, len(l.items) == rows
}

// oneDocument looks past the end of the list, where the authenticator stops reading.
func oneDocument(text string) bool {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(new(yaml.Node))
	if err == nil {
		err = decoder.Decode(new(yaml.Node))
	}
	return errors.Is(err, io.EOF)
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

	// The library drops comments from some places, such as just after the bracket.
	var dropped string
	for _, match := range regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|\s)(#[^\r\n]*)`).FindAllStringSubmatch(text, -1) {
		if comment := strings.TrimSpace(match[1]); !strings.Contains(block.String(), comment) {
			dropped += comment + "\n"
		}
	}
	return dropped + block.String()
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
		filler := content == "" || content[0] == '#'
		switch {
		case started && (strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...") || !filler && len(indent) < len(l.indent) && endsAt(text, len(text)-len(rest))):
			l.tail = rest
			flush()
			return l
		case (content == "-" || strings.HasPrefix(content, "- ")) && (!started || indent == l.indent):
			flush()
			l.indent = indent
			current.WriteString(line)
		case !started, filler:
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

// endsAt tells a line that ends an indented list from one that continues a bracket or a quotation.
func endsAt(text string, offset int) bool {
	_, err := parseList(text[:offset])
	return err == nil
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
