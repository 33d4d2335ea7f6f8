// Package sts is the sandbox's STS.
package sts

import (
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/iam"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Service is STS.
type Service struct {
	iam *iam.Service
}

// New returns a service that looks up roles in identities.
func New(identities *iam.Service) *Service {
	return &Service{iam: identities}
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return wire.Query{wire.Op(getCallerIdentity), wire.Op(s.assumeRole)}
}

// Needs lists the permissions that a call takes.
func (*Service) Needs(_ *core.Request, call core.Call) []policy.Need {
	if call.Action == "sts:GetCallerIdentity" {
		return nil
	}
	return []policy.Need{{Action: call.Action, Resource: call.Member("RoleArn")}}
}

func getCallerIdentity(req *core.Request, _ *sdk.GetCallerIdentityInput) (*sdk.GetCallerIdentityOutput, error) {
	return &sdk.GetCallerIdentityOutput{
		Account: new(req.Options.AccountID),
		Arn:     &req.Caller,
		UserId:  new("AIDASANDBOX"),
	}, nil
}

var roleToSession = strings.NewReplacer(":iam:", ":sts:", ":role/", ":assumed-role/")

// assumeRole needs a role of this account to exist, and to trust the caller or
// the account. Any role of another account can be assumed.
func (s *Service) assumeRole(req *core.Request, in *sdk.AssumeRoleInput) (*sdk.AssumeRoleOutput, error) {
	roleARN := aws.ToString(in.RoleArn)
	trust := s.iam.Read(req).TrustPolicy(roleARN)
	inThisAccount := strings.Contains(roleARN, req.Options.AccountID)
	trustsCaller := strings.Contains(trust, `"`+core.CanonicalARN(req.Caller)+`"`)
	trustsAccount := strings.Contains(trust, req.Options.AccountID+":root")
	if inThisAccount && !trustsCaller && !trustsAccount {
		return nil, core.Denied(core.Call{Action: "sts:AssumeRole", Caller: req.Caller})
	}
	session := roleToSession.Replace(core.CanonicalARN(roleARN)) + "/" + aws.ToString(in.RoleSessionName)
	return &sdk.AssumeRoleOutput{
		AssumedRoleUser: &types.AssumedRoleUser{Arn: &session},
		Credentials: &types.Credentials{
			AccessKeyId:     new(req.NewSession(session)),
			SecretAccessKey: new(core.SecretKey),
			SessionToken:    new("token"),
			Expiration:      new(req.Now.Add(time.Hour)),
		},
	}, nil
}
