// Package wire reads requests into the SDK's input types, and writes its output
// types as answers, in the protocols that several AWS services share.
package wire

import (
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// Protocol is a way of putting a service's operations on the wire.
type Protocol interface {
	// Decode finds the request's operation and reads its input.
	Decode(r *http.Request, body []byte) (Operation, any, error)
	Encode(operation string, output any) Response
	EncodeError(*core.Error) Response
}

// Lister is a protocol that can list its operations. That of every AWS API is one.
type Lister interface {
	List() []Operation
}

// Operation is one API operation.
type Operation struct {
	Name     string
	Run      func(req *core.Request, input any) (any, error)
	NewInput func() any
}

// Op makes an operation of a function that is typed as in the SDK. It is named
// after the input: GetRole for GetRoleInput.
func Op[I, O any](run func(*core.Request, *I) (*O, error)) Operation {
	return Operation{
		Name:     strings.TrimSuffix(reflect.TypeFor[I]().Name(), "Input"),
		Run:      func(req *core.Request, input any) (any, error) { return run(req, input.(*I)) },
		NewInput: func() any { return new(I) },
	}
}

// UnknownOperation is the error for a request that the sandbox cannot serve.
func UnknownOperation(name string) error {
	return core.BadRequest("InvalidAction", "the sandbox does not serve the operation %q", name)
}

func findOperation(operations []Operation, name string) (Operation, error) {
	for _, operation := range operations {
		if operation.Name == name {
			return operation, nil
		}
	}
	return Operation{}, UnknownOperation(name)
}

// Response is an HTTP answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// NewResponse makes an answer that states its type and length.
func NewResponse(status int, contentType string, body []byte) Response {
	header := http.Header{"Content-Type": {contentType}, "Content-Length": {strconv.Itoa(len(body))}}
	return Response{Status: status, Header: header, Body: body}
}

// omitted reports whether a member of an output stays off the wire.
func omitted(field reflect.StructField, value reflect.Value) bool {
	if !field.IsExported() || field.Name == "ResultMetadata" {
		return true
	}
	return value.IsZero() && value.Kind() != reflect.Bool
}

// setScalar sets a member of an input from its text in a form or a URL.
func setScalar(member reflect.Value, text string) {
	switch member.Kind() {
	case reflect.Pointer:
		member.Set(reflect.New(member.Type().Elem()))
		setScalar(member.Elem(), text)
	case reflect.String:
		member.SetString(text)
	case reflect.Bool:
		member.SetBool(text == "true")
	case reflect.Int32, reflect.Int64:
		number, _ := strconv.ParseInt(text, 10, 64)
		member.SetInt(number)
	default: // no operation reads a member of another kind
	}
}
