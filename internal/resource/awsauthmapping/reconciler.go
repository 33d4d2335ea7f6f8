package awsauthmapping

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
)

// reconciler brings one owner's mappings to what it wants: first the rows, and then the entries.
type reconciler struct {
	env    awsenv.Env
	req    *plan.Request
	id     string
	wanted request

	client accessentry.Client // has no cluster before the first read
	facts  facts              // as last read

	// rowsDone keeps aws-auth from being read again, which the function may no longer be allowed to.
	rowsDone bool
	// unconfirmed is the declaration of a write of rows, until the mode has been read after it.
	unconfirmed *awsauth.Declaration
	// outside is what others had changed when aws-auth was last read.
	outside []awsauth.Difference

	// watched has, by key, the ARNs of the entries to describe. It takes the place of
	// a listing, which may not show a new entry yet.
	watched  map[string]string
	listedAt time.Time

	// awaitingIAM says that only IAM need be read again.
	awaitingIAM  bool
	missingSince time.Time
}

// Plan implements plan.Reconciler.
func (r *reconciler) Plan(f facts) plan.Plan[action] {
	return planMapping(f, r.wanted)
}

// Apply implements plan.Reconciler.
func (r *reconciler) Apply(ctx context.Context, a action) error {
	r.req.Claim(r.id)
	r.facts.kept = a.kept
	if a.rows != nil {
		return r.facts.explain(r.writeRows(ctx, a))
	}
	return r.facts.explain(r.writeEntries(ctx, a.entries))
}

func (r *reconciler) writeRows(ctx context.Context, a action) error {
	if a.declared != nil {
		r.unconfirmed = a.declared
	}
	err := r.facts.rows.Write(ctx, *a.rows)
	lostAccess := a.locksOutCaller && errors.Is(err, awsauth.ErrCopyBehind)
	if err != nil && !lostAccess {
		return err
	}
	r.rowsDone = true
	return nil
}

func (r *reconciler) writeEntries(ctx context.Context, edits []accessentry.Edit) error {
	r.rowsDone = true
	r.watchEntries()
	for _, edit := range edits {
		r.watched[awsauth.KeyOf(edit.Principal())] = edit.Principal()
	}
	if err := r.client.ApplyAll(ctx, edits); err != nil {
		return err
	}
	r.facts.wroteEntries = true
	return nil
}

// Finish implements plan.Reconciler.
func (r *reconciler) Finish(ctx context.Context, err error) (plan.Result, error) {
	if r.client.Cluster != nil {
		defer r.client.Close()
	}
	if errors.Is(err, plan.ErrPreview) {
		return plan.Result{}, err
	}
	log := logs.From(ctx).With("cluster", r.wanted.want.Cluster.Name)
	if err == nil || r.rowsDone {
		logDifferences(log, r.outside)
	}
	if r.facts.gone || r.explainedByDeletion(ctx, err) {
		log.Info("the cluster is gone, and its mappings with it")
		return plan.Result{}, nil
	}
	if err != nil {
		return plan.Result{}, err
	}
	return plan.Result{ID: r.id, Attributes: map[string]string{
		"AuthenticationMode": string(r.facts.mode),
		"MappingCount":       strconv.Itoa(len(r.wanted.want.Mappings)),
	}}, nil
}

// explainedByDeletion reports whether a Delete failed because its cluster is being
// deleted, and so stops answering at some point.
func (r *reconciler) explainedByDeletion(ctx context.Context, err error) bool {
	if err == nil || !r.wanted.deleting || r.client.Cluster == nil {
		return false
	}
	return errors.Is(err, cluster.ErrGone) || errors.Is(r.client.Refresh(ctx), cluster.ErrGone)
}
