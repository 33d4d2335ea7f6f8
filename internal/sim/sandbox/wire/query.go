package wire

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// Query is the protocol of IAM, STS, SNS and CloudFormation: a form in, XML out.
// The SDK's field names are the names on the wire.
type Query []Operation

// List implements Lister.
func (q Query) List() []Operation { return q }

// Decode implements Protocol.
func (q Query) Decode(_ *http.Request, body []byte) (Operation, any, error) {
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return Operation{}, nil, core.Invalid("the body is not a form")
	}
	operation, err := findOperation(q, form.Get("Action"))
	if err != nil {
		return Operation{}, nil, err
	}
	input := operation.NewInput()
	readForm(form, "", reflect.ValueOf(input).Elem())
	return operation, input, nil
}

// Encode implements Protocol.
func (Query) Encode(operation string, output any) Response {
	var b bytes.Buffer
	fmt.Fprintf(&b, "<%sResponse>", operation)
	writeXML(&b, operation+"Result", reflect.ValueOf(output))
	fmt.Fprintf(&b, "<ResponseMetadata><RequestId>sandbox</RequestId></ResponseMetadata></%sResponse>", operation)
	return NewResponse(http.StatusOK, "text/xml", b.Bytes())
}

// EncodeError implements Protocol.
func (Query) EncodeError(e *core.Error) Response {
	type detail struct{ Type, Code, Message string }
	type envelope struct{ Error detail }
	answer := envelope{Error: detail{Type: "Sender", Code: e.Code, Message: e.Message}}
	var b bytes.Buffer
	writeXML(&b, "ErrorResponse", reflect.ValueOf(answer))
	return NewResponse(e.Status, "text/xml", b.Bytes())
}

// inForm reports whether the form has the key, or a member below it.
func inForm(form url.Values, key string) bool {
	for name := range form {
		rest, hasPrefix := strings.CutPrefix(name, key)
		if hasPrefix && (rest == "" || rest[0] == '.') {
			return true
		}
	}
	return false
}

// readForm fills v from the part of the form at key, such as Tags.member.1.
func readForm(form url.Values, key string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			fieldKey := strings.TrimPrefix(key+"."+field.Name, ".")
			if field.IsExported() && inForm(form, fieldKey) {
				readForm(form, fieldKey, value)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		readForm(form, key, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		for i := 0; inForm(form, itemKey(key, i)); i++ {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			readForm(form, itemKey(key, i), v.Index(i))
		}
	case reflect.Map:
		readFormMap(form, key, v)
	default:
		setScalar(v, form.Get(key))
	}
}

func readFormMap(form url.Values, key string, v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	for i := 1; ; i++ {
		entry := key + ".entry." + strconv.Itoa(i)
		if !form.Has(entry + ".key") {
			return
		}
		value := reflect.New(v.Type().Elem()).Elem()
		readForm(form, entry+".value", value)
		v.SetMapIndex(reflect.ValueOf(form.Get(entry+".key")), value)
	}
}

func itemKey(listKey string, index int) string {
	return listKey + ".member." + strconv.Itoa(index+1)
}

func writeXML(b *bytes.Buffer, name string, v reflect.Value) {
	v = reflect.Indirect(v)
	t, isTime := reflect.TypeAssert[time.Time](v)
	b.WriteString("<" + name + ">")
	switch {
	case isTime:
		b.WriteString(t.UTC().Format("2006-01-02T15:04:05.999Z"))
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if !omitted(field, value) {
				writeXML(b, field.Name, value)
			}
		}
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			writeXML(b, "member", v.Index(i))
		}
	default:
		_ = xml.EscapeText(b, fmt.Append(nil, v.Interface()))
	}
	b.WriteString("</" + name + ">")
}
