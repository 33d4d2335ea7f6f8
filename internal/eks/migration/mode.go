package migration

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// errUpdateFailed marks a switch that is known not to be under way.
var errUpdateFailed = errors.New("deploy again to retry")

// switchMode starts a switch, unless an earlier invocation did, and waits for it to end.
func (m *Migrator) switchMode(ctx context.Context, a SwitchMode) error {
	id, err := m.startUpdate(ctx, a.To)
	if retry.IsAgain(err) {
		return err
	}
	if err == nil {
		err = retry.Until(ctx, func() error { return m.checkUpdate(ctx, id) })
	}
	if errors.Is(err, errUpdateFailed) && a.MarksOnFailure != nil {
		_ = m.snapshot.SetMigration(ctx, *a.MarksOnFailure) // a mark that stays costs only some early entries
	}
	if err != nil {
		return fmt.Errorf("switch to %s: %w", a.To, err)
	}
	if !m.client.Reached(a.To) {
		m.client.Mode = a.To
	}
	if a.To == cluster.MixedMode { // EKS has made entries of its own
		m.listed = false
	}
	return nil
}

// startUpdate returns the id of the update that makes a switch. If the cluster is busy,
// with another update or with that of an earlier attempt, the error is marked by
// retry.Again: what was planned may be out of date by the time that it is free.
func (m *Migrator) startUpdate(ctx context.Context, mode cluster.Mode) (string, error) {
	memo := "update to " + string(mode)
	if id := m.req.Recall(memo); id != "" {
		return id, nil
	}
	out, err := m.client.EKS.UpdateClusterConfig(ctx, &eks.UpdateClusterConfigInput{
		Name:         &m.client.Name,
		AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: mode},
	})
	switch {
	case awserr.HasCode(err, cluster.InUse):
		m.busy = true
		return "", retry.Againf("waiting for another update of the cluster to end")
	case switchedAlready(err, mode):
		return "", retry.Againf("waiting for EKS to show that the cluster has reached %s", mode)
	case awserr.Denied(err), awserr.HasCode(err, "InvalidParameterException", "InvalidRequestException"):
		return "", fmt.Errorf("%w; %w", err, errUpdateFailed)
	case err != nil:
		return "", err
	}
	logs.From(ctx).Info("switching the authentication mode", "mode", mode, "update", *out.Update.Id)
	m.req.Remember(memo, *out.Update.Id)
	return *out.Update.Id, nil
}

// switchedAlready recognises EKS's answer for a cluster that is in the mode, or past it.
func switchedAlready(err error, mode cluster.Mode) bool {
	return awserr.Says(err, "InvalidParameterException", "update from "+string(mode)+" to") ||
		awserr.Says(err, "InvalidParameterException", "update from API to")
}

// checkUpdate asks after the update itself, since the cluster may say ACTIVE throughout.
// While it is under way, the error is marked by retry.Again.
func (m *Migrator) checkUpdate(ctx context.Context, id string) error {
	var out *eks.DescribeUpdateOutput
	err := retry.For(ctx, m.client.Lag(), func() (err error) {
		out, err = m.client.EKS.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &m.client.Name, UpdateId: &id})
		return retry.AgainOn(err, cluster.NotFound)
	})
	if err != nil {
		return err
	}
	status := out.Update.Status
	switch status {
	case types.UpdateStatusSuccessful:
		return nil
	case types.UpdateStatusFailed, types.UpdateStatusCancelled:
		var causes []string
		for _, detail := range out.Update.Errors {
			causes = append(causes, aws.ToString(detail.ErrorMessage))
		}
		return fmt.Errorf("EKS's update %s ended %s: %s; %w", id, status, strings.Join(causes, "; "), errUpdateFailed)
	}
	return retry.Againf("waiting for EKS's update %s", id)
}
