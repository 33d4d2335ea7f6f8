package provider

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/record"
)

// Definition describes a Custom:: type whose properties decode into P. Its jobs
// must converge when they are repeated, overlap or are cut off.
type Definition[P any] struct {
	Name string
	// About says in a line what a resource of the type is.
	About string
	// Function is the one that serves the type, and so the prefix of its records.
	Function string
	// Secrets names the properties that a record may have only as a digest.
	Secrets []string
	Decode  func(*props.Object) P
	// Attributes are the names that Fn::GetAtt may ask of every resource of the type.
	Attributes []string
	// MoreAttributes, if set, names the attributes that depend on the properties.
	MoreAttributes func(P) []string
	// NoDriftCheck, if set, says why a drift check must not run the type's job.
	NoDriftCheck string

	// Put returns the job for a Create or an Update. old is unvalidated, and zero on Create.
	// The job of a rollback with an undo log may report no id, and the earlier reply then stands.
	Put func(env awsenv.Env, req *plan.Request, want, old P) plan.Job

	// The rest is for types that hold something; without it Delete does nothing, unless it
	// is a rollback with something in its undo log. That gets Put's job, with its properties as want and old.

	// Delete returns the job that releases what the owner holds under id. last is unvalidated.
	Delete func(env awsenv.Env, req *plan.Request, id string, last P) plan.Job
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
	// Shape describes all that the type reads, the properties of every type included.
	Shape() *props.Shape
	// Summary is the Definition's About.
	Summary() string
	// AttributeNames lists what Fn::GetAtt may ask of a resource with these properties, which need not be valid.
	AttributeNames(properties json.RawMessage) []string

	// FunctionName is the Definition's Function.
	FunctionName() string

	secretProperties() []string
	serve(context.Context, call) (plan.Result, error)
	whyNoDriftCheck() string
	driftJob(awsenv.Env, *record.Record) (plan.Job, error)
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

// Shape implements Type.
func (d Definition[P]) Shape() *props.Shape { return props.Describe(d.read) }

// Summary implements Type.
func (d Definition[P]) Summary() string { return d.About }

// AttributeNames implements Type.
func (d Definition[P]) AttributeNames(properties json.RawMessage) []string {
	if d.MoreAttributes == nil {
		return slices.Clone(d.Attributes)
	}
	p, _ := d.decode(properties)
	return slices.Concat(d.Attributes, d.MoreAttributes(p))
}

// FunctionName implements Type.
func (d Definition[P]) FunctionName() string { return d.Function }

func (d Definition[P]) secretProperties() []string { return d.Secrets }

func (d Definition[P]) whyNoDriftCheck() string { return d.NoDriftCheck }

func (d Definition[P]) join(p *Provider) { p.types[d.Name] = d }

func (d Definition[P]) decode(raw json.RawMessage) (P, props.Faults) {
	return props.Decode(raw, d.read)
}

func (d Definition[P]) read(o *props.Object) P {
	p := d.Decode(o)
	readCommon(o)
	return p
}
