package sandbox_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

const (
	eksRegion = "us-east-1"
	devARN    = "arn:aws:iam::" + sandbox.AccountID + ":role/dev"
)

// eksAccount has the role dev, and the cluster prod in API mode.
type eksAccount struct {
	*sandbox.Account
	t   *testing.T
	eks *eks.Client
	iam *iam.Client
}

func newEKSAccount(t *testing.T, opts sandbox.Options) eksAccount {
	a := eksAccount{Account: sandbox.New(opts), t: t}
	a.eks = eks.NewFromConfig(a.Config(eksRegion, "caller"), func(o *eks.Options) { o.RetryMaxAttempts = 1 })
	a.iam = iam.NewFromConfig(a.Config(eksRegion, ""))
	a.EditCluster(eksRegion, "prod", func(c *sandbox.Cluster) { c.Mode = types.AuthenticationModeApi })
	a.createDev()
	return a
}

func (a eksAccount) createDev() {
	const trust = `{"Version":"2012-10-17",
		"Statement":{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"Service":"ec2.amazonaws.com"}}}`
	in := &iam.CreateRoleInput{RoleName: new("dev"), AssumeRolePolicyDocument: new(trust)}
	require.NoError(a.t, errorOf(a.iam.CreateRole(a.t.Context(), in)))
}

func (a eksAccount) createEntry(in eks.CreateAccessEntryInput) error {
	in.ClusterName = new("prod")
	in.PrincipalArn = new(devARN)
	return errorOf(a.eks.CreateAccessEntry(a.t.Context(), &in))
}

func (a eksAccount) associate(name string, namespaces ...string) error {
	scope := types.AccessScope{Type: types.AccessScopeTypeCluster}
	if namespaces != nil {
		scope = types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: namespaces}
	}
	return errorOf(a.eks.AssociateAccessPolicy(a.t.Context(), &eks.AssociateAccessPolicyInput{
		ClusterName:  new("prod"),
		PrincipalArn: new(devARN),
		PolicyArn:    new("arn:aws:eks::aws:cluster-access-policy/" + name),
		AccessScope:  &scope,
	}))
}

func (a eksAccount) entry(principal string) string {
	return a.State()["access entry "+principal+" of prod in "+eksRegion]["access"]
}

func TestAnUpdateOfAnEntryResetsWhatItOmits(t *testing.T) {
	a := newEKSAccount(t, sandbox.Options{})
	assert.ErrorContains(t, a.createEntry(eks.CreateAccessEntryInput{Tags: map[string]string{}}), "InvalidParameter")
	require.NoError(t, a.createEntry(eks.CreateAccessEntryInput{Username: new("dev"), KubernetesGroups: []string{"a"}}))
	in := &eks.UpdateAccessEntryInput{ClusterName: new("prod"), PrincipalArn: new(devARN)}
	require.NoError(t, errorOf(a.eks.UpdateAccessEntry(t.Context(), in)))
	assert.Equal(t, "arn:aws:sts::111122223333:assumed-role/dev/{{SessionName}} []", a.entry(devARN))
}

func TestAnEntryGivesNothingToALaterRoleOfItsName(t *testing.T) {
	a := newEKSAccount(t, sandbox.Options{})
	require.NoError(t, a.createEntry(eks.CreateAccessEntryInput{Username: new("dev")}))
	require.NoError(t, errorOf(a.iam.DeleteRole(t.Context(), &iam.DeleteRoleInput{RoleName: new("dev")})))
	a.createDev()
	_, known := a.Identify(eksRegion, "prod", devARN)
	assert.False(t, known)
	assert.Equal(t, "dev []", a.entry(devARN))
}

func TestAccessPoliciesWorkWithinTheirScopes(t *testing.T) {
	a := newEKSAccount(t, sandbox.Options{})
	assert.ErrorContains(t, a.associate("AmazonEKSViewPolicy"), "principalArn could not be found")
	require.NoError(t, a.createEntry(eks.CreateAccessEntryInput{Username: new("dev")}))
	assert.ErrorContains(t, a.associate("AmazonEKSMisspeltPolicy"), "ResourceNotFound")
	require.NoError(t, a.associate("AmazonEKSViewPolicy"))
	require.NoError(t, a.associate("AmazonEKSEditPolicy", "db"))
	require.NoError(t, a.associate("AmazonEKSEditPolicy", "web", "dev-*"))
	assert.Equal(t, "dev [] AmazonEKSEditPolicy(dev-*,web) AmazonEKSViewPolicy", a.entry(devARN))

	who, _ := a.Identify(eksRegion, "prod", devARN)
	assert.True(t, who.Can("get", "pods", "db"))
	assert.True(t, who.Can("delete", "secrets", "dev-1"))
	assert.False(t, who.Can("get", "secrets", "db"), "View has no Secrets, and the second scope replaced the first")
	assert.False(t, who.Can("list", "secrets", ""))
	assert.False(t, who.Can("get", "widgets", "web"), "neither covers custom resources")
}

func TestOnlyTheEC2TypeOfNodeTakesAPolicy(t *testing.T) {
	linux := newEKSAccount(t, sandbox.Options{})
	require.NoError(t, linux.createEntry(eks.CreateAccessEntryInput{Type: new("EC2_LINUX")}))
	assert.ErrorContains(t, linux.associate("AmazonEKSAutoNodePolicy"), "InvalidParameter")

	auto := newEKSAccount(t, sandbox.Options{})
	require.NoError(t, auto.createEntry(eks.CreateAccessEntryInput{Type: new("EC2")}))
	assert.NoError(t, auto.associate("AmazonEKSAutoNodePolicy"))
	who, _ := auto.Identify(eksRegion, "prod", devARN)
	assert.Equal(t, "system:node:{{SessionName}}", who.Username)
	assert.Equal(t, []string{"system:nodes"}, who.Groups)
}

func TestEKSMakesEntriesOfItsOwn(t *testing.T) {
	a := newEKSAccount(t, sandbox.Options{})
	a.EditCluster(eksRegion, "prod", func(c *sandbox.Cluster) {
		c.AutoModeRole = devARN
		c.NodeGroups = map[string]sandbox.NodeGroup{"later": {Role: devARN + "-nodes"}}
	})
	assert.Equal(t, "EC2 AmazonEKSAutoNodePolicy", a.entry(devARN))
	assert.Equal(t, "EC2_LINUX", a.entry(devARN+"-nodes"))
	assert.Contains(t, a.entry(a.ARN("iam", "", "user/admin")), "AmazonEKSClusterAdminPolicy")
	assert.NotEmpty(t, a.entry(a.ARN("iam", "", "role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS")))
}

func TestClustersAreListedInPagesAndCanBeThrottled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newEKSAccount(t, sandbox.Options{PageSize: 1})
		a.EditCluster(eksRegion, "test", func(*sandbox.Cluster) {})
		a.Throttle("eks", 1)
		first, err := a.eks.ListClusters(t.Context(), &eks.ListClustersInput{})
		require.NoError(t, err)
		assert.Equal(t, []string{"prod"}, first.Clusters)

		next := &eks.ListClustersInput{NextToken: first.NextToken}
		assert.ErrorContains(t, errorOf(a.eks.ListClusters(t.Context(), next)), "TooManyRequests")
		<-time.After(time.Second)
		second, err := a.eks.ListClusters(t.Context(), next)
		require.NoError(t, err)
		assert.Equal(t, []string{"test"}, second.Clusters)
		assert.Nil(t, second.NextToken)
	})
}
