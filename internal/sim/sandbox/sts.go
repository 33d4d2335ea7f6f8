package sandbox

import (
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/aws-sdk-go-v2/service/sts/types"
)

func init() {
	services["sts"] = query{op((*call).getCallerIdentity), op((*call).assumeRole)}
}

func (c *call) getCallerIdentity(*sts.GetCallerIdentityInput) (*sts.GetCallerIdentityOutput, error) {
	return &sts.GetCallerIdentityOutput{Account: new(c.opts.AccountID), Arn: &c.caller, UserId: new("AIDASANDBOX")}, nil
}

// assumeRole needs the role to exist, if it is of this account, and to trust the caller or its account.
func (c *call) assumeRole(in *sts.AssumeRoleInput) (*sts.AssumeRoleOutput, error) {
	arn := val(in.RoleArn)
	r, _ := c.iam.read(c).roleByARN(arn)
	if strings.Contains(arn, c.opts.AccountID) && !strings.Contains(r.trust, `"`+canonical(c.caller)+`"`) && !strings.Contains(r.trust, c.opts.AccountID+":root") {
		return nil, Denied(Call{Action: "sts:AssumeRole", Caller: c.caller})
	}
	session := strings.NewReplacer(":iam:", ":sts:", ":role/", ":assumed-role/").Replace(canonical(arn)) + "/" + val(in.RoleSessionName)
	return &sts.AssumeRoleOutput{AssumedRoleUser: &types.AssumedRoleUser{Arn: &session}, Credentials: &types.Credentials{
		AccessKeyId: new(c.newSession(session)), SecretAccessKey: new(SecretKey), SessionToken: new("token"), Expiration: new(c.now.Add(time.Hour)),
	}}, nil
}
