// Package awserr sorts the errors of AWS by their codes, and words them for people.
package awserr

import (
	"errors"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
)

// HasCode reports whether err is an AWS error with one of the codes.
func HasCode(err error, codes ...string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode())
}

// Says reports whether err has the code and mentions the fragment. It is for
// the cases that AWS tells apart by their text alone.
func Says(err error, code, fragment string) bool {
	api, ok := errors.AsType[smithy.APIError](err)
	return ok && api.ErrorCode() == code && strings.Contains(api.ErrorMessage(), fragment)
}

// Ignore returns err unless it has one of the codes.
func Ignore(err error, codes ...string) error {
	if HasCode(err, codes...) {
		return nil
	}
	return err
}

// Denied reports whether AWS refused a call for want of permission.
func Denied(err error) bool { return HasCode(err, "AccessDenied", "AccessDeniedException") }
