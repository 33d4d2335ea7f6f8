// Package template reads CloudFormation templates, and resolves as much of them
// as can be resolved away from AWS.
package template

import (
	"regexp"
	"slices"
	"strings"
)

// Template is a parsed template.
type Template struct {
	Root      Value
	Resources []Resource
	// Unexpanded has the loops and macros whose resources Scope.Expanded could not list. Each What is a sentence.
	Unexpanded []Unknown
}

// Resource is one entry of Resources, not yet resolved.
type Resource struct {
	LogicalID, Type string
	Body            Value
}

// Parse reads a template and checks its outline.
func Parse(source []byte) (*Template, error) {
	root, err := ParseValue(source)
	if err != nil {
		return nil, err
	}
	return fromRoot(root)
}

func fromRoot(root Value) (*Template, error) {
	resources := root.Get("Resources")
	if resources.Kind != Map {
		return nil, &Error{
			Line:    max(resources.Line, 1),
			Message: "this is not a CloudFormation template: it has no map of Resources",
		}
	}
	t := &Template{Root: root}
	for i, body := range resources.Items {
		r := Resource{LogicalID: resources.Keys[i], Type: body.Get("Type").Text, Body: body}
		if strings.HasPrefix(r.LogicalID, "Fn::") {
			continue // such as Fn::ForEach, which a transform expands
		}
		if r.Type == "" {
			return nil, body.errorf("the resource %s has no Type", r.LogicalID)
		}
		t.Resources = append(t.Resources, r)
	}
	return t, nil
}

// Resource finds a resource by its logical id.
func (t *Template) Resource(logicalID string) (Resource, bool) {
	i := slices.IndexFunc(t.Resources, func(r Resource) bool { return r.LogicalID == logicalID })
	if i < 0 {
		return Resource{}, false
	}
	return t.Resources[i], true
}

// Waves orders the resources so that each depends only on those of earlier waves.
func (t *Template) Waves() ([][]Resource, error) {
	references := map[string][]string{}
	unplaced := map[string]bool{}
	for _, r := range t.Resources {
		references[r.LogicalID] = r.references()
		unplaced[r.LogicalID] = true
	}
	if err := t.checkDependsOn(unplaced); err != nil {
		return nil, err
	}
	isUnplaced := func(name string) bool { return unplaced[name] }

	var waves [][]Resource
	waiting := t.Resources
	for len(waiting) > 0 {
		var ready, blocked []Resource
		for _, r := range waiting {
			if slices.ContainsFunc(references[r.LogicalID], isUnplaced) {
				blocked = append(blocked, r)
			} else {
				ready = append(ready, r)
			}
		}
		if len(ready) == 0 {
			first := blocked[0]
			return nil, first.Body.errorf("%s is part of, or waits for, a circle of dependencies", first.LogicalID)
		}
		for _, r := range ready {
			delete(unplaced, r.LogicalID)
		}
		waves = append(waves, ready)
		waiting = blocked
	}
	return waves, nil
}

func (t *Template) checkDependsOn(logicalIDs map[string]bool) error {
	for _, r := range t.Resources {
		dependsOn := r.Body.Get("DependsOn")
		for _, name := range dependsOn.Texts() {
			if !logicalIDs[name] {
				return dependsOn.errorf("%s depends on %s, which is not a resource", r.LogicalID, name)
			}
		}
	}
	return nil
}

// substitution matches a variable of Fn::Sub.
var substitution = regexp.MustCompile(`\$\{([^}]*)\}`)

// references names all that a resource refers to, parameters included.
func (r Resource) references() []string {
	names := r.Body.Get("DependsOn").Texts()
	r.Body.Get("Properties").Walk("", func(_ string, v Value) {
		function, argument := v.intrinsic()
		switch function {
		case "Ref", "Fn::GetAtt":
			names = append(names, withoutAttribute(argument.firstText()))
		case "Fn::Sub":
			names = append(names, subReferences(argument)...)
		}
	})
	return names
}

// subReferences names what a Fn::Sub refers to, apart from its own variables.
func subReferences(argument Value) []string {
	var variables Value
	if len(argument.Items) >= 2 {
		variables = argument.Items[1]
	}
	var names []string
	for _, match := range substitution.FindAllStringSubmatch(argument.firstText(), -1) {
		reference := match[1]
		if variables.Get(reference).Kind == Absent {
			names = append(names, withoutAttribute(strings.TrimSpace(reference)))
		}
	}
	return names
}

func withoutAttribute(reference string) string {
	name, _, _ := strings.Cut(reference, ".")
	return name
}

// intrinsic takes an intrinsic function apart. Its name is empty for any other value.
func (v Value) intrinsic() (function string, argument Value) {
	if len(v.Keys) != 1 {
		return "", Value{}
	}
	key := v.Keys[0]
	if key != "Ref" && !strings.HasPrefix(key, "Fn::") {
		return "", Value{}
	}
	return key, v.Items[0]
}
