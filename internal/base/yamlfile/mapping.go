package yamlfile

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Mapping is a map as the AWS CLI and SAM read it. Of a repeated key, the last value counts.
// A map's own keys win over merged ones, and of a list of merged maps the earlier win.
type Mapping struct {
	Entries []Entry
	// Repeats are the keys that replace an earlier one of the same map.
	Repeats []Repeat
	// MergeLines are the lines of the merge keys.
	MergeLines []int

	positions map[string]int // in Entries
}

// Entry is a key, the line at which it is written, and its value.
type Entry struct {
	Key   string
	Line  int
	Value *yaml.Node
}

// Repeat is a key that is written again at Line.
type Repeat struct {
	Key             string
	Line, FirstLine int
	// Dropped is the value that the key had until then.
	Dropped *yaml.Node
}

// ReadMapping reads a mapping node that came from Documents.
func ReadMapping(node *yaml.Node) (Mapping, error) {
	m := Mapping{positions: map[string]int{}}
	err := m.add(node)
	return m, err
}

// Get returns the value of a key, or nil.
func (m *Mapping) Get(key string) *yaml.Node {
	i, found := m.positions[key]
	if !found {
		return nil
	}
	return m.Entries[i].Value
}

// Target is the node for which an alias stands, or else the node itself.
func Target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// add puts the keys of node over those that are there.
func (m *Mapping) add(node *yaml.Node) error {
	own := make([]Entry, 0, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key := Target(pair[0])
		entry := Entry{Key: key.Value, Line: pair[0].Line, Value: pair[1]}
		if key.Kind != yaml.ScalarNode {
			return &Error{Line: entry.Line, Message: "a key must be text; put a value that begins with {{ in quotes"}
		}
		if key.ShortTag() != "!!merge" {
			own = append(own, entry)
			continue
		}
		if err := m.merge(entry); err != nil {
			return err
		}
	}
	firstLines := map[string]int{}
	latest := map[string]*yaml.Node{}
	for _, entry := range own {
		first, repeated := firstLines[entry.Key]
		if repeated {
			repeat := Repeat{Key: entry.Key, Line: entry.Line, FirstLine: first, Dropped: latest[entry.Key]}
			m.Repeats = append(m.Repeats, repeat)
		} else {
			firstLines[entry.Key] = entry.Line
		}
		latest[entry.Key] = entry.Value
		m.set(entry)
	}
	return nil
}

func (m *Mapping) merge(entry Entry) error {
	m.MergeLines = append(m.MergeLines, entry.Line)
	value := Target(entry.Value)
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range slices.Backward(sources) {
		if Target(source).Kind != yaml.MappingNode {
			return &Error{Line: entry.Line, Message: "the merge key << takes a map, or a list of maps"}
		}
		if err := m.add(Target(source)); err != nil {
			return err
		}
	}
	return nil
}

func (m *Mapping) set(entry Entry) {
	i, found := m.positions[entry.Key]
	if found {
		m.Entries[i] = entry
		return
	}
	m.positions[entry.Key] = len(m.Entries)
	m.Entries = append(m.Entries, entry)
}
