// Package secretsmanager is the sandbox's Secrets Manager.
package secretsmanager

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kms"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Service is Secrets Manager in all Regions.
type Service struct {
	keys    *kms.Keys
	secrets map[secretID]string
}

type secretID struct{ region, arn string }

// New returns a service with no secrets.
func New(keys *kms.Keys) *Service {
	return &Service{keys: keys, secrets: map[secretID]string{}}
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return wire.JSON{Operations: []wire.Operation{wire.Op(s.getSecretValue)}}
}

// Needs lists the permissions that a call takes.
func (s *Service) Needs(req *core.Request, call core.Call) []policy.Need {
	secret := call.Member("SecretId")
	needs := []policy.Need{{Action: call.Action, Resource: secret}}
	return append(needs, s.keys.Needs(req, secret, "secretsmanager", "kms:Decrypt")...)
}

// Put makes or changes a secret, and returns its ARN.
func (s *Service) Put(req *core.Request, name, value string) string {
	id := secretID{region: req.Region, arn: req.RegionalARN("secretsmanager", "secret:"+name+"-AbCdEf")}
	s.secrets[id] = value
	return id.arn
}

func (s *Service) getSecretValue(req *core.Request, in *sdk.GetSecretValueInput) (*sdk.GetSecretValueOutput, error) {
	value, found := s.secrets[secretID{region: req.Region, arn: aws.ToString(in.SecretId)}]
	if !found {
		return nil, core.BadRequest("ResourceNotFoundException", "Secrets Manager can't find the specified secret.")
	}
	return &sdk.GetSecretValueOutput{ARN: in.SecretId, SecretString: &value}, nil
}
