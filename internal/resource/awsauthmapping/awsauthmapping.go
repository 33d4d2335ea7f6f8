// Package awsauthmapping is Custom::AwsAuthMapping: rows of a cluster's aws-auth,
// or its access entries, that many stacks can share.
package awsauthmapping

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has a physical id that names the cluster and its account.
var Type = provider.Definition[Properties]{
	Name: "Custom::AwsAuthMapping", Decode: decode, Put: put, Delete: release, ID: physicalID, Target: ids.Target,
}

const ids provider.IDPrefix = "stackhand:v1:aws-auth/"

func physicalID(req *plan.Request, p Properties) string {
	if p.Cluster.Name == "" { // the properties were invalid
		return ""
	}
	return ids.Of(cmp.Or(awsauth.AccountOf(p.Cluster.RoleARN), req.Account) + "/" + p.Cluster.Name)
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	c, err := cluster.Open(ctx, env, want.Cluster)
	if err != nil {
		return plan.Result{}, err
	}
	defer c.Close()
	id := physicalID(req, want)
	if err := reconcile(ctx, c, req, id, want, old); err != nil {
		return plan.Result{}, err
	}
	return plan.Result{ID: id, Attributes: map[string]string{"AuthenticationMode": string(c.Mode), "MappingCount": strconv.Itoa(len(want.Mappings))}}, nil
}

func release(ctx context.Context, env awsenv.Env, req *plan.Request, id string, last Properties) error {
	account, name, _ := strings.Cut(ids.Target(id), "/")
	if account != cmp.Or(awsauth.AccountOf(last.Cluster.RoleARN), req.Account) {
		return fmt.Errorf("the cluster %s is in the account %s, to which AssumeRoleArn does not lead", name, account)
	}
	c, err := cluster.Open(ctx, env, cluster.Address{Name: name, RoleARN: last.Cluster.RoleARN})
	if err == nil {
		defer c.Close()
		err = reconcile(ctx, c, req, id, Properties{AllowLockout: last.AllowLockout}, last)
	}
	// A cluster that is being deleted stops answering at some point.
	if errors.Is(err, cluster.ErrGone) || err != nil && c != nil && errors.Is(c.Refresh(ctx), cluster.ErrGone) {
		logs.From(ctx).Info("the cluster is gone, and its mappings with it", "cluster", name)
		return nil
	}
	return err
}
