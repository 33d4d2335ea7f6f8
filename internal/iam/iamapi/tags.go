package iamapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/plan"
)

const (
	// OwnTagPrefix begins the key of every tag that is Stackhand's bookkeeping.
	OwnTagPrefix = "stackhand:"
	// ManagedTagKey is the tag that says that a role or policy is Stackhand's to change.
	ManagedTagKey = OwnTagPrefix + "managed"
	// OwnerTagPrefix begins the tag of each owner of a role or policy.
	OwnerTagPrefix = OwnTagPrefix + "owner:"
	// TagQuota is the most tags that a role or policy can have.
	TagQuota = 50
)

// Tags are the tags of a role or policy.
type Tags map[string]string

// TagsOf converts tags as the SDK lists them.
func TagsOf(listed []types.Tag) Tags {
	tags := Tags{}
	for _, tag := range listed {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// List returns the tags as the SDK takes them, sorted by key.
func (t Tags) List() (listed []types.Tag) {
	for _, key := range t.Keys() {
		listed = append(listed, types.Tag{Key: &key, Value: new(t[key])})
	}
	return listed
}

// With returns t and more, where more wins.
func (t Tags) With(more Tags) Tags {
	merged := Tags{}
	maps.Copy(merged, t)
	maps.Copy(merged, more)
	return merged
}

// Without returns t less the tags with the given keys.
func (t Tags) Without(keys ...string) Tags {
	rest := maps.Clone(t)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}

// Keys returns the keys in order.
func (t Tags) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// ChangedFrom returns those of t that found lacks or has another value for.
func (t Tags) ChangedFrom(found Tags) Tags {
	changed := maps.Clone(t)
	maps.DeleteFunc(changed, func(key, value string) bool {
		there, ok := found[key]
		return ok && there == value
	})
	return changed
}

// CheckRoom fails if adding keys would pass IAM's limit.
func (t Tags) CheckRoom(added Tags) error {
	if total := len(t.With(added)); total > TagQuota {
		return fmt.Errorf("it would have %d tags and IAM allows %d; "+
			"Stackhand keeps one for each owner and each policy that it attaches. Remove some tags or owners",
			total, TagQuota)
	}
	return nil
}

// TagChanges lists the differences between two sets of a thing's tags.
func TagChanges(thing string, before, after Tags) []plan.Change {
	var changes []plan.Change
	for _, key := range before.With(after).Keys() {
		switch {
		case before.shown(key) == after.shown(key):
		case strings.HasPrefix(key, OwnTagPrefix):
			changes = append(changes, plan.Note(thing, "tag "+key, before[key], after[key]))
		default:
			changes = append(changes, plan.Compare(thing, "Tags."+key, before.shown(key), after.shown(key))...)
		}
	}
	return changes
}

// shown is a tag's value in a change, where an empty value must differ from no tag.
func (t Tags) shown(key string) string {
	value, there := t[key]
	if there && value == "" {
		return `""`
	}
	return value
}

// OwnerNames says, for messages, whose the tags with these keys are. A listing may not tell.
func (t Tags) OwnerNames(keys ...string) []string {
	var names []string
	for _, key := range keys {
		f := stored.ParseFields(t[key])
		if f["stack"] == "" {
			names = append(names, "the resource whose tag is "+key)
			continue
		}
		names = append(names, fmt.Sprintf("%s of the stack %s in %s", f["id"], f["stack"], f["region"]))
	}
	return names
}

// Field reads one field of one tag.
func (t Tags) Field(key, name string) string { return stored.ParseFields(t[key])[name] }
