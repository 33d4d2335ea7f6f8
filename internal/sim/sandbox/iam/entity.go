package iam

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

var (
	validName = regexp.MustCompile(`^[\w+=,.@-]+$`)
	validPath = regexp.MustCompile(`^/([\x21-\x7e]{1,510}/)?$`)
	latinOne  = regexp.MustCompile(`^[\t\n\r\x20-\x{ff}]*$`)

	pages = core.PageSizes{Default: 100, Max: 1000}
)

func noSuchEntity(format string, args ...any) error {
	return core.Refuse(http.StatusNotFound, "NoSuchEntity", format, args...)
}

func conflict(code, format string, args ...any) error {
	return core.Refuse(http.StatusConflict, code, format, args...)
}

// entityKind is what sets roles, policies and users apart when one is created.
type entityKind struct {
	name          string
	idPrefix      string
	maxNameLength int
}

var (
	roleKind   = entityKind{name: "role", idPrefix: "AROA", maxNameLength: 64}
	policyKind = entityKind{name: "policy", idPrefix: "ANPA", maxNameLength: 128}
	userKind   = entityKind{name: "user", idPrefix: "AIDA", maxNameLength: 64}
)

// newARN checks a new entity's name and path, and returns its ARN.
func (k entityKind) newARN(req *core.Request, entityPath, name string) (string, error) {
	if !validName.MatchString(name) || len(name) > k.maxNameLength {
		return "", core.Invalid("The specified value for %sName is invalid. "+
			"It must contain at most %d alphanumeric characters and/or the following: +=,.@_-", k.name, k.maxNameLength)
	}
	if !validPath.MatchString(entityPath) {
		return "", core.Invalid("The specified value for path is invalid. It must begin and end with /.")
	}
	return req.ARN("iam", "", k.name+entityPath+name), nil
}

func (k entityKind) newID(req *core.Request) *string {
	return new(fmt.Sprintf("%s%017d", k.idPrefix, req.NextSerial()))
}

func pathOrRoot(given *string) string {
	if given == nil {
		return "/"
	}
	return *given
}

func validTag(key, value string) bool {
	fits := utf8.RuneCountInString(key) <= 128 && utf8.RuneCountInString(value) <= 256
	return key != "" && fits && core.ValidTagText(key+value)
}

// withTags returns existing with added set. Keys that differ in case are one key.
func withTags(existing, added []types.Tag) ([]types.Tag, error) {
	var addedKeys []string
	for _, tag := range added {
		key := aws.ToString(tag.Key)
		value := aws.ToString(tag.Value)
		if !validTag(key, value) {
			return nil, core.Invalid("Value at 'tags' failed to satisfy constraint: key %q, value %q", key, value)
		}
		lower := strings.ToLower(key)
		if slices.Contains(addedKeys, lower) || strings.HasPrefix(lower, "aws:") {
			return nil, core.BadRequest("InvalidInput", "Tag key %q is reserved or a duplicate.", key)
		}
		addedKeys = append(addedKeys, lower)
	}
	tags := append(withoutTags(existing, addedKeys), added...)
	if len(tags) > core.TagQuota {
		return nil, conflict("LimitExceeded", "The number of tags has reached the maximum limit.")
	}
	return tags, nil
}

func withoutTags(existing []types.Tag, keys []string) []types.Tag {
	return slices.DeleteFunc(slices.Clone(existing), func(tag types.Tag) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, *tag.Key) })
	})
}
