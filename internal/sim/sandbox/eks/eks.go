// Package eks is the sandbox's EKS: clusters, their authentication mode, and
// their access entries. What runs inside a cluster is in package kubernetes.
package eks

import (
	"net/http"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/iam"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// EndpointPrefix begins the path of a cluster's endpoint. Its Region and name follow.
const EndpointPrefix = "/kubernetes/"

var pages = core.PageSizes{Default: 100, Max: 100}

// Service is EKS in all Regions.
type Service struct {
	iam      *iam.Service
	clusters map[string]map[string]*cluster // by Region, then name

	address   string // where the clusters' endpoints are served
	authority []byte // of that address, as PEM
}

// New returns a service with no clusters, which looks up principals in identities.
func New(identities *iam.Service) *Service {
	return &Service{
		iam:      identities,
		clusters: map[string]map[string]*cluster{},
		address:  "https://127.0.0.1:1", // never dialled; SetAddress gives a real one
	}
}

// SetAddress says where the clusters' endpoints are served, and under which certificate authority.
func (s *Service) SetAddress(address string, authority []byte) {
	s.address = address
	s.authority = authority
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	const (
		groups   = "/clusters/{ClusterName}/node-groups"
		profiles = "/clusters/{ClusterName}/fargate-profiles"
		entries  = "/clusters/{ClusterName}/access-entries"
		entry    = entries + "/{PrincipalArn}"
		policies = entry + "/access-policies"
	)
	return wire.REST{
		"GET /clusters":                           wire.Op(s.listClusters),
		"GET /clusters/{Name}":                    wire.Op(s.describeCluster),
		"POST /clusters/{Name}/update-config":     wire.Op(s.updateClusterConfig),
		"GET /clusters/{Name}/updates/{UpdateId}": wire.Op(s.describeUpdate),

		"GET " + groups:                             wire.Op(s.listNodegroups),
		"GET " + groups + "/{NodegroupName}":        wire.Op(s.describeNodegroup),
		"GET " + profiles:                           wire.Op(s.listFargateProfiles),
		"GET " + profiles + "/{FargateProfileName}": wire.Op(s.describeFargateProfile),

		"GET " + entries:  wire.Op(s.listAccessEntries),
		"POST " + entries: wire.Op(s.createAccessEntry),
		"GET " + entry:    wire.Op(s.describeAccessEntry),
		"POST " + entry:   wire.Op(s.updateAccessEntry),
		"DELETE " + entry: wire.Op(s.deleteAccessEntry),

		"GET " + policies:                     wire.Op(s.listAssociatedAccessPolicies),
		"POST " + policies:                    wire.Op(s.associateAccessPolicy),
		"DELETE " + policies + "/{PolicyArn}": wire.Op(s.disassociateAccessPolicy),

		"POST /tags/{ResourceArn}":   wire.Op(s.tagResource),
		"DELETE /tags/{ResourceArn}": wire.Op(s.untagResource),
	}
}

// Describe adds a Region's clusters and their access entries to a state.
func (s *Service) Describe(state core.State, region string) {
	for _, c := range s.clusters[region] {
		state.Add("cluster "+c.name+" in "+region, core.Traits{"mode": string(c.Mode)})
		for principal, e := range c.entries {
			traits := state.Add("access entry "+principal+" of "+c.name+" in "+region, core.Traits{"access": e.summary()})
			for key, value := range e.Tags {
				traits["tag "+key] = value
			}
		}
	}
}

func invalidParameter(format string, args ...any) error {
	return core.BadRequest("InvalidParameterException", format, args...)
}

func resourceNotFound(format string, args ...any) error {
	return core.Refuse(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

func resourceInUse(format string, args ...any) error {
	return core.Refuse(http.StatusConflict, "ResourceInUseException", format, args...)
}
