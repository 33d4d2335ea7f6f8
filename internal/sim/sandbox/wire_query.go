package sandbox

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
)

// query is the protocol of IAM, STS, SNS and CloudFormation: a form in, XML out.
// The SDK's field names are the names on the wire.
type query []operation

func (q query) decode(_ *http.Request, body []byte) (operation, any, *Error) {
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return operation{}, nil, invalid("the body is not a form")
	}
	o, refusal := find(q, form.Get("Action"))
	if refusal != nil {
		return o, nil, refusal
	}
	input := o.input()
	readForm(form, "", reflect.ValueOf(input).Elem())
	return o, input, nil
}

func inForm(form url.Values, key string) bool {
	for name := range form {
		if rest, ok := strings.CutPrefix(name, key); ok && (rest == "" || rest[0] == '.') {
			return true
		}
	}
	return false
}

func readForm(form url.Values, key string, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if name := strings.TrimPrefix(key+"."+field.Name, "."); field.IsExported() && inForm(form, name) {
				readForm(form, name, value)
			}
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		readForm(form, key, v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		for i := 0; inForm(form, key+".member."+strconv.Itoa(i+1)); i++ {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			readForm(form, key+".member."+strconv.Itoa(i+1), v.Index(i))
		}
	default:
		setScalar(v, form.Get(key))
	}
}

func setScalar(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		setScalar(v.Elem(), text)
	case reflect.String:
		v.SetString(text)
	case reflect.Bool:
		v.SetBool(text == "true")
	case reflect.Int32, reflect.Int64:
		n, _ := strconv.ParseInt(text, 10, 64)
		v.SetInt(n)
	default:
	}
}

func (query) encode(operation string, output any) response {
	var b bytes.Buffer
	fmt.Fprintf(&b, "<%sResponse>", operation)
	writeXML(&b, operation+"Result", reflect.ValueOf(output))
	fmt.Fprintf(&b, "<ResponseMetadata><RequestId>sandbox</RequestId></ResponseMetadata></%sResponse>", operation)
	return newResponse(http.StatusOK, "text/xml", b.Bytes())
}

// omitted reports whether a member of an output stays off the wire.
func omitted(field reflect.StructField, v reflect.Value) bool {
	return !field.IsExported() || field.Name == "ResultMetadata" || v.IsZero() && v.Kind() != reflect.Bool
}

func writeXML(b *bytes.Buffer, name string, v reflect.Value) {
	v = reflect.Indirect(v)
	b.WriteString("<" + name + ">")
	switch t, isTime := reflect.TypeAssert[time.Time](v); {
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

type xmlError struct{ Type, Code, Message string }

func (query) encodeError(e *Error) response {
	var b bytes.Buffer
	writeXML(&b, "ErrorResponse", reflect.ValueOf(struct{ Error xmlError }{xmlError{"Sender", e.Code, e.Message}}))
	return newResponse(e.Status, "text/xml", b.Bytes())
}
