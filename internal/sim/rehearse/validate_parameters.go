package rehearse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
)

// checkAllowedValues checks each parameter's value, or else its default.
func checkAllowedValues(scope template.Scope, hasOurResources bool) []Finding {
	var findings []Finding
	parameters := scope.Template.Root.Get("Parameters")
	for i, name := range parameters.Keys {
		declared := parameters.Items[i]
		value := declared.Get("Default")
		given, isGiven := scope.Parameters[name]
		if isGiven {
			value = template.Value{Kind: template.Scalar, Text: given, Line: declared.Get("AllowedValues").Line}
		}
		message := whyNotAllowed(declared, value)
		if message == "" {
			continue
		}
		finding := Finding{
			Line:     value.Line,
			Severity: SeverityError,
			Rule:     RuleAllowedValues,
			Property: "Parameters." + name,
			Message:  message,
		}
		// An empty default is a way to make people choose, and a template with nothing of Stackhand's is not judged.
		if !isGiven && (value.Text == "" || !hasOurResources) {
			finding.Severity = SeverityWarning
		}
		findings = append(findings, finding)
	}
	return findings
}

// whyNotAllowed is empty for a value that is allowed, or that cannot be judged.
func whyNotAllowed(declared, value template.Value) string {
	allowed := declared.Get("AllowedValues")
	isPlainList := allowed.Kind == template.List && len(allowed.Items) > 0 && !slices.ContainsFunc(allowed.Items,
		func(choice template.Value) bool { return choice.Kind != template.Scalar })
	isKnown := value.Kind == template.Scalar && !isSSMParameter(declared) && !strings.Contains(value.Text, "{{resolve:")
	if !isPlainList || !isKnown || isAmong(value, allowed) {
		return ""
	}

	items := []string{value.Text}
	if strings.Contains(declared.Get("Type").Text, "List") {
		items = strings.Split(value.Text, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
	}
	for _, item := range items {
		value.Text = item
		if isAmong(value, allowed) {
			continue
		}
		if strings.EqualFold(declared.Get("NoEcho").Text, "true") {
			return "its value is not among its AllowedValues"
		}
		return fmt.Sprintf("%s is not among its AllowedValues; %s", props.Quote(item), props.Suggest(item, allowed.Texts()))
	}
	return ""
}

func isAmong(value, allowed template.Value) bool {
	return slices.ContainsFunc(allowed.Items, func(choice template.Value) bool {
		return choice.Text == value.Text || asYAMLReadsIt(choice) == asYAMLReadsIt(value)
	})
}

// asYAMLReadsIt gives one spelling to an unquoted boolean or number, such as True, yes or 1.50.
func asYAMLReadsIt(v template.Value) string {
	if !v.NumberOrBoolean && !v.Ambiguous {
		return v.Text
	}
	switch strings.ToLower(v.Text) {
	case "true", "yes", "on":
		return "true"
	case "false", "no", "off":
		return "false"
	}
	number, err := strconv.ParseFloat(v.Text, 64)
	if err != nil {
		return v.Text
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}
