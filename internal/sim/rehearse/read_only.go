package rehearse

import (
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/stackhand/stackhand"
	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// ReadOnlyRole is the name of the role of templates/read-only-role.yaml, under the default Prefix.
const ReadOnlyRole = "stackhand-read-only"

// ReadOnlyPolicy renders that role's policy, for the install's buckets and those of some sources.
func (w *World) ReadOnlyPolicy(sourceBuckets ...string) (sandbox.Policy, error) {
	t, err := template.Parse(stackhand.ReadOnlyRole)
	if err != nil {
		return sandbox.Policy{}, err
	}
	stack, _ := arn.Parse(w.ARN("cloudformation", DefaultRegion, "stack/"+ReadOnlyRole+"/id"))
	buckets := append([]string{RecordBucket("*"), SyncBucket("*")}, sourceBuckets...)
	parameters := map[string]string{"BucketNames": strings.Join(buckets, ",")}
	documents, err := policyDocuments(template.Scope{Template: t, Stack: stack, Parameters: parameters})
	if err != nil {
		return sandbox.Policy{}, err
	}
	return sandbox.ParsePolicy(documents[ReadOnlyRole]...)
}

// ReadOnlyEnv is the environment of a person who has assumed the read-only role, whose policy is then enforced.
func (w *World) ReadOnlyEnv(region string, sourceBuckets ...string) (awsenv.Env, error) {
	policy, err := w.ReadOnlyPolicy(sourceBuckets...)
	if err != nil {
		return awsenv.Env{}, err
	}
	w.Enforce(ReadOnlyRole, policy)
	env := w.Env("", region)
	env.AWS.Credentials = w.Config(region, ReadOnlyRole).Credentials
	env.Getenv = func(string) string { return "" }
	return env, nil
}

// GrantReadOnly runs stackhand grant --read-only in a cluster.
func (w *World) GrantReadOnly(ctx context.Context, region, clusterName string) error {
	role := w.ARN("iam", "", "role/"+ReadOnlyRole)
	if err := w.SeedPrincipals(ctx, role); err != nil {
		return err
	}
	c, err := w.AsAdmin(ctx, region, clusterName)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = grant.Readers.Grant(ctx, c, role)
	return err
}
