package rehearse

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// addSourceFiles puts a template and a parameter file in an S3 source.
func (s *seeder) addSourceFiles(properties template.Value) {
	bucket := trimmed(properties, "Source", "S3", "Bucket")
	if bucket == "" {
		return
	}
	top := path.Join(bucket, trimmed(properties, "Source", "S3", "Prefix"))
	templateObject := path.Join(top, cmp.Or(trimmed(properties, "TemplatePath"), "template.yaml"))

	s.seeding.Lock()
	defer s.seeding.Unlock()
	if s.SyncedTemplate != nil {
		s.putStandIn(templateObject, s.SyncedTemplate)
	} else if s.putStandIn(templateObject, standInTemplate(properties, s.syncedOutputs)) {
		s.note("synced templates are made up, with the parameters and outputs that the resources name")
	}

	parametersPath := trimmed(properties, "ParametersPath")
	parametersObject := path.Join(top, parametersPath)
	// A path that names the template or leaves the source is left to be refused.
	if parametersObject == templateObject || !strings.HasPrefix(parametersObject, top+"/") {
		return
	}
	if s.putStandIn(parametersObject, standInParameters(s.syncedParameters())) {
		s.note("the parameter file %s is made up, with a placeholder for each parameter that has no default", parametersPath)
	}
}

// putStandIn replaces its own earlier stand-in, and no other object. It reports whether it wrote.
func (s *seeder) putStandIn(object string, body []byte) bool {
	if s.HasObject(object) && !s.standInObjects[object] {
		return false
	}
	s.standInObjects[object] = true
	s.PutObject(object, body)
	return true
}

// syncedParameters are those that SyncedTemplate declares.
func (s *seeder) syncedParameters() template.Value {
	root, _ := template.ParseValue(s.SyncedTemplate) // the sync will say what is wrong with it
	return root.Get("Parameters")
}

// standInValue is one that a parameter with this declaration is likely to take.
func standInValue(declared template.Value) string {
	if fallback := declared.Get("Default"); fallback.Kind == template.Scalar {
		return fallback.Text
	}
	if allowed := declared.Get("AllowedValues").Texts(); len(allowed) > 0 {
		return allowed[0]
	}
	if strings.Contains(declared.Get("Type").Text, "Number") {
		return cmp.Or(declared.Get("MinValue").Text, "1")
	}
	return "placeholder"
}

// standInParameters is a parameter file with a value for each parameter that needs one.
func standInParameters(declared template.Value) []byte {
	type parameter struct{ ParameterKey, ParameterValue string }
	parameters := []parameter{}
	for i, name := range declared.Keys {
		if declared.Items[i].Get("Default").Kind == template.Absent {
			parameters = append(parameters, parameter{ParameterKey: name, ParameterValue: standInValue(declared.Items[i])})
		}
	}
	file, _ := json.Marshal(parameters) // strings always encode
	return file
}

// standInLayout takes the parameters' declarations, references to them, and the outputs.
const standInLayout = `Parameters: {%s}
Resources: {StandIn: {Type: AWS::CloudFormation::WaitConditionHandle, Metadata: {Uses: [%s]}}}
Outputs: {%s}
`

// standInTemplate has the parameters and the outputs that a Custom::StackSync names, and the outputs that others read.
func standInTemplate(properties template.Value, readByOthers map[string]bool) []byte {
	parameters := properties.Get("Parameters")
	names := slices.Clone(parameters.Keys)
	for _, item := range parameters.Items {
		key := item.Get("ParameterKey").Text
		if key != "" {
			names = append(names, key)
		}
	}
	names = append(names, properties.Get("ParametersFrom").Keys...)
	var declarations, references, outputs strings.Builder
	for _, name := range names {
		fmt.Fprintf(&declarations, "%q: {Type: String}, ", name)
		fmt.Fprintf(&references, "{Ref: %q}, ", name)
	}
	var outputNames []string
	for _, name := range properties.Get("Outputs").Texts() {
		outputNames = append(outputNames, strings.TrimSpace(name))
	}
	for _, name := range slices.Sorted(maps.Keys(readByOthers)) {
		if !slices.Contains(outputNames, name) {
			outputNames = append(outputNames, name)
		}
	}
	for _, name := range outputNames {
		fmt.Fprintf(&outputs, "%q: {Value: %q}, ", name, "placeholder")
	}
	return fmt.Appendf(nil, standInLayout, &declarations, &references, &outputs)
}
