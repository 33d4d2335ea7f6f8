// Package props reads a custom resource's properties into typed values.
//
// A resource describes its properties by reading them: each name it asks for
// becomes a known one, each conversion that fails records a fault and yields
// the zero value, and whatever nobody asked for is reported as unknown. So one
// pass finds every fault, and a Delete can still use the parts that were valid.
// Describe runs the same code to learn what it reads, for the schema and the manual.
package props

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Fault is one thing wrong with one property.
type Fault struct {
	Path    string // such as Mappings[2].Arn
	Message string
	// Example is a text of the form that the property needs, if the fault is about its form.
	Example string `json:"-"`
}

func (f Fault) String() string {
	if f.Path == "" {
		return "the properties " + f.Message
	}
	return f.Path + ": " + f.Message
}

// Unknown begins the message of a fault about a name that nobody asked for.
const Unknown = "is not a known property"

// Faults is everything wrong with a set of properties.
type Faults []Fault

func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return "invalid properties: " + strings.Join(lines, "; ")
}

// Decode hands the JSON object in raw to read, and returns its result together
// with the faults. The result is partial when there are any.
func Decode[P any](raw json.RawMessage, read func(*Object) P) (P, Faults) {
	return DecodeValue(raw, func(v Value) P {
		o := v.open()
		defer o.reportUnknown()
		return read(o)
	})
}

// DecodeValue is Decode for JSON of any shape.
func DecodeValue[P any](raw json.RawMessage, read func(Value) P) (P, Faults) {
	var faults Faults
	p := read(Value{raw: raw, faults: &faults})
	return p, faults
}

// Names lists the top-level properties that read knows.
func Names[P any](read func(*Object) P) []string {
	o := Value{faults: new(Faults)}.open()
	read(o)
	return o.known
}

// Object is a JSON object whose members are being read.
type Object struct {
	self    Value
	members map[string]json.RawMessage
	known   []string
}

// Get returns an optional member.
func (o *Object) Get(name string) Value {
	if !slices.Contains(o.known, name) {
		o.known = append(o.known, name)
	}
	return o.member(name)
}

// Require returns a member that must be set.
func (o *Object) Require(name string) Value {
	v := o.Get(name)
	o.self.shape.noteRequired(name)
	if !v.IsSet() {
		v.Failf("is required")
	}
	return v
}

// OneOf records a fault unless exactly one of the named members is set.
func (o *Object) OneOf(names ...string) {
	o.AtLeastOneOf(names...)
	o.AtMostOneOf(names...)
}

// AtLeastOneOf records a fault if none of the named members is set.
func (o *Object) AtLeastOneOf(names ...string) {
	o.self.shape.noteAtLeastOne(names)
	if len(o.setAmong(names)) == 0 {
		o.self.Failf("must have one of %s", strings.Join(names, ", "))
	}
}

// AtMostOneOf records a fault if several of the named members are set.
func (o *Object) AtMostOneOf(names ...string) {
	o.self.shape.noteAtMostOne(names)
	if set := o.setAmong(names); len(set) > 1 {
		o.Get(set[1]).Failf("cannot be used together with %s", set[0])
	}
}

// setAmong returns the names whose members are set.
func (o *Object) setAmong(names []string) []string {
	var set []string
	for _, name := range names {
		if o.Get(name).IsSet() {
			set = append(set, name)
		}
	}
	return set
}

func (o *Object) member(name string) Value {
	path := name
	if o.self.path != "" {
		path = o.self.path + "." + name
	}
	return Value{
		path:     path,
		raw:      o.members[name],
		faults:   o.self.faults,
		shape:    o.self.shape.noteMember(name),
		seemsSet: o.self.seemsSet,
	}
}

func (o *Object) reportUnknown() {
	for _, name := range slices.Sorted(maps.Keys(o.members)) {
		if !slices.Contains(o.known, name) {
			o.member(name).Failf("%s; %s", Unknown, Suggest(name, o.known))
		}
	}
}
