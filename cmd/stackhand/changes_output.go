package main

import (
	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// planStyles colour the marks, risks and labels of a plan.
var planStyles = map[string]style{
	plan.MarkCreated:          green,
	plan.MarkChanged:          yellow,
	plan.MarkDeleted:          red,
	plan.LabelWarning:         yellow,
	plan.LabelError:           red,
	string(plan.Admin):        red,
	string(plan.Widens):       yellow,
	string(plan.Revokes):      yellow,
	string(plan.Lockout):      red,
	string(plan.Destroys):     red,
	string(plan.Irreversible): red,
}

func (c *console) paintPlanWord(word string) string {
	return c.paint(planStyles[word], word)
}

// showPlans shows what each request did. With verbose it includes Stackhand's bookkeeping.
func (c *console) showPlans(plans []plan.Report, verbose bool) {
	if len(plans) == 0 {
		return
	}
	renderer := plan.Renderer{Bookkeeping: verbose, Paint: c.paintPlanWord}
	c.printf("\n")
	for _, line := range renderer.ReportLines(plans) {
		c.printf("  %s\n", line)
	}
}

// showSandboxChanges shows the plans and, with verbose, how the state of the sandbox's account changed.
func (c *console) showSandboxChanges(plans []plan.Report, changes []sandbox.Change, verbose bool) {
	c.showPlans(plans, verbose)
	if len(changes) == 0 {
		c.printf("  Nothing changed in the account.\n")
		return
	}
	if !verbose {
		return
	}
	c.printf("\n  In the account:\n")
	for _, change := range changes {
		c.printf("  %s %s\n", c.paintPlanWord(accountChangeMarks[change.Kind]), terminal.Plain(change.Thing))
		for _, trait := range change.Traits {
			name := c.paint(faint, terminal.Plain(trait.Name)+":")
			c.printf("      %s %s\n", name, terminal.Plain(traitValues(change.Kind, trait)))
		}
	}
}

var accountChangeMarks = map[string]string{
	"added":   plan.MarkCreated,
	"changed": plan.MarkChanged,
	"removed": plan.MarkDeleted,
}

func traitValues(kind string, trait sandbox.TraitChange) string {
	switch kind {
	case "added":
		return trait.After
	case "removed":
		return trait.Before
	}
	return orNone(trait.Before) + " -> " + orNone(trait.After)
}
