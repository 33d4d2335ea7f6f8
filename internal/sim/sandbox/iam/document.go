package iam

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

const maxDocumentBytes = 131072

var (
	validSid      = regexp.MustCompile(`^[0-9A-Za-z]*$`)
	bareAccountID = regexp.MustCompile(`^\d{12}$`)

	languageVersions = []string{"", "2008-10-17", "2012-10-17"}
)

// documentKind is what sets a trust policy apart from other policies.
type documentKind struct {
	namesPrincipals bool // and no resources; otherwise it is the other way round
	quotaName       string
	quota           int // characters, not counting white space
}

var (
	trustPolicy       = documentKind{namesPrincipals: true, quotaName: "ACLSizePerRole", quota: 2048}
	permissionsPolicy = documentKind{quotaName: "PolicySize", quota: 6144}
)

func malformed(format string, args ...any) error {
	return core.BadRequest("MalformedPolicyDocument", format, args...)
}

// parseDocument reads a document, and refuses what IAM would.
func parseDocument(text string, kind documentKind) (policy.Document, error) {
	if text == "" || len(text) > maxDocumentBytes || !latinOne.MatchString(text) {
		return policy.Document{}, core.Invalid(
			"The specified value for policyDocument is invalid. It must contain only printable ASCII characters.")
	}
	raw := []byte(text)
	if !json.Valid(raw) {
		return policy.Document{}, malformed("This policy contains invalid Json")
	}
	document, err := policy.Decode(raw)
	if err != nil || len(document.Statement) == 0 || !slices.Contains(languageVersions, document.Version) {
		return document, malformed("Syntax errors in policy.")
	}
	earlierSids := map[string]bool{}
	for _, statement := range document.Statement {
		if err := checkStatement(statement, kind, earlierSids); err != nil {
			return document, err
		}
		earlierSids[statement.Sid] = true
	}
	if sizeWithoutSpace(text) > kind.quota {
		return document, conflict("LimitExceeded", "Cannot exceed quota for %s: %d", kind.quotaName, kind.quota)
	}
	return document, nil
}

func checkStatement(s policy.Statement, kind documentKind, earlierSids map[string]bool) error {
	actions := slices.Concat(s.Action, s.NotAction)
	resources := slices.Concat(s.Resource, s.NotResource)
	repeatsSid := s.Sid != "" && earlierSids[s.Sid]
	hasPrincipal := len(s.Principal)+len(s.NotPrincipal) > 0
	hasResource := len(resources) > 0
	switch {
	case s.Effect != "Allow" && s.Effect != "Deny":
		return malformed("Syntax errors in policy.")
	case !validSid.MatchString(s.Sid) || repeatsSid:
		return malformed("Statement IDs (SID) must be alpha-numeric and unique.")
	case len(actions) == 0:
		return malformed("Policy statement must contain actions.")
	case slices.ContainsFunc(actions, invalidAction):
		return malformed("Actions/Conditions must be prefaced by a vendor, e.g., iam, sdb, ec2, etc.")
	case slices.ContainsFunc(resources, invalidResource):
		return malformed(`Resource must be in ARN format or "*".`)
	case hasPrincipal != kind.namesPrincipals || hasResource == kind.namesPrincipals:
		return malformed("A trust policy has a Principal and no Resource; any other has a Resource and no Principal.")
	}
	return nil
}

func invalidAction(action string) bool {
	return action != "*" && !strings.Contains(action, ":")
}

func invalidResource(resource string) bool {
	return resource != "*" && !strings.HasPrefix(resource, "arn:")
}

func sizeWithoutSpace(text string) int {
	size := 0
	for _, character := range text {
		if !unicode.IsSpace(character) {
			size++
		}
	}
	return size
}

// normalizeTrust checks a trust policy, and rewrites it as IAM does before storing it.
func (s *Service) normalizeTrust(req *core.Request, text string) (string, error) {
	document, err := parseDocument(text, trustPolicy)
	if err != nil {
		return "", err
	}
	for _, statement := range document.Statement {
		principals := statement.Principal["AWS"]
		for i, principal := range principals {
			if bareAccountID.MatchString(principal) {
				principals[i] = "arn:" + req.Options.Partition + ":iam::" + principal + ":root"
			}
			_, exists := s.Latest().roleByARN(principal)
			if !exists && strings.HasPrefix(principal, req.ARN("iam", "", "role/")) {
				return "", malformed(`Invalid principal in policy: "AWS":%q`, principal)
			}
		}
	}
	stored, err := json.Marshal(document)
	return string(stored), err
}

// percentEncode is how IAM returns a document.
func percentEncode(document string) *string {
	return new(strings.ReplaceAll(url.QueryEscape(document), "+", "%20"))
}
