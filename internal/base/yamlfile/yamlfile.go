// Package yamlfile reads files that people write as YAML or as JSON, and bounds what they expand to.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error is a fault at a line of a file.
type Error struct {
	Line    int
	Message string
	// Redacted, if it is set, is the Message without the text that it quotes from the file.
	Redacted string
	// Limit is ErrExpandsTooFar or ErrTooDeep if the file passes that limit.
	Limit error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func (e *Error) Unwrap() error { return e.Limit }

// Redact takes the quoted line out of an error of this package, for a file that may hold secrets.
func Redact(err error) error {
	fault, located := errors.AsType[*Error](err)
	if !located || fault.Redacted == "" {
		return err
	}
	return &Error{Line: fault.Line, Message: fault.Redacted}
}

// Documents returns the root of each document. A caller may follow every alias in them.
func Documents(source []byte) ([]*yaml.Node, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, fmt.Errorf("decode the text: %w", err)
	}
	roots, err := parse(source)
	if err != nil {
		return nil, err
	}
	if err := checkLimits(roots...); err != nil {
		return nil, err
	}
	return roots, nil
}

func parse(source []byte) ([]*yaml.Node, error) {
	if json.Valid(source) {
		return []*yaml.Node{parseJSON(source)}, nil
	}
	if err := checkTagDirectives(source); err != nil {
		return nil, err
	}
	var roots []*yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, syntaxError(source, decoder, err)
		}
		roots = append(roots, document.Content[0])
	}
}
