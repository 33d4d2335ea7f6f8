package shared

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// Spec declares a role or a managed policy. A new member also belongs in aspects and in storedSpec.
type Spec struct {
	Name, Path  string
	Description string
	Tags        iamapi.Tags
	Policy      *policydoc.Document // for a role, a managed policy of the same name

	// The rest is for roles.

	Trust      *policydoc.Document
	PolicyARNs []string
	Session    int32 // seconds
	Boundary   string
	// Exclusive detaches the managed policies that no owner lists.
	Exclusive bool
}

const defaultSession = 3600

// aspects are the parts of a declaration by property name, each in one spelling.
// Fingerprints are made of them, so a spelling must never change, down to nil against empty.
type aspects map[string][]string

func (s Spec) aspects(partition string) aspects {
	var tags []string
	for _, key := range s.Tags.Keys() {
		tags = append(tags, fmt.Sprintf("%q=%q", key, s.Tags[key]))
	}
	var exclusive []string
	if s.Exclusive {
		exclusive = []string{"true"}
	}
	return aspects{
		"AssumeRolePolicyDocument": meaningOf(s.Trust, partition),
		"Description":              {fmt.Sprintf("%q", s.Description)},
		"Exclusive":                exclusive,
		"ManagedPolicyArns":        lists.SortedSet(s.PolicyARNs),
		"MaxSessionDuration":       {fmt.Sprint(cmp.Or(s.Session, defaultSession))},
		"PermissionsBoundary":      strings.Fields(s.Boundary),
		"PolicyDocument":           meaningOf(s.Policy, partition),
		"Tags":                     tags,
	}
}

func meaningOf(d *policydoc.Document, partition string) []string {
	if d == nil {
		return nil
	}
	return d.Meaning(partition)
}

// formatOne lists the properties that every fingerprint covers, set or not. It must never
// grow: fingerprints are in tags, and two releases compare each other's during an upgrade.
var formatOne = []string{
	"AssumeRolePolicyDocument", "Description", "ManagedPolicyArns", "MaxSessionDuration",
	"PermissionsBoundary", "PolicyDocument", "Tags",
}

// Fingerprint is the same for declarations that mean the same.
func (s Spec) Fingerprint(partition string) string { return s.aspects(partition).fingerprint() }

// fingerprint counts a property outside formatOne only when it is set, that is, when it has values.
func (a aspects) fingerprint() string {
	counted := maps.Clone(a)
	maps.DeleteFunc(counted, func(name string, values []string) bool {
		return len(values) == 0 && !slices.Contains(formatOne, name)
	})
	return stored.Digest(string(policydoc.CompactJSON(counted)), 8)
}

// differencesFrom describes, property by property, how a declaration differs from what IAM has.
func (a aspects) differencesFrom(actual aspects) []string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		var sides []string
		if only := lists.Without(a[name], actual[name]); len(only) > 0 {
			sides = append(sides, "declared "+strings.Join(only, " "))
		}
		if only := lists.Without(actual[name], a[name]); len(only) > 0 {
			sides = append(sides, "in IAM "+strings.Join(only, " "))
		}
		if sides != nil {
			lines = append(lines, name+": "+strings.Join(sides, ", but "))
		}
	}
	return lines
}
