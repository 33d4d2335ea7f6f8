package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/record"
)

// Physical ids of Creates that failed without one of their own.
const (
	// UntouchedID follows a Create that wrote nothing. Its Delete makes no call.
	UntouchedID = "stackhand:v1:nothing-created"
	// UnknownID follows a Create whose process died. Its Delete releases
	// whatever the owner is found to hold.
	UnknownID = "stackhand:v1:outcome-unknown"
)

// call is an event on its way through a Definition.
type call struct {
	env    awsenv.Env
	event  Event
	req    *plan.Request
	memory *memory
	// run carries a job out, or previews it.
	run func(context.Context, record.Target, plan.Job) (plan.Result, error)
}

func (d Definition[P]) serve(ctx context.Context, c call) (plan.Result, error) {
	want, faults := d.decode(c.event.ResourceProperties)
	if c.req.Type == plan.Delete {
		return plan.Result{ID: c.req.PhysicalID}, d.delete(ctx, c, want, len(faults) == 0)
	}
	if len(faults) > 0 {
		return plan.Result{}, faults
	}
	if err := c.locate(ctx); err != nil {
		return plan.Result{}, err
	}
	if c.req.Type == plan.Create {
		return d.create(ctx, c, want)
	}
	old, _ := d.decode(c.event.OldResourceProperties)
	return d.update(ctx, c, want, old)
}

func (d Definition[P]) holdsNothing() bool { return d.Delete == nil }

func (d Definition[P]) target(physicalID string) record.Target {
	return record.Target{ID: d.Target(physicalID), Type: d.Name, PhysicalID: physicalID}
}

func (d Definition[P]) put(ctx context.Context, c call, want, old P) (plan.Result, error) {
	var target record.Target
	if !d.holdsNothing() {
		target = d.target(d.ID(c.req, want))
	}
	if !c.req.InPlace { // CloudFormation learns of a new target only if the request succeeds
		target.Stray = c.memory.event.Properties
	}
	if result, done := c.memory.nothingToUndo(c.req, target.ID); done {
		return result, nil
	}
	c.memory.brief(c.req, target.ID)
	result, err := c.run(ctx, target, d.Put(c.env, c.req, want, old))
	if err == nil && c.req.Undo != nil && result.ID == "" {
		result, _ = c.memory.restored(c.req)
	}
	return result, err
}

// undoByDelete serves the Delete of a type that holds nothing. It has work only if
// it rolls back a request that logged something to put back.
func (d Definition[P]) undoByDelete(ctx context.Context, c call, last P) error {
	c.memory.brief(c.req, "")
	if len(c.req.Undo) == 0 {
		return nil
	}
	if err := c.locate(ctx); err != nil {
		return err
	}
	_, err := c.run(ctx, record.Target{}, d.Put(c.env, c.req, last, last))
	return err
}

// release lets go of what the owner holds under a physical id. redacted is last as a record may have it.
func (d Definition[P]) release(ctx context.Context, c call, id string, last P, redacted json.RawMessage) error {
	target := d.target(id)
	target.Releasing = true
	target.Stray = redacted // should this fail, CloudFormation may give up
	if attempt := c.memory.rolledBack(); attempt != nil && !attempt.Wrote {
		return nil
	}
	c.req.InPlace = false
	c.memory.brief(c.req, target.ID)
	_, err := c.run(ctx, target, d.Delete(c.env, c.req, id, last))
	return err
}

// create also releases what an earlier resource of this logical id left elsewhere.
func (d Definition[P]) create(ctx context.Context, c call, want P) (plan.Result, error) {
	var nothing P
	result, err := d.put(ctx, c, want, nothing)
	if err != nil || d.holdsNothing() {
		return result, err
	}
	return result, d.releaseStrays(ctx, c, d.Target(d.ID(c.req, want)))
}

func (d Definition[P]) update(ctx context.Context, c call, want, old P) (plan.Result, error) {
	if d.holdsNothing() {
		return d.put(ctx, c, want, old)
	}
	target := d.Target(d.ID(c.req, want))
	inPlace := target == d.Target(c.req.PhysicalID)
	c.req.InPlace = inPlace
	result, err := d.put(ctx, c, want, old)
	if err != nil {
		return result, err
	}
	if inPlace {
		result.ID = c.req.PhysicalID // a change of spelling is no replacement
	}

	// Old properties that point elsewhere are those of a failed replacement,
	// which this Update rolls back. No Delete will come for what that claimed.
	abandoned := d.ID(c.req, old)
	elsewhere := d.Target(abandoned) != "" && d.Target(abandoned) != target
	if inPlace && elsewhere && !c.memory.retains(d.Target(abandoned)) {
		redacted := c.event.withoutSecrets(c.event.OldResourceProperties, d.Secrets)
		return result, logAndContinue(ctx, d.release(ctx, c, abandoned, old, redacted))
	}
	return result, d.releaseStrays(ctx, c, target, d.Target(c.req.PhysicalID))
}

func (d Definition[P]) delete(ctx context.Context, c call, last P, valid bool) error {
	if d.holdsNothing() {
		return d.undoByDelete(ctx, c, last)
	}
	err := c.locate(ctx)
	id := c.req.PhysicalID
	issued := d.issued(c.req, last)
	if !issued {
		id = d.ID(c.req, last)
	}
	if err == nil && d.Target(id) != "" {
		err = d.release(ctx, c, id, last, c.memory.event.Properties)
	}
	if !issued || !valid {
		err = logAndContinue(ctx, err)
	}
	if err != nil {
		return err
	}
	return d.releaseStrays(ctx, c, d.Target(id))
}

// releaseStrays lets go of the targets whose own release failed or was skipped, but
// for those that this request is about. A rollback leaves them to a later request.
func (d Definition[P]) releaseStrays(ctx context.Context, c call, except ...string) error {
	if c.req.Direction == plan.Backward {
		return nil
	}
	for _, stray := range c.memory.strays() {
		if slices.Contains(except, stray.ID) {
			continue
		}
		last, _ := d.decode(stray.Stray)
		if err := logAndContinue(ctx, d.release(ctx, c, stray.PhysicalID, last, stray.Stray)); err != nil {
			return err
		}
	}
	return nil
}

// issued reports whether a Delete's physical id is one that this type gave out.
func (d Definition[P]) issued(req *plan.Request, last P) bool {
	target := d.Target(req.PhysicalID)
	if target == "" {
		return false
	}
	return !looksMadeUp(req) || target == d.Target(d.ID(req, last))
}

// looksMadeUp recognises the id that CloudFormation invents for a Create that it
// cancelled or that was never answered.
func looksMadeUp(req *plan.Request) bool {
	return strings.HasPrefix(req.PhysicalID, req.Owner.StackName()+"-"+req.Owner.LogicalID+"-")
}

// logAndContinue lets a rollback go on past a clean-up that failed. One that merely
// ran out of time is still an error, so that the next invocation finishes it.
func logAndContinue(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	logs.From(ctx).Warn("could not release what this resource may hold; going on without", "error", awserr.Explain(err))
	return nil
}

// locate fills in where the request runs. CloudFormation's own events say so in
// the stack id. An event with no reply URL was written by hand, and its stack
// id may name any account, so STS is asked.
func (c call) locate(ctx context.Context) error {
	source := c.event.StackID
	if c.event.ResponseURL == "" {
		identity, err := sts.NewFromConfig(c.env.AWS).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return fmt.Errorf("find out which account this is: %w", err)
		}
		source = *identity.Arn
	}
	parsed, err := arn.Parse(source)
	if err != nil {
		return fmt.Errorf("the event's StackId %s is not an ARN", props.Quote(source))
	}
	c.req.Partition = parsed.Partition
	c.req.Account = parsed.AccountID
	c.req.Region = c.env.AWS.Region
	return nil
}
