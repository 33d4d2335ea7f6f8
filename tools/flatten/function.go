package flatten

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// unchanged are the properties that SAM hands to AWS::Lambda::Function as they are.
var unchanged = []string{
	"Architectures", "Description", "Environment", "EphemeralStorage", "FunctionName", "Handler", "KmsKeyArn",
	"LoggingConfig", "MemorySize", "ReservedConcurrentExecutions", "Role", "Runtime", "Timeout", "VpcConfig",
}

// function rewrites an AWS::Serverless::Function in place.
func function(resource, globals *yaml.Node, code Code) error {
	properties := merge(globals, get(resource, "Properties"))
	for key := range entries(properties) {
		if key.Value != "CodeUri" && !slices.Contains(unchanged, key.Value) {
			return unknown(key, "the function property "+key.Value)
		}
	}
	if get(properties, "Role") == nil {
		return unknown(resource, "a function without a Role")
	}
	folder, name := path.Split(scalar(properties, "CodeUri"))
	if folder != "functions/" {
		return unknown(resource, "a CodeUri other than functions/<name>")
	}
	key, err := code.key(name)
	if err != nil {
		return err
	}

	location := mapping()
	set(location, "S3Bucket", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!Sub", Value: "${" + BucketParameter + "}-${AWS::Region}"})
	set(location, "S3Key", text(key))
	remove(properties, "CodeUri")
	set(properties, "Code", location)
	set(resource, "Type", text("AWS::Lambda::Function"))
	set(resource, "Properties", properties)

	if metadata := get(resource, "Metadata"); metadata != nil {
		if remove(metadata, "BuildMethod", "BuildProperties"); len(metadata.Content) == 0 {
			remove(resource, "Metadata")
		}
	}
	return nil
}

// merge follows SAM's rules for Globals: maps are merged, lists are joined, and
// anything else is replaced. It changes neither argument.
func merge(global, own *yaml.Node) *yaml.Node {
	switch {
	case own == nil:
		return global
	case global == nil || global.Kind != own.Kind || own.Kind == yaml.ScalarNode || intrinsic(global) || intrinsic(own):
		return own
	}
	merged := *own
	if own.Kind == yaml.SequenceNode {
		merged.Content = slices.Concat(global.Content, own.Content)
		return &merged
	}
	merged.Content = slices.Clone(own.Content)
	for key, value := range entries(global) {
		if get(own, key.Value) == nil {
			merged.Content = append(merged.Content, key, value)
		} else {
			set(&merged, key.Value, merge(value, get(own, key.Value)))
		}
	}
	return &merged
}

func intrinsic(n *yaml.Node) bool {
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 {
		if name := n.Content[0].Value; name == "Ref" || strings.HasPrefix(name, "Fn::") {
			return true
		}
	}
	return !strings.HasPrefix(n.Tag, "!!")
}
