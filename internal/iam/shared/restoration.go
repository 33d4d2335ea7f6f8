package shared

import (
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// restoration is the thing as a rollback leaves it.
type restoration struct {
	iamapi.Reversal
	// Spec has all the thing's tags, Stackhand's too. Its policies are in Listing.
	Spec    Spec
	Listing attachments.Restoration
	// PolicyAdopted says whether the policy of the role's name stays the role's.
	PolicyAdopted bool
	// WasForeign says that the thing was not Stackhand's before the request.
	WasForeign bool
	// ChangedSince names the values that stay as someone else has made them.
	ChangedSince []string
}

// restorationOf compares the undo log with the thing as it is.
func restorationOf(f facts, w wanted) *restoration {
	r := &restoration{Reversal: iamapi.Reversal{Log: w.Undo}}
	same := func(a, b *policydoc.Document) bool { return sameDocument(a, b, w.Partition) }
	r.Spec = Spec{
		Trust:       earlier(r, "AssumeRolePolicyDocument", undoTrust, f.Role.Document, same),
		Boundary:    earlier(r, "PermissionsBoundary", undoBoundary, f.Role.Boundary, iamapi.Same),
		Session:     earlier(r, "MaxSessionDuration", undoSession, f.Role.Session, iamapi.Same),
		Description: earlier(r, "Description", undoDescription, f.Role.Description, iamapi.Same),
		Policy:      earlier(r, "PolicyDocument", undoDocument, f.Policy.Document, same),
		Tags:        r.earlierTags(f.owned(w), w),
	}
	r.PolicyAdopted, _ = iamapi.Revert(&r.Reversal, undoPolicyAdopted, f.Policy.ofRole(), iamapi.Same)
	r.Listing = attachments.RestorationOf(&r.Reversal, f.Role.snapshot(), attachments.RoleKey)
	if r.Spec.Tags.Field(managedKey, exclusiveField) != "" {
		r.Listing = r.Listing.Exclusive(f.Role.snapshot(), attachments.RoleKey)
	}
	return r
}

// earlier is the value that the rollback leaves in a property.
func earlier[T any](r *restoration, property, key string, present T, same func(a, b T) bool) T {
	value, changedSince := iamapi.Revert(&r.Reversal, key, present, same)
	if changedSince {
		r.ChangedSince = append(r.ChangedSince, property)
	}
	return value
}

// earlierTags brings back the owners that an adoption evicted. It leaves in the tag
// of an owner that joined, and the managed tag, which go when the owner does.
func (r *restoration) earlierTags(thing found, w wanted) iamapi.Tags {
	tags := thing.Tags.With(nil)
	for _, key := range r.Log.Keys(undoTag) {
		value, changedSince := iamapi.Revert(&r.Reversal, undoTag+key, tagValue(tags, key), sameTag)
		bookkeeping := strings.HasPrefix(key, iamapi.OwnTagPrefix)
		switch {
		case bookkeeping && (value == nil || !thing.managed()):
		case key == w.ownKey() && claimIn(r.Log) != "":
		case changedSince && !bookkeeping:
			r.ChangedSince = append(r.ChangedSince, "tag "+key)
		case value == nil:
			delete(tags, key)
		default:
			tags[key] = *value
		}
	}
	if thing.managed() {
		tags[managedKey] = r.earlierManagedTag(thing.Tags)
	}
	return tags
}

func (r *restoration) earlierManagedTag(tags iamapi.Tags) string {
	managed := tags[managedKey]
	for _, field := range managedFields {
		present := tags.Field(managedKey, field)
		value, _ := iamapi.Revert(&r.Reversal, undoManaged+field, present, iamapi.Same)
		if field == "origin" && value == "" {
			r.WasForeign = true
		} else if value != present {
			managed = stored.Set(managed, field, value)
		}
	}
	return managed
}

func sameTag(a, b *string) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b
}

func sameDocument(a, b *policydoc.Document, partition string) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Equal(*b, partition)
}
