package bundle

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
)

// syntaxFault gives the line and the cause of the parser's error, and nothing that is in the file.
func syntaxFault(err error) error {
	fault, located := errors.AsType[*yamlfile.Error](yamlfile.Redact(err))
	if !located {
		return errors.New("it is not valid JSON or YAML")
	}
	if fault.Limit != nil {
		return fault
	}
	cause := strings.TrimPrefix(fault.Message, yamlfile.SyntaxPrefix)
	return fmt.Errorf("line %d is not valid JSON or YAML: %s", fault.Line, cause)
}
