package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// readEntries reads the entries of the principals that this owner has, had or wants.
func (r *reconciler) readEntries(ctx context.Context) (accessentry.Entries, error) {
	named := naming(slices.Concat(r.want.Mappings, r.old.Mappings))
	entries, err := r.Read(ctx, func(key string) bool { return r.touched[key] || named(key) })
	rowsApply := r.Mode == cluster.MixedMode && !r.closing
	if err == nil && (!rowsApply || slices.ContainsFunc(slices.Collect(maps.Values(entries)), (*accessentry.Entry).Ours)) {
		holdings := map[string]awsauth.Holding{}
		for key, e := range entries {
			holdings[key] = e.Holding()
		}
		err = r.declare(ctx, holdings, true)
	}
	r.declared.RowsApply = rowsApply
	return entries, err
}

// revise plans the entries. While aws-auth is in force, only our own are touched.
func (r *reconciler) revise(ctx context.Context, entries accessentry.Entries) (revision accessentry.Revision, err error) {
	d := r.declared
	if r.Mode == cluster.MixedMode {
		d.Mappings, entries = maps.Clone(d.Mappings), maps.Clone(entries)
		for key, e := range entries {
			if !e.Ours() {
				delete(entries, key)
				delete(d.Mappings, key)
			}
		}
	}
	err = r.guarded(ctx, func() (_ []awsauth.Change, err error) {
		revision, err = accessentry.Declare(entries, d)
		return revision.Changes, err
	})
	return revision, err
}

// checkEntries refuses a change of rows that the entries would not follow.
func (r *reconciler) checkEntries(ctx context.Context, plan *awsauth.Plan) error {
	entries, err := r.readEntries(ctx)
	if err != nil {
		return err
	}
	_, err = r.revise(ctx, entries)
	faults := []error{err}
	for _, c := range plan.Changes {
		if e := entries[c.Key]; e != nil && !e.Ours() {
			faults = append(faults, r.checkOverridden(ctx, plan, c, e))
		}
	}
	return errors.Join(faults...)
}

// checkOverridden judges the change of a row that someone else's entry overrides.
func (r *reconciler) checkOverridden(ctx context.Context, plan *awsauth.Plan, c awsauth.Change, e *accessentry.Entry) error {
	if e.Gives(c.To) {
		if h, held := plan.Ledger.Holdings[c.Key]; held && c.From == nil {
			h.Overridden = true
			plan.Ledger.Holdings[c.Key] = h
		}
		return nil
	}
	ofAWS := accessentry.ServiceLinked(e.ARN)
	if e.Type != cluster.Standard {
		nodes, err := r.NodeRoles(ctx)
		if err != nil {
			return err
		}
		_, ofAWS = userOf(c.Key, nodes)
	}
	overridden := fmt.Sprintf("%s is to have %s, but an access entry that Stackhand did not make overrides aws-auth and gives %s", c.Principal(), awsauth.Access(c.To), e.Access())
	if ofAWS || c.RollsBack || c.Overridden && c.To == nil {
		r.warn(overridden)
		return nil
	}
	return fmt.Errorf("%s. Remove it, and deploy again: %s", overridden, r.RemoveCommand(e))
}

func (r *reconciler) entries(ctx context.Context) error {
	entries, err := r.readEntries(ctx)
	if err != nil {
		return err
	}
	first := true
	return r.Settle(ctx, entries, func(entries accessentry.Entries) (accessentry.Revision, error) {
		revision, err := r.revise(ctx, entries)
		if err == nil && first {
			r.req.Claim(r.id)
			r.warn(revision.Warnings...)
		}
		first = false
		return revision, err
	})
}
