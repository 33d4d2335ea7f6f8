package sandbox

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// The sandbox reads policy documents with code of its own, so that it cannot
// share a mistake with the functions.

type statement struct {
	Sid                     string                     `json:",omitempty"`
	Effect                  string                     `json:",omitempty"`
	Principal, NotPrincipal map[string]strs            `json:",omitempty"`
	Action, NotAction       strs                       `json:",omitempty"`
	Resource, NotResource   strs                       `json:",omitempty"`
	Condition               map[string]map[string]strs `json:",omitempty"`
}

type document struct {
	Version   string `json:",omitempty"`
	ID        string `json:"Id,omitempty"`
	Statement oneOrMany[statement]
}

type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(raw []byte) error {
	if raw[0] != '[' {
		raw = slices.Concat([]byte("["), raw, []byte("]"))
	}
	return decodeStrictly(string(raw), (*[]T)(l))
}

// strs is a list of scalars. IAM returns one of them bare, and several reordered.
type strs []string

func (s *strs) UnmarshalJSON(raw []byte) error {
	var items oneOrMany[json.RawMessage]
	err := items.UnmarshalJSON(raw)
	for _, item := range items {
		text := string(item)
		_ = json.Unmarshal(item, &text) // a number or boolean stays as written
		*s = append(*s, text)
	}
	return err
}

func (s strs) MarshalJSON() ([]byte, error) {
	if len(s) == 1 {
		return json.Marshal(s[0])
	}
	return json.Marshal(slices.SortedFunc(slices.Values(s), func(a, b string) int { return strings.Compare(b, a) }))
}

func decodeStrictly(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

var (
	sidText   = regexp.MustCompile(`^[0-9A-Za-z]*$`)
	accountID = regexp.MustCompile(`^\d{12}$`)
)

func malformed(format string, args ...any) *Error {
	return refuse(http.StatusBadRequest, "MalformedPolicyDocument", format, args...)
}

func parseDocument(text string, trust bool) (document, error) {
	var d document
	if text == "" || len(text) > 131072 || !latinOne.MatchString(text) {
		return d, invalid("The specified value for policyDocument is invalid. It must contain only printable ASCII characters.")
	}
	if !json.Valid([]byte(text)) {
		return d, malformed("This policy contains invalid Json")
	}
	if decodeStrictly(text, &d) != nil || len(d.Statement) == 0 || !slices.Contains([]string{"", "2008-10-17", "2012-10-17"}, d.Version) {
		return d, malformed("Syntax errors in policy.")
	}
	sids := map[string]bool{}
	for _, s := range d.Statement {
		hasPrincipal, hasResource := len(s.Principal)+len(s.NotPrincipal) > 0, len(s.Resource)+len(s.NotResource) > 0
		switch {
		case s.Effect != "Allow" && s.Effect != "Deny":
			return d, malformed("Syntax errors in policy.")
		case !sidText.MatchString(s.Sid) || s.Sid != "" && sids[s.Sid]:
			return d, malformed("Statement IDs (SID) must be alpha-numeric and unique.")
		case len(s.Action)+len(s.NotAction) == 0:
			return d, malformed("Policy statement must contain actions.")
		case slices.ContainsFunc(slices.Concat(s.Action, s.NotAction), func(a string) bool { return a != "*" && !strings.Contains(a, ":") }):
			return d, malformed("Actions/Conditions must be prefaced by a vendor, e.g., iam, sdb, ec2, etc.")
		case slices.ContainsFunc(slices.Concat(s.Resource, s.NotResource), func(r string) bool { return r != "*" && !strings.HasPrefix(r, "arn:") }):
			return d, malformed(`Resource must be in ARN format or "*".`)
		case hasPrincipal != trust || hasResource == trust:
			return d, malformed("A trust policy has a Principal and no Resource; any other has a Resource and no Principal.")
		}
		sids[s.Sid] = true
	}
	quota, limit := "PolicySize", 6144
	if trust {
		quota, limit = "ACLSizePerRole", 2048
	}
	if len([]rune(strings.Join(strings.FieldsFunc(text, unicode.IsSpace), ""))) > limit {
		return d, conflict("LimitExceeded", "Cannot exceed quota for %s: %d", quota, limit)
	}
	return d, nil
}

// storedTrust checks a trust policy and rewrites it as IAM does.
func (c *call) storedTrust(text string) (string, error) {
	d, err := parseDocument(text, true)
	if err != nil {
		return "", err
	}
	for _, s := range d.Statement {
		for i, p := range s.Principal["AWS"] {
			if accountID.MatchString(p) {
				s.Principal["AWS"][i] = "arn:" + c.opts.Partition + ":iam::" + p + ":root"
			}
			if _, exists := c.iam.latest().roleByARN(p); !exists && strings.HasPrefix(p, c.ARN("iam", "", "role/")) {
				return "", malformed(`Invalid principal in policy: "AWS":%q`, p)
			}
		}
	}
	stored, err := json.Marshal(d)
	return string(stored), err
}
