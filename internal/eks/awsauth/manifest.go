package awsauth

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
	"github.com/stackhand/stackhand/internal/props"
)

// manifest is a Kubernetes object, or a list of them, as kubectl prints it. It is read without the library's
// Decode, which compares every key of a map with every other and names Go's types in its errors.
type manifest struct {
	Kind     string
	Metadata manifestMetadata
	Data     map[string]*yaml.Node
	Items    []manifest
	Rest     map[string]*yaml.Node
}

type manifestMetadata struct {
	Name        string
	Namespace   string
	Annotations map[string]string
}

func readManifest(node *yaml.Node) (manifest, error) {
	entries, err := entriesOf(node, "an object")
	if err != nil {
		return manifest{}, err
	}
	m := manifest{Rest: map[string]*yaml.Node{}}
	for _, entry := range entries {
		switch entry.Key {
		case "kind":
			m.Kind, err = textOf(entry)
		case "metadata":
			m.Metadata, err = readMetadata(entry.Value)
		case "data":
			m.Data, err = readData(entry.Value)
		case "items":
			m.Items, err = readItems(entry.Value)
		default:
			m.Rest[entry.Key] = entry.Value
		}
		if err != nil {
			return manifest{}, err
		}
	}
	return m, nil
}

func readMetadata(node *yaml.Node) (manifestMetadata, error) {
	var metadata manifestMetadata
	entries, err := entriesOf(node, "metadata")
	if err != nil {
		return metadata, err
	}
	for _, entry := range entries {
		switch entry.Key {
		case "name":
			metadata.Name, err = textOf(entry)
		case "namespace":
			metadata.Namespace, err = textOf(entry)
		case "annotations":
			metadata.Annotations, err = readAnnotations(entry.Value)
		}
		if err != nil {
			return metadata, err
		}
	}
	return metadata, nil
}

func readAnnotations(node *yaml.Node) (map[string]string, error) {
	entries, err := entriesOf(node, "annotations")
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{}
	for _, entry := range entries {
		annotations[entry.Key], err = textOf(entry)
		if err != nil {
			return nil, err
		}
	}
	return annotations, nil
}

func readData(node *yaml.Node) (map[string]*yaml.Node, error) {
	entries, err := entriesOf(node, "data")
	if err != nil {
		return nil, err
	}
	data := map[string]*yaml.Node{}
	for _, entry := range entries {
		data[entry.Key] = entry.Value
	}
	return data, nil
}

func readItems(node *yaml.Node) ([]manifest, error) {
	node = yamlfile.Target(node)
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		return nil, fmt.Errorf("line %d: items must be a list", node.Line)
	}
	var items []manifest
	for _, child := range node.Content {
		item, err := readManifest(child)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// entriesOf takes null for an empty map, and refuses a repeated key.
func entriesOf(node *yaml.Node, what string) ([]yamlfile.Entry, error) {
	node = yamlfile.Target(node)
	if isNull(node) {
		return nil, nil
	}
	if node.Kind != yaml.MappingNode {
		return nil, fmt.Errorf("line %d: %s must be a map", node.Line, what)
	}
	mapping, err := yamlfile.ReadMapping(node)
	if err != nil {
		return nil, err
	}
	if len(mapping.Repeats) > 0 {
		repeat := mapping.Repeats[0]
		return nil, fmt.Errorf("line %d: the key %s is also at line %d",
			repeat.Line, props.Quote(repeat.Key), repeat.FirstLine)
	}
	return mapping.Entries, nil
}

func textOf(entry yamlfile.Entry) (string, error) {
	node := yamlfile.Target(entry.Value)
	if node.Kind != yaml.ScalarNode {
		return "", fmt.Errorf("line %d: %s must be a string", entry.Line, props.Quote(entry.Key))
	}
	if isNull(node) {
		return "", nil
	}
	return node.Value, nil
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
