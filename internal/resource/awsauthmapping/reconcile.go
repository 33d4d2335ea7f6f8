package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// reconciler brings one owner's mappings to what it wants.
type reconciler struct {
	accessentry.Client
	req       *plan.Request
	id        string
	want, old Properties
	deleting  bool

	principals accessentry.Principals // of the account, once IAM has been asked
	held       accessentry.Principals // that this owner has claims on
	declared   accessentry.Declaration
	closing    bool            // aws-auth is about to lose its force
	touched    map[string]bool // keys that the ledger had, whatever the properties say
	leave      map[string]bool // keys whose access must stay
	wrote      bool
	lockedOut  bool // the function is giving up its own access, as it was allowed to
	warnings   []string
}

func reconcile(ctx context.Context, c *cluster.Cluster, req *plan.Request, id string, want, old Properties) error {
	r := &reconciler{
		Client: accessentry.Client{Cluster: c}, req: req, id: id, want: want, old: old, deleting: want.Cluster.Name == "",
		touched: map[string]bool{}, leave: map[string]bool{}, held: accessentry.Principals{},
	}
	if err := r.run(ctx); err != nil {
		return fmt.Errorf("cluster %s: %w", c.Name, err)
	}
	for _, warning := range r.warnings {
		logs.From(ctx).Warn(warning, "cluster", c.Name)
	}
	return nil
}

// run acts on the rows and then on the entries. After a write it looks at the mode
// again, since a migration may have overtaken it.
func (r *reconciler) run(ctx context.Context) (err error) {
	if r.Mode != cluster.APIMode {
		err = retry.Until(ctx, func() error { return r.rows(ctx) })
		if err == nil && r.wrote {
			err = r.Refresh(ctx)
		}
	}
	if err != nil || r.Mode == cluster.ConfigMapMode {
		return err
	}
	return r.entries(ctx)
}

func (r *reconciler) warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(r.warnings, warning) {
			r.warnings = append(r.warnings, warning)
		}
	}
}

// guarded plans, and plans again if the guard says that some access must stay.
func (r *reconciler) guarded(ctx context.Context, plan func() ([]awsauth.Change, error)) error {
	changes, err := plan()
	if err != nil {
		return err
	}
	leave, err := r.guard(ctx, changes)
	if err != nil || leave == nil {
		return err
	}
	for _, key := range leave {
		r.leave[key] = true
	}
	_, err = plan()
	return err
}

// rows is one attempt at aws-auth. All that can be refused is, before the write.
func (r *reconciler) rows(ctx context.Context) error {
	s, err := awsauth.Read(ctx, r.Cluster)
	if err != nil {
		return err
	}
	if err := r.declare(ctx, s.Ledger.Holdings, false); err != nil {
		return err
	}
	r.warnings, r.closing = nil, s.Migration().SwitchingToAPI
	if broken := s.Document.Err(); broken != nil && r.req.Type != plan.Create && s.Ledger.Agrees(r.declared.Declaration) {
		r.warn(broken.Error()) // a rollback has nothing to undo
		return nil
	}
	var plan awsauth.Plan
	err = r.guarded(ctx, func() (_ []awsauth.Change, err error) {
		plan, err = awsauth.Declare(s.Document, s.Ledger, r.declared.Declaration)
		return plan.Changes, err
	})
	for _, c := range plan.Changes {
		r.touched[c.Key] = true
	}
	if err == nil && r.Mode != cluster.ConfigMapMode {
		err = r.checkEntries(ctx, &plan)
	}
	if err != nil {
		return err
	}

	differences, _ := awsauth.Drift(s.Document, s.Ledger, s.Last())
	r.req.Claim(r.id)
	r.wrote = r.wrote || len(plan.Changes) > 0 || !s.Ledger.Agrees(r.declared.Declaration)
	err = s.Write(ctx, plan.Document, plan.Ledger)
	if r.lockedOut && errors.Is(err, awsauth.ErrCopyBehind) {
		err = nil
	}
	if err == nil {
		r.warn(plan.Warnings...)
		r.report(ctx, s.Recovered, differences, plan.Changes)
	}
	return err
}

func (r *reconciler) report(ctx context.Context, recovered bool, differences []awsauth.Difference, changes []awsauth.Change) {
	log := logs.From(ctx).With("cluster", r.Name)
	if recovered {
		log.Warn("aws-auth was replaced by another tool; its owners were recovered from the last-handled copy")
	}
	logDifferences(log, differences)
	for _, c := range changes {
		log.Info("changed a row", "principal", c.Principal(), "from", awsauth.Access(c.From), "to", awsauth.Access(c.To))
	}
}
