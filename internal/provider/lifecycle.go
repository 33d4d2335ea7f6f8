package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/props"
)

// Physical ids of Creates that failed without one of their own.
const (
	// UntouchedID follows a Create that wrote nothing. Its Delete makes no call.
	UntouchedID = "stackhand:v1:nothing-created"
	// UnknownID follows a Create whose process died. Its Delete releases
	// whatever the owner is found to hold.
	UnknownID = "stackhand:v1:outcome-unknown"
)

// Definition describes a Custom:: type whose properties decode into P. Both Put
// and Delete must converge when they are repeated, overlap or are cut off.
type Definition[P any] struct {
	Name   string
	Decode func(*props.Object) P

	// Put serves Create and Update. old is unvalidated, and zero on Create.
	Put func(ctx context.Context, env awsenv.Env, req *plan.Request, want, old P) (plan.Result, error)

	// The rest is for types that hold something; without it Delete does nothing.

	// Delete releases what the owner holds under id. last is unvalidated.
	Delete func(ctx context.Context, env awsenv.Env, req *plan.Request, id string, last P) error
	// ID is the physical id that the properties lead to.
	ID func(*plan.Request, P) string
	// Target is the canonical name of the thing behind an id, or empty if this
	// type never issues such an id.
	Target func(id string) string
}

// IDPrefix begins the physical ids of a type that has no natural one.
type IDPrefix string

// Of is the id of a target.
func (p IDPrefix) Of(target string) string { return string(p) + target }

// Target is the reverse of Of, and serves as a Definition's.
func (p IDPrefix) Target(id string) string {
	if target, ours := strings.CutPrefix(id, string(p)); ours {
		return target
	}
	return ""
}

// Type is a Definition with its property type hidden.
type Type interface {
	Part
	// Validate checks properties exactly as a Create would.
	Validate(json.RawMessage) props.Faults
	// Properties names the type's own top-level properties.
	Properties() []string

	serve(context.Context, awsenv.Env, Event, *plan.Request) (plan.Result, error)
}

// Serves implements Part.
func (d Definition[P]) Serves() string { return d.Name }

// Validate implements Type.
func (d Definition[P]) Validate(raw json.RawMessage) props.Faults {
	_, faults := d.decode(raw)
	return faults
}

// Properties implements Type.
func (d Definition[P]) Properties() []string { return props.Names(d.Decode) }

func (d Definition[P]) join(p *Provider) { p.types[d.Name] = d }

func (d Definition[P]) decode(raw json.RawMessage) (P, props.Faults) {
	return props.Decode(raw, func(o *props.Object) P {
		p := d.Decode(o)
		readCommon(o)
		return p
	})
}

func (d Definition[P]) serve(ctx context.Context, env awsenv.Env, e Event, req *plan.Request) (plan.Result, error) {
	want, faults := d.decode(e.ResourceProperties)
	if e.RequestType == plan.Delete {
		return plan.Result{ID: req.PhysicalID}, d.delete(ctx, env, e, req, want, len(faults) == 0)
	}
	if len(faults) > 0 {
		return plan.Result{}, faults
	}
	if err := locate(ctx, env, e, req); err != nil {
		return plan.Result{}, err
	}
	var old P
	if e.RequestType == plan.Update {
		old, _ = d.decode(e.OldResourceProperties)
	}
	if e.RequestType == plan.Create || d.Delete == nil {
		return d.Put(ctx, env, req, want, old)
	}

	target := d.Target(req.PhysicalID)
	req.InPlace = d.Target(d.ID(req, want)) == target
	result, err := d.Put(ctx, env, req, want, old)
	if err != nil || !req.InPlace {
		return result, err
	}
	result.ID = req.PhysicalID // a change of spelling is no replacement

	// Old properties that point elsewhere are those of a failed replacement,
	// which this Update rolls back. No Delete will come for what that claimed.
	if stray := d.ID(req, old); d.Target(stray) != "" && d.Target(stray) != target {
		req.InPlace = false
		return result, leniently(ctx, d.Delete(ctx, env, req, stray, old))
	}
	return result, nil
}

func (d Definition[P]) delete(ctx context.Context, env awsenv.Env, e Event, req *plan.Request, last P, valid bool) error {
	id := req.PhysicalID
	if d.Delete == nil || id == UntouchedID {
		return nil
	}
	err := locate(ctx, env, e, req)
	issued := d.Target(id) != "" && (!madeUp(req) || d.Target(id) == d.Target(d.ID(req, last)))
	if !issued {
		id = d.ID(req, last)
	}
	if err == nil && d.Target(id) != "" {
		err = d.Delete(ctx, env, req, id, last)
	}
	if issued && valid {
		return err
	}
	return leniently(ctx, err)
}

// madeUp recognises the id that CloudFormation invents for a Create that it
// cancelled or that was never answered.
func madeUp(req *plan.Request) bool {
	return strings.HasPrefix(req.PhysicalID, req.Owner.StackName()+"-"+req.Owner.LogicalID+"-")
}

// leniently lets a rollback go on past a clean-up that failed. One that merely
// ran out of time is still an error, so that the next invocation finishes it.
func leniently(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	logs.From(ctx).Warn("could not release what this resource may hold; going on without", "error", awserr.Explain(err))
	return nil
}

// locate fills in where the request runs. CloudFormation's own events say so in
// the stack id. An event with no reply URL was written by hand, and its stack
// id may name any account, so STS is asked.
func locate(ctx context.Context, env awsenv.Env, e Event, req *plan.Request) error {
	source := e.StackID
	if e.ResponseURL == "" {
		identity, err := sts.NewFromConfig(env.AWS).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return fmt.Errorf("find out which account this is: %w", err)
		}
		source = *identity.Arn
	}
	parsed, err := arn.Parse(source)
	if err != nil {
		return fmt.Errorf("the event's StackId %s is not an ARN", props.Quote(source))
	}
	req.Partition, req.Account, req.Region = parsed.Partition, parsed.AccountID, env.AWS.Region
	return nil
}
