package provider

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/record"
)

// SecretPrefix begins the digest that a record has in place of a secret property.
const SecretPrefix = "sha256:"

// recordCallLimit bounds a call about the record, so that most of the
// ServiceTimeout is left for the work when the bucket does not answer.
func recordCallLimit(timeout time.Duration) time.Duration {
	return min(max(timeout/10, time.Second), 8*time.Second)
}

// forRecord is the event without its reply URL and its secrets.
func (e Event) forRecord(secrets []string, now time.Time) record.Event {
	// Each delivery of a request has the same reply URL, and no other request has, whatever its id.
	id := e.RequestID + "/" + stored.HexDigest(e.ResponseURL, 4)
	recorded := record.Event{
		Request:    record.Request{ID: id, Signed: e.signed(), Received: now},
		Kind:       e.RequestType,
		Type:       e.ResourceType,
		PhysicalID: e.PhysicalResourceID,
		Properties: e.withoutSecrets(e.ResourceProperties, secrets),
		Digest:     e.digest(e.ResourceProperties),
		CallLimit:  recordCallLimit(e.ServiceTimeout()),
	}
	if recorded.Signed.After(now.Add(record.MaxSkew)) { // it would outrank every real request
		recorded.Signed = time.Time{}
	}
	if e.OldResourceProperties != nil {
		recorded.OldDigest = e.digest(e.OldResourceProperties)
	}
	return recorded
}

// digest is the same for JSON that differs only in spacing and the order of members.
// The stack's id salts it, so that equal secrets in two stacks do not show as equal.
func (e Event) digest(raw json.RawMessage) string {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&value)          // properties that are absent are null
	canonical, _ := json.Marshal(value) // it came from JSON
	return stored.HexDigest(e.StackID+string(canonical), 16)
}

// secretDigest stands for a secret. JSON that is given as a string has the digest of that JSON,
// so that a drift check can compare it with what a service returns.
func (e Event) secretDigest(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && json.Valid([]byte(text)) {
		value = json.RawMessage(text)
	}
	return SecretPrefix + e.digest(value)
}

func (e Event) withoutSecrets(properties json.RawMessage, secrets []string) json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(properties, &members) // anything but an object is refused, and so never accepted
	for _, name := range secrets {
		if members[name] != nil {
			members[name], _ = json.Marshal(e.secretDigest(members[name]))
		}
	}
	redacted, _ := json.Marshal(members) // it came from JSON
	return redacted
}
