package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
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
		idWidth:     max(len(script.StackName), longest(script.LogicalIDs())),
	})
	c.showNotes(result.Notes)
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
	case strings.Contains(status, "ROLLBACK"):
		return yellow
	case strings.HasSuffix(status, "IN_PROGRESS"):
		return faint
	}
	return green
}

func (p *rehearsalPrinter) End(phase rehearse.Phase) {
	p.showAccountChanges(phase.Changes, p.verbose)
	p.printf("\n")
}

// showAccountChanges shows what happened in the account. Unless verbose, it keeps to the
// traits that tell most, and to the part of a long value that differs.
func (c *console) showAccountChanges(changes []sandbox.Change, verbose bool) {
	if len(changes) == 0 {
		c.printf("  Nothing changed in the account.\n")
		return
	}
	c.printf("  In the account:\n")
	marks := map[string]string{"added": c.paint(green, "+"), "changed": c.paint(yellow, "~"), "removed": c.paint(red, "-")}
	for _, change := range changes {
		if !verbose && change.Bookkeeping() {
			continue
		}
		c.printf("  %s %s\n", marks[change.Kind], terminal.Plain(change.Thing))
		for _, t := range change.Traits {
			if !verbose && (change.Kind == "removed" || t.Bookkeeping() || change.Kind == "added" && !slices.Contains(telling, t.Name)) {
				continue
			}
			before, after := t.Before, t.After
			if !verbose {
				before, after = excerpts(before, after)
			}
			switch change.Kind {
			case "changed":
				after = orNone(before) + " -> " + orNone(after)
			case "removed":
				after = before
			}
			c.printf("      %s %s\n", c.paint(faint, terminal.Plain(t.Name)+":"), terminal.Plain(after))
		}
	}
}

// telling are the traits worth showing of a thing that is new.
var telling = []string{"value", "default", "attached", "access", "status", "outputs"}

// excerpts cuts two long values down to where they first differ.
func excerpts(a, b string) (string, string) {
	const width, lead = 72, 12
	x, y := []rune(a), []rune(b)
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	cut := func(text []rune) string {
		if len(text) <= width {
			return string(text)
		}
		start := min(max(0, same-lead), len(text)-width)
		excerpt := string(text[start : start+width])
		if start > 0 {
			excerpt = "..." + excerpt
		}
		if start+width < len(text) {
			excerpt += "..."
		}
		return excerpt
	}
	return cut(x), cut(y)
}
