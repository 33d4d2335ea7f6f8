package stored

import (
	"bytes"
	"cmp"
	"encoding/json"
)

// Original remembers the JSON that a value was decoded from, so that the members
// which its type has no field for survive when it is encoded again. The zero
// Original has no such members.
type Original struct {
	raw, known json.RawMessage
}

// Decode is json.Unmarshal, and remembers what value cannot hold.
func (o *Original) Decode(raw []byte, value any) error {
	if err := json.Unmarshal(raw, value); err != nil {
		return err
	}
	known, err := json.Marshal(value)
	if err != nil {
		return err
	}
	*o = Original{}
	if !bytes.Equal(raw, known) {
		*o = Original{raw: bytes.Clone(raw), known: known}
	}
	return nil
}

// Encode is json.Marshal, with the unknown members put back.
func (o Original) Encode(value any) ([]byte, error) {
	next, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return Carry(o.raw, o.known, next), nil
}

// Carry keeps unknown members at any depth. raw is JSON as it was read, known is
// what this release understood of it, encoded again, and next is known after a
// change. The result is next with the members that raw has and known lacks.
//
// An item of a list keeps them if it is unchanged or has the same identity, which
// is its "owner" or, if it has none, its "id".
func Carry(raw, known, next json.RawMessage) json.RawMessage {
	switch {
	case len(raw) == 0, bytes.Equal(raw, known): // nothing is unknown
		return next
	case bytes.Equal(known, next): // nothing has changed
		return raw
	case bytes.HasPrefix(next, []byte("{")):
		return carryMembers(raw, known, next)
	case bytes.HasPrefix(next, []byte("[")):
		return carryItems(raw, known, next)
	}
	return next
}

func carryMembers(raw, known, next json.RawMessage) json.RawMessage {
	rawMembers := membersOf(raw)
	knownMembers := membersOf(known)
	members := membersOf(next)
	if knownMembers == nil || members == nil {
		return next
	}
	for name, value := range rawMembers {
		switch {
		case members[name] != nil:
			members[name] = Carry(value, knownMembers[name], members[name])
		case knownMembers[name] == nil:
			members[name] = value
		}
	}
	carried, _ := json.Marshal(members) // it came from JSON
	return carried
}

func carryItems(raw, known, next json.RawMessage) json.RawMessage {
	rawItems := itemsOf(raw)
	knownItems := itemsOf(known)
	items := itemsOf(next)
	if len(rawItems) != len(knownItems) {
		return next
	}
	byContent := map[string]int{}
	byIdentity := map[string]int{}
	for i, item := range knownItems {
		byContent[string(item)] = i
		if identity := identityOf(item); identity != "" {
			byIdentity[identity] = i
		}
	}
	for i, item := range items {
		earlier, found := byContent[string(item)]
		if !found {
			earlier, found = byIdentity[identityOf(item)]
		}
		if found {
			items[i] = Carry(rawItems[earlier], knownItems[earlier], item)
		}
	}
	carried, _ := json.Marshal(items) // it came from JSON
	return carried
}

// membersOf returns nil for anything but an object.
func membersOf(object json.RawMessage) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members)
	return members
}

// itemsOf returns nil for anything but a list.
func itemsOf(list json.RawMessage) []json.RawMessage {
	var items []json.RawMessage
	_ = json.Unmarshal(list, &items)
	return items
}

// identityOf prefers the owner, since the "id" of a claim on a row is a logical
// id, which many stacks share.
func identityOf(item json.RawMessage) string {
	var names struct{ Owner, ID string }
	_ = json.Unmarshal(item, &names) // most items have neither
	return cmp.Or(names.Owner, names.ID)
}
