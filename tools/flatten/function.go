package flatten

import (
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// passedThrough are the properties that SAM hands to AWS::Lambda::Function as they are.
var passedThrough = []string{
	"Architectures", "Description", "Environment", "EphemeralStorage", "FunctionName", "Handler", "KmsKeyArn",
	"LoggingConfig", "MemorySize", "ReservedConcurrentExecutions", "Role", "Runtime", "Timeout", "VpcConfig",
}

// rewriteFunction rewrites an AWS::Serverless::Function in place.
func rewriteFunction(resource, globals *yaml.Node, code Code) error {
	properties := merge(globals, get(resource, "Properties"))
	for key := range entries(properties) {
		if key.Value != "CodeUri" && !slices.Contains(passedThrough, key.Value) {
			return unsupported(key, "the function property "+key.Value)
		}
	}
	if get(properties, "Role") == nil {
		return unsupported(resource, "a function without a Role")
	}
	folder, name := path.Split(scalar(properties, "CodeUri"))
	if folder != "functions/" {
		return unsupported(resource, "a CodeUri other than functions/<name>")
	}
	key, err := code.key(name)
	if err != nil {
		return err
	}

	location := mapping()
	bucket := "${" + BucketParameter + "}-${AWS::Region}"
	set(location, "S3Bucket", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!Sub", Value: bucket})
	set(location, "S3Key", text(key))
	remove(properties, "CodeUri")
	set(properties, "Code", location)
	set(resource, "Type", text("AWS::Lambda::Function"))
	set(resource, "Properties", properties)

	if metadata := get(resource, "Metadata"); metadata != nil {
		remove(metadata, "BuildMethod", "BuildProperties")
		if len(metadata.Content) == 0 {
			remove(resource, "Metadata")
		}
	}
	return nil
}

// merge follows SAM's rules for Globals: maps are merged, lists are joined, and
// anything else is replaced. It changes neither argument.
func merge(global, own *yaml.Node) *yaml.Node {
	if own == nil {
		return global
	}
	if global == nil || !mergeable(global, own) {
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

// mergeable reports whether both are plain maps, or both plain lists.
func mergeable(global, own *yaml.Node) bool {
	if global.Kind != own.Kind || own.Kind == yaml.ScalarNode {
		return false
	}
	return !isIntrinsic(global) && !isIntrinsic(own)
}

// isIntrinsic recognises an intrinsic function, in its long or its short form.
func isIntrinsic(n *yaml.Node) bool {
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 {
		if name := n.Content[0].Value; name == "Ref" || strings.HasPrefix(name, "Fn::") {
			return true
		}
	}
	return !strings.HasPrefix(n.Tag, "!!")
}
