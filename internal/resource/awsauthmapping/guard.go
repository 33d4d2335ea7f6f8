package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

const ownFunction = "Stackhand's own function"

// reduces reports whether a change takes anything away.
func reduces(c awsauth.Change) bool {
	return c.From != nil && (c.To == nil || c.To.Username != c.From.Username || len(c.To.MissingGroups(*c.From)) > 0)
}

// locksOutCaller reports whether a change to the function's own access may cost it its rights.
func locksOutCaller(c awsauth.Change) bool {
	if c.From == nil { // a row would replace what it has as the cluster's creator, or through mapAccounts
		return c.To != nil && !c.To.InGroup(awsauth.Masters) && !c.To.InGroup(awsauth.FunctionGroup)
	}
	return reduces(c) && (c.To == nil || !c.To.InGroup(awsauth.Masters))
}

// victim names who a change would lock out, if anyone.
func victim(c awsauth.Change, caller string, nodes []cluster.NodeRole) string {
	if c.Key == awsauth.KeyOf(caller) && locksOutCaller(c) && !c.Restores { // the earlier row let it in to adopt
		return ownFunction
	}
	if !reduces(c) || !c.From.InGroup(awsauth.Nodes) {
		return ""
	}
	if node, used := userOf(c.Key, nodes); used {
		return node.UsedBy
	}
	if c.Adopts || c.Repairs { // EKS knows nothing of Karpenter's nodes, or self-managed ones
		return "the nodes that use it"
	}
	return ""
}

func userOf(key string, nodes []cluster.NodeRole) (cluster.NodeRole, bool) {
	i := slices.IndexFunc(nodes, func(n cluster.NodeRole) bool { return awsauth.KeyOf(n.ARN) == key })
	if i < 0 {
		return cluster.NodeRole{}, false
	}
	return nodes[i], true
}

// victims names, by key, who the changes would lock out.
func victims(ctx context.Context, c *cluster.Cluster, changes []awsauth.Change) (map[string]string, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	caller, err := c.Caller(ctx)
	var nodes []cluster.NodeRole
	if err == nil && slices.ContainsFunc(changes, func(c awsauth.Change) bool { return reduces(c) && c.From.InGroup(awsauth.Nodes) }) {
		nodes, err = c.NodeRoles(ctx)
	}
	found := map[string]string{}
	for _, change := range changes {
		if who := victim(change, caller, nodes); who != "" {
			found[change.Key] = who
		}
	}
	return found, err
}

// guard refuses the changes of an Update that lock the function or nodes out. A
// Delete, a rollback or a repair must not fail, so for those it returns the keys
// whose access is to be left as it is.
func (r *reconciler) guard(ctx context.Context, changes []awsauth.Change) (leave []string, err error) {
	endangered, err := victims(ctx, r.Cluster, changes)
	faults := []error{err}
	for _, c := range changes {
		who := endangered[c.Key]
		_, wanted := r.declared.Mappings[c.Key]
		switch {
		case who == "":
		case r.want.AllowLockout, c.RollsBack && wanted && !c.Repairs:
			r.lockedOut = r.lockedOut || who == ownFunction
		case c.RollsBack, c.Repairs, r.deleting:
			leave = append(leave, c.Key)
			r.warn(fmt.Sprintf("%s keeps its access, since changing it could lock out %s", c.Principal(), who))
		default:
			faults = append(faults, fmt.Errorf("changing %s from %s to %s could lock out %s. Set AllowLockout: true if that is meant",
				c.Principal(), awsauth.Access(c.From), awsauth.Access(c.To), who))
		}
	}
	return leave, errors.Join(faults...)
}

// safeRepairs drops the repairs that would lock someone out. Whoever widened a
// node's row had a reason, and no template can say AllowLockout to a schedule.
func safeRepairs[R any](ctx context.Context, c *cluster.Cluster, repairs []R, effect func(R) (from, to *awsauth.Mapping)) ([]R, error) {
	changes := make([]awsauth.Change, len(repairs))
	for i, repair := range repairs {
		from, to := effect(repair)
		changes[i] = awsauth.Change{Key: awsauth.KeyOf(to.ARN), From: from, To: to, Repairs: true}
	}
	endangered, err := victims(ctx, c, changes)
	var safe []R
	for i, change := range changes {
		if who := endangered[change.Key]; who != "" {
			logs.From(ctx).Warn(change.Principal()+" is not repaired, since that could lock out "+who, "cluster", c.Name)
		} else {
			safe = append(safe, repairs[i])
		}
	}
	return safe, err
}
