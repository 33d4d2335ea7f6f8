package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/terminal"
)

// The marks that say what becomes of a thing.
const (
	MarkCreated = "+"
	MarkChanged = "~"
	MarkDeleted = "-"
)

// Group is the changes to one thing.
type Group struct {
	Thing string
	Mark  string
	// Risks are those of the thing's coming or going.
	Risks  []Risk
	Fields []Change
}

// Groups gathers changes by their thing, in the order of each thing's first change.
func Groups(changes []Change) []Group {
	var groups []Group
	latest := map[string]int{}
	for _, c := range changes {
		i, seen := latest[c.Thing]
		if !seen || groups[i].isFollowedBy(c) {
			i = len(groups)
			latest[c.Thing] = i
			groups = append(groups, Group{Thing: c.Thing, Mark: MarkChanged})
		}
		if c.Field == "" {
			groups[i].Mark = c.mark()
			groups[i].Risks = RisksOf(c)
		} else {
			groups[i].Fields = append(groups[i].Fields, c)
		}
	}
	return groups
}

// isFollowedBy reports whether a change is a second one: to a field that has
// changed, or to a thing that was deleted. It is shown where it comes in the plan.
func (g Group) isFollowedBy(c Change) bool {
	if c.Field == "" {
		return g.Mark == MarkDeleted && c.mark() == MarkCreated
	}
	return c.Before != "" && slices.ContainsFunc(g.Fields, func(earlier Change) bool {
		return earlier.Field == c.Field && earlier.After == c.Before
	})
}

func (c Change) mark() string {
	switch {
	case c.Field != "":
		return MarkChanged
	case c.After == "":
		return MarkDeleted
	}
	return MarkCreated
}

// String is the change on one line, as a function logs it.
func (c Change) String() string {
	text := c.mark() + " " + c.Thing
	if c.Field != "" {
		text += ", " + c.Field + ": " + c.values(MarkChanged)
	}
	return text + Renderer{}.risks(RisksOf(c))
}

// values words Before and After. Of a thing that comes or goes, the empty side says nothing.
func (c Change) values(mark string) string {
	const none = "(none)"
	switch {
	case c.Before == "" && (mark == MarkCreated || c.After == SecretChanged):
		return c.After
	case c.After == "" && mark == MarkDeleted:
		return c.Before
	}
	return cmp.Or(c.Before, none) + " -> " + cmp.Or(c.After, none)
}

// Renderer words plans for people. It never shortens a value, since the part that
// was cut could be the one that matters.
type Renderer struct {
	// Bookkeeping has Stackhand's own notes shown too.
	Bookkeeping bool
	// Paint, if set, colours a mark or a risk.
	Paint func(markOrRisk string) string
}

// Lines is the changes as text for a terminal.
func (r Renderer) Lines(changes []Change) []string {
	var lines []string
	for _, group := range Groups(r.shown(changes)) {
		lines = append(lines, r.paint(group.Mark)+" "+terminal.Plain(group.Thing)+r.risks(group.Risks))
		for _, c := range group.Fields {
			lines = append(lines, "    "+terminal.Plain(c.Field+": "+c.values(group.Mark))+r.risks(RisksOf(c)))
		}
	}
	return lines
}

func (r Renderer) shown(changes []Change) []Change {
	if r.Bookkeeping {
		return slices.Clone(changes)
	}
	return Visible(changes)
}

func (r Renderer) paint(word string) string {
	if r.Paint == nil {
		return word
	}
	return r.Paint(word)
}

func (r Renderer) risks(risks []Risk) string {
	if len(risks) == 0 {
		return ""
	}
	words := make([]string, len(risks))
	for i, risk := range risks {
		words[i] = r.paint(string(risk))
	}
	return "  [" + strings.Join(words, ", ") + "]"
}
