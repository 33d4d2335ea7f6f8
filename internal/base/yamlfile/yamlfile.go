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
func Documents(source []byte) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(asYAML(source)))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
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
	// Every escape is matched, so that the second half of \\ is never taken for the start of another.
	escapes := regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)
	return escapes.ReplaceAllFunc(source, func(escape []byte) []byte {
		knownToYAML := len(escape) == 2 && escape[1] != '/'
		if knownToYAML {
			return escape
		}
		var text string
		if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text); err != nil {
			return escape
		}
		return []byte(text)
	})
}

// explain gives a syntax error its line and, for mistakes that are easy to overlook, its cause.
func explain(source []byte, err error) error {
	const prefix = "not valid YAML or JSON: "
	line := 1
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if n, _ := fmt.Sscanf(message, "line %d:", &line); n == 1 {
		_, message, _ = strings.Cut(message, ": ")
	}
	// The parser may be a line off, either way.
	lines := strings.Split(string(source), "\n")
	first := max(line-1, 1)
	last := min(line+1, len(lines))
	for near := last; near >= first; near-- {
		if mistake := commonMistake(lines[near-1]); mistake != "" {
			return &Error{Line: near, Message: prefix + mistake}
		}
	}
	return &Error{Line: line, Message: prefix + message}
}

func commonMistake(line string) string {
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		return "it is indented with a tab; use spaces"
	case strings.Contains(line, "\u00a0"):
		return "it has a no-break space; use a plain one"
	case strings.HasPrefix(line, "```"):
		return "it has a Markdown fence; remove it"
	}
	return ""
}
