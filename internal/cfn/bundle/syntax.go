package bundle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// causes are in words of our own, since the parser's may quote the file.
var causes = []struct{ inMessage, cause string }{
	{inMessage: "is given twice", cause: "it repeats a key"},
	{inMessage: "merge keys", cause: "merge keys are not supported"},
	{inMessage: "a second YAML document", cause: "a second document begins here"},
	{inMessage: "larger than", cause: "the file is larger than 1 MB"},
	{inMessage: "indented with a tab", cause: "it is indented with a tab; use spaces"},
	{inMessage: "no-break space", cause: "it has a no-break space; use a plain one"},
	{inMessage: "Markdown fence", cause: "it has a Markdown fence; remove it"},
}

var unknownAlias = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// syntaxFault gives the line and the cause of the parser's error, and nothing that is in the file.
func syntaxFault(source []byte, err error) error {
	fault, located := errors.AsType[*template.Error](err)
	if !located {
		return errors.New("it is not valid JSON or YAML")
	}
	invalid := func(line int, cause string) error {
		return fmt.Errorf("line %d is not valid JSON or YAML: %s", line, cause)
	}
	for _, c := range causes {
		if strings.Contains(fault.Message, c.inMessage) {
			return invalid(fault.Line, c.cause)
		}
	}
	// For these two, the parser gives no line or a later one.
	lines := strings.Split(string(source), "\n")
	if alias := unknownAlias.FindStringSubmatch(fault.Message); alias != nil {
		i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "*"+alias[1]) })
		return invalid(i+1, "quote a value that begins with *")
	}
	isComment := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "//") }
	if i := slices.IndexFunc(lines, isComment); i >= 0 {
		return invalid(i+1, "JSON has no comments, and YAML's begin with #")
	}
	return invalid(fault.Line, "check the quotes, commas, brackets and indentation near it")
}
