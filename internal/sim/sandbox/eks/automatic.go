package eks

import (
	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// serviceRole is the role that EKS itself works in a cluster with.
const serviceRole = "role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS"

// addAutomaticEntries makes the entries that EKS makes when a cluster leaves CONFIG_MAP.
func (s *Service) addAutomaticEntries(req *core.Request, c *cluster) {
	s.addNodeEntries(req, c, c.nodeRoles())
	if !c.NoCreatorEntry {
		s.addEntry(req, c, req.AdminARN(), standardEntry).associateEverywhere(req, clusterAdminPolicy)
	}
	own := s.addEntry(req, c, req.ARN("iam", "", serviceRole), standardEntry)
	own.setIdentity(new("eks:managed"), nil)
	own.associateEverywhere(req, insightsPolicy)
}

// nodeRoles gives the type of entry for each role that EKS runs nodes with.
func (c *cluster) nodeRoles() map[string]string {
	entryTypes := map[string]string{}
	for _, group := range core.SortedValues(c.NodeGroups) {
		entryTypes[group.Role] = "EC2_LINUX"
		if group.Windows {
			entryTypes[group.Role] = "EC2_WINDOWS"
		}
	}
	for _, role := range c.FargateProfiles {
		entryTypes[role] = "FARGATE_LINUX"
	}
	if c.AutoModeRole != "" {
		entryTypes[c.AutoModeRole] = ec2Entry
	}
	return entryTypes
}

// addNodeEntries leaves a role that has an entry as it is, since an entry's type never changes.
func (s *Service) addNodeEntries(req *core.Request, c *cluster, entryTypes map[string]string) {
	for _, role := range core.SortedKeys(entryTypes) {
		if c.entries[role] != nil {
			continue
		}
		e := s.addEntry(req, c, role, entryTypes[role])
		if role == c.AutoModeRole {
			e.associateEverywhere(req, autoNodePolicy)
		}
	}
}

func (e *accessEntry) associateEverywhere(req *core.Request, name string) {
	e.policies[name] = association{Policy: Policy{Name: name}, associatedAt: req.Now}
}

// PutServiceEntry makes an entry as an AWS service does, which may be for a
// service-linked role. The cluster must exist.
func (s *Service) PutServiceEntry(req *core.Request, clusterName, principal string) {
	s.addEntry(req, s.clusters[req.Region][clusterName], principal, standardEntry)
}
