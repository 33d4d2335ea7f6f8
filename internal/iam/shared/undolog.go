package shared

import (
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/plan"
)

// The keys of the undo log. They are stored, so they must not change. A role's listing adds keys of its own.
const (
	// undoClaim is how the request became an owner: claimMade or claimJoined.
	undoClaim = "claim"
	// undoID is the ID of the role or policy that it changed.
	undoID = "id"

	undoTrust       = "trust"
	undoBoundary    = "boundary"
	undoSession     = "session"
	undoDescription = "description"
	// undoDocument is the policy's document, or null where there is no policy.
	undoDocument = "document"
	// undoPolicyAdopted is whether a policy that was someone else's is the role's.
	undoPolicyAdopted = "policy-adopted"
	// undoTag begins the key of a tag, which is null where there is none. Owners' tags are among them.
	undoTag = "tag/"
	// undoManaged begins the key of a field of the managed tag.
	undoManaged = "managed/"
)

// The values of undoClaim.
const (
	claimMade   = "made"
	claimJoined = "joined"
)

var managedFields = []string{"origin", "declared", "tags", "boundary", exclusiveField}

// undoOf logs the values that differ between the facts before a step and after it.
func undoOf(before, after facts, w wanted) plan.UndoLog {
	var log plan.UndoLog
	was := before.owned(w)
	is := after.owned(w)
	if !was.Exists {
		log.Note(undoClaim, "", claimMade)
		return log
	}
	log.Note(undoID, "", was.ID)

	log.Note(undoTrust, before.Role.Document, after.Role.Document)
	log.Note(undoBoundary, before.Role.Boundary, after.Role.Boundary)
	log.Note(undoSession, before.Role.Session, after.Role.Session)
	log.Note(undoDescription, before.Role.Description, after.Role.Description)
	log.Note(undoDocument, before.Policy.Document, after.Policy.Document)
	if before.Policy.Exists && after.Policy.Exists {
		log.Note(undoPolicyAdopted, before.Policy.ofRole(), after.Policy.ofRole())
	}

	if before.roster(w).mine() == absent && after.roster(w).mine() != absent {
		log.Note(undoClaim, "", claimJoined)
	}
	for _, key := range was.Tags.With(is.Tags).Without(managedKey).Keys() {
		log.Note(undoTag+key, tagValue(was.Tags, key), tagValue(is.Tags, key))
	}
	for _, field := range managedFields {
		log.Note(undoManaged+field, was.Tags.Field(managedKey, field), is.Tags.Field(managedKey, field))
	}
	return log
}

// tagValue is nil for a tag that is missing, since a value may be empty.
func tagValue(tags iamapi.Tags, key string) *string {
	value, there := tags[key]
	if !there {
		return nil
	}
	return &value
}

// claimIn is how the logged request became an owner, or empty if it was one already.
// The last word counts: a request that loses the race to make a thing goes on to join it.
func claimIn(log plan.UndoLog) string {
	claim, _ := iamapi.LastLogged[string](log, undoClaim)
	if claim == claimMade && len(log[undoManaged+"declared"]) > 0 {
		return "" // a stale read hid a thing that it owned already, and it went on to change that
	}
	return claim
}
