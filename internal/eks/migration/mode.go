package migration

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// errUpdateFailed marks a switch that is known not to be under way.
var errUpdateFailed = errors.New("deploy again to retry")

// switchTo takes the cluster one mode on, and waits. If it is busy, with another
// update or with that of an earlier attempt, the error is marked by retry.Again:
// what was planned may be out of date by the time that it is free.
func (m *migrator) switchTo(ctx context.Context, mode cluster.Mode) error {
	memo := "update to " + string(mode)
	if m.req.Recall(memo) == "" {
		out, err := m.EKS.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{Name: &m.Name, AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: mode}})
		switch {
		case awserr.HasCode(err, cluster.InUse):
			return retry.Againf("waiting for another update of the cluster to end")
		case awserr.Says(err, "InvalidParameterException", "update from "+string(mode)+" to"), awserr.Says(err, "InvalidParameterException", "update from API to"):
			return retry.Againf("waiting for EKS to show that the cluster has reached %s", mode)
		case awserr.Denied(err), awserr.HasCode(err, "InvalidParameterException", "InvalidRequestException"):
			return fmt.Errorf("switch to %s: %w; %w", mode, err, errUpdateFailed)
		case err != nil:
			return fmt.Errorf("switch to %s: %w", mode, err)
		}
		logs.From(ctx).Info("switching the authentication mode", "mode", mode, "update", *out.Update.Id)
		m.req.Remember(memo, *out.Update.Id)
	}
	if err := retry.Until(ctx, func() error { return m.awaitUpdate(ctx, m.req.Recall(memo), mode) }); err != nil {
		return fmt.Errorf("switch to %s: %w", mode, err)
	}
	return nil
}

// awaitUpdate asks after the update itself, since the cluster may say ACTIVE throughout.
func (m *migrator) awaitUpdate(ctx context.Context, id string, mode cluster.Mode) error {
	var out *eks.DescribeUpdateOutput
	err := retry.For(ctx, m.Lag(), func() (err error) {
		out, err = m.EKS.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &m.Name, UpdateId: &id})
		return retry.AgainOn(err, cluster.NotFound)
	})
	if err != nil {
		return err
	}
	switch out.Update.Status {
	case types.UpdateStatusSuccessful:
		if !m.Reached(mode) {
			m.Mode = mode
		}
		return nil
	case types.UpdateStatusFailed, types.UpdateStatusCancelled:
		var causes []string
		for _, detail := range out.Update.Errors {
			causes = append(causes, aws.ToString(detail.ErrorMessage))
		}
		return fmt.Errorf("EKS's update %s ended %s: %s; %w", id, out.Update.Status, strings.Join(causes, "; "), errUpdateFailed)
	}
	return retry.Againf("waiting for EKS's update %s", id)
}
