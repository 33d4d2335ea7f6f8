package awsauthmapping

import (
	"context"
	"fmt"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/record"
)

// standing is what CloudFormation shows of a claim's owner. It is zero for an owner that is
// alive and at rest, and for one of which nothing can be found out.
type standing struct {
	dead bool
	// busy is the status of a stack that is in mid-operation.
	busy string
}

// standings are by the owner's id.
type standings map[string]standing

// objection says why access must not be given back for the claims in force. It is empty if it may.
func (s standings) objection(h awsauth.Holding) string {
	var dead string
	alive := false
	for _, claim := range h.Claims {
		owner := s[claim.Owner]
		switch {
		case owner.busy != "":
			return fmt.Sprintf("the stack %s is %s", claim.Stack, owner.busy)
		case !awsauth.SameAccess(&claim.Mapping, h.InForce()): // it is outranked
		case owner.dead:
			dead = claim.Name()
		default:
			alive = true
		}
	}
	if alive || dead == "" {
		return ""
	}
	return dead + " is gone; see stackhand owners --orphaned"
}

// readStandings asks about the owners for whom a fix would give access.
func readStandings(ctx context.Context, env awsenv.Env, fixes []fix) standings {
	stacks := liveness.NewCache(env.AWS)
	found := standings{}
	for _, fix := range fixes {
		if !fix.givesAccess() {
			continue
		}
		for _, claim := range fix.holding.Claims {
			if _, asked := found[claim.Owner]; asked {
				continue
			}
			owner, err := readStanding(ctx, env, stacks, claim)
			if err != nil {
				logs.From(ctx).Info("taking an owner for alive", "owner", claim.Name(), "error", awserr.Explain(err))
			}
			found[claim.Owner] = owner
		}
	}
	return found
}

func readStanding(ctx context.Context, env awsenv.Env, stacks *liveness.Cache, claim awsauth.Claim) (standing, error) {
	stack, err := stacks.Describe(ctx, env.AWS.Region, claim.Stack)
	if err != nil {
		return standing{}, err
	}
	if stack.Exists() {
		return standingIn(stack, claim), nil
	}
	// The stack may be in another account, or its name may be clipped. A record has its whole id.
	stackID, err := recordedStack(ctx, env, claim)
	if err != nil || stackID == "" {
		return standing{}, err
	}
	stack, err = stacks.Describe(ctx, env.AWS.Region, stackID)
	if err != nil {
		return standing{}, err
	}
	return standingIn(stack, claim), nil
}

// standingIn judges a claim by the stack of its name, which may be gone or be a later one.
func standingIn(stack liveness.Stack, claim awsauth.Claim) standing {
	if !ownership.SameStack(ownership.Owner{StackID: stack.ID}.ID(), claim.Owner) {
		return standing{dead: true}
	}
	if !stack.AtRest() {
		return standing{busy: string(stack.Status)}
	}
	for logicalID := range stack.Resources { // the claim's own may be clipped
		owner := ownership.Owner{StackID: stack.ID, LogicalID: logicalID}
		if owner.ID() == claim.Owner {
			return standing{}
		}
	}
	return standing{dead: true}
}

// recordedStack is the id of a claim's stack, if the function has a record of its owner.
func recordedStack(ctx context.Context, env awsenv.Env, claim awsauth.Claim) (string, error) {
	bucket := env.Getenv(record.BucketVariable)
	if bucket == "" {
		return "", nil
	}
	store := record.NewStore(env.AWS, bucket, Type.Function)
	keys, err := store.Keys(ctx, claim.Stack)
	if err != nil {
		return "", err
	}
	for _, key := range keys {
		stored, err := store.Read(ctx, key)
		if err != nil {
			return "", err
		}
		if stored.Owner().ID() == claim.Owner {
			return stored.StackID, nil
		}
	}
	return "", nil
}
