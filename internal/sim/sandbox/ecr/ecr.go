// Package ecr is the sandbox's ECR, which only gives out passwords.
package ecr

import (
	"encoding/base64"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Service is ECR.
type Service struct{}

// Protocol lists the operations.
func (Service) Protocol() wire.Protocol {
	return wire.JSON{CamelCase: true, Operations: []wire.Operation{wire.Op(getAuthorizationToken)}}
}

// Needs lists the permissions that a call takes.
func (Service) Needs(_ *core.Request, call core.Call) []policy.Need {
	return []policy.Need{{Action: call.Action, Resource: "*"}}
}

// Password is what ECR gives the user AWS in a Region.
func Password(region string) string { return "ecr-password-in-" + region }

func getAuthorizationToken(
	req *core.Request, _ *sdk.GetAuthorizationTokenInput,
) (*sdk.GetAuthorizationTokenOutput, error) {
	token := base64.StdEncoding.EncodeToString([]byte("AWS:" + Password(req.Region)))
	data := types.AuthorizationData{AuthorizationToken: &token, ExpiresAt: new(req.Now.Add(12 * time.Hour))}
	return &sdk.GetAuthorizationTokenOutput{AuthorizationData: []types.AuthorizationData{data}}, nil
}
