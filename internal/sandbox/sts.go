package sandbox

import (
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

func init() {
	services["sts"] = query{op((*call).getCallerIdentity)}
}

func (c *call) getCallerIdentity(*sts.GetCallerIdentityInput) (*sts.GetCallerIdentityOutput, error) {
	return &sts.GetCallerIdentityOutput{Account: new(AccountID), Arn: &c.caller, UserId: new("AIDASANDBOX")}, nil
}
