package sandbox

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"
)

// jsonRPC is the protocol of SSM and its kin: the operation is in a header.
type jsonRPC struct {
	operations []operation
	camelCase  bool
}

func (j jsonRPC) decode(r *http.Request, body []byte) (operation, any, *Error) {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	o, refusal := find(j.operations, name)
	if refusal != nil {
		return o, nil, refusal
	}
	input := o.input()
	return o, input, readJSON(body, input)
}

func readJSON(body []byte, input any) *Error {
	if err := json.Unmarshal(body, input); err != nil && len(body) > 0 {
		return refuse(http.StatusBadRequest, "SerializationException", "%v", err)
	}
	return nil
}

func (j jsonRPC) encode(_ string, output any) response {
	body, _ := json.Marshal(jsonValue(reflect.ValueOf(output), j.camelCase))
	return newResponse(http.StatusOK, "application/x-amz-json-1.1", body)
}

func (jsonRPC) encodeError(e *Error) response {
	body, _ := json.Marshal(map[string]string{"__type": e.Code, "message": e.Message})
	answer := newResponse(e.Status, "application/x-amz-json-1.1", body)
	answer.header.Set("X-Amzn-Errortype", e.Code)
	return answer
}

// jsonValue prepares an SDK value for encoding/json: times become epoch seconds
// and absent members are left out.
func jsonValue(v reflect.Value, camelCase bool) any {
	v = reflect.Indirect(v)
	if t, ok := reflect.TypeAssert[time.Time](v); ok {
		return float64(t.UnixMilli()) / 1000
	}
	switch {
	case v.Kind() == reflect.Struct:
		members := map[string]any{}
		for field, value := range v.Fields() {
			if name := field.Name; !omitted(field, value) {
				if camelCase {
					name = strings.ToLower(name[:1]) + name[1:]
				}
				members[name] = jsonValue(value, camelCase)
			}
		}
		return members
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = jsonValue(v.Index(i), camelCase)
		}
		return items
	}
	return v.Interface()
}
