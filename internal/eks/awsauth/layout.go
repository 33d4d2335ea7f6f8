package awsauth

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// layout is a section's text, cut at its items. Every line of it has an ending.
type layout struct {
	head, indent, tail string
	items              []item

	byteOrderMark string
	newline       string
	unterminated  bool // the last line had no ending
}

// item is a row's lines, and the comments and blank lines between it and the next.
type item struct{ text, after string }

// layOut fails if it cannot find each row, or would have to drop what follows the list.
func layOut(original string, rows int) (l layout, ok bool) {
	text := strings.TrimPrefix(original, "\ufeff")
	byteOrderMark := strings.TrimSuffix(original, text)
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	unterminated := text != "" && !strings.HasSuffix(text, "\n")
	if unterminated {
		text += newline
	}

	switch {
	case blank(text):
	case rows > 0 && !isFlowList(text):
		l = cutItems(text)
		l.unterminated = unterminated
	case !oneDocument(text):
		return l, false
	case rows > 0:
		l = cutItems(strings.ReplaceAll(asBlock(text), "\n", newline))
	default: // of [] and its like, only comments are worth keeping
		l.head = commentsOf(text)
		l.unterminated = unterminated && l.head == text
	}
	l.byteOrderMark = byteOrderMark
	l.newline = newline
	return l, len(l.items) == rows
}

// around is the whole section, given the text of its list.
func (l layout) around(list string) string {
	text := l.head + list + l.tail
	if l.unterminated {
		text = strings.TrimSuffix(text, l.newline)
	}
	return l.byteOrderMark + text
}

func (l layout) indented(text string) string {
	return mapFilledLines(text, func(line string) string { return l.indent + line })
}

func (l layout) unindented(text string) string {
	return mapFilledLines(text, func(line string) string { return strings.TrimPrefix(line, l.indent) })
}

// mapFilledLines changes each line that is not blank.
func mapFilledLines(text string, change func(string) string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			line = change(line)
		}
		out.WriteString(line)
	}
	return out.String()
}

func isFlowList(text string) bool {
	list, err := parseList(text)
	return err == nil && list.Style&yaml.FlowStyle != 0
}

// commentsOf keeps the comments and blank lines of a text that has no values.
func commentsOf(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		before, comment, found := strings.Cut(line, "#")
		if strings.TrimSpace(before) == "" {
			kept.WriteString(line)
		} else if found {
			kept.WriteString("#" + comment)
		}
	}
	return kept.String()
}

// oneDocument looks past the end of the list, where the authenticator stops reading.
func oneDocument(text string) bool {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(new(yaml.Node)); err != nil {
		return errors.Is(err, io.EOF)
	}
	return errors.Is(decoder.Decode(new(yaml.Node)), io.EOF)
}

// asBlock lays a list in [flow] style out with an item to a line.
func asBlock(text string) string {
	var root yaml.Node
	_ = yaml.Unmarshal([]byte(text), &root) // it has parsed before
	list := root.Content[0]
	list.Style = 0
	list.HeadComment = strings.TrimSpace(list.HeadComment + "\n" + list.LineComment)
	list.LineComment = ""

	var block bytes.Buffer
	encoder := yaml.NewEncoder(&block)
	encoder.SetIndent(2)
	_ = encoder.Encode(&root) // a failure shows in the reading back
	return droppedComments(text, block.String()) + block.String()
}

// droppedComments finds those that the library loses, such as one just after the bracket.
func droppedComments(original, encoded string) string {
	// Quotations are matched too, so that a # within one is passed over.
	quotationOrComment := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|\s)(#[^\r\n]*)`)
	var dropped string
	for _, match := range quotationOrComment.FindAllStringSubmatch(original, -1) {
		if comment := strings.TrimSpace(match[1]); !strings.Contains(encoded, comment) {
			dropped += comment + "\n"
		}
	}
	return dropped
}

// cutItems finds the items of a list in block style.
func cutItems(text string) (l layout) {
	var current, between strings.Builder
	endItem := func() {
		if current.Len() == 0 {
			l.head = between.String()
		} else {
			l.items = append(l.items, item{text: current.String(), after: between.String()})
		}
		current.Reset()
		between.Reset()
	}
	offset := 0
	for line := range strings.Lines(text) {
		inList := current.Len() > 0
		if inList && l.endsList(text[:offset], line) {
			l.tail = text[offset:]
			break
		}
		switch {
		case startsItem(line) && (!inList || indentOf(line) == l.indent):
			endItem()
			l.indent = indentOf(line)
			current.WriteString(line)
		case !inList, isBlankOrComment(line):
			between.WriteString(line)
		default: // the item goes on, so what lay between is part of it
			current.WriteString(between.String() + line)
			between.Reset()
		}
		offset += len(line)
	}
	endItem()
	return l
}

// endsList reports whether a line is past the end of the list that the text before it holds.
func (l layout) endsList(before, line string) bool {
	if strings.HasPrefix(line, "---") || strings.HasPrefix(line, "...") {
		return true
	}
	if isBlankOrComment(line) || len(indentOf(line)) >= len(l.indent) {
		return false
	}
	_, err := parseList(before) // an outdented line may continue a bracket or a quotation
	return err == nil
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }

func startsItem(line string) bool {
	content := strings.TrimSpace(line)
	return content == "-" || strings.HasPrefix(content, "- ")
}

func isBlankOrComment(line string) bool {
	content := strings.TrimSpace(line)
	return content == "" || strings.HasPrefix(content, "#")
}
