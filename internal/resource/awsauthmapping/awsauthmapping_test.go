package awsauthmapping_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func run(t *testing.T, opts sandbox.Options, test func(*scenario.Cluster)) {
	t.Helper()
	scenario.Run(t, opts, func(w *scenario.World) { test(w.Cluster()) })
}

func TestSweep(t *testing.T) {
	const both = "Mappings: [{Arn: A:role/dev, Groups: view}, {Arn: A:role/node, Type: EC2_LINUX}]"
	created := func(w *scenario.World) (*scenario.Cluster, *scenario.Resource) {
		c := w.Cluster()
		r := c.Resource(kind, "team")
		r.Create(c.With(both)).Succeeds()
		c.AddRole("A:role/other", "other")
		return c, r
	}
	scenario.Sweep(t, map[string]scenario.Scenario{
		"create": func(w *scenario.World) provider.Event {
			c := w.Cluster()
			c.Principals("A:role/AWSReservedSSO_Dev_0123456789abcdef")
			return c.Resource(kind, "team").Event(plan.Create, c.With("Mappings: {PermissionSetName: Dev, Groups: view}"))
		},
		"adopt": func(w *scenario.World) provider.Event {
			c, r := created(w)
			return r.Event(plan.Update, mapping(c, "A:role/other", "mine", "", "Adopt: true"))
		},
		"delete": func(w *scenario.World) provider.Event {
			_, r := created(w)
			return r.Event(plan.Delete, "")
		},
	})
}

func TestAPrivateEndpointFailsPromptlyWithAdvice(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		c.Describe(func(k *sandbox.Cluster) { k.Private = true })
		start := time.Now()
		refusedCleanly(c, dev(c, "view"), "cannot be reached", "The endpoint is private", "VpcSubnetIds")
		assert.Less(t, time.Since(start), 2*time.Minute)
	})
}

func TestTheClustersAuthorityIsChecked(t *testing.T) {
	w := scenario.New(t, sandbox.Options{})
	scenario.Must(w.Listen(t.Context(), "127.0.0.1:0"))
	c := w.Cluster()
	c.Resource(kind, "team").Create(dev(c, "view")).Succeeds()

	_, other, _ := sandbox.SelfSigned(net.IPv4(127, 0, 0, 1))
	in := &eks.DescribeClusterInput{Name: new(scenario.ClusterName)}
	endpoint := scenario.Must(c.API.EKS.DescribeCluster(c.T.Context(), in)).Cluster.Endpoint
	c.Describe(func(k *sandbox.Cluster) {
		k.Endpoint = *endpoint
		k.Authority = other
	})
	for _, call := range c.Calls(func() { refusedCleanly(c, dev(c, "view"), "not signed by the cluster's authority") }) {
		assert.NotContains(t, call.Action, "kubernetes:")
	}
}

func TestDeleteSucceedsWhenTheClusterIsGoing(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		refusedCleanly(c, strings.Replace(dev(c, "view"), "prod", "missing", 1), "missing", "does not exist")
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		c.On("kubernetes:Get aws-auth", func(_ int, call sandbox.Call) sandbox.Fault {
			c.Describe(func(k *sandbox.Cluster) { k.Deleting = true })
			return sandbox.Fault{Refuse: sandbox.Denied(call)}
		})
		assert.Empty(t, c.Writes(func() {
			r.Delete().Succeeds()
			r.Delete().Succeeds()
		}))
	})
}

func TestAnotherClusterIsAReplacement(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		assert.NoError(t, c.SeedCluster(c.T.Context(), scenario.Region, "next"))
		r := c.Resource(kind, "team")
		r.Create(dev(c, "view")).Succeeds()
		old := r.Copy()
		moved := r.Update(strings.Replace(dev(c, "view"), "prod", "next", 1)).Succeeds()
		assert.NotEqual(t, old.PhysicalID, moved.PhysicalResourceID)
		assert.Equal(t, "dev [view]", c.Access("A:role/dev"))
		old.Delete().Succeeds()
		assert.Equal(t, "none", c.Access("A:role/dev"))
		assert.Contains(t, c.State(), c.Expand("aws-auth row A:role/dev of next in us-east-1"))
	})
}

func TestPermissionSets(t *testing.T) {
	run(t, sandbox.Options{Partition: "aws-cn", PageSize: 1}, func(c *scenario.Cluster) {
		const first, second = "A:role/AWSReservedSSO_Dev_0123456789abcdef", "A:role/AWSReservedSSO_Dev_fedcba9876543210"
		properties := c.With("Mappings: {PermissionSetName: Dev, Username: dev}")
		c.Principals("A:role/AWSReservedSSO_Dev_Ops_0123456789abcdef")
		refusedCleanly(c, properties, "0 roles for the permission set Dev")
		refusedCleanly(c, "ClusterName: prod\nMappings: {Arn: 'arn:aws:iam::111122223333:role/x'}",
			"not in the cluster's partition, aws-cn")

		c.Principals(first)
		r := c.Resource(kind, "team")
		r.Create(properties).Succeeds()
		assert.Equal(t, "dev []", c.Access(first))
		c.Principals(second)
		refusedCleanly(c, properties, "2 roles")
		r.Update(properties + "\nRandomStr: x").Succeeds()
		assert.Equal(t, "none", c.Access(second), "an owner keeps the role that it has")
		assert.NotContains(t, c.Data()["mapRoles"], "aws-reserved")
		r.Delete().Succeeds()
		assert.Equal(t, "none", c.Access(first))
	})
}

func TestAssumeRoleArn(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		properties := dev(c, "view", "AssumeRoleArn: A:role/via")
		refusedCleanly(c, properties, "AssumableRoleArns")
		via := c.PutRole("/", "via", `{"Version":"2012-10-17",
			"Statement":{"Effect":"Allow","Action":"sts:AssumeRole","Principal":{"AWS":"`+c.Own()+`"}}}`)
		refusedCleanly(c, properties, "HTTP 401", "--role-arn "+via)
		scenario.Must(grant.Grant(c.T.Context(), c.API, via))
		c.Replace("stackhand-eks", "gone")
		c.Resource(kind, "team").Create(properties).Succeeds()
		assert.Equal(t, "dev [view]", c.Access("A:role/dev"))
	})
}

func TestGrantWorksInEveryModeAndGivesNoMore(t *testing.T) {
	for _, mode := range cluster.Mode("").Values() {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.ClusterMode = mode
			c := w.Cluster()
			assert.Equal(t, "stackhand:{{SessionName}} [stackhand]", c.Access(c.Own()), mode)
			before := c.State()
			c.Grant()
			assert.Empty(t, before.Changes(c.State()))

			address := cluster.Address{Name: scenario.ClusterName}
			function := scenario.Must(cluster.Open(c.T.Context(), w.Env("eks", scenario.Region), address))
			_, err := function.Get(c.T.Context(), "coredns")
			assert.ErrorContains(t, err, "HTTP 403")
		})
	}
}

func TestOneUnreachableClusterDoesNotEndTheDriftCheck(t *testing.T) {
	run(t, sandbox.Options{}, func(c *scenario.Cluster) {
		createdAtRest(c, "team", dev(c, "view"))
		c.Replace("- view", "- edit")
		const event = "{Action: CheckDrift, ClusterName: [missing, prod], Repair: true}"
		_, err := scenario.Act[awsauthmapping.Report](c.World, "eks", event)
		assert.ErrorContains(t, err, "cluster missing")
		assert.Equal(t, "dev [view]", c.Access("A:role/dev"))
	})
}
