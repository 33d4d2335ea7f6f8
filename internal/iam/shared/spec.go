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

// Spec declares a role or a managed policy. Only a role has a Trust, and the
// members after it.
type Spec struct {
	Name, Path  string
	Description string              `json:",omitempty"`
	Tags        iamapi.Tags         `json:",omitempty"`
	Policy      *policydoc.Document `json:",omitempty"` // for a role, a managed policy of the same name

	Trust      *policydoc.Document `json:",omitempty"`
	PolicyARNs []string            `json:",omitempty"`
	Session    int32               `json:",omitempty"` // seconds
	Boundary   string              `json:",omitempty"`
}

// found is a role or policy as IAM shows it.
type found struct {
	Spec            // without Tags and PolicyARNs: see asDeclared
	arn, id  string // the id tells one role from a later one of the same name
	tags     iamapi.Tags
	version  string   // a policy's default
	attached []string // to a role
	policy   *found   // a role's policy of the same name
}

const (
	tagDigestLength = 4
	defaultSession  = 3600
)

func (f *found) managed() bool { return f.tags[managedKey] != "" }
func (f *found) made() bool    { return f.tags.Field(managedKey, "origin") == "made" }

// ofRole reports whether a policy is that of the role of the same name.
func (f *found) ofRole() bool { return f != nil && f.tags.Field(managedKey, "for") == "role" }

// declaredTags are the tags that an owner has set, as against other people's.
func (f *found) declaredTags() iamapi.Tags {
	ours := chunks(f.tags.Field(managedKey, "tags"), tagDigestLength)
	tags := maps.Clone(f.tags)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		return strings.HasPrefix(key, ownPrefix) || !slices.Contains(ours, stored.Digest(key, tagDigestLength))
	})
	return tags
}

// ownsBoundary reports whether the role's boundary is one that an owner set.
func (f *found) ownsBoundary() bool {
	return f.Boundary != "" && f.tags.Field(managedKey, "boundary") == stored.Digest(f.Boundary, 5)
}

// asDeclared is the declaration that would leave f as it is, in all that want would change.
func (f *found) asDeclared(want Spec) Spec {
	s := f.Spec
	s.Tags = f.declaredTags()
	for key := range want.Tags {
		if value, there := f.tags[key]; there {
			s.Tags[key] = value
		}
	}
	if f.policy.ofRole() || f.policy != nil && want.Policy != nil {
		s.Policy = f.policy.Policy
	}
	listed := parseListing(f.tags[roleListKey])
	for _, arn := range lists.SortedSet(slices.Concat(f.attached, want.PolicyARNs)) {
		if listed.wants(arn) && (f.policy == nil || arn != f.policy.arn) {
			s.PolicyARNs = append(s.PolicyARNs, arn)
		}
	}
	if want.Boundary == "" && !f.ownsBoundary() {
		s.Boundary = ""
	}
	return s
}

// aspects are the parts of a declaration by property name, each in one spelling.
func (s Spec) aspects(partition string) map[string][]string {
	a := map[string][]string{
		"Description": {fmt.Sprintf("%q", s.Description)}, "MaxSessionDuration": {fmt.Sprint(cmp.Or(s.Session, defaultSession))},
		"ManagedPolicyArns": lists.SortedSet(s.PolicyARNs), "PermissionsBoundary": strings.Fields(s.Boundary),
		"Tags": nil, "PolicyDocument": nil, "AssumeRolePolicyDocument": nil,
	}
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		a["Tags"] = append(a["Tags"], fmt.Sprintf("%q=%q", key, s.Tags[key]))
	}
	if s.Policy != nil {
		a["PolicyDocument"] = s.Policy.Meaning(partition)
	}
	if s.Trust != nil {
		a["AssumeRolePolicyDocument"] = s.Trust.Meaning(partition)
	}
	return a
}

// Fingerprint is the same for declarations that mean the same.
func (s Spec) Fingerprint(partition string) string {
	return stored.Digest(string(policydoc.CompactJSON(s.aspects(partition))), 8)
}

// differences describes, property by property, how the declaration differs from f.
func (s Spec) differences(f *found, partition string) (lines []string) {
	there := f.asDeclared(s)
	if there.Policy == nil && f.tags.Field(managedKey, "declared") == s.Fingerprint(partition) {
		there.Policy = s.Policy // whoever made the role is about to make its policy
	}
	if s.Trust == nil && s.Description == "" {
		there.Description = "" // a policy's cannot be removed
	}
	declared, actual := s.aspects(partition), there.aspects(partition)
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		var sides []string
		if only := lists.Without(declared[name], actual[name]); len(only) > 0 {
			sides = append(sides, "declared "+strings.Join(only, " "))
		}
		if only := lists.Without(actual[name], declared[name]); len(only) > 0 {
			sides = append(sides, "in IAM "+strings.Join(only, " "))
		}
		if sides != nil {
			lines = append(lines, name+": "+strings.Join(sides, ", but "))
		}
	}
	return lines
}

// immutable fails if the declaration changes what IAM cannot.
func (s Spec) immutable(f *found) error {
	switch {
	case s.Path != f.Path:
		return fmt.Errorf("its Path is %s, and IAM cannot change that to %s. Declare the Path that it has, or give it a new name as well", f.Path, s.Path)
	case s.Trust == nil && s.Description != "" && s.Description != f.Description:
		return fmt.Errorf("its Description is %q, and IAM cannot change a policy's. Declare that one or none, or give it a new name as well", f.Description)
	}
	return nil
}

// retag plans the tags that say what is declared. f is zero for a thing about to be made.
func (s Spec) retag(f *found, partition string) (add iamapi.Tags, remove []string) {
	keys := ""
	for _, key := range slices.Sorted(maps.Keys(s.Tags)) {
		keys += stored.Digest(key, tagDigestLength)
	}
	managed := stored.Set(f.tags[managedKey], "tags", keys, "declared", s.Fingerprint(partition))
	if s.Boundary != "" && (f.Boundary == "" || f.ownsBoundary() || f.made() && f.Boundary == s.Boundary) {
		managed = stored.Set(managed, "boundary", stored.Digest(s.Boundary, 5))
	}
	remove = lists.Without(slices.Sorted(maps.Keys(f.declaredTags())), slices.Collect(maps.Keys(s.Tags)))
	return s.Tags.With(iamapi.Tags{managedKey: managed}).ChangedFrom(f.tags), remove
}
