package awsauthmapping_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// rollBackLostUpdate sends the rollback of an Update of dev, from view to edit, that never arrived.
func rollBackLostUpdate(c *scenario.Cluster, r *scenario.Resource) {
	lost := r.Event(plan.Update, dev(c, "edit"))
	rollback := r.Event(plan.Update, dev(c, "view"))
	rollback.OldResourceProperties = lost.ResourceProperties
	r.StackIs("UPDATE_ROLLBACK_IN_PROGRESS")
	r.Deliver(rollback).Succeeds()
}

func TestTheRollbackOfALostUpdateLeavesARowChangedByHand(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		c.Replace("- view", "- theirs")
		rollBackLostUpdate(c, r)
		assert.Equal(c.T, "dev [theirs]", c.Access("A:role/dev"))
	})
}

func TestTheRollbackOfALostUpdateLeavesAnEntryChangedByHand(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Principals("A:role/dev")
		migrate(c, cluster.APIMode)
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		scenario.Must(c.API.EKS.UpdateAccessEntry(c.T.Context(), &eks.UpdateAccessEntryInput{
			ClusterName:      &c.API.Name,
			PrincipalArn:     new(c.Expand("A:role/dev")),
			Username:         new("dev"),
			KubernetesGroups: []string{"theirs"},
		}))
		rollBackLostUpdate(c, r)
		assert.Equal(c.T, "dev [theirs]", c.Access("A:role/dev"))

		r.Update(dev(c, "view")).Succeeds()
		c.DeleteEntry("A:role/dev")
		rollBackLostUpdate(c, r)
		assert.Equal(c.T, "none", c.Access("A:role/dev"))
	})
}

func TestARollbackTakesBackAnUpdateThatTheRecordMissed(t *testing.T) {
	inEveryMode(t, func(c team) {
		bucket := c.Variables[record.BucketVariable]
		c.Variables[record.BucketVariable] = ""
		c.r.Update(c.With("Mappings: [{Arn: A:role/dev, Groups: system:masters}, {Arn: A:role/new}]")).Succeeds()
		c.Variables[record.BucketVariable] = bucket
		c.r.RollBack().Succeeds()
		c.has("dev", "dev [view]")
		c.has("new", "none")
	})
}

func TestTheLoserOfARaceIsRolledBackWithNoWarning(t *testing.T) {
	owner := ownership.Owner{StackID: "fresh", LogicalID: "Second"}
	winner := awsauth.Mapping{ARN: "arn:aws:iam::111122223333:role/dev", Username: "winner"}
	loser := awsauth.Mapping{ARN: winner.ARN, Username: "loser"}
	planned := awsauth.Holding{Claims: []awsauth.Claim{{Owner: owner.ID(), Mapping: loser}}}
	undo := awsauth.NewUndo(owner.ID(), awsauth.Holding{}, planned, nil, &loser)

	present := awsauth.Holding{Claims: []awsauth.Claim{{Owner: "first", Mapping: winner}}}
	reversion := present.Revert(owner, undo, &winner, func(m *awsauth.Mapping) *awsauth.Mapping { return m })
	assert.Equal(t, &winner, reversion.Change.To)
	assert.Empty(t, reversion.Warning())
}
