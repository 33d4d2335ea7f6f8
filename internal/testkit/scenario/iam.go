package scenario

import (
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/require"
)

// AnyPolicy is a valid policy document whose content does not matter.
const AnyPolicy = `{"Version":"2012-10-17","Statement":[` +
	`{"Effect":"Allow","Action":"s3:ListAllMyBuckets","Resource":"*"}]}`

// Trusting is a trust policy for one service.
func Trusting(service string) string {
	return `{"Version":"2012-10-17","Statement":[` +
		`{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"` + service + `"}}]}`
}

// PutRole makes a role as someone other than Stackhand would, and returns its ARN.
func (w *World) PutRole(path, name, trust string) string {
	out, err := w.IAM.CreateRole(w.T.Context(), &iam.CreateRoleInput{
		Path:                     &path,
		RoleName:                 &name,
		AssumeRolePolicyDocument: &trust,
	})
	require.NoError(w.T, err)
	return *out.Role.Arn
}

// PutPolicy makes a managed policy, attaches it to the roles, and returns its ARN.
func (w *World) PutPolicy(name, document string, roles ...string) string {
	out, err := w.IAM.CreatePolicy(w.T.Context(), &iam.CreatePolicyInput{PolicyName: &name, PolicyDocument: &document})
	require.NoError(w.T, err)
	for _, role := range roles {
		attachment := &iam.AttachRolePolicyInput{RoleName: &role, PolicyArn: out.Policy.Arn}
		Must(w.IAM.AttachRolePolicy(w.T.Context(), attachment))
	}
	return *out.Policy.Arn
}

// RoleID tells a role from a later one of the same name.
func (w *World) RoleID(name string) string {
	return *Must(w.IAM.GetRole(w.T.Context(), &iam.GetRoleInput{RoleName: &name})).Role.RoleId
}
