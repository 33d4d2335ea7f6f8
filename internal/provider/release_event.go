package provider

import (
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/props"
)

// ReleaseAction is the name of the action that Release serves.
const ReleaseAction = "Release"

// StackID is the format of a stack's id.
var StackID = props.NewFormat(`arn:aws[a-z-]*:cloudformation:[a-z0-9-]+:\d{12}:stack/[A-Za-z][A-Za-z0-9-]*/[\w-]+`,
	"the id of a stack: arn:aws:cloudformation:REGION:ACCOUNT:stack/NAME/UUID")

// ReleaseEvent asks a function to let go of all that a resource holds, when its stack no longer has it.
type ReleaseEvent struct {
	Action       string
	StackID      string `json:"StackId"`
	LogicalID    string `json:"LogicalResourceId"`
	ResourceType string
	// Holdings add to those in the resource's record, which it may lack.
	Holdings []ReleaseHolding `json:",omitempty"`
	// Preview asks for the plan, and no write.
	Preview bool `json:",omitempty"`
}

// ReleaseHolding is one target, as a record.Holding has it.
type ReleaseHolding struct {
	PhysicalID string   `json:"PhysicalResourceId"`
	Keys       []string `json:",omitempty"`
}

func decodeRelease(o *props.Object) ReleaseEvent {
	e := ReleaseEvent{
		StackID:      o.Require("StackId").Match(StackID),
		LogicalID:    o.Require("LogicalResourceId").Trimmed(),
		ResourceType: o.Require("ResourceType").Trimmed(),
		Preview:      o.Get("Preview").Bool(),
	}
	for _, item := range o.Get("Holdings").List() {
		item.Object(func(o *props.Object) {
			e.Holdings = append(e.Holdings, ReleaseHolding{
				PhysicalID: o.Require("PhysicalResourceId").Trimmed(),
				Keys:       o.Get("Keys").Texts(),
			})
		})
	}
	return e
}

func (e ReleaseEvent) owner() ownership.Owner {
	return ownership.Owner{StackID: e.StackID, LogicalID: e.LogicalID}
}
