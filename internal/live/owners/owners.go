// Package owners finds who holds each role, policy, mapping and sync in real accounts,
// and has the functions release what a stack left behind.
//
// A survey reads the claims from the stores and the records (stores.go, records.go), gathers
// them by owner (this file), and then asks CloudFormation about each owner (judge.go).
package owners

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/ownership"
)

// callsAtOnce bounds the calls to one service of one place.
const callsAtOnce = 8

// Owner is a resource that holds something, or has a record. A name that cannot be found is empty.
type Owner struct {
	StackName string
	StackID   string `json:"StackId"`
	LogicalID string `json:"LogicalResourceId"`
	// Account and Region are those of its stack.
	Account, Region string
	State           liveness.OwnerState
	Reason          string

	id string // as ownership.Owner has it
	// place is that of its stack, once that is found. Until then it is where its first claim was read.
	place  live.Place
	claims []claim
}

// claim is what one store or record says of one owner.
type claim struct {
	ownership.Claimant
	// stackID is known only to a record.
	stackID string
	// thing is named as a plan names it. It is empty for a record that lists no holding.
	thing string
	// region is the thing's, and empty in IAM.
	region string
	place  live.Place

	resourceType, physicalID string
	// key is the part of the target that is held, if it has parts.
	key string
	// maybeForeign says that the stack may be in another account, as with any claim on a cluster.
	maybeForeign bool
}

// Problem is something that could not be read.
type Problem struct {
	Account, Region string
	Error           string
}

func problemIn(place live.Place, err error) Problem {
	message := strings.ReplaceAll(awserr.Condense(err), "\n", "; ")
	return Problem{Account: place.Account, Region: place.Region, Error: message}
}

// Survey is every owner that was found, and what could not be read.
type Survey struct {
	Owners   []*Owner
	Problems []Problem
}

// Take reads the places, and writes nothing.
func Take(ctx context.Context, places []live.Place, progress live.Progress) Survey {
	s, reached := gather(ctx, places, progress)
	s.judge(ctx, reached, progress)
	return s
}

// gather finds the owners, and returns the places that could be reached.
func gather(ctx context.Context, places []live.Place, progress live.Progress) (Survey, []live.Place) {
	var accountsRead sync.Map
	visits := live.VisitAll(ctx, places, progress, func(ctx context.Context, place live.Place) (*reader, error) {
		_, iamIsRead := accountsRead.LoadOrStore(place.Account, true) // IAM is the same in every Region
		r := &reader{place: place, progress: progress}
		r.read(ctx, !iamIsRead)
		return r, nil
	})

	s := Survey{Problems: []Problem{}}
	var reached []live.Place
	var claims []claim
	for _, visit := range visits {
		if visit.Err != nil {
			s.Problems = append(s.Problems, problemIn(visit.Place, visit.Err))
			continue
		}
		reached = append(reached, visit.Place)
		claims = append(claims, visit.Found.claims...)
		s.Problems = append(s.Problems, visit.Found.problems...)
	}
	s.Owners = ownersOf(claims)
	return s, reached
}

// ownersOf gathers claims by their owner.
func ownersOf(claims []claim) []*Owner {
	byID := map[string]*Owner{}
	for _, c := range claims {
		o := byID[c.ID]
		if o == nil {
			o = &Owner{id: c.ID, place: c.place}
			byID[c.ID] = o
		}
		o.claims = append(o.claims, c)
		o.StackID = cmp.Or(o.StackID, c.stackID)
		o.StackName = cmp.Or(o.StackName, c.StackName)
		o.Region = cmp.Or(o.Region, c.Region, c.region)
		if len(c.LogicalID) > len(o.LogicalID) { // a tag may have it cut short
			o.LogicalID = c.LogicalID
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *Owner) int { return cmp.Compare(a.id, b.id) })
}

// shownClaims leaves out what a record only repeats of a store.
func (o *Owner) shownClaims() []claim {
	var shown []claim
	for _, c := range o.claims {
		repeats := func(other claim) bool {
			return other.stackID == "" && strings.EqualFold(other.physicalID, c.physicalID)
		}
		fromRecord := c.stackID != ""
		if c.thing == "" || fromRecord && slices.ContainsFunc(o.claims, repeats) {
			continue
		}
		shown = append(shown, c)
	}
	return shown
}

// Thing is something that is held, with all its owners.
type Thing struct {
	Thing string
	Type  string
	// Account and Region are where it was found. A thing in IAM has no Region.
	Account, Region string
	Owners          []*Owner
}

// Things lists what is held, in order. With orphanedOnly it lists what an orphaned owner holds.
func (s Survey) Things(orphanedOnly bool) []Thing {
	byName := map[string]Thing{}
	for _, o := range s.Owners {
		for _, c := range o.shownClaims() {
			name := strings.Join([]string{c.place.Account, c.region, c.thing}, "\n")
			byName[name] = Thing{
				Thing:   c.thing,
				Type:    c.resourceType,
				Account: c.place.Account,
				Region:  c.region,
				Owners:  append(byName[name].Owners, o),
			}
		}
	}
	things := []Thing{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		thing := byName[name]
		slices.SortStableFunc(thing.Owners, compareOwners)
		if !orphanedOnly || slices.ContainsFunc(thing.Owners, (*Owner).Orphaned) {
			things = append(things, thing)
		}
	}
	return things
}

// Orphaned reports whether CloudFormation shows that the owner's stack no longer has it.
func (o *Owner) Orphaned() bool { return o.State == liveness.Orphaned }

// RoleARN is the role that reached the owner's account, if that is not the user's own.
func (o *Owner) RoleARN() string { return o.place.RoleARN }

// String names the owner as the functions' warnings do.
func (o *Owner) String() string {
	return cmp.Or(o.LogicalID, "a resource") + " of the stack " + cmp.Or(o.StackName, "(name unknown)")
}

func compareOwners(a, b *Owner) int {
	return cmp.Or(cmp.Compare(a.StackName, b.StackName), cmp.Compare(a.LogicalID, b.LogicalID),
		cmp.Compare(a.Region, b.Region), cmp.Compare(a.State, b.State))
}
