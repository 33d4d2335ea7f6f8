package rehearse

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
)

// checkKeys warns of repeated keys and merge keys. In one of Stackhand's resources a repeated key is an error,
// since the value that it drops may be a Deny or a principal.
func checkKeys(t *template.Template) []Finding {
	var findings []Finding
	for _, note := range t.KeyNotes() {
		finding := Finding{Line: note.Line, Severity: SeverityWarning, Rule: RuleKey}
		if note.IsMerge {
			finding.Message = "CloudFormation does not take merge keys (<<); " +
				"deploy with a tool that expands them, such as aws cloudformation package"
			findings = append(findings, finding)
			continue
		}
		finding.Message = fmt.Sprintf("the key %s is given twice; the value on line %d is dropped",
			props.Quote(note.Key), note.FirstLine)
		finding.LogicalID = ourResourceAt(t.Root, slices.Concat(note.Path, []string{note.Key}))
		if finding.LogicalID != "" {
			finding.Severity = SeverityError
		}
		if i := slices.IndexFunc(note.DroppedTypes, isStackhandType); i >= 0 {
			finding.Severity = SeverityError
			finding.Message += ", and with it a " + note.DroppedTypes[i]
		}
		findings = append(findings, finding)
	}
	return findings
}

// checkPlacement finds the Stackhand resources that a wrong indentation has put outside Resources, or inside another.
func checkPlacement(t *template.Template) []Finding {
	places := []template.Value{t.Root, t.Root.Get("Outputs")}
	for _, r := range t.Resources {
		places = append(places, r.Body, r.Body.Get("Properties"))
	}
	var findings []Finding
	for _, place := range places {
		for i, name := range place.Keys {
			v := place.Items[i]
			if name == "Metadata" || !isStackhandType(v.Get("Type").Text) || v.Get("Properties").Kind != template.Map {
				continue
			}
			findings = append(findings, Finding{
				Line: v.Line, Severity: SeverityError, Rule: RuleTemplate, LogicalID: name,
				Message: "is a " + v.Get("Type").Text + ", but is not directly under Resources; check its indentation",
			})
		}
	}
	return findings
}

// ourResourceAt names the Stackhand resource that a path leads to or into, through loops too. It is empty if none.
func ourResourceAt(root template.Value, path []string) string {
	if path[0] != "Resources" {
		return ""
	}
	resources := root.Get("Resources")
	steps := path[1:]
	const loopBody = 2 // after the identifier and the collection
	for len(steps) > 2 && strings.HasPrefix(steps[0], "Fn::ForEach::") {
		loop := resources.Get(steps[0]).Items
		if steps[1] != strconv.Itoa(loopBody) || len(loop) <= loopBody {
			return ""
		}
		resources = loop[loopBody]
		steps = steps[2:]
	}
	if len(steps) == 0 || !isStackhandType(resources.Get(steps[0], "Type").Text) {
		return ""
	}
	return steps[0]
}
