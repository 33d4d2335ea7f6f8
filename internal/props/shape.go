package props

import (
	"cmp"
	"slices"
)

// Kind is how a decoder reads a value.
type Kind int

// The kinds.
const (
	KindAny    Kind = iota // never looked into
	KindText               // a scalar, in one of Formats if there are any
	KindBool               // true or false
	KindInt                // from Lowest to Highest
	KindEnum               // one of Choices, in any letter case
	KindList               // a list of Item, or one Item
	KindMap                // Item, under keys that the user chooses
	KindObject             // Members, and no others
)

// Shape is what a decoder reads of a value. A decoder may check more than its shape says.
type Shape struct {
	Kind Kind
	// AsJSON says that the value is a map, which may also be given as a string of JSON.
	AsJSON bool
	// Example is what the decoder gave to Like.
	Example string

	Formats []Format
	Choices []string
	// Default is the choice that an unset value stands for, if any.
	Default         string
	Lowest, Highest int

	Item *Shape
	// KeyName and ValueName are set if a map may also be given as a list of objects with these members.
	KeyName, ValueName string

	// Members are in the order of their descriptions.
	Members []*Member
	// AtLeastOne and AtMostOne are groups of members of which so many must be set.
	AtLeastOne, AtMostOne [][]string

	docs Docs
}

// Member is a named part of an object.
type Member struct {
	Name     string
	Required bool
	// Doc is Markdown, with links that start from the docs folder.
	Doc string
	Shape
}

// Docs describe the members of an object, for editors and for the manual. A package-level
// Docs of constants is laid out by the linker, so it adds nothing to a function's start.
type Docs []struct{ Name, Text string }

// Document gives the descriptions of the object's members. Only Describe uses them.
func (o *Object) Document(docs Docs) {
	if shape := o.self.shape; shape != nil {
		shape.docs = append(shape.docs, docs...)
	}
}

// InThisCase is the object, for a rule that holds only in one branch of a decoder.
// Describe leaves such a rule out. Its members must be read from the object itself.
func (o *Object) InThisCase() *Object {
	branch := *o
	branch.self.shape = nil
	branch.known = slices.Clone(o.known)
	return &branch
}

// Describe finds out what a decoder reads by running it twice: as if no value were set, and as if every one were.
// In both runs every scalar is empty, and every list and map has one item.
func Describe[P any](read func(*Object) P) *Shape {
	shape := &Shape{}
	for _, seemsSet := range []bool{false, true} {
		root := Value{faults: new(Faults), shape: shape, seemsSet: seemsSet}
		root.Object(func(o *Object) { read(o) })
	}
	shape.attachDocs()
	return shape
}

// Member finds a member by name, or returns nil.
func (s *Shape) Member(name string) *Member {
	for _, m := range s.Members {
		if m.Name == name {
			return m
		}
	}
	return nil
}

// attachDocs gives each member, at any depth, the first description of its name.
func (s *Shape) attachDocs() {
	if s.Item != nil {
		s.Item.attachDocs()
	}
	position := map[string]int{}
	for i, doc := range s.docs {
		m := s.Member(doc.Name)
		if m == nil {
			panic("props: " + doc.Name + " has a description, but the decoder does not read it")
		}
		if m.Doc == "" {
			m.Doc = doc.Text
			position[m.Name] = i
		}
	}
	slices.SortStableFunc(s.Members, func(a, b *Member) int { return cmp.Compare(position[a.Name], position[b.Name]) })
	for _, m := range s.Members {
		m.attachDocs()
	}
}

// The methods below note what a decoder asks for. Outside Describe the shape is nil, and they do nothing.

func (s *Shape) noteMember(name string) *Shape {
	if s == nil {
		return nil
	}
	if s.Member(name) == nil {
		s.Members = append(s.Members, &Member{Name: name})
	}
	return &s.Member(name).Shape
}

func (s *Shape) noteRequired(name string) {
	if s != nil {
		s.Member(name).Required = true
	}
}

func (s *Shape) noteAtLeastOne(names []string) {
	if s != nil {
		s.AtLeastOne = withGroup(s.AtLeastOne, names)
	}
}

func (s *Shape) noteAtMostOne(names []string) {
	if s != nil {
		s.AtMostOne = withGroup(s.AtMostOne, names)
	}
}

func withGroup(groups [][]string, names []string) [][]string {
	if slices.ContainsFunc(groups, func(group []string) bool { return slices.Equal(group, names) }) {
		return groups
	}
	return append(groups, slices.Clone(names))
}

// noteText keeps a narrower kind, since each of them is read as text too.
func (s *Shape) noteText() {
	if s != nil && s.Kind == KindAny {
		s.Kind = KindText
	}
}

func (s *Shape) noteFormat(f Format) {
	if s != nil && !slices.Contains(s.Formats, f) {
		s.Kind = KindText
		s.Formats = append(s.Formats, f)
	}
}

func (s *Shape) noteInt(lowest, highest int) {
	if s != nil {
		s.Kind = KindInt
		s.Lowest = lowest
		s.Highest = highest
	}
}

func (s *Shape) noteEnum(choices []string, isSet bool) {
	if s == nil {
		return
	}
	s.Kind = KindEnum
	s.Choices = slices.Clone(choices)
	if !isSet {
		s.Default = choices[0]
	}
}

func (s *Shape) noteBool() {
	if s != nil {
		s.Kind = KindBool
	}
}

func (s *Shape) notePairs(keyName, valueName string) {
	if s != nil {
		s.KeyName = keyName
		s.ValueName = valueName
	}
}

func (s *Shape) noteJSON() {
	if s != nil {
		s.AsJSON = true
	}
}

func (s *Shape) noteExample(example string) {
	if s != nil {
		s.Example = example
	}
}

// describedItem is the one item that a list or a map has in Describe.
func (v Value) describedItem(kind Kind) Value {
	v.shape.Kind = kind
	if v.shape.Item == nil {
		v.shape.Item = &Shape{}
	}
	return Value{faults: v.faults, shape: v.shape.Item, seemsSet: v.seemsSet}
}
