// Package flatten turns template.yaml into a template without a transform,
// which is what a service-managed stack set can deploy.
package flatten

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Paths from the top of the repository.
const (
	Source    = "template.yaml"
	Generated = "templates/stacksets/provider.yaml"
)

// BucketParameter is the one parameter that is added.
const BucketParameter = "CodeBucketPrefix"

// BucketPattern matches its values, and leaves room in a bucket's name for any Region.
const BucketPattern = "[a-z0-9][a-z0-9-]{0,46}"

const header = `# Generated from template.yaml by make generate. Do not edit.
# Deploy the copy that make publish uploads, in which each S3Key is a hash of the code.
`

// Code is the zips that a template deploys. The zero value gives placeholders.
//
// The keys are written into the template and are not parameters, since an
// update that kept a parameter's previous value would pair new policies with old code.
type Code struct {
	Architecture string            // as Lambda names it
	Keys         map[string]string // by folder under functions/
}

func (c Code) key(function string) (string, error) {
	if c.Keys == nil {
		return "unpublished/" + function + ".zip", nil
	}
	if c.Keys[function] == "" {
		return "", fmt.Errorf("the function %s has not been built: run make build", function)
	}
	return c.Keys[function], nil
}

// Template does to source what the SAM transform would.
func Template(source []byte, code Code) ([]byte, error) {
	root, err := parseSource(source)
	if err != nil {
		return nil, err
	}
	if err := checkSupported(root); err != nil {
		return nil, err
	}
	for _, resource := range entries(get(root, "Resources")) {
		if scalar(resource, "Type") == "AWS::Serverless::Function" {
			if err := rewriteFunction(resource, get(root, "Globals", "Function"), code); err != nil {
				return nil, err
			}
		}
	}
	remove(root, "Transform", "Globals")
	addCodeParameters(get(root, "Parameters"), code)

	// Comments would count against the size of a request.
	walk(root, func(n *yaml.Node) {
		n.HeadComment = ""
		n.LineComment = ""
		n.FootComment = ""
	})
	return encode(header, root)
}

// Pinned is source, still a SAM template, in which Architecture can have only one value.
func Pinned(source []byte, architecture string) ([]byte, error) {
	root, err := parseSource(source)
	if err != nil {
		return nil, err
	}
	pinArchitecture(get(root, "Parameters"), architecture)
	return encode("", root)
}

func parseSource(source []byte) (*yaml.Node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(source, &document); err != nil {
		return nil, fmt.Errorf("%s is not YAML: %w", Source, err)
	}
	if len(document.Content) == 0 || get(document.Content[0], "Parameters", "Architecture") == nil {
		return nil, errors.New(Source + " has no parameter Architecture, " +
			"which ties the functions to their zips: declare it")
	}
	return document.Content[0], nil
}

func encode(comment string, root *yaml.Node) ([]byte, error) {
	out := bytes.NewBufferString(comment)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(root), encoder.Close())
	return out.Bytes(), err
}

// addCodeParameters adds the bucket's parameter, and pins Architecture to that of the code.
func addCodeParameters(declared *yaml.Node, code Code) {
	bucket := mapping()
	set(bucket, "Type", text("String"))
	set(bucket, "AllowedPattern", text(BucketPattern))
	set(bucket, "Description", text("The code is in the bucket <"+BucketParameter+">-<Region>."))
	set(declared, BucketParameter, bucket)

	if code.Architecture != "" {
		pinArchitecture(declared, code.Architecture)
	}
}

// pinArchitecture allows no other value, which would deploy and then fail to start.
func pinArchitecture(declared *yaml.Node, architecture string) {
	parameter := get(declared, "Architecture")
	set(parameter, "Default", text(architecture))
	set(parameter, "AllowedValues", flowList(text(architecture)))
}

// checkSupported finds what SAM would act on outside a function's properties.
func checkSupported(root *yaml.Node) error {
	var faults []error
	if transform := get(root, "Transform"); transform != nil && transform.Value != "AWS::Serverless-2016-10-31" {
		faults = append(faults, unsupported(transform, "a Transform other than AWS::Serverless-2016-10-31"))
	}
	for key := range entries(get(root, "Globals")) {
		if key.Value != "Function" {
			faults = append(faults, unsupported(key, "Globals."+key.Value))
		}
	}
	for _, resource := range entries(get(root, "Resources")) {
		kind := scalar(resource, "Type")
		if strings.HasPrefix(kind, "AWS::Serverless::") && kind != "AWS::Serverless::Function" {
			faults = append(faults, unsupported(resource, kind))
		}
		for _, attribute := range []string{"Connectors", "IgnoreGlobals"} {
			if n := get(resource, attribute); n != nil {
				faults = append(faults, unsupported(n, attribute))
			}
		}
	}
	walk(root, func(n *yaml.Node) {
		switch {
		case n.Kind == yaml.AliasNode:
			faults = append(faults, unsupported(n, "a YAML alias"))
		case n.Tag == "!Transform" || get(n, "Fn::Transform") != nil:
			faults = append(faults, unsupported(n, "Fn::Transform"))
		}
	})
	return errors.Join(faults...)
}

func unsupported(at *yaml.Node, what string) error {
	return fmt.Errorf("%s:%d: cannot write %s without the transform: "+
		"use plain CloudFormation, or teach it to tools/flatten", Source, at.Line, what)
}
