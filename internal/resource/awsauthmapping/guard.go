package awsauthmapping

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
)

const ownFunction = "Stackhand's own function"

// protected are those who must not be locked out by accident.
type protected struct {
	caller    string
	nodes     []cluster.NodeRole
	nodesRead bool
}

// readFor reads what judging the changes takes, unless it is known already.
func (p *protected) readFor(ctx context.Context, c *cluster.Cluster, changes []awsauth.Change) error {
	if len(changes) == 0 {
		return nil
	}
	caller, err := c.Caller(ctx)
	if err != nil {
		return err
	}
	p.caller = caller
	if slices.ContainsFunc(changes, reducesNodeAccess) {
		return p.readNodes(ctx, c)
	}
	return nil
}

func (p *protected) readNodes(ctx context.Context, c *cluster.Cluster) error {
	if p.nodesRead {
		return nil
	}
	nodes, err := c.NodeRoles(ctx)
	if err != nil {
		return err
	}
	p.nodes = nodes
	p.nodesRead = true
	return nil
}

// victim names who a change would lock out, if anyone.
func (p protected) victim(c awsauth.Change) string {
	if c.Key == awsauth.KeyOf(p.caller) && locksOutCaller(c) {
		return ownFunction
	}
	if !reducesNodeAccess(c) {
		return ""
	}
	if user := p.userOf(c.Key); user != "" {
		return user
	}
	if c.Adopts || c.Repairs { // EKS knows nothing of Karpenter's nodes, or self-managed ones
		return "the nodes that use it"
	}
	return ""
}

// userOf names the node group or Fargate profile that uses a role, if one does.
func (p protected) userOf(key string) string {
	for _, node := range p.nodes {
		if awsauth.KeyOf(node.ARN) == key {
			return node.UsedBy
		}
	}
	return ""
}

// reduces reports whether a change takes anything away.
func reduces(c awsauth.Change) bool {
	if c.From == nil {
		return false
	}
	if c.To == nil {
		return true
	}
	from := c.From.AdminAsGroup()
	to := c.To.AdminAsGroup()
	losesGroups := len(to.MissingGroups(from)) > 0
	losesPolicies := !isAdministrator(&to) && !to.Policies.Covers(from.Policies)
	return to.Username != from.Username || losesGroups || losesPolicies
}

func reducesNodeAccess(c awsauth.Change) bool {
	return reduces(c) && c.From.InGroup(awsauth.Nodes)
}

// locksOutCaller reports whether a change to the function's own access may cost it its rights.
func locksOutCaller(c awsauth.Change) bool {
	switch {
	case c.Restores: // the earlier row let it in to adopt
		return false
	case isAdministrator(c.To):
		return false
	case c.From == nil: // a row would replace what it has as the cluster's creator, or through mapAccounts
		return c.To != nil && !c.To.InGroup(awsauth.FunctionGroup)
	}
	return reduces(c)
}

// verdict is what the guard makes of the changes that could lock someone out.
type verdict struct {
	// allowed names, by key, who is locked out by a change that goes ahead.
	allowed map[string]string
	// kept has, by key, the warning for access that must stay as it is.
	kept map[string]string
}

// guard refuses the changes of a Create or an Update that lock the function or nodes
// out. A Delete, a rollback or a repair must not fail, and leaves such access as it is.
func guard(changes []awsauth.Change, p protected, r request, declared map[string]awsauth.Mapping) (verdict, error) {
	v := verdict{allowed: map[string]string{}, kept: map[string]string{}}
	var faults []error
	for _, c := range changes {
		victim := p.victim(c)
		if victim == "" {
			continue
		}
		_, wanted := declared[c.Key]
		returnsToEarlierMapping := c.RollsBack && wanted && !c.Repairs
		switch {
		case r.want.AllowLockout, returnsToEarlierMapping:
			v.allowed[c.Key] = victim
		case c.RollsBack, c.Repairs, r.deleting:
			v.kept[c.Key] = keptWarning(c, victim)
		default:
			faults = append(faults, fmt.Errorf(
				"changing %s from %s to %s could lock out %s. Set AllowLockout: true if that is meant",
				c.Principal(), awsauth.Access(c.From), awsauth.Access(c.To), victim))
		}
	}
	return v, errors.Join(faults...)
}

// markLockout adds the risk to the changes of one principal, if the guard let a lockout
// through or they demote the last known administrator.
func (p *planner) markLockout(v verdict, key string, changes []plan.Change) []plan.Change {
	lastAdministrator := p.lastAdministrators[key]
	if v.allowed[key] == "" && lastAdministrator == "" {
		return changes
	}
	for i, c := range changes {
		if c.Bookkeeping {
			continue
		}
		demotes := lastAdministrator != "" && c.WasAdmin
		if demotes {
			p.warnOfLastAdministrator(lastAdministrator)
		}
		if demotes || v.allowed[key] != "" {
			changes[i].Risks = append(slices.Clone(c.Risks), plan.Lockout)
		}
	}
	return changes
}

// allowsCallersLockout reports whether the guard let the function give up its own access.
func (v verdict) allowsCallersLockout() bool {
	return slices.Contains(slices.Collect(maps.Values(v.allowed)), ownFunction)
}
