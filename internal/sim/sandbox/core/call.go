package core

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
)

// ReplyAction names the PUT to a reply URL among the recorded calls.
const ReplyAction = "reply:Put"

// Call is one request to the account.
type Call struct {
	Action string // such as iam:CreateRole
	Region string
	Caller string // the principal's ARN
	Input  any    // the SDK's input value
	Code   string // of the error, if it failed
	Start  time.Time
	End    time.Time
}

var readVerbs = []string{"Get", "List", "Describe", "BatchDescribe", "Head", "AssumeRole"}

// Writes reports whether the call is of a kind that changes the account.
func (c Call) Writes() bool {
	if c.Action == ReplyAction {
		return false
	}
	_, operation, _ := strings.Cut(c.Action, ":")
	return !slices.ContainsFunc(readVerbs, func(verb string) bool { return strings.HasPrefix(operation, verb) })
}

// Service is the part of the action before the colon.
func (c Call) Service() string {
	service, _, _ := strings.Cut(c.Action, ":")
	return service
}

// Member returns a string member of the input. It is empty if the input has no such member.
func (c Call) Member(name string) string {
	member := reflect.Indirect(reflect.ValueOf(c.Input).Elem().FieldByName(name))
	if !member.IsValid() {
		return ""
	}
	return member.String()
}

// Error is an AWS error answer.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Refuse makes an error answer.
func Refuse(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

// BadRequest makes an error answer with the status 400.
func BadRequest(code, format string, args ...any) *Error {
	return Refuse(http.StatusBadRequest, code, format, args...)
}

// Invalid is the error for input that breaks a constraint.
func Invalid(format string, args ...any) *Error {
	return BadRequest("ValidationError", format, args...)
}

// Denied is the error for a caller that lacks permission.
func Denied(c Call) *Error {
	code := "AccessDeniedException"
	switch c.Service() {
	case "iam", "sts", "cloudformation", "s3":
		code = "AccessDenied"
	}
	return Refuse(http.StatusForbidden, code, "User: %s is not authorized to perform: %s", c.Caller, c.Action)
}

// AsError is the answer for err: itself if it is an AWS error, or else an internal failure.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return Refuse(http.StatusInternalServerError, "InternalFailure", "%v", err)
}
