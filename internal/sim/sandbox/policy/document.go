// Package policy reads IAM policy documents and judges calls by them. It uses no
// code of the functions, so that it cannot share a mistake with them.
package policy

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Document is a policy document.
type Document struct {
	Version   string `json:",omitempty"`
	ID        string `json:"Id,omitempty"`
	Statement OneOrMany[Statement]
}

// Statement is one statement of a document. IAM writes the members in this order.
type Statement struct {
	Sid          string                        `json:",omitempty"`
	Effect       string                        `json:",omitempty"`
	Principal    map[string]Strings            `json:",omitempty"`
	NotPrincipal map[string]Strings            `json:",omitempty"`
	Action       Strings                       `json:",omitempty"`
	NotAction    Strings                       `json:",omitempty"`
	Resource     Strings                       `json:",omitempty"`
	NotResource  Strings                       `json:",omitempty"`
	Condition    map[string]map[string]Strings `json:",omitempty"`
}

// Decode reads a document, and refuses members that it does not know.
func Decode(text []byte) (Document, error) {
	var document Document
	err := decodeStrictly(text, &document)
	return document, err
}

func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// OneOrMany is a list whose only item may be written without brackets.
type OneOrMany[T any] []T

// UnmarshalJSON reads either form.
func (l *OneOrMany[T]) UnmarshalJSON(raw []byte) error {
	if raw[0] != '[' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	return decodeStrictly(raw, (*[]T)(l))
}

// Strings is a list of scalars.
type Strings []string

// UnmarshalJSON reads one scalar or a list of them.
func (s *Strings) UnmarshalJSON(raw []byte) error {
	var items OneOrMany[json.RawMessage]
	if err := items.UnmarshalJSON(raw); err != nil {
		return err
	}
	for _, item := range items {
		text := string(item)
		_ = json.Unmarshal(item, &text) // a number or boolean stays as written
		*s = append(*s, text)
	}
	return nil
}

// MarshalJSON writes the list as IAM returns it: one item bare, and several in another order.
func (s Strings) MarshalJSON() ([]byte, error) {
	if len(s) == 1 {
		return json.Marshal(s[0])
	}
	reordered := slices.Sorted(slices.Values(s))
	slices.Reverse(reordered)
	return json.Marshal(reordered)
}
