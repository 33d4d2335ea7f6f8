package rehearse

import (
	"path"
	"slices"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// itemsOf lists the items of a property, for which a single one may stand.
func itemsOf(list template.Value) []template.Value {
	return slices.Concat(list.Items, []template.Value{list})
}

// accessPolicyNames lists the policies that some Mappings or Overrides name.
func accessPolicyNames(mappings template.Value) []string {
	var names []string
	for _, mapping := range itemsOf(mappings) {
		for _, policy := range itemsOf(mapping.Get("AccessPolicies")) {
			if arn := trimmed(policy, "PolicyArn"); arn != "" {
				names = append(names, path.Base(arn))
			}
		}
	}
	return names
}

// needsEntries reports whether a resource declares what aws-auth cannot give.
func needsEntries(properties template.Value) bool {
	return slices.ContainsFunc(itemsOf(properties.Get("Mappings")), func(mapping template.Value) bool {
		policies := mapping.Get("AccessPolicies")
		return len(policies.Items) > 0 || trimmed(policies, "PolicyArn") != "" || trimmed(mapping, "Type") == cluster.EC2
	})
}

// expectEntries has a stand-in cluster that is yet to be added start with access entries, if a
// resource needs them and no mode has been asked for.
func (s *seeder) expectEntries(clusterName string, properties template.Value) {
	if needsEntries(properties) {
		s.withEntries = append(s.withEntries, clusterName)
	}
}

// startingMode is empty for CONFIG_MAP.
func (s *seeder) startingMode(clusterName string) cluster.Mode {
	if s.ClusterMode != "" || !slices.Contains(s.withEntries, clusterName) {
		return s.ClusterMode
	}
	s.note("the cluster %s is taken to be in %s mode, since a mapping needs an access entry",
		clusterName, cluster.MixedMode)
	return cluster.MixedMode
}

// addAccessPolicies has a cluster offer the policies that a resource names, since EKS has more than the sandbox knows.
func (s *seeder) addAccessPolicies(clusterName string, properties template.Value) {
	if !cluster.Name.Matches(clusterName) {
		return
	}
	names := slices.Concat(accessPolicyNames(properties.Get("Mappings")), accessPolicyNames(properties.Get("Overrides")))
	for _, name := range names {
		var known bool
		s.EditCluster(s.region, clusterName, func(c *sandbox.Cluster) {
			known = c.Offers(name)
			if !known {
				c.NewPolicies = append(c.NewPolicies, name)
			}
		})
		if !known {
			s.note("the access policy %q is taken to exist; aws eks list-access-policies says whether it does", name)
		}
	}
}
