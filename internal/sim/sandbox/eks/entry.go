package eks

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const standardEntry = "STANDARD"

// nodeType is what an entry of a type other than STANDARD stands for in the cluster.
type nodeType struct {
	username    string
	extraGroups []string // besides those of every node
}

var nodeTypes = map[string]nodeType{
	"EC2_LINUX":     {username: "system:node:{{EC2PrivateDNSName}}"},
	"EC2_WINDOWS":   {username: "system:node:{{EC2PrivateDNSName}}", extraGroups: []string{"eks:kube-proxy-windows"}},
	"FARGATE_LINUX": {username: "system:node:{{SessionName}}", extraGroups: []string{"system:node-proxier"}},
	"HYBRID_LINUX":  {username: "system:node:{{SessionName}}"},
}

type accessEntry struct {
	types.AccessEntry
	token       string
	principalID string                       // an entry does not work for a later principal of the same ARN
	policies    map[string]types.AccessScope // by policy ARN
	adminSince  time.Time                    // a new access policy takes some seconds to work
}

// summary is the access that the entry gives, for a State.
func (e *accessEntry) summary() string {
	text := *e.Type
	if *e.Type == standardEntry {
		text = fmt.Sprintf("%s %v", *e.Username, e.KubernetesGroups)
	}
	for _, policyARN := range core.SortedKeys(e.policies) {
		text += " " + policyARN[strings.LastIndex(policyARN, "/")+1:]
	}
	return text
}

// addEntry makes an entry with the default username and groups of its type.
func (s *Service) addEntry(req *core.Request, c *cluster, principal, entryType string) *accessEntry {
	entryARN := req.RegionalARN("eks", "access-entry/"+c.name+"/"+path.Base(principal)+"/"+req.NewUUID())
	e := &accessEntry{
		AccessEntry: types.AccessEntry{
			AccessEntryArn: &entryARN,
			ClusterName:    &c.name,
			PrincipalArn:   &principal,
			Type:           &entryType,
			Username:       new(defaultUsername(principal)),
			CreatedAt:      new(req.Now),
			Tags:           map[string]string{},
		},
		policies: map[string]types.AccessScope{},
	}
	e.principalID, _ = s.iam.Latest().PrincipalID(principal)
	if node, isNode := nodeTypes[entryType]; isNode {
		e.Username = &node.username
		e.KubernetesGroups = []string{"system:nodes"}
	}
	c.entries[principal] = e
	return e
}

func defaultUsername(principal string) string {
	prefix, _, isRole := strings.Cut(principal, ":role/")
	if !isRole {
		return principal
	}
	return strings.Replace(prefix, ":iam:", ":sts:", 1) + ":assumed-role/" + path.Base(principal) + "/{{SessionName}}"
}

// addAutomaticEntries makes the entries that EKS makes when a cluster leaves CONFIG_MAP.
func (s *Service) addAutomaticEntries(req *core.Request, c *cluster) {
	for _, group := range core.SortedValues(c.NodeGroups) {
		entryType := "EC2_LINUX"
		if group.Windows {
			entryType = "EC2_WINDOWS"
		}
		s.addEntry(req, c, group.Role, entryType)
	}
	for _, role := range core.SortedValues(c.FargateProfiles) {
		s.addEntry(req, c, role, "FARGATE_LINUX")
	}
	if !c.NoCreatorEntry {
		creator := s.addEntry(req, c, req.AdminARN(), standardEntry)
		creator.policies[clusterAdminPolicy(req)] = types.AccessScope{Type: types.AccessScopeTypeCluster}
	}
}

// PutServiceEntry makes an entry as an AWS service does, which may be for a
// service-linked role. The cluster must exist.
func (s *Service) PutServiceEntry(req *core.Request, clusterName, principal string) {
	s.addEntry(req, s.clusters[req.Region][clusterName], principal, standardEntry)
}

// Access is what an entry gives its principal in the cluster.
type Access struct {
	Username     string
	Groups       []string
	ClusterAdmin bool
}

// AccessOf finds the entry that works for a caller, given by its canonical ARN. The cluster must exist.
func (s *Service) AccessOf(req *core.Request, clusterName, caller string) (Access, bool) {
	for principal, e := range s.clusters[req.Region][clusterName].entries {
		if !strings.EqualFold(core.CanonicalARN(principal), caller) {
			continue
		}
		currentID, _ := s.iam.Latest().PrincipalID(principal)
		if currentID == e.principalID {
			return e.access(req), true
		}
	}
	return Access{}, false
}

func (e *accessEntry) access(req *core.Request) Access {
	groups := e.KubernetesGroups
	if node, isNode := nodeTypes[*e.Type]; isNode {
		groups = append([]string{"system:bootstrappers", "system:nodes"}, node.extraGroups...)
	}
	hasAdminPolicy := e.policies[clusterAdminPolicy(req)].Type == types.AccessScopeTypeCluster
	return Access{Username: *e.Username, Groups: groups, ClusterAdmin: hasAdminPolicy && !req.Now.Before(e.adminSince)}
}
