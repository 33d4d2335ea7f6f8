package awsauth

import (
	"errors"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
	"github.com/stackhand/stackhand/internal/props"
)

var bareTemplate = props.NewFormat(`\s*([^#]*(: |- |[\[,]))?\s*\{\{.*`, "")

// syntaxError finds the line that an error of the authenticator's library is about.
func syntaxError(section, text string, err error) *SyntaxError {
	e := &SyntaxError{Section: section, Line: 1}
	switch {
	case errors.Is(err, errNotAList):
		e.Message = err.Error()
		return e
	case strings.Contains(err.Error(), "map key"): // the library prints the key as a Go value
		e.Message = "a map key must be text"
		if i := slices.IndexFunc(strings.Split(text, "\n"), bareTemplate.Matches); i >= 0 {
			e.Line = i + 1
			e.Message = "a value that begins with {{ must be in quotes"
		}
		return e
	}
	fault, located := errors.AsType[*yamlfile.Error](err)
	if !located { // that library does not say where it stopped, and this one does
		_, again := yamlfile.Documents([]byte(text))
		fault, located = errors.AsType[*yamlfile.Error](again)
	}
	if !located {
		e.Message = "the parser says " + props.Quote(strings.TrimPrefix(err.Error(), "yaml: "))
		return e
	}
	e.Line = fault.Line
	e.Message = strings.TrimPrefix(fault.Message, yamlfile.SyntaxPrefix)
	e.PastLimit = fault.Limit != nil
	return e
}
