package eks

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/iam"
)

var (
	principalARN     = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):(root|role/\S+|user/\S+)$`)
	reservedUsername = regexp.MustCompile(`^(system|eks|aws|amazon|iam):`)
	sessionTemplate  = regexp.MustCompile(`\{\{SessionName(Raw)?\}\}`)
)

// validPrincipal takes other accounts' principals to exist, except for an SSO role without its path.
func validPrincipal(req *core.Request, identities iam.Snapshot, principal string) bool {
	match := principalARN.FindStringSubmatch(principal)
	if match == nil || strings.Contains(principal, ":role/AWSReservedSSO_") {
		return false
	}
	partition := match[1]
	account := match[2]
	if partition != req.Options.Partition {
		return false
	}
	if account != req.Options.AccountID {
		return true
	}
	_, exists := identities.PrincipalID(principal)
	return exists || principal == req.AdminARN() || strings.HasSuffix(principal, ":root")
}

func checkPrincipal(req *core.Request, identities iam.Snapshot, principal, entryType string) error {
	if !validPrincipal(req, identities, principal) {
		return invalidParameter("The specified principalArn is invalid: invalid principal.")
	}
	if strings.Contains(principal, ":role/aws-service-role/") {
		return invalidParameter(
			"The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role")
	}
	if entryType == standardEntry {
		return nil
	}
	_, isNode := nodeTypes[entryType]
	isOwnRole := strings.HasPrefix(principal, req.ARN("iam", "", "role/"))
	if !isNode || !isOwnRole {
		return invalidParameter("An entry of type %s needs a role of the cluster's account.", entryType)
	}
	return nil
}

func checkIdentity(entryType string, username *string, groups []string) error {
	setsIdentity := username != nil || len(groups) > 0
	switch {
	case entryType != standardEntry && setsIdentity:
		return invalidParameter("A username and groups can be set only for an entry of type STANDARD.")
	case reservedUsername.MatchString(aws.ToString(username)):
		return invalidParameter("The username must not begin with system:, eks:, aws:, amazon: or iam:.")
	case !validTemplates(aws.ToString(username)):
		return invalidParameter("The username has an invalid template.")
	case slices.ContainsFunc(groups, invalidGroup):
		return invalidParameter("The kubernetes group name is invalid, it cannot start with system:")
	}
	return nil
}

// validTemplates allows only the session's name in a username, and only after a colon.
func validTemplates(username string) bool {
	literals := sessionTemplate.Split(username, -1)
	if len(literals) > 1 && !strings.Contains(literals[0], ":") {
		return false
	}
	return !strings.Contains(strings.Join(literals, ""), "{{")
}

func invalidGroup(group string) bool {
	return group == "" || strings.HasPrefix(group, "system:") || strings.Contains(group, "{{")
}

// withTags returns a copy of existing with added set.
func withTags(existing, added map[string]string) (map[string]string, error) {
	if added != nil && len(added) == 0 {
		return nil, invalidParameter("The tags must have at least one member.")
	}
	merged := map[string]string{}
	maps.Copy(merged, existing)
	for key, value := range added {
		merged[key] = value
		valid := key != "" && len(key) <= 128 && len(value) <= 256 && core.ValidTagText(key+value)
		if !valid || len(merged) > core.TagQuota {
			return nil, core.BadRequest("BadRequestException", "The tag %q is invalid, or there are too many.", key)
		}
	}
	return merged, nil
}
