package sandbox

import (
	"net/http"
	"net/url"
	"reflect"
	"strings"
)

// restJSON is the protocol of EKS: the operation and some of its input are in
// the method and the URL, where an ARN is one escaped segment.
type restJSON struct {
	jsonRPC
	routes map[string]operation // by "METHOD /path/{Field}"
}

func (p restJSON) decode(r *http.Request, body []byte) (operation, any, *Error) {
	segments := strings.Split(r.Method+" "+r.URL.EscapedPath(), "/")
	for pattern, o := range p.routes {
		values := r.URL.Query()
		if !matchRoute(strings.Split(pattern, "/"), segments, values) {
			continue
		}
		input := o.input()
		for field, v := range reflect.ValueOf(input).Elem().Fields() {
			for name, given := range values {
				if !strings.EqualFold(name, field.Name) {
					continue
				}
				if v.Kind() == reflect.Slice {
					v.Set(reflect.ValueOf(given))
				} else {
					setScalar(v, given[0])
				}
			}
		}
		return o, input, readJSON(body, input)
	}
	return operation{}, nil, unknownOperation(r.Method + " " + r.URL.Path)
}

func matchRoute(pattern, segments []string, values url.Values) bool {
	if len(pattern) != len(segments) {
		return false
	}
	for i, part := range pattern {
		if field, variable := strings.CutPrefix(part, "{"); variable {
			value, _ := url.PathUnescape(segments[i])
			values.Set(strings.TrimSuffix(field, "}"), value)
		} else if part != segments[i] {
			return false
		}
	}
	return true
}
