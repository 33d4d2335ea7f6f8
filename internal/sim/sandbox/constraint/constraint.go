// Package constraint refuses the inputs that AWS's API models forbid: a required
// member that is missing, or a value outside its limits, pattern or enumeration.
//
// To write table.tsv again from botocore's models, with python-boto3 on PATH:
//
//	go test -tags e2e ./test/e2e -run TableOfConstraints -update-constraints
package constraint

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// errorCodes has the services whose code for a bad input is not ValidationError.
var errorCodes = map[string]string{
	"ecr":            "InvalidParameterException",
	"eks":            "InvalidParameterException",
	"lambda":         "ValidationException",
	"s3":             "InvalidArgument",
	"secretsmanager": "ValidationException",
	"sns":            "InvalidParameter",
	"ssm":            "ValidationException",
}

// Check returns a refusal that names every constraint that the call's input breaks, or nil.
// It quotes no value, since one may be a secret.
func Check(call core.Call) *core.Error {
	var faults []string
	for _, m := range membersByAction()[call.Action] {
		for _, broken := range m.brokenRules(reflect.ValueOf(call.Input), m.path) {
			faults = append(faults, "'"+m.name()+"' failed to satisfy constraint: "+broken)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	slices.Sort(faults)
	code := cmp.Or(errorCodes[call.Service()], "ValidationError")
	return core.BadRequest(code, "Value at %s", strings.Join(slices.Compact(faults), "; value at "))
}

// name begins in lower case, as in AWS's refusals.
func (m member) name() string {
	name := strings.Join(m.path, ".")
	return strings.ToLower(name[:1]) + name[1:]
}

// brokenRules follows the rest of the member's path from v, and judges each value that it leads to.
func (m member) brokenRules(v reflect.Value, path []string) []string {
	if len(path) == 0 {
		return m.judge(v)
	}
	v = reflect.Indirect(v)
	if !v.IsValid() { // nothing is required of a structure that is absent
		return nil
	}
	if v.Kind() == reflect.Struct {
		return m.brokenRulesOfField(v.FieldByName(path[0]), path[1:])
	}
	var broken []string
	for key, item := range v.Seq2() {
		if path[0] == "#key" {
			item = key
		}
		broken = append(broken, m.brokenRules(item, path[1:])...)
	}
	return broken
}

// brokenRulesOfField takes a field's zero value for its absence, as the SDK does.
func (m member) brokenRulesOfField(field reflect.Value, path []string) []string {
	if field.IsValid() && !field.IsZero() {
		return m.brokenRules(field, path)
	}
	if m.required && len(path) == 0 {
		return []string{"required"}
	}
	return nil
}

func (m member) judge(v reflect.Value) []string {
	measured := measure(reflect.Indirect(v))
	var broken []string
	for _, r := range m.rules {
		if !r.holds(measured) {
			broken = append(broken, r.text)
		}
	}
	return broken
}

func measure(v reflect.Value) value {
	switch v.Kind() {
	case reflect.String:
		return value{text: v.String(), size: int64(utf8.RuneCountInString(v.String()))}
	case reflect.Slice, reflect.Map:
		return value{size: int64(v.Len())}
	case reflect.Int32, reflect.Int64:
		return value{size: v.Int()}
	default: // a structure or a boolean can only be required
		return value{}
	}
}
