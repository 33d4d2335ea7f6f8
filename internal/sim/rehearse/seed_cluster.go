package rehearse

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// AsAdmin reaches a cluster as its creator.
func (w *World) AsAdmin(ctx context.Context, region, name string) (*cluster.Cluster, error) {
	env := w.Env("", region)
	env.AWS = w.Config(region, "")
	return cluster.Open(ctx, env, cluster.Address{Name: name})
}

// FunctionRole is the ARN of a function's role.
func (w *World) FunctionRole(function, region string) string {
	return w.ARN("iam", "", "role/"+RoleName(function, region))
}

// FurnishPrincipals makes roles and users with the given ARNs, where they are of
// this account. An SSO or service-linked role gets the path that aws-auth hides.
func (w *World) FurnishPrincipals(ctx context.Context, arns ...string) error {
	f := w.furnisher(DefaultRegion, func(string, ...any) {})
	for _, arn := range arns {
		f.principal(ctx, arn)
	}
	return f.err
}

func (f *furnisher) principal(ctx context.Context, arn string) {
	entityPath, name, ok := f.local(arn)
	switch {
	case !ok || !awsauth.PrincipalARN.Matches(strings.TrimSpace(arn)):
	case strings.Contains(arn, ":user/"):
		_, err := f.iam.CreateUser(ctx, &iam.CreateUserInput{UserName: &name, Path: &entityPath})
		f.made("the user "+name, err)
	case entityPath == "/" && strings.HasPrefix(name, "AWSReservedSSO_"):
		f.role(ctx, "aws-reserved/sso.amazonaws.com/"+name, "sso.amazonaws.com")
	case entityPath == "/" && strings.HasPrefix(name, "AWSServiceRoleFor"):
		f.role(ctx, "aws-service-role/service.amazonaws.com/"+name, "service.amazonaws.com")
	default:
		f.role(ctx, arn, "ec2.amazonaws.com")
	}
}

// mappings adds the principals that a Custom::AwsAuthMapping names.
func (f *furnisher) mappings(ctx context.Context, list template.Value) {
	for _, item := range append(list.Items, list) {
		f.principal(ctx, item.Get("Arn").Text)
		if set := strings.TrimSpace(item.Get("PermissionSetName").Text); set != "" && !f.seeds(":role/awsreservedsso_"+strings.ToLower(set)+"_") {
			f.principal(ctx, f.ARN("iam", "", "role/AWSReservedSSO_"+set+"_0123456789abcdef"))
		}
	}
}

func (f *furnisher) seeds(fragment string) bool {
	return slices.ContainsFunc(f.AWSAuth.Rows, func(row awsauth.Row) bool { return strings.Contains(row.Key(), fragment) })
}

// FurnishCluster adds a cluster with the world's aws-auth and with stackhand grant run, unless it has done so.
func (w *World) FurnishCluster(ctx context.Context, region, name string) error {
	f := w.furnisher(region, func(string, ...any) {})
	f.cluster(ctx, name, "")
	return f.err
}

func (f *furnisher) cluster(ctx context.Context, name, assumedRole string) {
	if !cluster.Name.Matches(name) {
		return
	}
	f.furnishing.Lock()
	defer f.furnishing.Unlock()
	f.EditCluster(f.region, name, func(*sandbox.Cluster) {})
	c, err := f.AsAdmin(ctx, f.region, name)
	if err != nil {
		f.err = err
		return
	}
	defer c.Close()
	if where := "cluster " + f.region + "/" + name; !slices.Contains(f.standIns, where) {
		f.standIns = append(f.standIns, where)
		f.note("the cluster %s is taken to exist, with stackhand grant run", name)
		err = f.seed(ctx, c, f.FunctionRole("eks", f.region))
	}
	if err == nil && props.RoleARN.Matches(assumedRole) {
		f.roleTrusting(ctx, assumedRole, `{"AWS":"`+f.ARN("iam", "", "root")+`"}`)
		_, err = grant.Grant(ctx, c, assumedRole)
	}
	f.err = cmp.Or(f.err, err)
}

func (f *furnisher) seed(ctx context.Context, c *cluster.Cluster, grantee string) error {
	arns := []string{f.ARN("iam", "", "user/admin"), grantee}
	for _, row := range f.AWSAuth.Rows {
		if row.Key() != "" {
			arns = append(arns, row.ARN)
		}
	}
	if err := f.FurnishPrincipals(ctx, arns...); err != nil {
		return err
	}
	object, err := c.Get(ctx, awsauth.Name)
	if object.Data = f.AWSAuth.Data; f.AWSAuth.Ledger.Serial > 0 {
		object.Metadata.Annotations = map[string]string{awsauth.LedgerAnnotation: stored.Pack(f.AWSAuth.Ledger)}
	}
	if err == nil {
		_, err = c.Save(ctx, object)
	}
	if err != nil {
		return err
	}
	if f.ClusterMode != "" {
		f.EditCluster(f.region, c.Name, func(k *sandbox.Cluster) { k.Mode = f.ClusterMode })
		c.Mode = f.ClusterMode
	}
	_, err = grant.Grant(ctx, c, grantee)
	return err
}
