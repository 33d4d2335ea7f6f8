package history

import (
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// otherRegion is the second Region of the models whose things are global.
const otherRegion = "eu-west-1"

// Model says who may have what, and who must. It keeps no state.
type Model interface {
	Vocabulary() Vocabulary
	// Start puts into a new account what the declarations refer to.
	Start(w *scenario.World, setting string)
	// Properties writes a declaration as lines of YAML.
	Properties(w *scenario.World, s Stack, d Declaration) string
	// Edit makes an edit by hand, and reports whether that changed anything.
	Edit(w *scenario.World, edit Declaration) bool
	// Observe reads the access that is in force.
	Observe(w *scenario.World) Access
	// Expect says what may be in force, from what has been declared and edited so far.
	Expect(Ledger) Expected
}

// Vocabulary is what a model's histories are drawn from. The first stack and target are drawn most.
type Vocabulary struct {
	Settings []string // the ways that an account may start, if there are several
	Stacks   []Stack
	Edits    []Declaration
}

// Stack is a stack, and what its resource may declare.
type Stack struct {
	Name, Region, Type string
	Targets, Values    []string
	// KeepsChanges says that the docs let a rollback leave some of what the request did.
	KeepsChanges bool
}

// Declaration is a resource's properties, or an edit by hand, in a model's own few words.
type Declaration struct {
	Target  string // the thing; another one is a replacement
	Value   string
	Invalid bool // it has a misspelt property too
}

func (d Declaration) String() string {
	if d == (Declaration{}) {
		return ""
	}
	text := d.Target + " [" + d.Value + "]"
	if d.Invalid {
		text += " misspelt"
	}
	return text
}

// Has reports whether a word is among those of the value.
func (d Declaration) Has(word string) bool { return slices.Contains(strings.Fields(d.Value), word) }

// Nothing is the value of a subject that has no access, or does not exist.
const Nothing = ""

// Access is what each subject has, such as "prod ci": "admin". One that has Nothing is left out.
type Access map[string]string

func (a Access) set(subject, value string) {
	if value != Nothing {
		a[subject] = value
	}
}

// Expected is the values that each subject may have. It must have one of them, so a
// subject that may go without lists Nothing. One that is left out must have Nothing.
type Expected map[string][]string

// Allow adds values that a subject may have.
func (e Expected) Allow(subject string, values ...string) {
	for _, value := range values {
		if !slices.Contains(e[subject], value) {
			e[subject] = append(e[subject], value)
		}
	}
}

// threeStacks are stacks that all declare the same things. The third is in the given Region.
func threeStacks(like Stack, thirdRegion string) []Stack {
	var stacks []Stack
	for _, name := range []string{"a", "b", "c"} {
		like.Name = name
		like.Region = scenario.Region
		stacks = append(stacks, like)
	}
	stacks[2].Region = thirdRegion
	return stacks
}

func editsOf(target string, values ...string) []Declaration {
	var edits []Declaration
	for _, value := range values {
		edits = append(edits, Declaration{Target: target, Value: value})
	}
	return edits
}
