// Package accessentrymigration is Custom::AccessEntryMigration: a cluster's move
// from aws-auth to access entries.
package accessentrymigration

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type holds nothing, so its Delete does nothing unless it rolls back a Create.
var Type = provider.Definition[Properties]{
	Name:     "Custom::AccessEntryMigration",
	About:    "A cluster's move from aws-auth to access entries",
	Function: "eks",
	Decode:   decode,
	Put:      putJob,

	NoDriftCheck: "a migration is not checked for drift, since a check must never migrate",

	Attributes: []string{"AuthenticationMode", "MigratedCount", "PlannedCount", "BlockedCount", "PlanHash", "Summary"},
}

// Properties of a Custom::AccessEntryMigration.
type Properties struct {
	Cluster cluster.Address
	migration.Options
	Approve      bool
	ApprovedHash string
}

var (
	planHash = props.NewFormat(`[0-9a-f]{16}`, "a plan's hash, as PlanHash or stackhand plan gives it").
			WithExample("0123456789abcdef")
	abandonable = props.NewFormat(`\d{12}|arn:aws[a-z-]*:(iam|sts)::\d{12}:\S+`, "an ARN or a 12-digit account id").
			WithExample("arn:aws:iam::123456789012:role/example")
)

func decode(o *props.Object) Properties {
	o.Document(propertyDocs)
	return Properties{
		Cluster:      cluster.DecodeAddress(o),
		Options:      DecodeOptions(o),
		Approve:      o.Get("Approve").Bool(),
		ApprovedHash: o.Get("ApprovedPlanHash").Match(planHash),
	}
}

// DecodeOptions reads the properties that shape a plan.
func DecodeOptions(o *props.Object) migration.Options {
	target := o.Get("TargetAuthenticationMode").Enum(string(cluster.MixedMode), string(cluster.APIMode))
	options := migration.Options{
		Target:    cluster.Mode(target),
		Abandon:   o.Get("Abandon").Matches(abandonable),
		Overrides: map[string]awsauth.Mapping{},
	}
	for _, item := range o.Get("Overrides").List() {
		item.Object(func(o *props.Object) {
			override := decodeOverride(o)
			if err := checkOverride(override, options.Overrides); err != nil {
				item.Failf("%v", err)
			}
			options.Overrides[awsauth.KeyOf(override.ARN)] = override
		})
	}
	return options
}

func decodeOverride(o *props.Object) awsauth.Mapping {
	o.Document(overrideDocs)
	override := awsauth.DecodeAccess(o, o.Require("Arn").Match(awsauth.PrincipalARN))
	if o.Get("Groups").IsSet() && override.Groups == nil {
		override.Groups = []string{} // no groups, where nil would keep the row's
	}
	return override
}

func checkOverride(override awsauth.Mapping, earlier map[string]awsauth.Mapping) error {
	if override.ARN == "" {
		return nil // that fault is reported already
	}
	if _, twice := earlier[awsauth.KeyOf(override.ARN)]; twice {
		return fmt.Errorf("overrides %s a second time", override.ARN)
	}
	if _, err := accessentry.FromMapping(override, awsauth.AccountOf(override.ARN)); err != nil {
		return fmt.Errorf("cannot be an access entry: %w", err)
	}
	return nil
}

// asksForLess reports whether an Update asks for less than the one before it, as the
// rollback of a step forward does.
func asksForLess(want, old Properties) bool {
	if !old.Approve || want.Cluster != old.Cluster {
		return false
	}
	lowersTarget := old.Target == cluster.APIMode && want.Target != cluster.APIMode
	return !want.Approve || lowersTarget
}

func putJob(env awsenv.Env, req *plan.Request, want, old Properties) plan.Job {
	// The undo log is about the cluster of the request that is rolled back.
	otherCluster := req.Undo != nil && want.Cluster != old.Cluster
	if otherCluster {
		want = old
	}
	migrator := migration.NewMigrator(env, req, want.Cluster, migration.Input{
		Options:      want.Options,
		Approve:      want.Approve,
		ApprovedHash: want.ApprovedHash,
		Rollback:     req.Direction.RollsBack(asksForLess(want, old)),
		Undo:         req.Undo,
	})
	return plan.NewJob(reconciler{Migrator: migrator, otherCluster: otherCluster})
}

// reconciler adds the resource's id and attributes to a migration.
type reconciler struct {
	*migration.Migrator
	// otherCluster says that the cluster is not the one that the reply is about.
	otherCluster bool
}

// Finish implements plan.Reconciler.
func (r reconciler) Finish(ctx context.Context, err error) (plan.Result, error) {
	defer r.Close()
	if errors.Is(err, plan.ErrPreview) {
		return plan.Result{}, err
	}
	outcome, err := r.Conclude(ctx, err)
	if err != nil || r.otherCluster {
		return plan.Result{}, err
	}
	c := r.Cluster()
	summary := fmt.Sprintf("%s mode; %d of %d migrated, %d blocked",
		c.Mode, outcome.Migrated, outcome.Planned, outcome.Blocked)
	if outcome.Note != "" {
		summary += "; " + outcome.Note
	}
	return plan.Result{
		ID: "stackhand:v1:migration/" + c.Account + "/" + c.Name,
		Attributes: map[string]string{
			"AuthenticationMode": string(c.Mode),
			"PlanHash":           outcome.Hash,
			"Summary":            summary,
			"PlannedCount":       strconv.Itoa(outcome.Planned),
			"MigratedCount":      strconv.Itoa(outcome.Migrated),
			"BlockedCount":       strconv.Itoa(outcome.Blocked),
		},
	}, nil
}
