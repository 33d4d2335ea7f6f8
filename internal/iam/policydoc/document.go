// Package policydoc reads, writes and compares IAM policy documents.
package policydoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/props"
)

// Document is an IAM policy document.
type Document struct {
	Version   string `json:",omitempty"`
	ID        string `json:"Id,omitempty"`
	Statement []Statement
}

// Statement is one statement of a Document.
type Statement struct {
	Sid          string `json:",omitempty"`
	Effect       string
	Principal    map[string]List            `json:",omitempty"`
	NotPrincipal map[string]List            `json:",omitempty"`
	Action       List                       `json:",omitempty"`
	NotAction    List                       `json:",omitempty"`
	Resource     List                       `json:",omitempty"`
	NotResource  List                       `json:",omitempty"`
	Condition    map[string]map[string]List `json:",omitempty"`
}

// List is a set of strings in a document.
type List []string

// MarshalJSON writes a list of one as a string, which spares the size limit.
func (l List) MarshalJSON() ([]byte, error) {
	if len(l) == 1 {
		return CompactJSON(l[0]), nil
	}
	return CompactJSON(append([]string{}, l...)), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (l *List) UnmarshalJSON(raw []byte) error {
	if !bytes.HasPrefix(raw, []byte("[")) {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	return json.Unmarshal(raw, (*[]string)(l))
}

// The versions of the policy language.
const (
	CurrentLanguage = "2012-10-17"
	defaultLanguage = "2008-10-17"
)

// CompactJSON encodes a value without white space or HTML escapes.
func CompactJSON(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // strings always encode
	return bytes.TrimSpace(b.Bytes())
}

// String is the document as it is sent. IAM takes no character past U+00FF,
// so those are escaped.
func (d Document) String() string {
	var b strings.Builder
	for _, r := range string(CompactJSON(d)) {
		if r <= unicode.MaxLatin1 {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// Size is the length that IAM holds against its limits: white space is free.
func (d Document) Size() int {
	size := 0
	for _, r := range d.String() {
		if !unicode.IsSpace(r) {
			size++
		}
	}
	return size
}

// Equal reports whether two documents mean the same in a partition.
func (d Document) Equal(other Document, partition string) bool {
	return slices.Equal(d.Meaning(partition), other.Meaning(partition))
}

// Meaning is the document as a sorted set of parts, each in one spelling. IAM
// reorders lists, unwraps lists of one and turns an account id into its root
// ARN, and it ignores the case of actions and condition keys.
func (d Document) Meaning(partition string) []string {
	parts := []string{"Version " + cmp.Or(d.Version, defaultLanguage)}
	if d.ID != "" {
		parts = append(parts, "Id "+d.ID)
	}
	for _, s := range d.Statement {
		parts = append(parts, string(CompactJSON(s.inOneSpelling(partition))))
	}
	return lists.SortedSet(parts)
}

// inOneSpelling is the form that all statements of the same meaning share. Fingerprints
// in users' accounts are digests of it, so it must not change.
func (s Statement) inOneSpelling(partition string) Statement {
	s.Action = lists.SortedSetBy(s.Action, strings.ToLower)
	s.NotAction = lists.SortedSetBy(s.NotAction, strings.ToLower)
	s.Resource = lists.SortedSet(s.Resource)
	s.NotResource = lists.SortedSet(s.NotResource)
	s.Principal = principals(s.Principal, partition)
	s.NotPrincipal = principals(s.NotPrincipal, partition)

	conditions := map[string]map[string]List{}
	for operator, tests := range s.Condition {
		conditions[operator] = map[string]List{}
		for key, values := range tests {
			conditions[operator][strings.ToLower(key)] = lists.SortedSet(values)
		}
	}
	s.Condition = conditions
	return s
}

// principals sorts the names of each kind, and writes an account id as its root ARN.
func principals(byKind map[string]List, partition string) map[string]List {
	spelled := map[string]List{}
	for kind, names := range byKind {
		spelled[kind] = lists.SortedSetBy(names, func(name string) string {
			if kind == "AWS" && props.AccountID.Matches(name) {
				return "arn:" + partition + ":iam::" + name + ":root"
			}
			return name
		})
	}
	return spelled
}
