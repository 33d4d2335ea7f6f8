// Package schema turns what the decoders read into a JSON Schema for templates,
// and into the manual's tables of properties. No function links it.
//
// The schema never refuses what a decoder takes. Where it cannot tell, it accepts.
package schema

import (
	"strings"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Schema is the part of JSON Schema draft-07 that is used here. The zero value accepts anything.
type Schema struct {
	Dialect     string `json:"$schema,omitempty"`
	Ref         string `json:"$ref,omitempty"`
	Comment     string `json:"$comment,omitempty"`
	Description string `json:"description,omitempty"`

	// Extensions of VS Code and yaml-language-server.
	Markdown       string `json:"markdownDescription,omitempty"`
	PatternMessage string `json:"patternErrorMessage,omitempty"`
	DoNotSuggest   bool   `json:"doNotSuggest,omitempty"`

	Type      string   `json:"type,omitempty"`
	Const     string   `json:"const,omitempty"`
	Enum      []string `json:"enum,omitempty"`
	Examples  []string `json:"examples,omitempty"`
	Pattern   string   `json:"pattern,omitempty"`
	MinLength int      `json:"minLength,omitempty"`
	MaxLength *int     `json:"maxLength,omitempty"`
	Minimum   *int     `json:"minimum,omitempty"`
	Maximum   *int     `json:"maximum,omitempty"`

	// Items is one *Schema for all items, or a []*Schema for the first ones.
	Items    any `json:"items,omitempty"`
	MinItems int `json:"minItems,omitempty"`

	Required          []string           `json:"required,omitempty"`
	Properties        map[string]*Schema `json:"properties,omitempty"`
	PatternProperties map[string]*Schema `json:"patternProperties,omitempty"`
	PropertyNames     *Schema            `json:"propertyNames,omitempty"`
	// AdditionalProperties is a *Schema or false.
	AdditionalProperties any `json:"additionalProperties,omitempty"`

	AllOf []*Schema `json:"allOf,omitempty"`
	AnyOf []*Schema `json:"anyOf,omitempty"`
	Not   *Schema   `json:"not,omitempty"`
	If    *Schema   `json:"if,omitempty"`
	Then  *Schema   `json:"then,omitempty"`

	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

// Options say which templates a schema is for.
type Options struct {
	// NoTags is for templates without short-form tags, such as those in JSON. An editor drops a tag
	// before it validates, so a schema that allows for tags must take Kind: HOOKS for Kind: !Ref HOOKS.
	NoTags bool
}

// Names of the definitions that all types share.
const (
	resourcesName = "resources"
	resourceName  = "resource"
	functionName  = "function"
	computedName  = "computed"
	unsetName     = "unset"
)

// builder collects the definitions of one schema.
type builder struct {
	Options
	definitions map[string]*Schema
	// page is the manual's page of the type that is being added.
	page string
}

// ForTemplates is the schema of a template. It judges the properties of the given types, and nothing else.
func ForTemplates(types []provider.Type, options Options) *Schema {
	b := &builder{Options: options, definitions: map[string]*Schema{
		resourcesName: resources(),
		functionName:  function(),
		computedName:  computed(options),
		unsetName:     anyOf(&Schema{Type: "null"}, &Schema{Type: "string", MaxLength: new(0)}),
	}}
	resource := &Schema{}
	var typeNames []*Schema
	for _, t := range types {
		b.page = pageOf(t)
		about := t.Summary() + ". See docs/" + b.page + "."
		typeNames = append(typeNames, &Schema{Const: t.Serves(), Description: about})
		resource.AllOf = append(resource.AllOf, b.resourceOf(t, about))
	}
	anyOtherType := &Schema{}
	resource.Properties = map[string]*Schema{"Type": anyOf(append(typeNames, anyOtherType)...)}
	b.definitions[resourceName] = resource

	return &Schema{
		Dialect:     "http://json-schema.org/draft-07/schema#",
		Comment:     "Printed by stackhand schema.",
		Properties:  map[string]*Schema{"Resources": ref(resourcesName)},
		Definitions: b.definitions,
	}
}

// resources is the Resources section, and the body of a loop in it.
func resources() *Schema {
	loop := &Schema{Items: []*Schema{{}, {}, ref(resourcesName)}} // identifier, collection, body
	return &Schema{
		PatternProperties:    map[string]*Schema{"^Fn::ForEach::": loop},
		AdditionalProperties: ref(resourceName),
	}
}

// resourceOf judges a resource if it has the type.
func (b *builder) resourceOf(t provider.Type, about string) *Schema {
	shape := t.Shape()
	shape.Member("ServiceToken").Required = true // by CloudFormation, which needs it to reach the decoder
	name := strings.TrimPrefix(t.Serves(), "Custom::")
	properties := b.value(name, shape, true)
	properties.Description = about
	return &Schema{
		If: &Schema{
			Type:       "object",
			Required:   []string{"Type"},
			Properties: map[string]*Schema{"Type": {Const: t.Serves()}},
			Not:        ref(functionName), // an Fn::Transform may bring the properties
		},
		Then: &Schema{Required: []string{"Properties"}, Properties: map[string]*Schema{"Properties": properties}},
	}
}

// function matches a map with a key that is resolved before a decoder sees it:
// an intrinsic function, a directive of Rain, or a name with a loop's identifier in it.
func function() *Schema {
	key := &Schema{Pattern: `^(Ref$|Fn::|Rain::)|[$&]\{`}
	return &Schema{Type: "object", Not: &Schema{PropertyNames: &Schema{Not: key, DoNotSuggest: true}}}
}

// computed matches what stands for a value that is known only on deployment.
func computed(options Options) *Schema {
	dynamicReferenceOrVariable := &Schema{Type: "string", Pattern: `\{\{resolve:|[$&]\{`}
	forms := []*Schema{ref(functionName), dynamicReferenceOrVariable}
	if options.NoTags {
		return anyOf(forms...)
	}
	// What is left of !Ref, !GetAtt, !ImportValue and !Rain::Include.
	nameOrPath := &Schema{Type: "string", Pattern: `^([\w:.-]+|[\w./-]+)$`}
	// Of !If, !Join, !FindInMap and the like. None of them begins with a plain map, as a list of objects does.
	notPlainMap := anyOf(&Schema{Not: &Schema{Type: "object"}}, ref(functionName))
	arguments := &Schema{Type: "array", MinItems: 2, Items: []*Schema{notPlainMap}}
	// Of !Transform.
	macro := &Schema{
		Type:          "object",
		Required:      []string{"Name"},
		PropertyNames: &Schema{Pattern: `^(Name|Parameters)$`, DoNotSuggest: true},
	}
	return anyOf(append(forms, nameOrPath, arguments, macro)...)
}

// object defines an object's members and the rules among them, and refers to that.
func (b *builder) object(name string, shape *props.Shape) *Schema {
	s := &Schema{Type: "object", Properties: map[string]*Schema{}, AdditionalProperties: false}
	for _, m := range shape.Members {
		member := b.value(name+"."+m.Name, &m.Shape, m.Required)
		member.Markdown = hover(m, b.page)
		member.Description = plainText.Replace(member.Markdown)
		s.Properties[m.Name] = member
		if m.Required {
			s.Required = append(s.Required, m.Name)
		}
	}
	for _, group := range shape.AtLeastOne {
		s.AllOf = append(s.AllOf, atLeastOne(group))
	}
	for _, group := range shape.AtMostOne {
		s.AllOf = append(s.AllOf, atMostOne(group)...)
	}
	b.definitions[name] = s
	return ref(name)
}

func atLeastOne(names []string) *Schema {
	s := &Schema{}
	for _, name := range names {
		s.AnyOf = append(s.AnyOf, &Schema{
			Required:   []string{name},
			Properties: map[string]*Schema{name: {Not: ref(unsetName)}},
		})
	}
	return s
}

// atMostOne forbids each pair, unless one of the two is unset or may resolve to AWS::NoValue.
func atMostOne(names []string) []*Schema {
	surelySet := &Schema{Not: anyOf(ref(unsetName), ref(computedName))}
	var rules []*Schema
	for i, first := range names {
		for _, second := range names[i+1:] {
			rules = append(rules, &Schema{Not: &Schema{
				Required:   []string{first, second},
				Properties: map[string]*Schema{first: surelySet, second: surelySet},
			}})
		}
	}
	return rules
}

func ref(name string) *Schema { return &Schema{Ref: "#/definitions/" + name} }

func anyOf(forms ...*Schema) *Schema { return &Schema{AnyOf: forms} }
