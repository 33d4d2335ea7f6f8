package rehearse

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// Invocation is an event file, and the function that it is for.
type Invocation struct {
	Function string
	Region   string // that its StackId names, if it has one
	Payload  []byte

	request provider.Event
	action  string
}

// ReadInvocation works out which function an event is for.
func ReadInvocation(payload []byte) (Invocation, error) {
	var outline struct{ RequestPayload json.RawMessage }
	if err := json.Unmarshal(payload, &outline); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return Invocation{}, template.ErrorAt(payload, int(syntax.Offset), "not valid JSON: "+err.Error())
		}
		return Invocation{}, errors.New("an event is a JSON object")
	}
	in := Invocation{Payload: payload, action: provider.ActionName(payload)}
	if outline.RequestPayload != nil {
		in.Function = catalog.Responder
		return in, nil
	}
	var err error
	if in.request, err = provider.ParseEvent(payload); err != nil && in.action == "" {
		return in, err
	}
	name := cmp.Or(in.request.ResourceType, in.action)
	function, _, known := catalog.Serving(name)
	if !known {
		return in, fmt.Errorf("no function serves %s; %s", props.Quote(name), props.Suggest(name, catalog.Names()))
	}
	stack, _ := arn.Parse(in.request.StackID)
	in.Function, in.Region = function.Name, stack.Region
	return in, nil
}

// FurnishFor adds stand-ins for what an event refers to.
func (w *World) FurnishFor(ctx context.Context, region string, in Invocation, note func(string, ...any)) error {
	sources := []json.RawMessage{in.request.OldResourceProperties, in.request.ResourceProperties}
	if in.action != "" {
		sources = []json.RawMessage{in.Payload}
	}
	for _, source := range slices.DeleteFunc(sources, func(s json.RawMessage) bool { return s == nil }) {
		properties, _ := template.ParseValue(source) // the function will say what is wrong with them
		if err := w.Furnish(ctx, region, cmp.Or(in.request.ResourceType, in.action), properties, note); err != nil {
			return err
		}
	}
	return nil
}

// Prepare brings the account to the state that an event presumes: an Update or
// a Delete is preceded by its Create. It also takes the reply URL out of the event.
func (w *World) Prepare(ctx context.Context, region string, in *Invocation, note func(string, ...any)) error {
	w.Install(region)
	for _, raw := range []*json.RawMessage{&in.request.ResourceProperties, &in.request.OldResourceProperties} {
		if properties, err := template.ParseValue(*raw); err == nil && in.request.ResourceType == stacksync.Type.Name && *raw != nil {
			*raw = withStandInSource(in.request.ResourceType, properties, note).JSON()
		}
	}
	if err := w.FurnishFor(ctx, region, *in, note); err != nil || in.request.RequestType == "" {
		return err
	}
	e := in.request
	e.ResponseURL = ""
	in.Payload, _ = json.Marshal(e) // it came from JSON
	if e.RequestType == plan.Create || e.PhysicalResourceID == provider.UntouchedID {
		return nil
	}
	if e.RequestType == plan.Update {
		e.ResourceProperties = e.OldResourceProperties
	}
	e.RequestType, e.RequestID, e.PhysicalResourceID, e.OldResourceProperties = plan.Create, "before-"+e.RequestID, "", nil
	payload, _ := json.Marshal(e)
	note("the resource's Create was run first")
	_, err := w.Invoke(ctx, region, FunctionName(in.Function), payload)
	return err
}
