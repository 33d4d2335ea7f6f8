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
		findings = append(findings, finding)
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
