package stored

import (
	"bytes"
	"encoding/json"
)

// Carry keeps unknown members at any depth. raw is JSON as it was read, known is
// what this release understood of it, encoded again, and next is known after a
// change. The result is next with the members that raw has and known lacks. An
// item of a list keeps them if it is unchanged, or if it has the same "id".
func Carry(raw, known, next json.RawMessage) json.RawMessage {
	if bytes.Equal(known, next) && raw != nil {
		return raw
	}
	var rawMembers, knownMembers, members Extra
	if json.Unmarshal(raw, &rawMembers) == nil && json.Unmarshal(known, &knownMembers) == nil && json.Unmarshal(next, &members) == nil && members != nil {
		for name, value := range rawMembers {
			if knownMembers[name] == nil && members[name] == nil {
				members[name] = value
			} else if members[name] != nil {
				members[name] = Carry(value, knownMembers[name], members[name])
			}
		}
		next, _ = json.Marshal(members) // it came from JSON
		return next
	}
	var rawItems, knownItems, items []json.RawMessage
	if json.Unmarshal(raw, &rawItems) != nil || json.Unmarshal(known, &knownItems) != nil || json.Unmarshal(next, &items) != nil || len(rawItems) != len(knownItems) {
		return next
	}
	for i, item := range items {
		for j, before := range knownItems {
			if bytes.Equal(before, item) || idOf(item) != "" && idOf(item) == idOf(before) {
				items[i] = Carry(rawItems[j], before, item)
			}
		}
	}
	next, _ = json.Marshal(items)
	return next
}

func idOf(item json.RawMessage) string {
	var identified struct{ ID string }
	_ = json.Unmarshal(item, &identified) // most items have none
	return identified.ID
}
