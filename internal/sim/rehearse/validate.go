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
	stack := arn.ARN{
		Partition: "aws",
		Service:   "cloudformation",
		Region:    DefaultRegion,
		AccountID: sandbox.AccountID,
		Resource:  "stack/validate/id",
	}
	scope := template.Scope{Template: t, Parameters: parameters, Stack: stack}
	if _, err := deployedContent(scope); err != nil {
		findings = append(findings, FindingOf(err))
	}
	for _, r := range t.Resources {
		var found []Finding
		if isStackhandType(r.Type) {
			found = validateResource(scope, r)
			checked++
		} else {
			found = checkMisspeltType(scope, r)
		}
		for _, f := range found {
			f.LogicalID = r.LogicalID
			findings = append(findings, f)
		}
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
	return findings, checked
}

// checkMisspeltType warns of a custom type whose name is close to one of Stackhand's.
// That is an error if the resource's requests would go to one of Stackhand's functions.
func checkMisspeltType(scope template.Scope, r template.Resource) []Finding {
	name, isCustom := strings.CutPrefix(r.Type, "Custom::")
	var known []string
	for _, t := range catalog.Types() {
		known = append(known, strings.TrimPrefix(t.Serves(), "Custom::"))
	}
	hint := props.Suggest(name, known)
	isClose := strings.HasSuffix(hint, "?") // any other hint only lists the choices
	if !isCustom || !isClose {
		return nil
	}

	finding := Finding{
		Line:     r.Body.Get("Type").Line,
		Severity: SeverityWarning,
		Message:  r.Type + " is not one of Stackhand's types; " + hint,
	}
	function := declaredFunction(scope, r)
	for _, f := range catalog.Functions {
		if function == FunctionName(f.Name) {
			finding.Severity = SeverityError
		}
	}
	return []Finding{finding}
}

func validateResource(scope template.Scope, r template.Resource) []Finding {
	wanted, err := scope.Condition(r.Body.Get("Condition"))
	if err != nil {
		return []Finding{FindingOf(err)}
	}
	properties, err := scope.Resolve(r.Body.Get("Properties"))
	if err != nil {
		return []Finding{FindingOf(err)}
	}

	findings := checkAmbiguousScalars(properties)
	values := map[string]template.Value{}
	properties.Walk("", func(path string, v template.Value) { values[path] = v })
	for _, fault := range propertyFaults(r.Type, properties) {
		value := nearestValue(values, fault.Path)
		// A placeholder's value is not judged, but the name of its property is.
		if value.Guessed && !strings.HasPrefix(fault.Message, props.Unknown) {
			continue
		}
		finding := Finding{Line: value.Line, Severity: SeverityError, Property: fault.Path, Message: fault.Message}
		if !wanted { // the parameters that turn it on may well fill it in too
			finding.Severity = SeverityWarning
			finding.Message += " (its condition is false with these parameters)"
		}
		findings = append(findings, finding)
	}
	return findings
}

func checkAmbiguousScalars(properties template.Value) []Finding {
	var findings []Finding
	properties.Walk("", func(path string, v template.Value) {
		if !v.Ambiguous {
			return
		}
		findings = append(findings, Finding{
			Line:     v.Line,
			Severity: SeverityWarning,
			Property: path,
			Message:  fmt.Sprintf("YAML may read %s as a number or a boolean and change it; put it in quotes", v.Text),
		})
	})
	return findings
}

func propertyFaults(resourceType string, properties template.Value) []props.Fault {
	_, part, _ := catalog.Serving(resourceType)
	faults := part.(provider.Type).Validate(properties.JSON())
	if properties.Get("ServiceToken").Kind == template.Absent {
		faults = append(faults, props.Fault{Path: "ServiceToken", Message: "is required"})
	}
	return faults
}

// nearestValue finds the value at path, or the nearest one that holds it.
func nearestValue(values map[string]template.Value, path string) template.Value {
	for {
		if v, found := values[path]; found {
			return v
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
}
