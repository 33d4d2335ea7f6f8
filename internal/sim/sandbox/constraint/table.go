package constraint

import (
	_ "embed"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// table has a line for each member: the action, the member's path, and its constraints.
// In a path, * is each item of a list or value of a map, and #key is each key of a map.
//
//go:embed table.tsv
var table string

// member is a part of an input, and the rules for it.
type member struct {
	path     []string
	required bool
	rules    []rule
}

// rule is a constraint on a value that is present.
type rule struct {
	text  string // as in the table, such as max=64
	holds func(value) bool
}

// value is what the rules ask about.
type value struct {
	text string
	size int64 // a number itself, or else how many characters or items there are
}

var membersByAction = sync.OnceValue(func() map[string][]member {
	members := map[string][]member{}
	for line := range strings.Lines(table) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		m := member{path: strings.Split(columns[1], ".")}
		for _, text := range columns[2:] {
			if text == "required" {
				m.required = true
				continue
			}
			m.rules = append(m.rules, rule{text: text, holds: parseRule(text)})
		}
		members[columns[0]] = append(members[columns[0]], m)
	}
	return members
})

func parseRule(text string) func(value) bool {
	kind, argument, _ := strings.Cut(text, "=")
	switch kind {
	case "min":
		limit, _ := strconv.ParseInt(argument, 10, 64)
		return func(v value) bool { return v.size >= limit }
	case "max":
		limit, _ := strconv.ParseInt(argument, 10, 64)
		return func(v value) bool { return v.size <= limit }
	case "enum":
		allowed := strings.Split(argument, ",")
		return func(v value) bool { return slices.Contains(allowed, v.text) }
	case "pattern":
		// Compiled on first use, since a run meets few of them.
		pattern := sync.OnceValue(func() *regexp.Regexp { return compile(argument) })
		return func(v value) bool { return pattern().MatchString(v.text) }
	}
	panic("the table of constraints has an unknown rule: " + text)
}

var javaCodePoint = regexp.MustCompile(`\\u([0-9A-Fa-f]{4})`)

// compile reads a model's pattern, which is in Java's syntax and must match the whole value.
func compile(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`^(?:` + javaCodePoint.ReplaceAllString(pattern, `\x{$1}`) + `)$`)
}
