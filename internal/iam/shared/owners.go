package shared

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
)

// standing is how far an owner is on its way out. Each writes its own into its
// tag, and acts on it only when a read shows it.
type standing int

const (
	absent standing = iota
	held
	// leaving: the owner is going, and has yet to see whether it is the last.
	leaving
	// closing: it saw no other owner that stays. It will delete the thing, or
	// leave that to another that is closing. Newcomers wait until it has.
	closing
)

// standingNames are the values of an owner tag's state.
var standingNames = []string{absent: "", held: "held", leaving: "leaving", closing: "closing"}

// The values of an owner tag's undo.
const (
	byRename   = "rename"
	byAdoption = "adopt"
)

const (
	// markLife is how long leaving and closing count. After it, the owner's process
	// is taken for dead and the owner for one that stays: in doubt, the thing is kept.
	markLife = 6 * time.Minute
	// markRenewal is the age at which a live owner writes its mark again.
	markRenewal = markLife / 3
	// disposalLimit is how long after a read the last owner may write. With markRenewal it is within markLife.
	disposalLimit = markLife / 2
)

// roster is the owners of a thing, as one of them sees them.
type roster struct {
	tags iamapi.Tags
	me   string // its own tag's key
	now  time.Time
}

func (r roster) age(key string) time.Duration {
	at, _ := strconv.ParseInt(r.tags.Field(key, "at"), 10, 64)
	return r.now.Sub(time.Unix(at, 0))
}

func (r roster) standing(key string) standing {
	if _, there := r.tags[key]; !there {
		return absent
	}
	marked := standing(slices.Index(standingNames, r.tags.Field(key, "state")))
	if marked > held && r.age(key) < markLife {
		return marked
	}
	return held
}

func (r roster) mine() standing { return r.standing(r.me) }

// cameBy is byRename or byAdoption for an owner that changed what was someone else's, or else empty.
func (r roster) cameBy(key string) string { return r.tags.Field(key, "undo") }

// others lists the keys of the other owners that have one of the standings.
func (r roster) others(standings ...standing) []string {
	return lists.Filter(r.tags.Keys(), func(key string) bool {
		isAnotherOwner := key != r.me && strings.HasPrefix(key, ownerPrefix)
		return isAnotherOwner && slices.Contains(standings, r.standing(key))
	})
}

func (r roster) alone() bool { return len(r.others(held, leaving, closing)) == 0 }

// siblings are the other owners in the same stack: this resource under another logical id.
func (r roster) siblings() []string {
	return lists.Filter(r.others(held), func(key string) bool { return ownership.SameStack(key, r.me) })
}

// siblingID is the logical id of the first sibling.
func (r roster) siblingID() string {
	siblings := r.siblings()
	if len(siblings) == 0 {
		return ""
	}
	return r.tags.Field(siblings[0], "id")
}

func (r roster) names(keys []string) string {
	const most = 3
	names := r.tags.OwnerNames(keys[:min(len(keys), most)]...)
	if len(keys) > most {
		names = append(names, fmt.Sprintf("%d more", len(keys)-most))
	}
	return strings.Join(names, ", ")
}

// waitForLeavers is the reason to wait for the other owners that are on their way out.
func (r roster) waitForLeavers() string {
	return fmt.Sprintf("waiting for %s to finish leaving it", r.names(r.others(leaving, closing)))
}

// ownTag is the owner's tag at a standing.
func (r roster) ownTag(w wanted, s standing) iamapi.Tags {
	at := ""
	if s > held {
		at = strconv.FormatInt(r.now.Unix(), 10)
	}
	value := stored.Set(r.tags[r.me],
		"state", standingNames[s],
		"at", at,
		"region", w.Region,
		"stack", stored.Clip(w.Owner.StackName()),
		"id", stored.Clip(w.Owner.LogicalID),
	)
	return iamapi.Tags{r.me: value}
}

// yieldsToAnotherCloser picks, of owners that are closing together, the one with the lowest key to go on.
func (r roster) yieldsToAnotherCloser() bool {
	closers := r.others(closing)
	return len(closers) > 0 && closers[0] < r.me
}
