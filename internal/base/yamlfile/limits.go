package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxExpandedBytes limits what expansion may add to a file. It is four times the largest
	// template or ConfigMap, and a small part of a function's memory.
	MaxExpandedBytes = 4 << 20
	// MaxDepth limits how deeply lists and maps nest, aliases followed.
	MaxDepth = 200
	// nodeBytes is what a key or a value counts for besides its text, so that empty ones are not free.
	nodeBytes = 16
)

// The limits that a file can pass.
var (
	ErrExpandsTooFar = fmt.Errorf("aliases expand too far, past the limit of %d MB", MaxExpandedBytes>>20)
	ErrTooDeep       = fmt.Errorf("lists and maps nest past the limit of %d levels", MaxDepth)
)

func pastLimit(line int, limit error) error {
	return &Error{Line: line, Message: limit.Error(), Limit: limit}
}

// extent is the size that a node would have with its aliases expanded.
type extent struct{ bytes, depth int }

// meter measures nodes without expanding them: each is visited once.
type meter struct {
	anchors        map[*yaml.Node]extent
	addedByAliases int
}

func checkLimits(roots ...*yaml.Node) error {
	m := meter{anchors: map[*yaml.Node]extent{}}
	for _, root := range roots {
		if _, err := m.measure(root); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) measure(node *yaml.Node) (extent, error) {
	if node.Kind == yaml.AliasNode {
		return m.measureAlias(node)
	}
	total := extent{bytes: nodeBytes + len(node.Value)}
	if node.Style&yaml.TaggedStyle != 0 {
		total.bytes += nodeBytes + len(node.Tag)
	}
	for _, child := range node.Content {
		part, err := m.measure(child)
		if err != nil {
			return extent{}, err
		}
		total.bytes += part.bytes
		total.depth = max(total.depth, part.depth+1)
	}
	if total.depth > MaxDepth {
		return extent{}, pastLimit(node.Line, ErrTooDeep)
	}
	if node.Anchor != "" {
		m.anchors[node] = total
	}
	return total, nil
}

func (m *meter) measureAlias(node *yaml.Node) (extent, error) {
	target, measured := m.anchors[node.Alias]
	if !measured { // the alias is inside its own anchor, and so expands without end
		return extent{}, pastLimit(node.Line, ErrExpandsTooFar)
	}
	m.addedByAliases += target.bytes
	if m.addedByAliases > MaxExpandedBytes {
		return extent{}, pastLimit(node.Line, ErrExpandsTooFar)
	}
	return target, nil
}

var tagDirective = regexp.MustCompile(`%TAG[ \t]+!\S*[ \t]+\S+`)

// checkTagDirectives comes before parsing, since the parser itself copies a directive's prefix into each tag.
func checkTagDirectives(source []byte) error {
	tags := bytes.Count(source, []byte("!"))
	for _, match := range tagDirective.FindAllIndex(source, -1) {
		if (match[1]-match[0])*tags > MaxExpandedBytes {
			return &Error{
				Line:    lineAt(source, match[0]),
				Message: fmt.Sprintf("%%TAG expands too far, past the limit of %d MB", MaxExpandedBytes>>20),
				Limit:   ErrExpandsTooFar,
			}
		}
	}
	return nil
}

// CheckLimits is for text whose first document another YAML library is about to expand. That library
// may take syntax which this one refuses, so a syntax error counts only if there may be aliases to measure.
func CheckLimits(source []byte) error {
	if err := checkTagDirectives(source); err != nil {
		return err
	}
	if !bytes.ContainsRune(source, '&') || !bytes.ContainsRune(source, '*') {
		return nil
	}
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	err := decoder.Decode(&document)
	if err == nil {
		return checkLimits(document.Content...)
	}
	if mayHaveAliases(source) {
		return syntaxError(source, decoder, err)
	}
	return nil
}

var (
	anchorName = regexp.MustCompile(`&([\w-]+)`)
	aliasName  = regexp.MustCompile(`\*([\w-]+)`)
)

func mayHaveAliases(source []byte) bool {
	anchors := map[string]bool{}
	for _, match := range anchorName.FindAllSubmatch(source, -1) {
		anchors[string(match[1])] = true
	}
	for _, match := range aliasName.FindAllSubmatch(source, -1) {
		if anchors[string(match[1])] {
			return true
		}
	}
	return false
}
