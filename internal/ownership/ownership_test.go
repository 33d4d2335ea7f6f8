package ownership

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	me       = Owner{StackID: "app", LogicalID: "New"}.ID()
	sibling  = Owner{StackID: "app", LogicalID: "Old"}.ID()
	stranger = Owner{StackID: "other", LogicalID: "New"}.ID()
)

func agreeing(owner string) Claim    { return Claim{Owner: owner, Agrees: true} }
func disagreeing(owner string) Claim { return Claim{Owner: owner} }

func others(claims ...Claim) Application { return Application{Others: claims} }

func holding(a Application) Application {
	a.Holds = true
	return a
}

func TestAdmit(t *testing.T) {
	// Each outcome is for a shared role and for cluster access, without Adopt.
	for name, c := range map[string]struct {
		application  Application
		role, access Right
	}{
		"missing":                     {Application{}, Own, Own},
		"held alone":                  {holding(Application{}), Own, Own},
		"others agree":                {others(agreeing(stranger), agreeing(sibling)), Own, Own},
		"foreign, and differs":        {Application{Foreign: true}, RefuseForeign, RefuseForeign},
		"foreign, and as declared":    {Application{Foreign: true, Matches: true}, RefuseForeign, Use},
		"another stack disagrees":     {others(disagreeing(stranger)), RefuseRival, RefuseRival},
		"an owner's Update disagrees": {holding(others(disagreeing(stranger))), Own, RefuseRival},
		"a rename":                    {others(disagreeing(sibling)), Rename, Rename},
		"a renamed owner's Update":    {holding(others(disagreeing(sibling))), Own, Own},
		"a rename of what is shared":  {others(disagreeing(sibling), disagreeing(stranger)), Rename, RefuseRival},
	} {
		t.Run(name, func(t *testing.T) {
			a := c.application
			a.Owner = me
			assert.Equal(t, c.role, SharedIAM.Admit(a))
			assert.Equal(t, c.role, SyncedStack.Admit(a))
			assert.Equal(t, c.access, ClusterAccess.Admit(a))

			a.Adopt = true
			assert.Equal(t, withAdopt(c.role), SharedIAM.Admit(a))
			assert.Equal(t, withAdopt(c.access), ClusterAccess.Admit(a))
		})
	}
}

// withAdopt is the rule that Adopt overcomes a refusal, and changes nothing else.
func withAdopt(r Right) Right {
	if r == RefuseForeign || r == RefuseRival {
		return Adopt
	}
	return r
}

func TestANewStackHasNoRenames(t *testing.T) {
	a := Application{Owner: me, StackIsNew: true, Adopt: true, Others: []Claim{disagreeing(sibling)}}
	assert.Equal(t, RefuseTwin, SharedIAM.Admit(a))
	assert.Equal(t, RefuseTwin, ClusterAccess.Admit(a))
	a.Others = []Claim{agreeing(sibling)}
	assert.Equal(t, Own, SharedIAM.Admit(a))
}

func TestRivalsAndSiblings(t *testing.T) {
	a := others(disagreeing(sibling), disagreeing(stranger), agreeing(Owner{StackID: "third"}.ID()))
	a.Owner = me
	assert.Equal(t, []string{stranger}, a.Rivals())
	assert.Equal(t, []string{sibling}, a.Siblings())
}

func TestRelease(t *testing.T) {
	for name, c := range map[string]struct {
		departure Departure
		want      Disposal
	}{
		"no claim":                {Departure{Origin: Made}, Ignore},
		"the last owner":          {Departure{Holds: true, Origin: Made}, Remove},
		"the last of an adoption": {Departure{Holds: true, Origin: Adopted}, HandBack},
		"the last of an unknown":  {Departure{Holds: true}, HandBack},
		"a foreign thing":         {Departure{Holds: true, Origin: Found, OthersStay: true, Overruled: true}, Withdraw},
		"a completed rename": {
			Departure{Holds: true, Origin: Made, OthersStay: true, Overruled: true, Renamed: true}, Supersede,
		},
		"others stay":               {Departure{Holds: true, Origin: Made, OthersStay: true}, Withdraw},
		"others had been overruled": {Departure{Holds: true, Origin: Made, OthersStay: true, Overruled: true}, Revert},
	} {
		assert.Equal(t, c.want, Release(c.departure), name)
	}
}

func TestStackName(t *testing.T) {
	assert.Equal(t, "app", Owner{StackID: "arn:aws:cloudformation:us-east-1:111122223333:stack/app/id"}.StackName())
	assert.Equal(t, "by hand", Owner{StackID: "by hand"}.StackName())
}
