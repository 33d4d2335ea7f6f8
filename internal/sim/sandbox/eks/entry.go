package eks

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const (
	standardEntry = "STANDARD"
	ec2Entry      = "EC2" // Auto Mode, and nodes that are named by instance id
)

// nodeType is what an entry of a type other than STANDARD stands for in the cluster.
type nodeType struct {
	username    string
	extraGroups []string // besides system:nodes
}

var nodeTypes = map[string]nodeType{
	ec2Entry:        {username: "system:node:{{SessionName}}"},
	"EC2_LINUX":     {username: "system:node:{{EC2PrivateDNSName}}"},
	"EC2_WINDOWS":   {username: "system:node:{{EC2PrivateDNSName}}", extraGroups: []string{"eks:kube-proxy-windows"}},
	"FARGATE_LINUX": {username: "system:node:{{SessionName}}", extraGroups: []string{"system:node-proxier"}},
	"HYBRID_LINUX":  {username: "system:node:{{SessionName}}"},
}

type accessEntry struct {
	types.AccessEntry
	token       string
	principalID string                 // an entry does not work for a later principal of the same ARN
	policies    map[string]association // by the policy's name
}

// summary is the access that the entry gives, for a State.
func (e *accessEntry) summary() string {
	text := *e.Type
	if *e.Type == standardEntry {
		text = fmt.Sprintf("%s %v", *e.Username, e.KubernetesGroups)
	}
	for _, associated := range core.SortedValues(e.policies) {
		text += " " + associated.String()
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
			CreatedAt:      new(req.Now),
			ModifiedAt:     new(req.Now),
			Tags:           map[string]string{},
		},
		policies: map[string]association{},
	}
	e.principalID, _ = s.iam.Latest().PrincipalID(principal)
	e.setIdentity(nil, nil)
	c.entries[principal] = e
	return e
}

// setIdentity replaces the username and the groups. One that is left out becomes the default of the entry's type.
func (e *accessEntry) setIdentity(username *string, groups []string) {
	if node, isNode := nodeTypes[*e.Type]; isNode {
		e.Username = &node.username
		e.KubernetesGroups = []string{"system:nodes"}
		return
	}
	e.Username = username
	if aws.ToString(username) == "" {
		e.Username = new(defaultUsername(*e.PrincipalArn))
	}
	e.KubernetesGroups = groups
}

func defaultUsername(principal string) string {
	prefix, _, isRole := strings.Cut(principal, ":role/")
	if !isRole {
		return principal
	}
	return strings.Replace(prefix, ":iam:", ":sts:", 1) + ":assumed-role/" + path.Base(principal) + "/{{SessionName}}"
}

// Access is what an entry gives its principal in the cluster.
type Access struct {
	Username     string
	Groups       []string
	ClusterAdmin bool
	// Policies are the others that are in force, by name.
	Policies []Policy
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
	access := Access{Username: *e.Username, Groups: slices.Concat(e.KubernetesGroups, nodeTypes[*e.Type].extraGroups)}
	for _, associated := range core.SortedValues(e.policies) {
		switch {
		case req.Now.Before(associated.worksFrom):
		case associated.Name == clusterAdminPolicy && associated.Namespaces == nil:
			access.ClusterAdmin = true
		default:
			access.Policies = append(access.Policies, associated.Policy)
		}
	}
	return access
}
