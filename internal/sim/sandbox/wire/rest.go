package wire

import (
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// REST is the protocol of EKS: the operation and some of its input are in the
// method and the URL, where an ARN is one escaped segment. It maps patterns
// such as "GET /clusters/{Name}" to operations.
type REST map[string]Operation

// List implements Lister.
func (routes REST) List() []Operation { return slices.Collect(maps.Values(routes)) }

// Decode implements Protocol.
func (routes REST) Decode(r *http.Request, body []byte) (Operation, any, error) {
	segments := strings.Split(r.Method+" "+r.URL.EscapedPath(), "/")
	for pattern, operation := range routes {
		variables, matches := matchRoute(strings.Split(pattern, "/"), segments)
		if !matches {
			continue
		}
		values := r.URL.Query()
		maps.Copy(values, variables)
		input := operation.NewInput()
		readURLValues(values, input)
		return operation, input, readJSON(body, input)
	}
	return Operation{}, nil, UnknownOperation(r.Method + " " + r.URL.Path)
}

// Encode implements Protocol.
func (REST) Encode(operation string, output any) Response {
	return JSON{CamelCase: true}.Encode(operation, output)
}

// EncodeError implements Protocol.
func (REST) EncodeError(e *core.Error) Response {
	return JSON{}.EncodeError(e)
}

// matchRoute returns the values of the pattern's variables, if the segments fit it.
func matchRoute(pattern, segments []string) (url.Values, bool) {
	if len(pattern) != len(segments) {
		return nil, false
	}
	variables := url.Values{}
	for i, part := range pattern {
		if strings.HasPrefix(part, "{") {
			value, _ := url.PathUnescape(segments[i])
			variables.Set(strings.Trim(part, "{}"), value)
		} else if part != segments[i] {
			return nil, false
		}
	}
	return variables, true
}

func readURLValues(values url.Values, input any) {
	for field, member := range reflect.ValueOf(input).Elem().Fields() {
		for name, given := range values {
			if !strings.EqualFold(name, field.Name) {
				continue
			}
			if member.Kind() == reflect.Slice {
				member.Set(reflect.ValueOf(given))
			} else {
				setScalar(member, given[0])
			}
		}
	}
}
