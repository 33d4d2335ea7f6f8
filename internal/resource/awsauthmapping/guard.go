package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackhand/stackhand/internal/awsauth"
	"github.com/stackhand/stackhand/internal/cluster"
)

// reduces reports whether a change takes anything away.
func reduces(c awsauth.Change) bool {
	return c.From != nil && (c.To == nil || c.To.Username != c.From.Username || len(c.To.Lacks(*c.From)) > 0)
}

// locksOutCaller reports whether a change to the function's own access may cost it its rights.
func locksOutCaller(c awsauth.Change) bool {
	if c.From == nil { // a row would replace what it has as the cluster's creator, or through mapAccounts
		return c.To != nil && !c.To.In(awsauth.Masters) && !c.To.In(awsauth.FunctionGroup)
	}
	return reduces(c) && (c.To == nil || !c.To.In(awsauth.Masters))
}

// victim names who a change would lock out, if anyone.
func victim(c awsauth.Change, caller string, nodes []cluster.NodeRole) string {
	if c.Key == awsauth.KeyOf(caller) && locksOutCaller(c) {
		return "Stackhand's own function"
	}
	if !reduces(c) || !c.From.In(awsauth.Nodes) {
		return ""
	}
	if node, used := userOf(c.Key, nodes); used {
		return node.UsedBy
	}
	if c.Adopts { // EKS knows nothing of Karpenter's nodes, or self-managed ones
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

// guard looks for changes that lock the function or nodes out. It refuses those of
// an Update. For a Delete or a rollback, which must not fail, it returns the keys
// whose access is to be left as it is.
func (r *reconciler) guard(ctx context.Context, changes []awsauth.Change) (leave []string, err error) {
	if len(changes) == 0 {
		return nil, nil
	}
	caller, err := r.Caller(ctx)
	if err != nil {
		return nil, err
	}
	if r.want.AllowLockout {
		r.lockedOut = slices.ContainsFunc(changes, func(c awsauth.Change) bool { return c.Key == awsauth.KeyOf(caller) && locksOutCaller(c) })
		return nil, nil
	}
	var nodes []cluster.NodeRole
	if slices.ContainsFunc(changes, func(c awsauth.Change) bool { return reduces(c) && c.From.In(awsauth.Nodes) }) {
		if nodes, err = r.nodeRoles(); err != nil {
			return nil, err
		}
	}
	var faults []error
	for _, c := range changes {
		who := victim(c, caller, nodes)
		_, wanted := r.declared.Mappings[c.Key]
		switch {
		case who == "", c.Restores, c.RollsBack && wanted:
		case c.RollsBack, r.deleting:
			leave = append(leave, c.Key)
			r.warn(fmt.Sprintf("%s keeps its access, since %s needs it", c.From.ARN, who))
		default:
			faults = append(faults, fmt.Errorf("changing %s from %s to %s could lock out %s. Set AllowLockout: true if that is meant",
				c.Principal(), awsauth.Access(c.From), awsauth.Access(c.To), who))
		}
	}
	return leave, errors.Join(faults...)
}
