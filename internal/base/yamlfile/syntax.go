package yamlfile

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// SyntaxPrefix begins the message of every syntax error.
const SyntaxPrefix = "not valid YAML or JSON: "

var (
	// LineBreak matches all that the parser counts as one.
	LineBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)

	libraryPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	// unfinished matches the problems that are only noticed after the line that has the mistake.
	unfinished = regexp.MustCompile(`^(could not find expected ':'|found unexpected (end of stream|document indicator))`)
	// misplacedNoBreakSpace matches one in the indentation or after a key. In a value it is legal.
	misplacedNoBreakSpace = regexp.MustCompile(`^([ -]*|[ -]*"?[\w:.-]+"?:)\x{a0}`)
)

func lineAt(source []byte, offset int) int {
	return 1 + len(LineBreak.FindAllIndex(source[:min(offset, len(source))], -1))
}

// place is where the parser stopped. Lines count from 1, and columns from 0.
type place struct {
	line, column int
	// startLine is where the list, map or text that was being read begins, or 0.
	startLine int
}

// syntaxError gives the parser's own message, the line at which it stopped, and the text of that line.
func syntaxError(source []byte, decoder *yaml.Decoder, err error) error {
	problem := libraryPrefix.ReplaceAllString(err.Error(), "")
	at := stoppedAt(source, decoder, problem)
	lines := LineBreak.Split(strings.TrimRight(string(source), " \r\n"), -1)
	if at.startLine > 0 && (at.line > len(lines) || unfinished.MatchString(problem)) {
		at = place{line: at.startLine}
	}
	at.line = min(at.line, len(lines))

	if strings.HasPrefix(problem, "unknown anchor") {
		problem = "unknown anchor; quote a value that begins with *" // the name is the file's text, of any length
	}
	if at.startLine > 0 && at.startLine < at.line {
		problem += fmt.Sprintf(" in what begins at line %d", at.startLine)
	}
	hint := hintNear(lines, at.line)
	return &Error{
		Line:     at.line,
		Message:  SyntaxPrefix + problem + ": " + excerpt(lines[at.line-1], at.column) + hint,
		Redacted: SyntaxPrefix + problem + hint,
	}
}

// stoppedAt reads the place from the decoder's fields, which the library does not export. The line in
// its message will not do: that is mostly where the enclosing map begins, is one too low for errors
// of grammar, and is missing for a bad character or alias. The tests fail if the fields change.
func stoppedAt(source []byte, decoder *yaml.Decoder, problem string) place {
	number := func(path ...string) int { return intField(reflect.ValueOf(decoder), path) }
	if strings.HasPrefix(problem, "unknown anchor") {
		return place{
			line:   1 + number("parser", "event", "start_mark", "line"),
			column: number("parser", "event", "start_mark", "column"),
		}
	}
	badByte := number("parser", "parser", "problem_offset")
	if badByte > 0 {
		return place{line: lineAt(source, badByte)}
	}
	at := place{
		line:   1 + number("parser", "parser", "problem_mark", "line"),
		column: number("parser", "parser", "problem_mark", "column"),
	}
	isInBlock := strings.HasSuffix(problem, "expected key") || strings.HasSuffix(problem, "'-' indicator")
	hasStart := strings.Contains(problem, "expected ','") || unfinished.MatchString(problem)
	if isInBlock || hasStart {
		at.startLine = 1 + number("parser", "parser", "context_mark", "line")
	}
	return at
}

// intField follows the names of fields. It is 0 if they lead to no integer.
func intField(v reflect.Value, path []string) int {
	for _, name := range path {
		v = reflect.Indirect(v)
		if v.Kind() != reflect.Struct {
			return 0
		}
		v = v.FieldByName(name)
	}
	if !v.CanInt() {
		return 0
	}
	return int(v.Int())
}

// excerpt quotes a line, or the part of a long one that is around the column.
func excerpt(line string, column int) string {
	const longest = 100
	characters := []rune(line)
	start := max(0, min(column-longest/2, len(characters)-longest))
	end := min(start+longest, len(characters))
	quoted := strconv.Quote(string(characters[start:end]))
	if start > 0 {
		quoted = "..." + quoted
	}
	if end < len(characters) {
		quoted += "..."
	}
	return quoted
}

// hintNear names a mistake that is easy to overlook. One on the line before can make the parser stop at this one.
func hintNear(lines []string, number int) string {
	for near := number; near >= max(number-1, 1); near-- {
		if mistake := commonMistake(lines[near-1]); mistake != "" {
			return fmt.Sprintf(" (line %d: %s)", near, mistake)
		}
	}
	// In JSON, the parser takes a comment for text, and may read on for several lines.
	isComment := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "//") }
	comment := slices.IndexFunc(lines[:number], isComment)
	if comment >= 0 && (isComment(lines[0]) || looksLikeJSON(strings.TrimSpace(lines[0]))) {
		return fmt.Sprintf(" (line %d: JSON has no comments, and YAML's begin with #)", comment+1)
	}
	return ""
}

func commonMistake(line string) string {
	unindented := strings.TrimLeft(line, " \t")
	switch {
	case misplacedNoBreakSpace.MatchString(line):
		return "it has a no-break space; use a plain one"
	case strings.HasPrefix(line, "```"):
		return "it has a Markdown fence; remove it"
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t") && !looksLikeJSON(unindented):
		return "it is indented with a tab; use spaces"
	}
	return ""
}

// looksLikeJSON recognises a line of JSON, which may be indented with tabs.
func looksLikeJSON(unindented string) bool { return strings.IndexAny(unindented, `"{}[]`) == 0 }
