package rehearse

import (
	"context"
	"slices"
	"strings"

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

// addMappedPrincipals adds the principals that a Custom::AwsAuthMapping names.
func (s *seeder) addMappedPrincipals(ctx context.Context, mappings template.Value) {
	for _, mapping := range itemsOf(mappings) {
		s.addPrincipal(ctx, mapping.Get("Arn").Text)
		permissionSet := trimmed(mapping, "PermissionSetName")
		if permissionSet != "" && !s.startsWithRowFor(permissionSet) {
			s.addPrincipal(ctx, s.ARN("iam", "", "role/AWSReservedSSO_"+permissionSet+"_0123456789abcdef"))
		}
	}
}

// startsWithRowFor reports whether the clusters' first aws-auth has a permission set's role, which then exists.
func (s *seeder) startsWithRowFor(permissionSet string) bool {
	role := ":role/awsreservedsso_" + strings.ToLower(permissionSet) + "_"
	return slices.ContainsFunc(s.AWSAuth.Rows, func(row awsauth.Row) bool {
		return strings.Contains(row.Key(), role)
	})
}

// SeedCluster adds a cluster with the world's aws-auth and with stackhand grant run, unless it has done so.
func (w *World) SeedCluster(ctx context.Context, region, name string) error {
	s := w.newSeeder(region, NoNotes)
	s.addCluster(ctx, name, "")
	return s.err
}

// addCluster adds a cluster, and gives the function's rights in it to assumedRole too, if there is one.
func (s *seeder) addCluster(ctx context.Context, name, assumedRole string) {
	if !cluster.Name.Matches(name) {
		return
	}
	s.seeding.Lock()
	defer s.seeding.Unlock()
	s.EditCluster(s.region, name, func(*sandbox.Cluster) {}) // editing a cluster creates it
	c, err := s.AsAdmin(ctx, s.region, name)
	if err != nil {
		s.keepError(err)
		return
	}
	defer c.Close()

	key := s.region + "/" + name
	if !s.standInClusters[key] {
		s.standInClusters[key] = true
		s.note("the cluster %s is taken to exist, with stackhand grant run", name)
		if err := s.setUpCluster(ctx, c); err != nil {
			s.keepError(err)
			return
		}
	}
	if props.RoleARN.Matches(assumedRole) {
		s.addRole(ctx, assumedRole, `{"AWS":"`+s.ARN("iam", "", "root")+`"}`)
		_, err := grant.Grant(ctx, c, assumedRole)
		s.keepError(err)
	}
}

// setUpCluster gives a new cluster the world's aws-auth and mode, and runs stackhand grant.
func (s *seeder) setUpCluster(ctx context.Context, c *cluster.Cluster) error {
	functionRole := s.FunctionRole("eks", s.region)
	principals := []string{s.ARN("iam", "", "user/admin"), functionRole}
	for _, row := range s.AWSAuth.Rows {
		if row.Key() != "" {
			principals = append(principals, row.ARN)
		}
	}
	if err := s.SeedPrincipals(ctx, principals...); err != nil {
		return err
	}
	if err := s.saveAWSAuth(ctx, c); err != nil {
		return err
	}
	mode := s.startingMode(c.Name)
	if mode != "" {
		s.EditCluster(s.region, c.Name, func(described *sandbox.Cluster) { described.Mode = mode })
		c.Mode = mode
	}
	_, err := grant.Grant(ctx, c, functionRole)
	return err
}

func (s *seeder) saveAWSAuth(ctx context.Context, c *cluster.Cluster) error {
	configMap, err := c.Get(ctx, awsauth.Name)
	if err != nil {
		return err
	}
	configMap.Data = s.AWSAuth.Data
	if s.AWSAuth.Ledger.Serial > 0 {
		configMap.Metadata.Annotations = map[string]string{awsauth.LedgerAnnotation: stored.Pack(s.AWSAuth.Ledger)}
	}
	_, err = c.Save(ctx, configMap)
	return err
}
