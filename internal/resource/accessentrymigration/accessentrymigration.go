// Package accessentrymigration is Custom::AccessEntryMigration: a cluster's move
// from aws-auth to access entries.
package accessentrymigration

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type holds nothing, so its Delete does nothing.
var Type = provider.Definition[Properties]{Name: "Custom::AccessEntryMigration", Decode: decode, Put: put}

// Properties of a Custom::AccessEntryMigration.
type Properties struct {
	Cluster cluster.Address
	migration.Input
}

var (
	planHash    = props.NewFormat(`[0-9a-f]{16}`, "a plan's hash, as PlanHash or stackhand plan gives it")
	abandonable = props.NewFormat(`\d{12}|arn:aws[a-z-]*:(iam|sts)::\d{12}:\S+`, "an ARN or a 12-digit account id")
)

func decode(o *props.Object) Properties {
	p := Properties{Cluster: cluster.DecodeAddress(o)}
	p.Options, p.Approve, p.ApprovedHash = DecodeOptions(o), o.Get("Approve").Bool(), o.Get("ApprovedPlanHash").Match(planHash)
	return p
}

// DecodeOptions reads the properties that shape a plan.
func DecodeOptions(o *props.Object) migration.Options {
	options := migration.Options{
		Target:    cluster.Mode(o.Get("TargetAuthenticationMode").Enum(string(cluster.MixedMode), string(cluster.APIMode))),
		Abandon:   o.Get("Abandon").Matches(abandonable),
		Overrides: map[string]awsauth.Mapping{},
	}
	for _, item := range o.Get("Overrides").List() {
		item.Object(func(o *props.Object) {
			m := awsauth.DecodeAccess(o, o.Require("Arn").Match(awsauth.PrincipalARN))
			if o.Get("Groups").IsSet() && m.Groups == nil {
				m.Groups = []string{} // none, and not the row's
			}
			if _, twice := options.Overrides[awsauth.KeyOf(m.ARN)]; twice && m.ARN != "" {
				item.Failf("overrides %s a second time", m.ARN)
			} else if _, err := accessentry.FromMapping(m, awsauth.AccountOf(m.ARN)); err != nil && m.ARN != "" {
				item.Failf("cannot be an access entry: %v", err)
			}
			options.Overrides[awsauth.KeyOf(m.ARN)] = m
		})
	}
	return options
}

// retreats reports whether an Update asks for less than the one before it, as the
// rollback of a step forward does. There is nothing to undo, and it must not fail.
func retreats(want, old Properties) bool {
	return old.Approve && want.Cluster == old.Cluster && (!want.Approve || old.Target == cluster.APIMode && want.Target != cluster.APIMode)
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	c, err := cluster.Open(ctx, env, want.Cluster)
	if err != nil {
		return plan.Result{}, err
	}
	defer c.Close()
	outcome, err := migration.Run(ctx, accessentry.Client{Cluster: c}, req, want.Input)
	if err != nil && retreats(want, old) && ctx.Err() == nil && (!want.Approve || c.Reached(want.Target)) {
		logs.From(ctx).Warn("going on past an error, as a rollback must", "error", awserr.Explain(err))
		outcome.Note, err = "this Update asks for less than the one before, and went on past an error that the log has", nil
	}
	if err != nil {
		return plan.Result{}, fmt.Errorf("cluster %s, in %s mode: %w", c.Name, c.Mode, err)
	}
	summary := fmt.Sprintf("%s mode; %d of %d migrated, %d blocked; %s", c.Mode, outcome.Migrated, outcome.Planned, outcome.Blocked, outcome.Note)
	return plan.Result{ID: "stackhand:v1:migration/" + c.Account + "/" + c.Name, Attributes: map[string]string{
		"AuthenticationMode": string(c.Mode), "PlanHash": outcome.Hash, "Summary": strings.TrimSuffix(summary, "; "),
		"PlannedCount": strconv.Itoa(outcome.Planned), "MigratedCount": strconv.Itoa(outcome.Migrated), "BlockedCount": strconv.Itoa(outcome.Blocked),
	}}, nil
}
