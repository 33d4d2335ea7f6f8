package eks

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// modeUpdate is a change of a cluster's authentication mode.
type modeUpdate struct {
	types.Update
	token string
	mode  types.AuthenticationMode
	due   time.Time
}

// modes are in the order that a cluster must take them, one at a time.
var modes = []types.AuthenticationMode{
	types.AuthenticationModeConfigMap,
	types.AuthenticationModeApiAndConfigMap,
	types.AuthenticationModeApi,
}

func (u *modeUpdate) inProgress() bool { return u.Status == types.UpdateStatusInProgress }

func (s *Service) updateClusterConfig(
	req *core.Request, in *sdk.UpdateClusterConfigInput,
) (*sdk.UpdateClusterConfigOutput, error) {
	c, err := s.find(req.Region, in.Name)
	if err != nil {
		return nil, err
	}
	token := aws.ToString(in.ClientRequestToken)
	for _, earlier := range c.updates {
		if token != "" && earlier.token == token {
			return &sdk.UpdateClusterConfigOutput{Update: &earlier.Update}, nil
		}
	}
	busy := req.Now.Before(c.BusyUntil) || slices.ContainsFunc(c.updates, (*modeUpdate).inProgress)
	mode := core.Value(in.AccessConfig).AuthenticationMode
	switch {
	case in.Logging != nil || in.ResourcesVpcConfig != nil:
		return nil, invalidParameter("Only one type of update can be allowed.")
	case busy:
		return nil, resourceInUse("Cannot AccessConfigUpdate because cluster %s currently has update %s in progress",
			c.name, req.NewUUID())
	case slices.Index(modes, mode) != slices.Index(modes, c.Mode)+1:
		return nil, invalidParameter("Unsupported authentication mode update from %s to %s", c.Mode, mode)
	}
	update := &modeUpdate{
		Update: types.Update{
			Id:        new(req.NewUUID()),
			Type:      types.UpdateTypeAccessConfigUpdate,
			Status:    types.UpdateStatusInProgress,
			CreatedAt: &req.Now,
		},
		token: token,
		mode:  mode,
		due:   req.Now.Add(req.Options.ClusterUpdate),
	}
	c.updates = append(c.updates, update)
	return &sdk.UpdateClusterConfigOutput{Update: &update.Update}, nil
}

func (s *Service) describeUpdate(req *core.Request, in *sdk.DescribeUpdateInput) (*sdk.DescribeUpdateOutput, error) {
	c, err := s.find(req.Region, in.Name)
	if err != nil {
		return nil, err
	}
	for _, update := range c.updates {
		if *update.Id == aws.ToString(in.UpdateId) {
			return &sdk.DescribeUpdateOutput{Update: &update.Update}, nil
		}
	}
	return nil, resourceNotFound("No update found for id: %s.", aws.ToString(in.UpdateId))
}

// FinishUpdates ends the Region's updates that have fallen due.
func (s *Service) FinishUpdates(req *core.Request) {
	for _, c := range s.clusters[req.Region] {
		for _, update := range c.updates {
			if update.inProgress() && !req.Now.Before(update.due) {
				s.finishUpdate(req, c, update)
			}
		}
	}
}

func (s *Service) finishUpdate(req *core.Request, c *cluster, update *modeUpdate) {
	if c.UpdateFailure != "" {
		update.Status = types.UpdateStatusFailed
		update.Errors = []types.ErrorDetail{{ErrorCode: types.ErrorCodeUnknown, ErrorMessage: new(c.UpdateFailure)}}
		return
	}
	update.Status = types.UpdateStatusSuccessful
	c.Mode = update.mode
	if c.Mode == types.AuthenticationModeApiAndConfigMap {
		s.addAutomaticEntries(req, c)
	}
}
