package sandbox

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
)

// State is what an account holds: things by name, such as "role deployer", and
// each thing's traits. It has no ids or times that differ from run to run.
type State map[string]Traits

// Traits describe one thing.
type Traits map[string]string

func (s State) add(thing string, traits Traits) Traits {
	maps.DeleteFunc(traits, func(_, value string) bool { return value == "" })
	s[thing] = traits
	return traits
}

// State describes the account as it is now.
func (a *Account) State() State {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := State{}
	a.iam.latest().describe(s)
	for _, r := range a.regions {
		c := &call{Account: a, in: r, now: time.Now(), admin: true}
		c.advance()
		for name, versions := range r.parameters.latest() {
			s.add("parameter "+name+" in "+r.name, Traits{"value": *versions[len(versions)-1].Value})
		}
		r.registry.describe(s, r.name)
		for _, k := range r.clusters {
			k.describe(s, r.name)
		}
		for _, stack := range r.stacks {
			stack.describe(s, r.name)
		}
	}
	for path := range a.objects {
		if strings.Contains(path, "/state/") {
			s.add("object "+path, Traits{})
		}
	}
	for topic, messages := range a.topics {
		for _, message := range messages { // SNS may deliver one twice, so a repeat makes no difference
			s.add(fmt.Sprintf("message %.4x to %s", sha256.Sum256([]byte(message)), topic), Traits{"value": message})
		}
	}
	return s
}

func (i iamState) describe(s State) {
	for _, r := range i.roles {
		s.add("role "+*r.RoleName, Traits{
			"arn": *r.Arn, "trust": r.trust, "description": val(r.Description), "session": fmt.Sprint(*r.MaxSessionDuration),
			"boundary": val(val(r.PermissionsBoundary).PermissionsBoundaryArn),
			"attached": strings.Join(slices.Sorted(slices.Values(r.attached)), " "), "inline": strings.Join(r.inline, " "),
		}).tag(r.Tags)
	}
	for _, p := range i.policies {
		current, _ := p.version(p.DefaultVersionId)
		s.add("policy "+*p.PolicyName, Traits{
			"arn": *p.Arn, "description": val(p.Description),
			"document": p.versions[current].document, "versions": fmt.Sprint(len(p.versions)),
		}).tag(p.Tags)
	}
}

func (t Traits) tag(tags []iamtypes.Tag) {
	for _, tag := range tags {
		t["tag "+*tag.Key] = val(tag.Value)
	}
}

func (r *registry) describe(s State, region string) {
	for _, t := range r.types {
		if t.current == nil {
			continue
		}
		traits := s.add("type "+t.name+" in "+region, Traits{
			"default": t.current.id, "package": *t.current.input.SchemaHandlerPackage, "versions": fmt.Sprint(len(t.live())),
			"role": val(t.current.input.ExecutionRoleArn), "log role": val(val(t.current.input.LoggingConfig).LogRoleArn),
		})
		if t.configuration != "" { // it may hold secrets
			traits["configuration"] = fmt.Sprintf("sha256:%.6x", sha256.Sum256([]byte(t.configuration)))
		}
	}
}

// Change is how one thing differs between two states.
type Change struct {
	Thing  string
	Kind   string        // added, changed or removed
	Traits []TraitChange `json:",omitempty"`
}

// TraitChange is one trait's old and new value.
type TraitChange struct {
	Name   string
	Before string `json:",omitempty"`
	After  string `json:",omitempty"`
}

// Changes lists what differs in after, by name.
func (s State) Changes(after State) []Change {
	changes := []Change{}
	for _, thing := range keysOfBoth(s, after) {
		change := Change{Thing: thing, Kind: "changed"}
		if s[thing] == nil {
			change.Kind = "added"
		} else if after[thing] == nil {
			change.Kind = "removed"
		}
		for _, name := range keysOfBoth(s[thing], after[thing]) {
			if was, is := s[thing][name], after[thing][name]; was != is {
				change.Traits = append(change.Traits, TraitChange{name, was, is})
			}
		}
		if change.Kind != "changed" || len(change.Traits) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

func keysOfBoth[M ~map[string]V, V any](a, b M) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Bookkeeping reports whether the thing is one of Stackhand's own records.
func (c Change) Bookkeeping() bool {
	return strings.Contains(c.Thing, "/journal in ") || strings.HasPrefix(c.Thing, "parameter /stackhand/") || strings.HasPrefix(c.Thing, "object ") ||
		strings.HasPrefix(c.Thing, "ConfigMap ") // aws-auth is also given row by row
}

// Bookkeeping reports whether the trait is one of Stackhand's own records.
func (t TraitChange) Bookkeeping() bool { return strings.HasPrefix(t.Name, "tag stackhand:") }
