package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// ParameterFile is a file of parameters, in any of its formats.
type ParameterFile struct {
	parameters, tags []entry
	// usePrevious are the lines of the parameters that have UsePreviousValue in place of a value.
	usePrevious []int
	// templatePath is the template-file-path of Git sync's deployment file.
	templatePath template.Value
	// stackPolicy is the StackPolicy of CodePipeline's template configuration.
	stackPolicy template.Value
}

// entry is a parameter or a tag.
type entry struct {
	name, value string
	line        int
}

// Parameters are the values that the file gives, as they are written. A list is joined with commas.
func (f ParameterFile) Parameters() map[string]string { return valuesOf(f.parameters) }

func valuesOf(entries []entry) map[string]string {
	values := map[string]string{}
	for _, e := range entries {
		values[e.name] = e.value
	}
	return values
}

// ParseParameters reads JSON or YAML: the AWS CLI's list, a map, CodePipeline's template configuration
// or Git sync's deployment file. Its errors quote nothing from the file, since any of it may be a secret.
func ParseParameters(source []byte) (ParameterFile, error) {
	root, err := template.ParseStrict(source)
	if err != nil {
		return ParameterFile{}, syntaxFault(err)
	}
	var file ParameterFile
	switch {
	case root.Kind == template.Absent, root.Kind == template.Scalar:
		// An empty file is what a failed export leaves, and must not pass for one with no parameters.
		err = faultAt(max(root.Line, 1), "it must be a list of ParameterKey and ParameterValue, or a map, in JSON or YAML")
	case hasSections(root):
		err = file.readSections(root)
	default:
		err = file.readParameters(root)
	}
	if err != nil {
		return ParameterFile{}, err
	}
	if err := checkDistinct(file.parameters); err != nil {
		return ParameterFile{}, err
	}
	return file, nil
}

func checkDistinct(parameters []entry) error {
	lines := map[string]int{}
	for _, p := range parameters {
		if earlier, repeated := lines[p.name]; repeated {
			return faultAt(p.line, "this parameter is also given at line %d", earlier)
		}
		lines[p.name] = p.line
	}
	return nil
}

func faultAt(line int, format string, args ...any) error {
	return &template.Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

const templatePathKey = "template-file-path"

// hasSections tells CodePipeline's and Git sync's files from a plain map. A parameter
// may itself be called Tags or Parameters, but its value is never made of maps.
func hasSections(root template.Value) bool {
	isMap := func(v template.Value) bool { return v.Kind == template.Map }
	for _, key := range []string{"Parameters", "parameters", "Tags", "tags"} {
		section := root.Get(key)
		if isMap(section) || slices.ContainsFunc(section.Items, isMap) {
			return true
		}
	}
	return slices.Contains(root.Keys, templatePathKey)
}

func (f *ParameterFile) readSections(root template.Value) error {
	for i, key := range root.Keys {
		section := root.Items[i]
		var err error
		switch key {
		case "Parameters", "parameters":
			err = f.readParameters(section)
		case "Tags", "tags":
			err = f.readTags(section)
		case templatePathKey:
			f.templatePath = section
		case "StackPolicy":
			f.stackPolicy = section
		default:
			err = faultAt(section.Line, "only Parameters, Tags and %s belong at the top of this file; "+
				"check the spelling and the indentation", templatePathKey)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *ParameterFile) readParameters(section template.Value) error {
	if section.Kind == template.Scalar {
		return faultAt(section.Line, "the parameters must be a map, or a list of ParameterKey and ParameterValue")
	}
	for i, item := range section.Items {
		if section.Kind == template.List && strings.EqualFold(item.Get("UsePreviousValue").Text, "true") {
			f.usePrevious = append(f.usePrevious, item.Line)
			continue
		}
		name, value := nameAndValue(section, i, "ParameterKey", "ParameterValue")
		if name == "" {
			return faultAt(item.Line, "a parameter needs a name, which in a list is its ParameterKey")
		}
		if !isTextOrListOfText(value) {
			return faultAt(value.Line, `a parameter needs text or a list as its value; `+
				`write "" for an empty one, and quote one that YAML would read as something else`)
		}
		f.parameters = append(f.parameters, entry{name: name, value: strings.Join(value.Texts(), ","), line: item.Line})
	}
	return nil
}

func (f *ParameterFile) readTags(section template.Value) error {
	if section.Kind == template.Scalar {
		return faultAt(section.Line, "the tags must be a map, or a list of Key and Value")
	}
	for i, item := range section.Items {
		key, value := nameAndValue(section, i, "Key", "Value")
		if key == "" || value.Kind != template.Scalar {
			return faultAt(item.Line, "a tag needs a key, and text as its value")
		}
		f.tags = append(f.tags, entry{name: key, value: value.Text, line: item.Line})
	}
	return nil
}

// nameAndValue returns item i of a map, or of a list whose items have the two fields.
func nameAndValue(section template.Value, i int, nameField, valueField string) (string, template.Value) {
	item := section.Items[i]
	if section.Kind == template.Map {
		return section.Keys[i], item
	}
	return item.Get(nameField).Text, item.Get(valueField)
}

func isTextOrListOfText(v template.Value) bool {
	if v.Kind != template.List {
		return v.Kind == template.Scalar
	}
	return !slices.ContainsFunc(v.Items, func(item template.Value) bool { return item.Kind != template.Scalar })
}
