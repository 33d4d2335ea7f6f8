package policydoc

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
)

// element is one list of a statement: its Action, say, or one test of its Condition.
type element struct {
	present bool
	label   string
	written []string
	meaning []string // sorted, and in one spelling

	negated   bool // a request matches by not being in the list
	wildcards bool
	condition bool
}

func (e element) String() string {
	if e.present && len(e.written) == 0 {
		return "[]"
	}
	return strings.Join(e.written, ", ")
}

// elementsOf takes a statement apart, by a name that is the same for every spelling.
func elementsOf(s Statement, partition string) map[string]element {
	elements := map[string]element{}
	add := func(label string, written, meaning []string) {
		if len(written) > 0 {
			elements[label] = element{
				present:   true,
				label:     label,
				written:   written,
				meaning:   meaning,
				negated:   strings.HasPrefix(label, "Not"),
				wildcards: !strings.HasSuffix(label, "Principal"),
			}
		}
	}
	add("Action", s.Action, lists.SortedSetBy(s.Action, strings.ToLower))
	add("NotAction", s.NotAction, lists.SortedSetBy(s.NotAction, strings.ToLower))
	add("Resource", s.Resource, lists.SortedSet(s.Resource))
	add("NotResource", s.NotResource, lists.SortedSet(s.NotResource))
	add("Principal", flatten(s.Principal), flatten(principals(s.Principal, partition)))
	add("NotPrincipal", flatten(s.NotPrincipal), flatten(principals(s.NotPrincipal, partition)))

	for operator, tests := range s.Condition {
		for key, values := range tests {
			elements["when "+operator+" "+strings.ToLower(key)] = element{
				present:   true,
				label:     "Condition " + operator + " " + key,
				written:   values,
				meaning:   lists.SortedSet(values),
				negated:   strings.Contains(operator, "Not"),
				wildcards: strings.Contains(operator, "String") && strings.Contains(operator, "Like"),
				condition: true,
			}
		}
	}
	return elements
}

func flatten(byKind map[string]List) []string {
	var names []string
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		for _, name := range byKind[kind] {
			names = append(names, kind+" "+name)
		}
	}
	return names
}

func elementNames(a, b map[string]element) []string {
	return lists.SortedSet(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))
}

// reach says whether a statement may now apply to requests that it did not apply
// to, and whether it may no longer apply to some. Both are true when in doubt.
type reach struct{ grew, shrank bool }

func compareReach(before, after element) reach {
	switch {
	case !before.present && after.condition:
		return reach{shrank: true}
	case !after.present && before.condition:
		return reach{grew: true}
	case !before.present, !after.present: // Action became NotAction, or the like
		return reach{grew: true, shrank: true}
	case len(before.meaning) == 0, len(after.meaning) == 0: // IAM does not say what an empty test means
		return reach{grew: true, shrank: true}
	}
	added := !before.covers(after)
	removed := !after.covers(before)
	if after.negated {
		return reach{grew: removed, shrank: added}
	}
	return reach{grew: added, shrank: removed}
}

// covers reports whether e surely matches all that other does.
func (e element) covers(other element) bool {
	for _, item := range other.meaning {
		matches := func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return pattern == item || e.wildcards && open && strings.HasPrefix(item, prefix)
		}
		if !slices.ContainsFunc(e.meaning, matches) {
			return false
		}
	}
	return true
}
