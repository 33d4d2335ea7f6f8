package scenario

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/grant"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// ClusterName is the name of the cluster that a scenario has.
const ClusterName = "prod"

// Cluster is a world with one cluster, in which stackhand grant has been run.
// In the text that its methods take, "A:" begins an ARN of the account.
type Cluster struct {
	*World
	// API reaches the cluster as its creator.
	API *cluster.Cluster
}

// Cluster adds the cluster.
func (w *World) Cluster() *Cluster {
	require.NoError(w.T, w.SeedCluster(w.T.Context(), w.Admin.Region, ClusterName))
	c := &Cluster{World: w, API: Must(w.AsAdmin(w.T.Context(), w.Admin.Region, ClusterName))}
	w.T.Cleanup(c.API.Close)
	return c
}

// OnClusters runs each test on a new cluster. That is the sandbox's, or with the
// build tag e2e a real kube-apiserver.
func OnClusters(t *testing.T, tests map[string]func(*Cluster)) {
	t.Helper()
	run := clusterRunner(t)
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) { run(t, tests[name]) })
	}
}

// Expand writes out each "A:".
func (c *Cluster) Expand(text string) string {
	return strings.ReplaceAll(text, "A:", c.ARN("iam", "", ""))
}

// Mode is the cluster's authentication mode.
func (c *Cluster) Mode() cluster.Mode {
	require.NoError(c.T, c.API.Refresh(c.T.Context()))
	return c.API.Mode
}

// PutEntry makes an access entry, as someone other than Stackhand would.
func (c *Cluster) PutEntry(arn, username string, groups ...string) {
	Must(c.API.EKS.CreateAccessEntry(c.T.Context(), &eks.CreateAccessEntryInput{
		ClusterName:      &c.API.Name,
		PrincipalArn:     new(c.Expand(arn)),
		Username:         &username,
		KubernetesGroups: groups,
	}))
}

// DeleteEntry deletes an access entry, as someone other than Stackhand would.
func (c *Cluster) DeleteEntry(arn string) {
	Must(c.API.EKS.DeleteAccessEntry(c.T.Context(), &eks.DeleteAccessEntryInput{
		ClusterName:  &c.API.Name,
		PrincipalArn: new(c.Expand(arn)),
	}))
}

// Entry is the traits of a principal's access entry, or nil.
func (c *Cluster) Entry(arn string) sandbox.Traits {
	return c.State()["access entry "+c.Expand(arn)+" of "+ClusterName+" in "+c.Admin.Region]
}

// Own is the ARN of the eks function's own role.
func (c *Cluster) Own() string { return c.FunctionRole("eks", c.Admin.Region) }

// Grant runs stackhand grant again.
func (c *Cluster) Grant() {
	require.NoError(c.T, c.API.Refresh(c.T.Context()))
	Must(grant.Grant(c.T.Context(), c.API, c.Own()))
}

// Principals makes roles and users.
func (c *Cluster) Principals(arns ...string) {
	for _, arn := range arns {
		require.NoError(c.T, c.SeedPrincipals(c.T.Context(), c.Expand(arn)))
	}
}

// Describe changes what EKS says of the cluster.
func (c *Cluster) Describe(edit func(*sandbox.Cluster)) {
	c.EditCluster(c.Admin.Region, ClusterName, edit)
}

// Edit changes aws-auth, as another writer would.
func (c *Cluster) Edit(edit func(data map[string]string)) {
	require.NoError(c.T, retry.Until(c.T.Context(), func() error {
		object := c.ConfigMap(awsauth.Name)
		if object.Data == nil {
			object.Data = map[string]string{}
		}
		edit(object.Data)
		_, err := c.API.Save(c.T.Context(), object)
		return err
	}))
}

// AddRole appends a row to mapRoles, as another writer would.
func (c *Cluster) AddRole(arn, username string, groups ...string) {
	groupList := Must(json.Marshal(append([]string{}, groups...))) // [] and not null, if there are none
	row := fmt.Sprintf("- rolearn: %s\n  username: %q\n  groups: %s\n", c.Expand(arn), username, groupList)
	c.Edit(func(data map[string]string) { data[awsauth.MapRoles] += row })
}

// Replace changes text in mapRoles, as another writer would.
func (c *Cluster) Replace(from, to string) {
	c.Edit(func(data map[string]string) {
		require.Contains(c.T, data[awsauth.MapRoles], c.Expand(from))
		data[awsauth.MapRoles] = strings.Replace(data[awsauth.MapRoles], c.Expand(from), c.Expand(to), 1)
	})
}

// ConfigMap reads a ConfigMap.
func (c *Cluster) ConfigMap(name string) cluster.ConfigMap {
	return Must(c.API.Get(c.T.Context(), name))
}

// Data is the data of aws-auth.
func (c *Cluster) Data() map[string]string { return c.ConfigMap(awsauth.Name).Data }

// Access is what the cluster makes of a principal, such as "pat [devs] admin", or "none".
// Access policies follow the groups, as in "pat [] AmazonEKSEditPolicy(dev,web)". So that a
// row and its entry read the same, it does not tell system:masters from the access policy that
// stands in for it, and leaves out system:bootstrappers, which a node's entry does not give.
func (c *Cluster) Access(arn string) string {
	who, known := c.Identify(c.Admin.Region, ClusterName, c.Expand(arn))
	if !known {
		return "none"
	}
	return describeAccess(who)
}

// With adds the cluster's name to a resource's properties.
func (c *Cluster) With(properties string) string {
	return "ClusterName: " + ClusterName + "\n" + c.Expand(properties)
}

// Act sends an action, written as YAML, to a function and returns its result.
func Act[R any](w *World, function, event string) (result R, err error) {
	w.Install(w.Admin.Region)
	raw, err := w.Invoke(w.T.Context(), w.Admin.Region, rehearse.FunctionName(function), JSON(event))
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(raw, &result)
	return result, err
}
