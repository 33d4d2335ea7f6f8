package rehearse

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// Confine has the provider installed with these parameters of its template, and the defaults of all the others.
// It refuses what would fail that deployment. Call it before a Region is used.
func (w *World) Confine(given map[string]string) error {
	t, err := providerTemplate()
	if err != nil {
		return err
	}
	declared := t.Root.Get("Parameters")
	values := map[string]string{}
	for i, name := range declared.Keys {
		values[name] = declared.Items[i].Get("Default").Text
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(declared.Keys, name) {
			return fmt.Errorf("the provider has no parameter %q; %s", name, props.Suggest(name, declared.Keys))
		}
		if err := checkProviderParameter(name, declared.Get(name), given[name]); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		values[name] = given[name]
	}
	if err := checkRules(t.Root.Get("Rules"), values); err != nil {
		return err
	}
	w.Parameters = values
	_, err = w.Policies(DefaultRegion)
	return err
}

func listItems(value string) []string {
	items := strings.Split(value, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// policyResource is what IAM takes as a statement's Resource.
var policyResource = props.NewFormat(`\*|arn:([^:\s]*:){4}\S+`, "* or an ARN")

func checkProviderParameter(name string, declared template.Value, value string) error {
	items := []string{value}
	if declared.Get("Type").Text == "CommaDelimitedList" {
		items = listItems(value)
	}
	listsARNs := strings.HasSuffix(name, "Arns") && value != ""
	for _, item := range items {
		if listsARNs && !policyResource.Matches(item) {
			return fmt.Errorf("%q is not an ARN, or *", item)
		}
		if err := checkConstraints(declared, item); err != nil {
			return err
		}
	}
	return nil
}

func checkConstraints(declared template.Value, value string) error {
	allowed := declared.Get("AllowedValues").Texts()
	if len(allowed) > 0 && !slices.Contains(allowed, value) {
		return fmt.Errorf("%q is not one of %s", value, strings.Join(allowed, ", "))
	}
	pattern := declared.Get("AllowedPattern").Text
	if pattern != "" && !props.NewFormat(pattern, "").Matches(value) {
		advice := cmp.Or(declared.Get("ConstraintDescription").Text, "It must match "+pattern)
		return fmt.Errorf("%q is not allowed. %s", value, advice)
	}
	if declared.Get("MinValue").Kind == template.Absent {
		return nil
	}
	lowest, _ := strconv.Atoi(declared.Get("MinValue").Text) // the template is built in, and tested
	highest, _ := strconv.Atoi(declared.Get("MaxValue").Text)
	number, err := strconv.Atoi(value)
	if err != nil || number < lowest || number > highest {
		return fmt.Errorf("%q is not a whole number from %d to %d", value, lowest, highest)
	}
	return nil
}

func checkRules(rules template.Value, values map[string]string) error {
	for _, rule := range rules.Items {
		if !ruleHolds(rule.Get("RuleCondition"), values) {
			continue
		}
		for _, assertion := range rule.Get("Assertions").Items {
			if !ruleHolds(assertion.Get("Assert"), values) {
				return errors.New(assertion.Get("AssertDescription").Text)
			}
		}
	}
	return nil
}

// ruleHolds evaluates the functions that the provider's Rules use. Anything else holds.
func ruleHolds(expression template.Value, values map[string]string) bool {
	if len(expression.Keys) != 1 {
		return true
	}
	arguments := expression.Items[0].Items
	switch expression.Keys[0] {
	case "Fn::Not":
		return !ruleHolds(arguments[0], values)
	case "Fn::Contains":
		return slices.Contains(listItems(values[arguments[0].Get("Ref").Text]), arguments[1].Text)
	case "Fn::EachMemberEquals":
		differs := func(item string) bool { return item != arguments[1].Text }
		return !slices.ContainsFunc(listItems(values[arguments[0].Get("Ref").Text]), differs)
	}
	return true
}

// checkInstalled refuses a resource whose function the provider's parameters leave out.
func (w *World) checkInstalled(resourceType string) error {
	function, _, _ := catalog.Serving(resourceType)
	for name, value := range w.Parameters {
		if strings.EqualFold(name, "Enable"+function.Name) && value == "false" {
			return fmt.Errorf("the provider has no function for %s, since its %s is false", resourceType, name)
		}
	}
	return nil
}

// checkSourceSecret holds a source's secret against the function's policy. A rehearsal never reads
// the secret, since it does not reach the source.
func (w *World) checkSourceSecret(region string, properties template.Value) error {
	w.Install(region)
	for _, source := range properties.Get("Source").Items {
		secret := trimmed(source, "SecretArn")
		need := sandbox.Need{Action: "secretsmanager:GetSecretValue", Resource: secret}
		if secret != "" && !w.Permits(w.roleName("stacksync", region), need) {
			return fmt.Errorf("the function may not read %s, which is not among the provider's SourceSecretArns", secret)
		}
	}
	return nil
}
