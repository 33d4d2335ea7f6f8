// Package cluster reaches an EKS cluster: EKS's account of it, and its Kubernetes API.
//
// The Kubernetes client is our own, so that Stackhand does not depend on client-go.
// It needs only to get, put and delete three ConfigMaps, and to apply those and two
// RBAC objects. That is plain JSON over HTTPS, with no watch, discovery or kubeconfig,
// and the token comes from the AWS SDK, which the function links anyway.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/props"
)

// Name is the format of a cluster's name.
var Name = props.NewFormat(
	`[0-9A-Za-z][\w-]{0,99}`, "a cluster name: up to 100 letters, digits, hyphens and underscores").
	WithExample("example")

// Address is a cluster, and the role to reach it with if that is not the caller's own.
type Address struct{ Name, RoleARN string }

// DecodeAddress reads the properties that name a cluster.
func DecodeAddress(o *props.Object) Address {
	return Address{
		Name:    o.Require("ClusterName").Match(Name),
		RoleARN: o.Get("AssumeRoleArn").Match(props.RoleARN),
	}
}

// Mode is a cluster's authentication mode.
type Mode = types.AuthenticationMode

// The modes, in the only order that a cluster can go through them.
const (
	ConfigMapMode = types.AuthenticationModeConfigMap
	MixedMode     = types.AuthenticationModeApiAndConfigMap
	APIMode       = types.AuthenticationModeApi
)

// ModeReached reports whether a mode is the target, or past it.
func ModeReached(mode, target Mode) bool {
	order := []Mode{ConfigMapMode, MixedMode, APIMode}
	return slices.Index(order, mode) >= slices.Index(order, target)
}

// Reached reports whether the cluster is in a mode, or past it.
func (c *Cluster) Reached(mode Mode) bool { return ModeReached(c.Mode, mode) }

// NotFound is EKS's code for whatever is missing.
const NotFound = "ResourceNotFoundException"

// InUse is EKS's code for something that exists already, or is busy.
const InUse = "ResourceInUseException"

// ErrGone is the error for a cluster that does not exist, or soon will not.
var ErrGone = errors.New("it does not exist in this account and Region, or is being deleted")

// Cluster is one cluster, as one caller sees it.
type Cluster struct {
	Name               string
	Partition, Account string
	Mode               Mode // as of the last Refresh
	EKS                *eks.Client
	// AWS has the caller's credentials, which are those of the assumed role if there is one.
	AWS aws.Config
	// CallerIsPerson says that the caller is a person, whom a refusal should not send to stackhand grant.
	CallerIsPerson bool

	env         awsenv.Env
	description *types.Cluster
	http        *http.Client
	callerMu    sync.Mutex
	caller      string
}

// Open describes a cluster.
func Open(ctx context.Context, env awsenv.Env, at Address) (*Cluster, error) {
	c := &Cluster{Name: at.Name, Mode: ConfigMapMode, AWS: env.AWS, env: env, caller: at.RoleARN}
	if env.PreviewsFor != "" {
		c.CallerIsPerson = true
		c.caller = cmp.Or(at.RoleARN, env.PreviewsFor) // it is the function that must not be locked out
	}
	// A preview only reads, so in the person's own account it does without a role that can write.
	readsDirectly := env.PreviewsFor != "" && accountOf(at.RoleARN) == accountOf(env.PreviewsFor)
	if at.RoleARN != "" && !readsDirectly {
		keys, err := assumeRole(ctx, env, at.RoleARN)
		if err != nil {
			return nil, err
		}
		c.AWS.Credentials = credentials.StaticCredentialsProvider{Value: keys}
	}
	c.EKS = eks.NewFromConfig(c.AWS)
	return c, c.Refresh(ctx)
}

func accountOf(roleARN string) string {
	role, _ := arn.Parse(roleARN) // anything else has no account
	return role.AccountID
}

func assumeRole(ctx context.Context, env awsenv.Env, roleARN string) (aws.Credentials, error) {
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(env.AWS), roleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = "stackhand"
		o.Duration = time.Hour // which outlasts an invocation
	})
	keys, err := role.Retrieve(ctx)
	if err != nil && env.PreviewsFor != "" {
		return keys, fmt.Errorf("assume %s, which you need to read a cluster in its account: %w", roleARN, err)
	}
	if err != nil {
		return keys, fmt.Errorf(
			"assume %s, which must be among the provider's AssumableRoleArns and trust the function's role: %w", roleARN, err)
	}
	return keys, nil
}

// Refresh describes the cluster again.
func (c *Cluster) Refresh(ctx context.Context) error {
	out, err := c.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Name})
	deleting := err == nil && out.Cluster.Status == types.ClusterStatusDeleting
	if deleting || awserr.HasCode(err, NotFound) {
		err = ErrGone
	}
	if err != nil {
		return fmt.Errorf("describe the cluster %s: %w", c.Name, err)
	}
	where, _ := arn.Parse(aws.ToString(out.Cluster.Arn))
	c.description = out.Cluster
	c.Partition = where.Partition
	c.Account = where.AccountID
	access := out.Cluster.AccessConfig
	if access != nil && !c.Reached(access.AuthenticationMode) { // an earlier mode is a stale read
		c.Mode = access.AuthenticationMode
	}
	return nil
}

// HasRemoteNetworks reports whether hybrid nodes can join the cluster, which takes a remote network for nodes.
func (c *Cluster) HasRemoteNetworks() bool {
	remote := c.description.RemoteNetworkConfig
	return remote != nil && len(remote.RemoteNodeNetworks) > 0
}

// Lag is how long AWS is given to show a change.
func (c *Cluster) Lag() time.Duration { return c.env.Lag() }

// Close lets go of the connections to the cluster.
func (c *Cluster) Close() {
	if c.http != nil {
		c.http.CloseIdleConnections()
	}
}

// Caller is the IAM principal that the cluster takes this client for or, in a preview, would take the function for.
func (c *Cluster) Caller(ctx context.Context) (string, error) {
	c.callerMu.Lock()
	defer c.callerMu.Unlock()
	if c.caller != "" {
		return c.caller, nil
	}
	out, err := sts.NewFromConfig(c.AWS).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("find out the function's own role: %w", err)
	}
	c.caller = principalOf(*out.Arn)
	return c.caller, nil
}

// principalOf is the role behind a session's ARN. Any other ARN is its own principal.
func principalOf(callerARN string) string {
	session, err := arn.Parse(callerARN)
	if err != nil || !strings.HasPrefix(session.Resource, "assumed-role/") {
		return callerARN
	}
	roleName := strings.Split(session.Resource, "/")[1]
	return fmt.Sprintf("arn:%s:iam::%s:role/%s", session.Partition, session.AccountID, roleName)
}
