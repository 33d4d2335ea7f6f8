// Package stacksync is Custom::StackSync: a stack kept in step with a template in
// Git, S3 or an OCI registry.
package stacksync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/logs"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/retry"
	"github.com/stackhand/stackhand/internal/stack"
)

// Type has a physical id that names the stack.
var Type = provider.Definition[Properties]{
	Name: "Custom::StackSync", Decode: decode, Put: put, Delete: release, ID: physicalID, Target: target,
}

const idPrefix = "stackhand:v1:stack/"

func physicalID(_ *provider.Request, p Properties) string { return idPrefix + p.StackName }

func target(id string) string {
	if name, ours := strings.CutPrefix(id, idPrefix); ours {
		return name
	}
	return ""
}

// request runs work with a stack to itself, and waits its turn for that.
func request(ctx context.Context, env provider.Env, name string, work func(*syncer) error) error {
	if err := retry.Until(ctx, func() error { return withStack(ctx, env, name, work) }); err != nil {
		return fmt.Errorf("stack %s: %w", name, err)
	}
	return nil
}

func put(ctx context.Context, env provider.Env, req *provider.Request, want, old Properties) (provider.Result, error) {
	logs.Conceal(ctx, slices.Concat(want.secrets(), old.secrets())...)
	if parent := req.Owner.StackName(); want.StackName == parent || slices.Contains(want.WaitFor, parent) {
		return provider.Result{}, fmt.Errorf("%s is the stack that this resource is in, and would be waited for without end", parent)
	}
	result := provider.Result{ID: physicalID(req, want)}
	err := request(ctx, env, want.StackName, func(s *syncer) (err error) {
		s.adopt = want.Adopt
		result.Attributes, err = s.put(ctx, req, want.Declaration)
		return err
	})
	return result, err
}

// rollbackWindow is for how long an Update back to the declaration before is taken for a rollback.
const rollbackWindow = time.Hour

func (s *syncer) put(ctx context.Context, req *provider.Request, want Declaration) (map[string]string, error) {
	me := cmp.Or(s.owner(req.Owner.ID()), &Owner{})
	unchanged := me.Accepted != nil && me.Accepted.digest() == want.digest()
	rollsBack := unchanged || me.Previous == want.digest() && time.Since(me.AcceptedAt) < rollbackWindow
	if err := s.admit(ctx, req, want); err != nil {
		return nil, err
	}

	var err error
	if unchanged {
		err = s.reaffirm(ctx, want)
	} else {
		err = s.sync(ctx, want)
	}
	if err != nil && rollsBack && ctx.Err() == nil && !errors.Is(err, errTaken) {
		logs.From(ctx).Warn("the stack could not be taken back, and stays as it is; the rollback goes on", "stack", s.name, "error", provider.Explain(err))
		err = nil
	}
	if err != nil {
		return nil, err
	}
	attributes, err := s.attributes(ctx, want, rollsBack || want.Suspend)
	if err == nil && !unchanged {
		s.accept(req.Owner.ID(), want)
	}
	return attributes, err
}

// admit makes the request an owner, so that its Delete finds what it leaves.
func (s *syncer) admit(ctx context.Context, req *provider.Request, want Declaration) error {
	id := req.Owner.ID()
	if me := s.owner(id); me == nil || me.Accepted == nil {
		for _, other := range s.Owners {
			if other.Accepted != nil && other.Accepted.digest() != want.digest() && !provider.SameStack(other.ID, id) && !s.adopt {
				return fmt.Errorf("it is synced differently by %s of the stack %s. Make the two the same, or set Adopt: true to overrule it", other.LogicalID, other.Stack)
			}
		}
	}
	req.Claim(idPrefix + s.name)
	me := s.owner(id)
	if me != nil && slices.Equal(me.WaitFor, want.WaitFor) {
		return nil
	}
	if me == nil {
		s.Owners = append([]Owner{{ID: id, Stack: req.Owner.StackName(), LogicalID: req.Owner.LogicalID}}, s.Owners...)
	}
	s.owner(id).WaitFor = want.WaitFor
	if err := s.hold(ctx, stepLease); err != nil {
		return err
	}
	return s.checkCycle(ctx, want.WaitFor)
}

func (s *syncer) accept(id string, d Declaration) {
	me := *s.owner(id)
	if me.Accepted != nil {
		me.Previous = me.Accepted.digest()
	}
	me.Accepted, me.AcceptedAt = &d, time.Now()
	s.drop(id)
	s.Owners = append(s.Owners, me)
}

// reaffirm serves a request for what the owner has already: a repeat, or the rollback
// of an Update that failed. It fetches nothing, unless that Update got through after all.
func (s *syncer) reaffirm(ctx context.Context, d Declaration) error {
	if s.inForce().digest() != d.digest() { // it is outranked
		return nil
	}
	if err := s.resume(ctx, &d); err != nil || d.Suspend {
		return err
	}
	if s.Applied == nil || s.Applied.Recipe != d.recipe() {
		return s.sync(ctx, d)
	}
	if s.Failed == nil || s.Failed.Recipe == d.recipe() {
		return nil
	}
	now, err := s.stacks.Describe(ctx, s.name)
	if err != nil || !stack.Usable(now.Status) {
		return err
	}
	return s.conclude(ctx, d, *s.Applied, false, nil)
}

// attributes reads the stack's outputs. If lenient, one that is missing is empty.
func (s *syncer) attributes(ctx context.Context, d Declaration, lenient bool) (map[string]string, error) {
	attributes := map[string]string{"StackId": s.Trace.StackID, "Revision": cmp.Or(s.Applied, &Attempt{}).Revision}
	if len(d.Outputs) == 0 {
		return attributes, nil
	}
	now, err := cmp.Or(s.settled, &stack.Stack{}), error(nil)
	if s.settled == nil && s.Trace.StackID != "" {
		*now, err = s.stacks.Describe(ctx, s.Trace.StackID)
	}
	for _, name := range d.Outputs {
		value, found := now.Outputs[name]
		if attributes["Outputs."+name] = value; !found && !lenient && err == nil {
			return nil, fmt.Errorf("Outputs names %s, and the stack has only %q", name, slices.Sorted(maps.Keys(now.Outputs))) //nolint:staticcheck // a property's name
		}
	}
	return attributes, err
}

func release(ctx context.Context, env provider.Env, req *provider.Request, id string, last Properties) error {
	logs.Conceal(ctx, last.secrets()...)
	return request(ctx, env, target(id), func(s *syncer) error {
		if s.owner(req.Owner.ID()) == nil {
			return nil
		}
		if len(s.Owners) > 1 {
			return s.handOn(ctx, req.Owner.ID())
		}
		return s.retire(ctx, last)
	})
}

// handOn leaves the stack to its other owners. If that brings back a declaration,
// as the rollback of a rename does, the stack follows as far as it can.
func (s *syncer) handOn(ctx context.Context, id string) error {
	s.owner(id).Accepted = nil
	if d := s.inForce(); d != nil {
		if err := s.reaffirm(ctx, *d); ctx.Err() != nil || errors.Is(err, errTaken) {
			return err
		} else if err != nil {
			logs.From(ctx).Warn("the stack could not be taken back to its other owner's declaration", "stack", s.name, "error", provider.Explain(err))
		}
	}
	s.drop(id)
	return nil
}

// retire stops syncing a stack. It deletes one that it made, if it is asked to or
// if the stack never came to be.
func (s *syncer) retire(ctx context.Context, last Properties) error {
	s.Owners[0].Accepted = nil
	if err := s.hold(ctx, stepLease); err != nil {
		return err
	}
	last.Suspend, last.TopicARN = true, ""
	if err := s.resume(ctx, &last.Declaration); err != nil {
		return err
	}
	if s.Trace.Made && (last.Destroy || s.Applied == nil) {
		if err := s.stacks.Delete(ctx, s.Trace.StackID, last.Settings.RoleARN, last.Destroy, func() error { return s.hold(ctx, stepLease) }); err != nil {
			return err
		}
	} else if last.Destroy && s.Trace.StackID != "" {
		logs.From(ctx).Warn("keeping the stack, which was adopted", "stack", s.name)
	}
	if err := s.hold(ctx, stepLease); err != nil {
		return err
	}
	return s.remove(ctx)
}
