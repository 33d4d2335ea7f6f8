package stacksync

import (
	"encoding/json"

	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// The first release ignores the members that it does not know, so its tick would deploy a stack without
// its parameter file, say. A declaration with such members is therefore stored within a stand-in,
// which that release takes for a suspended sync and leaves alone.
//
// That release also keeps unknown members when it accepts another declaration. So Full counts
// only while the stand-in around it is there, which standInMark shows.
const standInMark = "stackhand: this declaration needs a later release"

// storedDeclaration is a declaration, or else a stand-in and the declaration that it stands for.
type storedDeclaration struct {
	Declaration
	Full *Declaration `json:"full,omitempty"`
}

// needsStandIn reports whether the declaration has a member that the first release does not know.
func (d Declaration) needsStandIn() bool {
	return d.ParametersPath != "" || len(d.ParametersFrom) > 0 || len(d.Settings.AllowDestructiveTo) > 0
}

// plainOwner is Owner without its methods.
type plainOwner Owner

// storedOwner's Accepted hides that of the plainOwner.
type storedOwner struct {
	plainOwner
	Accepted *storedDeclaration `json:"accepted,omitempty"`
}

// MarshalJSON puts the declaration within a stand-in, if it needs one.
func (o Owner) MarshalJSON() ([]byte, error) {
	if o.Accepted == nil || !o.Accepted.needsStandIn() {
		return json.Marshal(plainOwner(o))
	}
	standIn := Declaration{
		Settings:  stack.Settings{RoleARN: o.Accepted.Settings.RoleARN},
		RandomStr: standInMark,
		Suspend:   true,
		TopicARN:  o.Accepted.TopicARN,
	}
	accepted := storedDeclaration{Declaration: standIn, Full: o.Accepted}
	return json.Marshal(storedOwner{plainOwner: plainOwner(o), Accepted: &accepted})
}

// UnmarshalJSON takes the declaration out of its stand-in, if it has one.
func (o *Owner) UnmarshalJSON(raw []byte) error {
	var stored storedOwner
	if err := json.Unmarshal(raw, &stored); err != nil {
		return err
	}
	*o = Owner(stored.plainOwner)
	if stored.Accepted == nil {
		return nil
	}
	o.Accepted = &stored.Accepted.Declaration
	if stored.Accepted.RandomStr == standInMark && stored.Accepted.Full != nil {
		o.Accepted = stored.Accepted.Full
	}
	return nil
}
