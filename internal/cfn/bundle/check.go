package bundle

import (
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// CloudFormation's limits on a stack.
const (
	maxParameters     = 200
	maxParameterBytes = 4096
	maxTags           = 50
	maxTagKey         = 128
	maxTagValue       = 256
)

var parameterName = regexp.MustCompile(`^[A-Za-z0-9]{1,255}$`)

// checkForSync refuses what a stack cannot take, and what a sync would otherwise have to ignore.
func (f ParameterFile) checkForSync(r Request) error {
	if len(f.usePrevious) > 0 {
		return faultAt(f.usePrevious[0], "UsePreviousValue is not supported, since a sync deploys only what is declared. "+
			"Give the value, or leave the parameter out for its default")
	}
	if f.stackPolicy.Kind != template.Absent {
		return faultAt(f.stackPolicy.Line, "a sync sets no StackPolicy. "+
			"Remove it from the file, and set it with aws cloudformation set-stack-policy")
	}
	if !f.isFor(r) {
		return faultAt(f.templatePath.Line, "%s is not the resource's TemplatePath, %s. Make the two agree",
			templatePathKey, r.TemplatePath)
	}
	if err := checkParameters(f.parameters); err != nil {
		return err
	}
	return checkTags(f.tags)
}

// isFor reports whether the file names the requested template, or none. The path
// may be from the top of the source or from the file's own folder.
func (f ParameterFile) isFor(r Request) bool {
	if f.templatePath.Kind == template.Absent {
		return true
	}
	named := strings.TrimSpace(f.templatePath.Text)
	fromTop := path.Join(".", named)
	fromFile := path.Join(path.Dir(r.ParametersPath), named)
	return fromTop == r.TemplatePath || fromFile == r.TemplatePath
}

func checkParameters(parameters []entry) error {
	for i, p := range parameters {
		switch {
		case !parameterName.MatchString(p.name):
			return faultAt(p.line, "a parameter's name has only letters and digits, 255 at most")
		case len(p.value) > maxParameterBytes:
			return faultAt(p.line, "the value is longer than %d bytes", maxParameterBytes)
		case i >= maxParameters:
			return faultAt(p.line, "a stack takes only %d parameters", maxParameters)
		}
	}
	return nil
}

func checkTags(tags []entry) error {
	lines := map[string]int{}
	for i, tag := range tags {
		key := strings.ToLower(tag.name)
		earlier, repeated := lines[key]
		switch {
		case strings.HasPrefix(key, "aws:"), strings.HasPrefix(key, "stackhand:"):
			return faultAt(tag.line, "the prefixes aws: and stackhand: of a tag's key are reserved")
		case repeated:
			return faultAt(tag.line, "this tag is also given at line %d", earlier)
		case utf8.RuneCountInString(tag.name) > maxTagKey, utf8.RuneCountInString(tag.value) > maxTagValue:
			return faultAt(tag.line, "a tag's key has at most %d characters, and its value %d", maxTagKey, maxTagValue)
		case i >= maxTags:
			return faultAt(tag.line, "a stack takes only %d tags", maxTags)
		}
		lines[key] = tag.line
	}
	return nil
}
