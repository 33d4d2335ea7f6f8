package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// rehearsalPrinter is the rehearse.Observer that prints a rehearsal as it happens.
type rehearsalPrinter struct {
	*console
	script               rehearse.Script
	verbose              bool
	regionWidth, idWidth int
}

// showRehearsal plays a script, and prints it as it goes.
func (c *console) showRehearsal(
	ctx context.Context, w *rehearse.World, script rehearse.Script, verbose bool,
) rehearse.Rehearsal {
	result := w.Play(ctx, script, &rehearsalPrinter{
		console:     c,
		script:      script,
		verbose:     verbose,
		regionWidth: longest(script.Regions),
		idWidth:     max(len(script.StackName), longest(w.LogicalIDs(script))),
	})
	c.showNotes(result.Notes)
	for _, omission := range result.NotRehearsed {
		subject := cmp.Or(omission.LogicalID, "a part of the template")
		c.printf("%s %s was not rehearsed: %s\n", c.paint(yellow, "warning:"), subject, omission.Reason)
	}
	return result
}

func longest(names []string) int {
	width := 0
	for _, name := range names {
		width = max(width, len(name))
	}
	return width
}

func (p *rehearsalPrinter) Begin(operation string) {
	capitalised := strings.ToUpper(operation[:1]) + operation[1:]
	title := fmt.Sprintf("%s %s in %s", capitalised, p.script.StackName, strings.Join(p.script.Regions, ", "))
	p.printf("%s\n", p.paint(bold, title))
}

func (p *rehearsalPrinter) Event(e rehearse.StackEvent) {
	const statusWidth = 20
	margin := "  "
	if len(p.script.Regions) > 1 {
		margin += fmt.Sprintf("%-*s  ", p.regionWidth, e.Region)
	}
	detail := e.Reason
	if detail == "" && strings.HasSuffix(e.Status, "_COMPLETE") {
		detail = e.PhysicalID
	}
	if detail != "" {
		detail = strings.Repeat(" ", max(columnGap, statusWidth-len(e.Status))) + terminal.Plain(detail)
	}
	status := p.paint(statusStyle(e.Status), e.Status)
	p.printf("%s%-*s  %s%s\n", margin, p.idWidth, terminal.Plain(e.LogicalID), status, detail)

	if !p.verbose {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(e.Attributes)) {
		p.printf("%s    %s: %s\n", margin, terminal.Plain(name), terminal.Plain(e.Attributes[name]))
	}
}

func statusStyle(status string) style {
	switch {
	case strings.HasSuffix(status, "FAILED"):
		return red
	case strings.Contains(status, "ROLLBACK"), status == rehearse.NotRehearsed:
		return yellow
	case strings.HasSuffix(status, "IN_PROGRESS"):
		return faint
	}
	return green
}

func (p *rehearsalPrinter) End(phase rehearse.Phase) {
	p.showSandboxChanges(phase.Plans, phase.Changes, p.verbose)
	p.printf("\n")
}
