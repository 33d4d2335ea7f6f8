// Package kubernetes is the part of a cluster's API that Stackhand uses: ConfigMaps
// in kube-system, and RBAC's objects. It works out who a caller is with no code of the
// functions, so that tests can hold their plans against it.
package kubernetes

import (
	"fmt"
	"maps"
	"net/http"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/eks"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

// Service is the API servers of all clusters.
type Service struct {
	eks    *eks.Service
	stores map[clusterID]store
}

type clusterID struct{ region, name string }

// New returns the API servers of the given clusters.
func New(clusters *eks.Service) *Service {
	return &Service{eks: clusters, stores: map[clusterID]store{}}
}

// Needs is empty, since a cluster goes by RBAC and not by IAM's policies.
func (*Service) Needs(*core.Request, core.Call) []policy.Need { return nil }

// Unreachable reports whether a call is for a private endpoint.
func (s *Service) Unreachable(call core.Call) bool {
	in, forCluster := call.Input.(*Input)
	if !forCluster {
		return false
	}
	cluster, err := s.eks.Cluster(call.Region, in.Cluster)
	return err == nil && cluster.Private
}

// Describe adds the ConfigMaps of a Region's clusters to a state, and aws-auth also row by row.
func (s *Service) Describe(state core.State, region string) {
	for id, objects := range s.stores {
		if id.region == region {
			objects.describe(state, " of "+id.name+" in "+region)
		}
	}
}

func (n store) describe(state core.State, where string) {
	for key, o := range n {
		if key.resource != "configmaps" {
			continue
		}
		traits := state.Add("ConfigMap "+key.name+where, core.Traits{})
		maps.Copy(traits, o.Data)
		for annotation, value := range o.Metadata.Annotations {
			traits["annotation "+annotation] = value
		}
	}
	auth := n.awsAuth()
	for _, row := range auth.rows {
		access := fmt.Sprintf("%s %v", row.Username, row.Groups)
		state.Add("aws-auth row "+row.principal+where, core.Traits{"access": access})
	}
	for _, account := range auth.accounts {
		state.Add("aws-auth account "+account+where, core.Traits{})
	}
}

// objectsOf returns a cluster's objects.
func (s *Service) objectsOf(region, clusterName string) store {
	id := clusterID{region: region, name: clusterName}
	if s.stores[id] == nil {
		s.stores[id] = newStore()
	}
	return s.stores[id]
}

func statusError(status int, format string, args ...any) error {
	return core.Refuse(status, http.StatusText(status), format, args...)
}

func (s *Service) serve(req *core.Request, in *Input) (*object, error) {
	cluster, err := s.eks.Cluster(req.Region, in.Cluster)
	if err != nil {
		return nil, err
	}
	objects := s.objectsOf(req.Region, in.Cluster)
	if cluster.Backend != nil {
		return objects.forward(req, cluster.Backend, in)
	}
	if !req.Admin { // whoever sets a test up gets in, whatever the test has done to the cluster
		if err := s.authorize(req, objects, in); err != nil {
			return nil, err
		}
	}
	return objects.serve(req, in)
}

func (s *Service) authorize(req *core.Request, objects store, in *Input) error {
	who, known := s.Authenticate(req, in.Cluster, bearerToken(in.request))
	if !known {
		return statusError(http.StatusUnauthorized, "Unauthorized")
	}
	allowed := objects.permits(who, in.Verb, in.key())
	creates := in.Verb == "patch" && objects[in.key()] == nil
	if creates {
		allowed = allowed && objects.permits(who, "create", in.key())
	}
	if allowed {
		return nil
	}
	if in.Namespace == "" {
		return statusError(http.StatusForbidden,
			"%s is forbidden: User %q cannot %s resource %[1]q at the cluster scope", in.Resource, who.Username, in.Verb)
	}
	return statusError(http.StatusForbidden,
		"%s %q is forbidden: User %q cannot %s resource %[1]q in the namespace %[5]q",
		in.Resource, in.Name, who.Username, in.Verb, in.Namespace)
}
