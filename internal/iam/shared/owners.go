package shared

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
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

var standingNames = []string{"", "held", "leaving", "closing"}

// markLife is how long leaving and closing count. After it, the owner's process
// is taken for dead and the owner for one that stays: in doubt, the thing is kept.
const markLife = 6 * time.Minute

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
	if s := standing(slices.Index(standingNames, r.tags.Field(key, "state"))); s > held && r.age(key) < markLife {
		return s
	}
	return held
}

// others lists the keys of the other owners that have one of the standings.
func (r roster) others(standings ...standing) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.tags)), func(key string) bool {
		return key == r.me || !strings.HasPrefix(key, ownerPrefix) || !slices.Contains(standings, r.standing(key))
	})
}

// siblings are the other owners in the same stack: this resource under another logical id.
func (r roster) siblings() []string {
	return slices.DeleteFunc(r.others(held), func(key string) bool { return !ownership.SameStack(key, r.me) })
}

func (r roster) names(keys []string) string {
	const most = 3
	var names []string
	for _, key := range keys[:min(len(keys), most)] {
		f := stored.ParseFields(r.tags[key])
		names = append(names, fmt.Sprintf("%s of the stack %s in %s", f["id"], f["stack"], f["region"]))
	}
	if len(keys) > most {
		names = append(names, fmt.Sprintf("%d more", len(keys)-most))
	}
	return strings.Join(names, ", ")
}

// mark is the owner's own tag at a standing.
func (r roster) mark(req *plan.Request, s standing) iamapi.Tags {
	at := ""
	if s > held {
		at = strconv.FormatInt(r.now.Unix(), 10)
	}
	return iamapi.Tags{r.me: stored.Set(r.tags[r.me], "state", standingNames[s], "at", at, "region", req.Region,
		"stack", stored.Clip(req.Owner.StackName()), "id", stored.Clip(req.Owner.LogicalID))}
}

// admission is the right by which a request may make a thing match its declaration.
type admission string

const (
	asOwner admission = "" // it owns the thing, or declares what is there
	// byRename and byAdoption change what is someone else's, so they keep an undo record.
	byRename   admission = "rename"
	byAdoption admission = "adopt"
)

var errForeign = errors.New("it exists, and Stackhand did not make it. Choose another name, or set Adopt: true to take it over")

// admit decides whether a request may go on with a thing that exists.
func (r roster) admit(differences []string, inPlace, adopt bool) (admission, error) {
	owner, others := r.standing(r.me) != absent, r.others(held)
	switch {
	case r.tags[managedKey] == "" && !adopt:
		return "", errForeign
	case r.tags[managedKey] == "", adopt && admission(r.tags.Field(r.me, "undo")) == byAdoption:
		return byAdoption, nil
	case len(differences) == 0, owner && (inPlace || len(others) == 0):
		return asOwner, nil
	case len(r.siblings()) > 0:
		return byRename, nil
	case adopt:
		return byAdoption, nil
	}
	return "", fmt.Errorf("it is declared differently by %s. %s. Make the declarations the same (${AWS::Region} in a shared document is the usual cause), "+
		"choose another name, or set Adopt: true to take it from them", r.names(others), strings.Join(differences, "; "))
}

type exit int

const (
	withdraw exit = iota // remove the own tag, and leave the thing to others
	commit               // go on to closing
	await
	finish // no other owner is left
)

// exit is the next step of an owner that has seen its own mark.
//
// Of owners that leave together, the last to mark sees none that stays, so at
// least one closes. One that is closing goes on only when it sees no other mark,
// and a later one gives way to it, so at most one deletes. That matters because
// IAM deletes by name: a second deleter could hit a newcomer's new role.
func (r roster) exit() exit {
	closers := r.others(closing)
	switch {
	case r.standing(r.me) == leaving && len(r.others(held, closing)) > 0:
		return withdraw
	case r.standing(r.me) == leaving:
		return commit
	case len(closers) > 0 && closers[0] < r.me:
		return withdraw
	case len(r.others(leaving, closing)) > 0:
		return await
	}
	return finish
}
