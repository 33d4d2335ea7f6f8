package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/cfn/template"
)

// link is the URL that takes the place of a path.
type link struct {
	from stack.LocalPath
	url  string
}

// span is the bytes source[start:end].
type span struct{ start, end int }

// rewrite edits the text in place. Encoding the parsed template again would respell its
// values, and would move the lines to which CloudFormation's errors refer.
func rewrite(source []byte, links []link) ([]byte, error) {
	documents, err := yamlfile.Documents(source)
	if err != nil {
		return nil, yamlfile.Redact(err)
	}
	hasContent := func(n *yaml.Node) bool { return len(n.Content) > 0 }
	root := documents[slices.IndexFunc(documents, hasContent)] // it has parsed as a template, so the others are empty
	find := yamlSpans(source)
	if json.Valid(source) {
		find = jsonSpans(source, root)
	}
	urls := map[span]string{} // through an alias, two resources can share one path
	for _, l := range links {
		at, found := find(follow(root, l.from.Keys))
		if !found {
			return nil, faultAt(l.from.Line, "write the path of %s on one line", l.from.Name)
		}
		urls[at] = l.url
	}
	rewritten := replace(source, urls)
	if len(rewritten) > template.MaxSize {
		return nil, errors.New("with the URLs of its nested templates, it is larger than the limit of 1 MB")
	}
	return rewritten, stack.CheckPackaged(rewritten)
}

func replace(source []byte, urls map[span]string) []byte {
	var out bytes.Buffer
	copied := 0
	for _, at := range slices.SortedFunc(maps.Keys(urls), func(a, b span) int { return a.start - b.start }) {
		out.Write(source[copied:at.start])
		out.WriteString(strconv.Quote(urls[at]))
		lineBreaks := yamlfile.LineBreak.FindAll(source[at.start:at.end], -1)
		out.Write(bytes.Join(lineBreaks, nil)) // later lines keep their numbers
		copied = at.end
	}
	out.Write(source[copied:])
	return out.Bytes()
}

// follow goes down by the keys of maps and the indexes of lists. It returns nil if they lead nowhere.
func follow(node *yaml.Node, keys []string) *yaml.Node {
	if node == nil || len(keys) == 0 {
		return node
	}
	node = yamlfile.Target(node)
	if node.Kind == yaml.MappingNode {
		mapping, _ := yamlfile.ReadMapping(node) // it has been read before, as part of the template
		return follow(mapping.Get(keys[0]), keys[1:])
	}
	for i, item := range node.Content {
		if strconv.Itoa(i) == keys[0] {
			return follow(item, keys[1:])
		}
	}
	return nil
}

// spanFinder says where a scalar is written.
type spanFinder func(*yaml.Node) (span, bool)

// jsonSpans pairs the nodes with JSON's tokens, in order, since the nodes of JSON have no columns.
func jsonSpans(source []byte, root *yaml.Node) spanFinder {
	spans := map[*yaml.Node]span{}
	decoder := json.NewDecoder(bytes.NewReader(source))
	decoder.UseNumber()
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		before := int(decoder.InputOffset())
		_, _ = decoder.Token() // the source is valid
		if node.Kind == yaml.ScalarNode {
			end := int(decoder.InputOffset())
			token := bytes.TrimLeft(source[before:end], ",: \t\r\n")
			spans[node] = span{start: end - len(token), end: end}
			return
		}
		for _, item := range node.Content {
			visit(item)
		}
		_, _ = decoder.Token() // the closing bracket
	}
	visit(root)
	return func(node *yaml.Node) (span, bool) {
		at, found := spans[node]
		return at, found
	}
}

var (
	// anchorAndTag matches what may stand between a node's position and its text.
	anchorAndTag = regexp.MustCompile(`^(?:[&!]\S*\s+(?:#.*\s+)*)*`)
	quotedScalar = regexp.MustCompile(`^(?s:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)
	blockHeader  = regexp.MustCompile(`^[|>][^\r\n]*\s+`)
)

// yamlSpans finds scalars by their lines and columns.
func yamlSpans(source []byte) spanFinder {
	lineStarts := []int{0}
	for _, match := range yamlfile.LineBreak.FindAllIndex(source, -1) {
		lineStarts = append(lineStarts, match[1])
	}
	return func(node *yaml.Node) (span, bool) {
		if node == nil {
			return span{}, false
		}
		start := lineStarts[node.Line-1]
		for range node.Column - 1 { // columns count characters
			_, size := utf8.DecodeRune(source[start:])
			start += size
		}
		start += len(anchorAndTag.Find(source[start:]))
		length, found := writtenLength(source[start:], node)
		return span{start: start, end: start + length}, found
	}
}

// writtenLength measures the scalar with which text begins. One that is folded over several lines is not found.
func writtenLength(text []byte, node *yaml.Node) (length int, found bool) {
	written := node.Value
	switch {
	case node.Kind == yaml.AliasNode:
		written = "*" + node.Value
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		written = string(quotedScalar.Find(text))
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		written = string(blockHeader.Find(text)) + strings.TrimSpace(node.Value)
	}
	return len(written), written != "" && bytes.HasPrefix(text, []byte(written))
}
