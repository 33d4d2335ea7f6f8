package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Finding is something wrong, or doubtful, at a line of a template.
type Finding struct {
	Line      int
	Severity  string // error or warning
	LogicalID string `json:"LogicalResourceId,omitempty"`
	Property  string `json:",omitempty"`
	Message   string
}

// The severities.
const (
	SeverityError   = "error"
	SeverityWarning = "warning"
)

// FindingOf turns an error in reading a template into a Finding.
func FindingOf(err error) Finding {
	if at, ok := errors.AsType[*template.Error](err); ok {
		return Finding{Line: at.Line, Severity: SeverityError, Message: at.Message}
	}
	return Finding{Line: 1, Severity: SeverityError, Message: err.Error()}
}

// Validate checks a template's Stackhand resources with the functions' own
// decoders, and counts them. Values that only AWS could supply are not judged.
func Validate(t *template.Template, parameters map[string]string) (findings []Finding, checked int) {
	if _, err := t.Waves(); err != nil {
		findings = append(findings, FindingOf(err))
	}
	scope := template.Scope{Template: t, Parameters: parameters, Stack: arn.ARN{
		Partition: "aws", Service: "cloudformation", Region: DefaultRegion, AccountID: sandbox.AccountID, Resource: "stack/validate/id",
	}}
	if err := checkOutputs(scope); err != nil {
		findings = append(findings, FindingOf(err))
	}
	for _, r := range t.Resources {
		var found []Finding
		if ours(r.Type) {
			found, checked = validateResource(scope, r), checked+1
		} else if hint := nearType(r.Type); hint != "" {
			found = []Finding{{Line: r.Body.Get("Type").Line, Severity: SeverityWarning, Message: r.Type + " is not one of Stackhand's types; " + hint}}
			if name := functionNamed(scope, r); slices.ContainsFunc(catalog.Functions, func(f catalog.Function) bool { return name == FunctionName(f.Name) }) {
				found[0].Severity = SeverityError
			}
		}
		for _, f := range found {
			f.LogicalID = r.LogicalID
			findings = append(findings, f)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return findings, checked
}

func nearType(resourceType string) string {
	name, custom := strings.CutPrefix(resourceType, "Custom::")
	var names []string
	for _, t := range catalog.Types() {
		names = append(names, strings.TrimPrefix(t.Serves(), "Custom::"))
	}
	if hint := props.Suggest(name, names); custom && strings.HasSuffix(hint, "?") {
		return hint
	}
	return ""
}

func validateResource(scope template.Scope, r template.Resource) (findings []Finding) {
	wanted, err := scope.Condition(r.Body.Get("Condition"))
	properties, unresolved := scope.Resolve(r.Body.Get("Properties"))
	if err := cmp.Or(err, unresolved); err != nil {
		return []Finding{FindingOf(err)}
	}
	values := map[string]template.Value{}
	properties.Walk("", func(path string, v template.Value) {
		if values[path] = v; v.Ambiguous {
			findings = append(findings, Finding{Line: v.Line, Severity: SeverityWarning, Property: path,
				Message: fmt.Sprintf("YAML may read %s as a number or a boolean and change it; put it in quotes", v.Text)})
		}
	})

	_, part, _ := catalog.Serving(r.Type)
	faults := part.(provider.Type).Validate(properties.JSON())
	if properties.Get("ServiceToken").Kind == template.Absent {
		faults = append(faults, props.Fault{Path: "ServiceToken", Message: "is required"})
	}
	for _, fault := range faults {
		at, guessed := locate(values, fault.Path)
		if guessed && !strings.HasPrefix(fault.Message, props.Unknown) {
			continue
		}
		f := Finding{Line: at.Line, Severity: SeverityError, Property: fault.Path, Message: fault.Message}
		if !wanted { // the parameters that turn it on may well fill it in too
			f.Severity, f.Message = SeverityWarning, f.Message+" (its condition is false with these parameters)"
		}
		findings = append(findings, f)
	}
	return findings
}

// locate finds the value at path, or the nearest one that holds it.
func locate(values map[string]template.Value, path string) (at template.Value, guessed bool) {
	for {
		if v, found := values[path]; found {
			return v, v.Guessed
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
}
