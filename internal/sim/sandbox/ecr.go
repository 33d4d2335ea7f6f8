package sandbox

import (
	"encoding/base64"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/ecr/types"
)

func init() {
	services["ecr"] = jsonRPC{operations: []operation{op((*call).getAuthorizationToken)}, camelCase: true}
}

// ECRPassword is what ECR gives the user AWS in a Region.
func ECRPassword(region string) string { return "ecr-password-in-" + region }

func (c *call) getAuthorizationToken(*ecr.GetAuthorizationTokenInput) (*ecr.GetAuthorizationTokenOutput, error) {
	token := base64.StdEncoding.EncodeToString([]byte("AWS:" + ECRPassword(c.in.name)))
	return &ecr.GetAuthorizationTokenOutput{
		AuthorizationData: []types.AuthorizationData{{AuthorizationToken: &token, ExpiresAt: new(c.now.Add(12 * time.Hour))}},
	}, nil
}
