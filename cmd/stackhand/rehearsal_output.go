package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// stage prints a rehearsal as it happens.
type stage struct {
	*console
	script               rehearse.Script
	verbose              bool
	regionWidth, idWidth int
}

func (c *console) play(ctx context.Context, w *rehearse.World, script rehearse.Script, verbose bool) rehearse.Rehearsal {
	s := &stage{console: c, script: script, verbose: verbose, idWidth: len(script.StackName)}
	for _, step := range script.Steps {
		for _, r := range step.Template.Resources {
			s.idWidth = max(s.idWidth, len(r.LogicalID))
		}
	}
	for _, region := range script.Regions {
		s.regionWidth = max(s.regionWidth, len(region))
	}
	result := w.Play(ctx, script, s)
	c.notes(result.Notes)
	return result
}

func (c *console) notes(notes []string) {
	for _, note := range notes {
		c.printf("%s\n", c.paint(faint, "note: "+plain(note)))
	}
}

func (s *stage) Begin(operation string) {
	s.printf("%s\n", s.paint(bold, fmt.Sprintf("%s %s in %s", strings.ToUpper(operation[:1])+operation[1:], s.script.StackName, strings.Join(s.script.Regions, ", "))))
}

func (s *stage) Event(e rehearse.StackEvent) {
	colour := green
	switch {
	case strings.HasSuffix(e.Status, "FAILED"):
		colour = red
	case strings.Contains(e.Status, "ROLLBACK"):
		colour = yellow
	case strings.HasSuffix(e.Status, "IN_PROGRESS"):
		colour = faint
	}
	prefix := "  "
	if len(s.script.Regions) > 1 {
		prefix += fmt.Sprintf("%-*s  ", s.regionWidth, e.Region)
	}
	detail := e.Reason
	if detail == "" && strings.HasSuffix(e.Status, "_COMPLETE") {
		detail = e.PhysicalID
	}
	line := fmt.Sprintf("%s%-*s  %s", prefix, s.idWidth, plain(e.LogicalID), s.paint(colour, e.Status))
	if detail != "" {
		line += strings.Repeat(" ", max(2, 20-len(e.Status))) + plain(detail)
	}
	s.printf("%s\n", line)
	if s.verbose {
		for _, name := range slices.Sorted(maps.Keys(e.Attributes)) {
			s.printf("%s    %s: %s\n", prefix, plain(name), plain(e.Attributes[name]))
		}
	}
}

func (s *stage) End(p rehearse.Phase) {
	s.changes(p.Changes, s.verbose)
	s.printf("\n")
}

// changes shows what happened in the account. Unless verbose, it keeps to the
// traits that tell most, and to the part of a long value that differs.
func (c *console) changes(changes []sandbox.Change, verbose bool) {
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
		c.printf("  %s %s\n", marks[change.Kind], plain(change.Thing))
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
			c.printf("      %s %s\n", c.paint(faint, plain(t.Name)+":"), plain(after))
		}
	}
}

// telling are the traits worth showing of a thing that is new.
var telling = []string{"value", "default", "attached", "access", "status", "outputs"}

func orNone(s string) string {
	if s == "" {
		return "(none)"
	}
	return s
}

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
