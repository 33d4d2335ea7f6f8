package flatten

import (
	"iter"
	"slices"

	"go.yaml.in/yaml/v3"
)

func text(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

func flowList(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: items}
}

// entries ranges over a map. Anything else has none.
func entries(n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if n == nil || n.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i < len(n.Content); i += 2 { // keys and values alternate
			if !yield(n.Content[i], n.Content[i+1]) {
				return
			}
		}
	}
}

// index is the position of a key in a map's Content, or -1.
func index(n *yaml.Node, name string) int {
	i := 0
	for key := range entries(n) {
		if key.Value == name {
			return i
		}
		i += 2
	}
	return -1
}

// get follows keys down through maps, and returns nil if one is missing.
func get(n *yaml.Node, path ...string) *yaml.Node {
	for _, name := range path {
		i := index(n, name)
		if i < 0 {
			return nil
		}
		n = n.Content[i+1]
	}
	return n
}

func scalar(n *yaml.Node, path ...string) string {
	n = get(n, path...)
	if n == nil {
		return ""
	}
	return n.Value
}

func set(n *yaml.Node, name string, value *yaml.Node) {
	if i := index(n, name); i >= 0 {
		n.Content[i+1] = value
		return
	}
	n.Content = append(n.Content, text(name), value)
}

func remove(n *yaml.Node, names ...string) {
	for _, name := range names {
		if i := index(n, name); i >= 0 {
			n.Content = slices.Delete(n.Content, i, i+2)
		}
	}
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}
