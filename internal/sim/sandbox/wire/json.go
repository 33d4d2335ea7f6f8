package wire

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const jsonContentType = "application/x-amz-json-1.1"

// JSON is the protocol of SSM, Secrets Manager and ECR: JSON both ways, with the operation in a header.
type JSON struct {
	Operations []Operation
	CamelCase  bool // members' names begin in lower case
}

// List implements Lister.
func (p JSON) List() []Operation { return p.Operations }

// Decode implements Protocol.
func (p JSON) Decode(r *http.Request, body []byte) (Operation, any, error) {
	_, name, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	operation, err := findOperation(p.Operations, name)
	if err != nil {
		return Operation{}, nil, err
	}
	input := operation.NewInput()
	return operation, input, readJSON(body, input)
}

// Encode implements Protocol.
func (p JSON) Encode(_ string, output any) Response {
	body, _ := json.Marshal(p.plainValue(reflect.ValueOf(output)))
	return NewResponse(http.StatusOK, jsonContentType, body)
}

// EncodeError implements Protocol.
func (JSON) EncodeError(e *core.Error) Response {
	body, _ := json.Marshal(map[string]string{"__type": e.Code, "message": e.Message})
	response := NewResponse(e.Status, jsonContentType, body)
	response.Header.Set("X-Amzn-Errortype", e.Code)
	return response
}

func readJSON(body []byte, input any) error {
	if len(body) == 0 {
		return nil
	}
	if err := json.Unmarshal(body, input); err != nil {
		return core.BadRequest("SerializationException", "%v", err)
	}
	return nil
}

// plainValue prepares an SDK value for encoding/json: times become epoch seconds
// and absent members are left out.
func (p JSON) plainValue(v reflect.Value) any {
	v = reflect.Indirect(v)
	if t, isTime := reflect.TypeAssert[time.Time](v); isTime {
		return float64(t.UnixMilli()) / 1000
	}
	switch {
	case v.Kind() == reflect.Struct:
		members := map[string]any{}
		for field, value := range v.Fields() {
			if !omitted(field, value) {
				members[p.memberName(field.Name)] = p.plainValue(value)
			}
		}
		return members
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = p.plainValue(v.Index(i))
		}
		return items
	}
	return v.Interface()
}

func (p JSON) memberName(field string) string {
	if p.CamelCase {
		return strings.ToLower(field[:1]) + field[1:]
	}
	return field
}
