package registertype

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/iam/servicerole"
)

// logRoleName is the EKS Quick Start's, so that accounts keep the one they have.
const logRoleName = "CloudFormationRegistryResourceLogRole"

const (
	resourcesService = "resources.cloudformation.amazonaws.com"
	hooksService     = "hooks.cloudformation.amazonaws.com"
)

func trust(services ...string) policydoc.Statement {
	return policydoc.Statement{Effect: "Allow", Principal: map[string]policydoc.List{"Service": services}, Action: policydoc.List{"sts:AssumeRole"}}
}

// service is the one that runs the type's handlers.
func (r *registrar) service() string {
	if r.want.Kind == types.RegistryTypeHook {
		return hooksService
	}
	return resourcesService
}

func document(statements ...policydoc.Statement) policydoc.Document {
	return policydoc.Document{Version: policydoc.CurrentLanguage, Statement: statements}
}

// executionRole can be assumed by CloudFormation only on behalf of a type in
// this account. The Region is left open, because all of them share the role.
func (r *registrar) executionRole() servicerole.ServiceRole {
	registry := trust(slices.Compact([]string{resourcesService, r.service()})...)
	registry.Condition = map[string]map[string]policydoc.List{
		"StringEquals": {"aws:SourceAccount": {r.req.Account}},
		"StringLike":   {"aws:SourceArn": {fmt.Sprintf("arn:%s:cloudformation:*:%s:type/*", r.req.Partition, r.req.Account)}},
	}
	return servicerole.ServiceRole{
		Name: r.want.roleName(), Description: "Runs the handlers of " + r.want.TypeName,
		Trust: document(registry, trust("lambda.amazonaws.com")), RequiredTrustedService: resourcesService, Needed: r.service(), Boundary: r.want.PermissionsBoundary,
	}
}

func (r *registrar) logRole() servicerole.ServiceRole {
	return servicerole.ServiceRole{
		Name: logRoleName, Description: "Writes the logs and metrics of CloudFormation registry types",
		Trust:                  document(trust("cloudformation.amazonaws.com", resourcesService, hooksService)),
		RequiredTrustedService: resourcesService, Needed: r.service(), Boundary: r.want.PermissionsBoundary,
	}
}

func logPolicy() servicerole.VersionedPolicy {
	return servicerole.VersionedPolicy{Name: logRoleName, Document: document(policydoc.Statement{
		Effect: "Allow", Resource: policydoc.List{"*"},
		Action: policydoc.List{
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
			return r.iam.PutVersionedPolicy(ctx, logPolicy())
		},
	)
	return found, err
}

func (r *registrar) putExecutionPolicy(ctx context.Context, s state, downgrade bool) error {
	if r.want.IamPolicy == nil {
		return nil
	}
	assumed, _ := parseVersion(s.current().Version)
	return r.iam.PutVersionedPolicy(ctx, servicerole.VersionedPolicy{
		Name: r.want.roleName(), Document: *r.want.IamPolicy, Version: r.want.Version, Assumed: assumed, Downgrade: downgrade,
	})
}
