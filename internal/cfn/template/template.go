// Package template reads CloudFormation templates, and resolves as much of them
// as can be resolved away from AWS.
package template

import (
	"slices"
)

// Template is a parsed template.
type Template struct {
	Root      Value
	Resources []Resource
	// Unexpanded has the loops and macros whose resources Scope.Expanded could not list. Each What is a sentence.
	Unexpanded []Unknown

	names      names
	isExpanded bool
	decisions  decisions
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
	rewritten := len(rewriters(root)) > 0
	leftToMacro := resources.Kind == Absent && rewritten
	if resources.Kind != Map && !leftToMacro {
		return nil, &Error{
			Line:    max(resources.Line, 1),
			Message: "this is not a CloudFormation template: it has no map of Resources",
		}
	}
	t := &Template{Root: root}
	for i, body := range resources.Items {
		r := Resource{LogicalID: resources.Keys[i], Type: body.Get("Type").Text, Body: body}
		if isFunction(r.LogicalID) {
			continue // such as Fn::ForEach, which a transform expands
		}
		getsTypeLater := rewritten || isCall(body.Get("Type")) || slices.ContainsFunc(body.Keys, isFunction)
		if r.Type == "" && !getsTypeLater {
			return nil, body.errorf("the resource %s has no Type", r.LogicalID)
		}
		t.Resources = append(t.Resources, r)
	}
	t.names = namesOf(root, t.Resources)
	return t, nil
}

// withRoot returns the template that t has been rewritten into.
func (t *Template) withRoot(root Value) (*Template, error) {
	rewritten, err := fromRoot(root)
	if err != nil {
		return nil, err
	}
	result := *t
	result.Root = root
	result.Resources = rewritten.Resources
	result.names = rewritten.names
	result.decisions = decisions{}
	return &result, nil
}

// Resource finds a resource by its logical id.
func (t *Template) Resource(logicalID string) (Resource, bool) {
	i, found := t.names.resources[logicalID]
	if !found {
		return Resource{}, false
	}
	return t.Resources[i], true
}

// intrinsic takes an intrinsic function apart. Its name is empty for any other value.
func (v Value) intrinsic() (function string, argument Value) {
	if len(v.Keys) != 1 {
		return "", Value{}
	}
	key := v.Keys[0]
	if key != "Ref" && !isFunction(key) {
		return "", Value{}
	}
	return key, v.Items[0]
}
