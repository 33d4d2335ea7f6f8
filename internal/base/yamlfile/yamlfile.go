// Package yamlfile reads files that people write as YAML or as JSON.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Error is a fault at a line of a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Documents returns the root of each document.
func Documents(source []byte) (roots []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(asYAML(source))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, explain(source, err)
		}
		roots = append(roots, document.Content[0])
	}
}

// asYAML spells out the escapes that JSON has and YAML lacks: \/ and surrogate pairs.
func asYAML(source []byte) []byte {
	if !json.Valid(source) {
		return source
	}
	return regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`).ReplaceAllFunc(source, func(escape []byte) []byte {
		var text string
		if len(escape) == 2 && escape[1] != '/' || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}

// explain adds the cause to a syntax error, where it is one that cannot be seen.
func explain(source []byte, err error) error {
	e := &Error{Line: 1, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	if n, _ := fmt.Sscanf(e.Message, "line %d:", &e.Line); n == 1 {
		_, e.Message, _ = strings.Cut(e.Message, ": ")
	}
	lines := strings.Split(string(source), "\n")
	for i := min(e.Line+1, len(lines)); i >= max(e.Line-1, 1); i-- { // the parser may be a line off
		switch line := lines[i-1]; {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			e.Line, e.Message = i, "it is indented with a tab; use spaces"
		case strings.Contains(line, "\u00a0"):
			e.Line, e.Message = i, "it has a no-break space; use a plain one"
		case strings.HasPrefix(line, "```"):
			e.Line, e.Message = i, "it has a Markdown fence; remove it"
		default:
			continue
		}
		break
	}
	e.Message = "not valid YAML or JSON: " + e.Message
	return e
}
