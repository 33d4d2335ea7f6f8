package rehearse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// ErrForced is the reason of a failure that was asked for.
var ErrForced = errors.New("made to fail, to rehearse a rollback")

// change is what a deployment did to one resource.
type change struct {
	before, after Resource
	request       plan.RequestType // empty if none was needed
	err           error
}

func (c change) replaced() bool {
	return c.request == plan.Update && c.after.PhysicalID != c.before.PhysicalID
}

// Deploy creates the stack or updates it to t, and rolls back on a failure. The
// resource named by fail does its work and is then reported as failed. Deploy
// returns the stack's status, and why it is not the one that was wanted.
func (s *Stack) Deploy(ctx context.Context, t *template.Template, fail string) (string, error) {
	waves, err := t.Waves()
	if err != nil {
		return "", err
	}
	operation, rollback := "UPDATE", "UPDATE_ROLLBACK"
	if s.resources == nil {
		operation, rollback = "CREATE", "ROLLBACK"
	}
	s.status(operation + "_IN_PROGRESS")

	var changes []change
	done := []Resource{}
	for i, wave := range waves {
		for _, c := range s.deployWave(ctx, s.scope(t, done), wave, fail) {
			changes, done = append(changes, c), append(done, c.after)
			if err == nil || errors.Is(err, ErrForced) {
				err = cmp.Or(c.err, err)
			}
		}
		var reason error
		if err == nil && i == len(waves)-1 {
			reason = checkOutputs(s.scope(t, done))
		}
		if err = cmp.Or(err, reason); err != nil {
			s.report(Resource{LogicalID: s.Name, Type: StackType}, rollback+"_IN_PROGRESS", reason)
			if stuck := s.rollBack(ctx, changes); stuck != nil {
				return s.status(rollback + "_FAILED"), stuck
			}
			return s.status(rollback + "_COMPLETE"), err
		}
	}

	var obsolete []Resource
	for _, old := range s.resources {
		if now, kept := find(done, old.LogicalID); !kept {
			obsolete = append(obsolete, old)
		} else if now.PhysicalID != old.PhysicalID {
			old.retain = now.retainReplaced
			obsolete = append(obsolete, old)
		}
	}
	if s.resources = done; len(obsolete) > 0 {
		s.status("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
		err = s.deleteAll(ctx, obsolete)
	}
	return s.status(operation + "_COMPLETE"), err
}

func (s *Stack) deployWave(ctx context.Context, scope template.Scope, wave []template.Resource, fail string) []change {
	changes := make([]change, len(wave))
	var running sync.WaitGroup
	for i, declared := range wave {
		c := &changes[i]
		if *c = s.prepare(ctx, scope, declared); c.after.LogicalID != "" {
			running.Go(func() { s.perform(ctx, c, declared.LogicalID == fail) })
		}
	}
	running.Wait()
	return slices.DeleteFunc(changes, func(c change) bool { return c.after.LogicalID == "" })
}

// prepare works out a resource's request. The change is zero if its condition is false.
func (s *Stack) prepare(ctx context.Context, scope template.Scope, declared template.Resource) change {
	wanted, err := scope.Condition(declared.Body.Get("Condition"))
	if !wanted && err == nil {
		return change{}
	}
	before, exists := s.Resource(declared.LogicalID)
	c := change{before: before, after: before, err: err}
	c.after.LogicalID, c.after.Type = declared.LogicalID, declared.Type
	c.after.retain = strings.HasPrefix(declared.Body.Get("DeletionPolicy").Text, "Retain")
	c.after.retainReplaced = declared.Body.Get("UpdateReplacePolicy").Text == "Retain"
	switch {
	case err != nil:
		return c
	case exists && before.Type != declared.Type:
		c.err = errors.New("a resource's type cannot be changed; give it a new logical id")
		return c
	case !ours(declared.Type):
		s.note("%s (%s) is not Stackhand's, and is passed over", declared.LogicalID, declared.Type)
		return c
	}

	if c.after.function = functionNamed(scope, declared); exists && before.function != c.after.function {
		c.err = errors.New("CloudFormation cannot change a ServiceToken; give the resource a new logical id as well")
		return c
	}
	properties, err := scope.Resolve(withToken(declared.Body.Get("Properties"), s.Request(plan.Create, c.after, nil).ServiceToken))
	properties = withStandInSource(declared.Type, properties, s.note)
	if c.after.Properties, c.err = properties.JSON(), err; err != nil || exists && sameJSON(before.Properties, c.after.Properties) {
		return c
	}
	if c.err = s.World.Furnish(ctx, s.Region, declared.Type, properties, s.note); c.err != nil {
		return c
	}
	if c.request = plan.Create; exists {
		c.request = plan.Update
	}
	return c
}

// functionNamed is the end of a ServiceToken: the name of a function, or of the export of one.
func functionNamed(scope template.Scope, r template.Resource) string {
	scope.Noted = nil
	token, _ := scope.Resolve(r.Body.Get("Properties", "ServiceToken"))
	return token.Text[strings.LastIndex(token.Text, ":")+1:]
}

// checkOutputs resolves the outputs, since one that cannot be fails the stack.
func checkOutputs(scope template.Scope) error {
	scope.Noted = nil
	for _, output := range scope.Template.Root.Get("Outputs").Items {
		wanted, err := scope.Condition(output.Get("Condition"))
		if wanted {
			_, err = scope.Resolve(output.Get("Value"))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withToken points ServiceToken at the sandbox's function, wherever it pointed.
func withToken(properties template.Value, token string) template.Value {
	properties.Items = slices.Clone(properties.Items)
	if i := slices.Index(properties.Keys, "ServiceToken"); i >= 0 {
		properties.Items[i] = template.Value{Kind: template.Scalar, Text: token}
	}
	return properties
}

func sameJSON(a, b json.RawMessage) bool {
	var x, y any
	return bytes.Equal(a, b) || json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y)
}

func (s *Stack) perform(ctx context.Context, c *change, fail bool) {
	verb := "CREATE"
	if c.before.LogicalID != "" {
		verb = "UPDATE"
	}
	if c.request != "" {
		s.report(c.after, verb+"_IN_PROGRESS", nil)
		asked := c.after
		if c.request == plan.Update {
			asked.Properties = c.before.Properties
		}
		c.after, c.err = s.ask(ctx, c.request, asked, c.after.Properties)
	}
	if fail && c.err == nil {
		c.err = ErrForced
	}
	if c.err != nil {
		s.report(c.after, verb+"_FAILED", c.err)
		c.err = fmt.Errorf("%s: %w", c.after.LogicalID, c.err)
	} else if c.request != "" {
		s.report(c.after, verb+"_COMPLETE", nil)
	}
}

// rollBack reverses the updates, and then deletes what the deployment made.
func (s *Stack) rollBack(ctx context.Context, changes []change) error {
	var made []Resource
	for _, c := range changes {
		switch {
		case c.request == plan.Create || c.replaced():
			made = append(made, c.after)
		case c.request == plan.Update:
			back := change{before: c.after, after: c.before, request: plan.Update}
			if s.perform(ctx, &back, false); back.err != nil {
				return back.err
			}
			s.resources[slices.IndexFunc(s.resources, func(r Resource) bool { return r.LogicalID == back.after.LogicalID })] = back.after
		}
	}
	return s.deleteAll(ctx, made)
}

// Delete deletes the stack and returns its status.
func (s *Stack) Delete(ctx context.Context) (string, error) {
	s.status("DELETE_IN_PROGRESS")
	if err := s.deleteAll(ctx, s.resources); err != nil {
		return s.status("DELETE_FAILED"), err
	}
	s.resources = nil
	return s.status("DELETE_COMPLETE"), nil
}

func (s *Stack) deleteAll(ctx context.Context, resources []Resource) error {
	for _, r := range slices.Backward(resources) {
		if r.retain {
			s.report(r, "DELETE_SKIPPED", nil)
			continue
		}
		s.report(r, "DELETE_IN_PROGRESS", nil)
		if _, err := s.ask(ctx, plan.Delete, r, r.Properties); err != nil {
			s.report(r, "DELETE_FAILED", err)
			return fmt.Errorf("%s: %w", r.LogicalID, err)
		}
		s.report(r, "DELETE_COMPLETE", nil)
	}
	return nil
}
