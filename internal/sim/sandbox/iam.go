package sandbox

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

func init() {
	services["iam"] = query{
		op((*call).createRole), op((*call).getRole), op((*call).listRoles), op((*call).deleteRole),
		op((*call).updateRole), op((*call).updateAssumeRolePolicy), op((*call).tagRole), op((*call).untagRole),
		op((*call).putRolePermissionsBoundary), op((*call).deleteRolePermissionsBoundary),
		op((*call).attachRolePolicy), op((*call).detachRolePolicy), op((*call).listAttachedRolePolicies),
		op((*call).putRolePolicy), op((*call).listRolePolicies),
		op((*call).addRoleToInstanceProfile), op((*call).listInstanceProfilesForRole),
		op((*call).createPolicy), op((*call).getPolicy), op((*call).listPolicies), op((*call).deletePolicy),
		op((*call).tagPolicy), op((*call).untagPolicy), op((*call).listEntitiesForPolicy),
		op((*call).createPolicyVersion), op((*call).getPolicyVersion), op((*call).listPolicyVersions),
		op((*call).deletePolicyVersion), op((*call).createUser), op((*call).listUsers),
	}
}

// iamState is IAM at one moment. Nothing in it is changed in place. Its maps
// are keyed by lower-case name, since names are unique whatever their case.
type iamState struct {
	roles    map[string]role
	policies map[string]policy
	users    map[string]types.User
}

const tagQuota = 50

var (
	iamName  = regexp.MustCompile(`^[\w+=,.@-]+$`)
	iamPath  = regexp.MustCompile(`^/([\x21-\x7e]{1,510}/)?$`)
	tagText  = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)
	latinOne = regexp.MustCompile(`^[\t\n\r\x20-\x{ff}]*$`)
)

func noSuchEntity(format string, args ...any) *Error {
	return refuse(http.StatusNotFound, "NoSuchEntity", format, args...)
}

func conflict(code, format string, args ...any) *Error {
	return refuse(http.StatusConflict, code, format, args...)
}

// entityARN checks a new entity's name and path.
func (c *call) entityARN(kind string, path *string, name string, longest int) (string, string, error) {
	if path == nil {
		path = new("/")
	}
	if !iamName.MatchString(name) || len(name) > longest {
		return "", "", invalid("The specified value for %sName is invalid. It must contain at most %d alphanumeric characters and/or the following: +=,.@_-", kind, longest)
	}
	if !iamPath.MatchString(*path) {
		return "", "", invalid("The specified value for path is invalid. It must begin and end with /.")
	}
	return c.ARN("iam", "", kind+*path+name), *path, nil
}

func (c *call) entityID(prefix string) *string { return new(fmt.Sprintf("%s%017d", prefix, c.next())) }

// tagged returns existing with added set. Keys that differ in case are one key.
func tagged(existing, added []types.Tag) ([]types.Tag, error) {
	seen := map[string]bool{}
	for _, tag := range added {
		key, value := val(tag.Key), val(tag.Value)
		if key == "" || len([]rune(key)) > 128 || len([]rune(value)) > 256 || !tagText.MatchString(key+value) {
			return nil, invalid("Value at 'tags' failed to satisfy constraint: key %q, value %q", key, value)
		}
		if lower := strings.ToLower(key); seen[lower] || strings.HasPrefix(lower, "aws:") {
			return nil, refuse(http.StatusBadRequest, "InvalidInput", "Tag key %q is reserved or a duplicate.", key)
		}
		seen[strings.ToLower(key)] = true
	}
	tags := append(untagged(existing, slices.Collect(maps.Keys(seen))), added...)
	if len(tags) > tagQuota {
		return nil, conflict("LimitExceeded", "The number of tags has reached the maximum limit.")
	}
	return tags, nil
}

func untagged(existing []types.Tag, keys []string) []types.Tag {
	return slices.DeleteFunc(slices.Clone(existing), func(tag types.Tag) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, *tag.Key) })
	})
}

// percentEncode is how IAM returns a document.
func percentEncode(document string) *string {
	return new(strings.ReplaceAll(url.QueryEscape(document), "+", "%20"))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sortedValues[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range sortedKeys(m) {
		values = append(values, m[key])
	}
	return values
}
