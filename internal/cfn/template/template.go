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
	resources := root.Get("Resources")
	if resources.Kind != Map {
		return nil, &Error{Line: max(resources.Line, 1), Message: "this is not a CloudFormation template: it has no map of Resources"}
	}
	t := &Template{Root: root}
	for i, body := range resources.Items {
		r := Resource{LogicalID: resources.Keys[i], Type: body.Get("Type").Text, Body: body}
		if strings.HasPrefix(r.LogicalID, "Fn::") {
			continue // a transform's business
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
	needs := map[string][]string{}
	for _, r := range t.Resources {
		needs[r.LogicalID] = r.references()
	}
	for _, r := range t.Resources {
		for _, name := range r.Body.Get("DependsOn").Texts() {
			if _, exists := needs[name]; !exists {
				return nil, r.Body.Get("DependsOn").errorf("%s depends on %s, which is not a resource", r.LogicalID, name)
			}
		}
	}
	var waves [][]Resource
	for waiting := t.Resources; len(waiting) > 0; {
		var ready, blocked []Resource
		for _, r := range waiting {
			if slices.ContainsFunc(needs[r.LogicalID], func(name string) bool { _, pending := needs[name]; return pending }) {
				blocked = append(blocked, r)
			} else {
				ready = append(ready, r)
			}
		}
		if len(ready) == 0 {
			return nil, blocked[0].Body.errorf("%s is part of, or waits for, a circle of dependencies", blocked[0].LogicalID)
		}
		for _, r := range ready {
			delete(needs, r.LogicalID)
		}
		waves, waiting = append(waves, ready), blocked
	}
	return waves, nil
}

var substitution = regexp.MustCompile(`\$\{([^}]*)\}`)

// references names all that a resource refers to, parameters included.
func (r Resource) references() []string {
	names := r.Body.Get("DependsOn").Texts()
	r.Body.Get("Properties").Walk("", func(_ string, v Value) {
		function, argument := v.call()
		first := append(argument.Texts(), "")[0]
		switch function {
		case "Ref", "Fn::GetAtt":
			names = append(names, strings.Split(first, ".")[0])
		case "Fn::Sub":
			for _, m := range substitution.FindAllStringSubmatch(first, -1) {
				if len(argument.Items) < 2 || argument.Items[1].Get(m[1]).Kind == Absent {
					names = append(names, strings.Split(strings.TrimSpace(m[1]), ".")[0])
				}
			}
		}
	})
	return names
}

// call takes an intrinsic function apart. Its name is empty for any other value.
func (v Value) call() (function string, argument Value) {
	if len(v.Keys) == 1 && (v.Keys[0] == "Ref" || strings.HasPrefix(v.Keys[0], "Fn::")) {
		return v.Keys[0], v.Items[0]
	}
	return "", Value{}
}
