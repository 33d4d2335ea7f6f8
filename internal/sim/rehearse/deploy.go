package rehearse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/plan"
)

// deployment is the progress of one create or update of a stack.
type deployment struct {
	changes []*change
	// resources are the stack's, as the changes leave them.
	resources []Resource
}

// failure is the first error of a change. One that nobody asked for comes before ErrForced.
func (d *deployment) failure() error {
	var forced error
	for _, c := range d.changes {
		if errors.Is(c.err, ErrForced) {
			forced = c.err
		} else if c.err != nil {
			return c.err
		}
	}
	return forced
}

// Deploy creates the stack or updates it to t, and rolls back on a failure. The
// resource named by fail does its work and is then reported as failed. Deploy
// returns the stack's status, and why it is not the one that was wanted.
func (s *Stack) Deploy(ctx context.Context, t *template.Template, fail string) (string, error) {
	waves, err := t.Waves()
	if err != nil {
		return "", err
	}
	operation := "UPDATE"
	if !s.created {
		operation = "CREATE"
	}
	s.reportStatus(operation + "_IN_PROGRESS")

	var d deployment
	for _, wave := range waves {
		for _, c := range s.deployWave(ctx, s.scope(t, d.resources), wave, fail) {
			d.changes = append(d.changes, c)
			d.resources = append(d.resources, c.after)
		}
		if d.failure() != nil {
			return s.rollBack(ctx, d, nil)
		}
	}
	content, err := deployedContent(s.scope(t, d.resources))
	if err != nil {
		return s.rollBack(ctx, d, err)
	}
	s.World.PlayContent(s.ID, content)

	obsolete := obsoleteResources(s.resources, d.resources)
	s.resources = d.resources
	s.created = true
	s.showOtherResources(s.scope(t, d.resources))
	if len(obsolete) > 0 {
		s.reportStatus("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
		err = s.deleteAll(ctx, obsolete)
	}
	return s.reportStatus(operation + "_COMPLETE"), err
}

// deployWave deploys resources that do not depend on each other, all at once.
func (s *Stack) deployWave(ctx context.Context, scope template.Scope, wave []template.Resource, fail string) []*change {
	var changes []*change
	var running sync.WaitGroup
	s.wave.Add(1)
	for _, declared := range wave {
		c := s.prepareChange(ctx, scope, declared)
		if c == nil {
			continue
		}
		changes = append(changes, c)
		running.Go(func() { s.performChange(ctx, c, declared.LogicalID == fail) })
	}
	running.Wait()
	return changes
}

// obsoleteResources are those that an update has dropped or replaced.
func obsoleteResources(before, after []Resource) []Resource {
	var obsolete []Resource
	for _, old := range before {
		current, kept := findResource(after, old.LogicalID)
		switch {
		case !kept:
			obsolete = append(obsolete, old)
		case current.PhysicalID != old.PhysicalID:
			old.retain = current.retainReplaced
			obsolete = append(obsolete, old)
		}
	}
	return obsolete
}

// rollBack ends a failed deployment, and returns what Deploy does. The reason is
// nil if a resource failed, since that resource's event has given it.
func (s *Stack) rollBack(ctx context.Context, d deployment, reason error) (string, error) {
	operation := "UPDATE_ROLLBACK"
	if !s.created {
		operation = "ROLLBACK"
	}
	s.World.PlayStack(s.ID, operation+"_IN_PROGRESS")
	s.report(s.asResource(), operation+"_IN_PROGRESS", reason)
	if err := s.undo(ctx, d.changes); err != nil {
		return s.reportStatus(operation + "_FAILED"), err
	}
	if reason == nil {
		reason = d.failure()
	}
	return s.reportStatus(operation + "_COMPLETE"), reason
}

// undo reverses the updates, and then deletes what the deployment made.
func (s *Stack) undo(ctx context.Context, changes []*change) error {
	var made []Resource
	for _, c := range changes {
		switch {
		case c.request == plan.Create || c.replaced():
			made = append(made, c.after)
		case c.request == plan.Update:
			reverse := &change{before: c.after, after: c.before, request: plan.Update}
			s.wave.Add(1)
			s.performChange(ctx, reverse, false)
			if reverse.err != nil {
				return reverse.err
			}
			s.resources[indexOfResource(s.resources, c.before.LogicalID)] = reverse.after
		}
	}
	return s.deleteAll(ctx, made)
}

// Delete deletes the stack and returns its status.
func (s *Stack) Delete(ctx context.Context) (string, error) {
	s.reportStatus("DELETE_IN_PROGRESS")
	if err := s.deleteAll(ctx, s.resources); err != nil {
		return s.reportStatus("DELETE_FAILED"), err
	}
	s.resources = nil
	s.created = false
	return s.reportStatus("DELETE_COMPLETE"), nil
}

func (s *Stack) deleteAll(ctx context.Context, resources []Resource) error {
	for _, r := range slices.Backward(resources) {
		if r.retain {
			s.report(r, "DELETE_SKIPPED", nil)
			continue
		}
		s.wave.Add(1)
		s.report(r, "DELETE_IN_PROGRESS", nil)
		if _, err := s.send(ctx, plan.Delete, r, r.Properties); err != nil {
			s.report(r, "DELETE_FAILED", err)
			return fmt.Errorf("%s: %w", r.LogicalID, err)
		}
		s.report(r, "DELETE_COMPLETE", nil)
	}
	return nil
}
