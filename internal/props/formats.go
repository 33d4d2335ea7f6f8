package props

import (
	"regexp"
	"sync"
)

// Formats that several functions take.
var (
	AccountID = NewFormat(`\d{12}`, "a 12-digit account id").
			WithExample("123456789012")
	RoleARN = NewFormat(`arn:aws[a-z-]*:iam::\d{12}:role/(\S*/)?[\w+=,.@-]+`, "the ARN of an IAM role").
		WithExample("arn:aws:iam::123456789012:role/example")
	StackName = NewFormat(`[a-zA-Z][-a-zA-Z0-9]{0,127}`,
		"a stack name: a letter, and up to 127 letters, digits and hyphens").
		WithExample("example")
)

// Format is a pattern together with the words that describe it to a user.
type Format struct {
	pattern     string
	description string
	example     string
}

// NewFormat describes the strings that match pattern in full. The pattern is
// compiled on first use, which keeps it out of a function's cold start.
func NewFormat(pattern, description string) Format {
	return Format{pattern: pattern, description: description}
}

// WithExample adds a string that has the format.
func (f Format) WithExample(example string) Format {
	f.example = example
	return f
}

// Example is a string that has the format. Every format of a property has one.
func (f Format) Example() string { return f.example }

// Pattern is the regular expression that a string must match in full.
func (f Format) Pattern() string { return f.pattern }

// Description names the format to a user, as in "a 12-digit account id".
func (f Format) Description() string { return f.description }

// Matches reports whether s has the format.
func (f Format) Matches(s string) bool { return compile(f.pattern).MatchString(s) }

// compiledPatterns maps each pattern that has been used to its *regexp.Regexp.
var compiledPatterns sync.Map

func compile(pattern string) *regexp.Regexp {
	re, ok := compiledPatterns.Load(pattern)
	if !ok {
		re, _ = compiledPatterns.LoadOrStore(pattern, regexp.MustCompile(`^(?:`+pattern+`)$`))
	}
	return re.(*regexp.Regexp)
}
