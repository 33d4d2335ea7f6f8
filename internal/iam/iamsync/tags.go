package iamsync

import (
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/props"
)

// Tags are IAM's only storage that is as global as what they describe.
const (
	ownPrefix    = "stackhand:"
	managedKey   = ownPrefix + "managed"   // the role or policy is Stackhand's to change
	ownerPrefix  = ownPrefix + "owner:"    // one for each owner
	listPrefix   = ownPrefix + "lists:"    // the policies that one owner wants attached
	markerPrefix = ownPrefix + "attached:" // Stackhand attached this policy; it was not there before

	tagQuota        = 50
	longestTagValue = 256
)

// Tags are the tags of a role or policy.
type Tags map[string]string

func decodeTags(v props.Value) Tags {
	tags := Tags(v.Tags())
	if most := tagQuota - 2; len(tags) > most {
		v.Failf("has %d tags; IAM allows %d, and Stackhand needs at least two of them", len(tags), tagQuota)
	}
	return tags
}

func tagsOf(listed []types.Tag) Tags {
	tags := Tags{}
	for _, tag := range listed {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

func (t Tags) list() (listed []types.Tag) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		listed = append(listed, types.Tag{Key: &key, Value: new(t[key])})
	}
	return listed
}

// with returns t and more, where more wins.
func (t Tags) with(more Tags) Tags {
	merged := Tags{}
	maps.Copy(merged, t)
	maps.Copy(merged, more)
	return merged
}

// changedFrom returns those of t that found lacks or has another value for.
func (t Tags) changedFrom(found Tags) Tags {
	changed := maps.Clone(t)
	maps.DeleteFunc(changed, func(key, value string) bool { there, ok := found[key]; return ok && there == value })
	return changed
}

// checkRoom fails if adding keys would pass IAM's limit.
func (t Tags) checkRoom(added Tags) error {
	if total := len(t.with(added)); total > tagQuota {
		return fmt.Errorf("it would have %d tags and IAM allows %d; Stackhand keeps one for each owner and each policy that it attaches. Remove some tags or owners", total, tagQuota)
	}
	return nil
}

// field reads one field of one tag.
func (t Tags) field(key, name string) string { return stored.ParseFields(t[key])[name] }

// chunks splits a run of fixed-width items.
func chunks(text string, width int) (items []string) {
	for ; len(text) >= width; text = text[width:] {
		items = append(items, text[:width])
	}
	return items
}
