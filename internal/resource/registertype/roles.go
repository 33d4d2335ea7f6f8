package registertype

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/iamsync"
)

// logRoleName is the EKS Quick Start's, so that accounts keep the one they have.
const logRoleName = "CloudFormationRegistryResourceLogRole"

const (
	resourcesService = "resources.cloudformation.amazonaws.com"
	hooksService     = "hooks.cloudformation.amazonaws.com"
)

func trust(services ...string) iamsync.Statement {
	return iamsync.Statement{Effect: "Allow", Principal: map[string]iamsync.List{"Service": services}, Action: iamsync.List{"sts:AssumeRole"}}
}

// service is the one that runs the type's handlers.
func (r *registrar) service() string {
	if r.want.Kind == types.RegistryTypeHook {
		return hooksService
	}
	return resourcesService
}

func document(statements ...iamsync.Statement) iamsync.Document {
	return iamsync.Document{Version: iamsync.CurrentLanguage, Statement: statements}
}

// executionRole can be assumed by CloudFormation only on behalf of a type in
// this account. The Region is left open, because all of them share the role.
func (r *registrar) executionRole() iamsync.ServiceRole {
	registry := trust(slices.Compact([]string{resourcesService, r.service()})...)
	registry.Condition = map[string]map[string]iamsync.List{
		"StringEquals": {"aws:SourceAccount": {r.req.Account}},
		"StringLike":   {"aws:SourceArn": {fmt.Sprintf("arn:%s:cloudformation:*:%s:type/*", r.req.Partition, r.req.Account)}},
	}
	return iamsync.ServiceRole{
		Name: r.want.roleName(), Description: "Runs the handlers of " + r.want.TypeName,
		Trust: document(registry, trust("lambda.amazonaws.com")), Proof: resourcesService, Needed: r.service(), Boundary: r.want.PermissionsBoundary,
	}
}

func (r *registrar) logRole() iamsync.ServiceRole {
	return iamsync.ServiceRole{
		Name: logRoleName, Description: "Writes the logs and metrics of CloudFormation registry types",
		Trust: document(trust("cloudformation.amazonaws.com", resourcesService, hooksService)),
		Proof: resourcesService, Needed: r.service(), Boundary: r.want.PermissionsBoundary,
	}
}

func logPolicy() iamsync.Release {
	return iamsync.Release{Name: logRoleName, Document: document(iamsync.Statement{
		Effect: "Allow", Resource: iamsync.List{"*"},
		Action: iamsync.List{
			"cloudwatch:ListMetrics", "cloudwatch:PutMetricData",
			"logs:CreateLogGroup", "logs:CreateLogStream", "logs:DescribeLogGroups", "logs:DescribeLogStreams", "logs:PutLogEvents",
		},
	})}
}

// roles are the ARNs that a version is registered with. A module has neither.
type roles struct{ execution, log string }

// ensureRoles makes or repairs the roles that the template does not bring. The
// execution policy is left for when the registration has succeeded.
func (r *registrar) ensureRoles(ctx context.Context) (roles, error) {
	found := roles{r.want.ExecutionRoleARN, r.want.LogRoleARN}
	err := together.Do(ctx,
		func() (err error) {
			if r.want.IamPolicy != nil {
				found.execution, err = r.iam.EnsureServiceRole(ctx, r.executionRole())
			}
			return err
		},
		func() (err error) {
			if r.want.LogRoleARN != "" || r.want.Kind == types.RegistryTypeModule {
				return nil
			}
			if found.log, err = r.iam.EnsureServiceRole(ctx, r.logRole()); err != nil {
				return err
			}
			return r.iam.PutRelease(ctx, logPolicy())
		},
	)
	return found, err
}

func (r *registrar) putExecutionPolicy(ctx context.Context, s state, downgrade bool) error {
	if r.want.IamPolicy == nil {
		return nil
	}
	assumed, _ := parseVersion(s.current().Version)
	return r.iam.PutRelease(ctx, iamsync.Release{
		Name: r.want.roleName(), Document: *r.want.IamPolicy, Version: r.want.Version, Assumed: assumed, Downgrade: downgrade,
	})
}
