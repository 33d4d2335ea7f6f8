package eks

import (
	"path"
	"slices"
	"strings"
)

const (
	viewPolicy         = "AmazonEKSViewPolicy"
	editPolicy         = "AmazonEKSEditPolicy"
	adminPolicy        = "AmazonEKSAdminPolicy"
	adminViewPolicy    = "AmazonEKSAdminViewPolicy"
	clusterAdminPolicy = "AmazonEKSClusterAdminPolicy"
	autoNodePolicy     = "AmazonEKSAutoNodePolicy"
	insightsPolicy     = "AmazonEKSClusterInsightsPolicy"
)

// knownPolicies are some of those that EKS offers. Cluster.NewPolicies adds to them.
var knownPolicies = []string{
	viewPolicy, editPolicy, adminPolicy, adminViewPolicy, clusterAdminPolicy, autoNodePolicy, insightsPolicy,
	"AmazonEKSBlockStoragePolicy", "AmazonEKSComputePolicy", "AmazonEKSHybridPolicy", "AmazonEKSLoadBalancingPolicy",
	"AmazonEKSNetworkingPolicy", "AmazonEKSSecretReaderPolicy", "AmazonEMRJobPolicy",
}

// Offers reports whether EKS has an access policy of this name.
func (c *Cluster) Offers(policyName string) bool {
	return slices.Contains(knownPolicies, policyName) || slices.Contains(c.NewPolicies, policyName)
}

// Policy is an access policy with its scope.
type Policy struct {
	Name string
	// Namespaces may have wildcards. They are nil for the whole cluster.
	Namespaces []string
}

// String is the name, and then any namespaces in order: AmazonEKSEditPolicy(dev-*,web).
func (p Policy) String() string {
	if p.Namespaces == nil {
		return p.Name
	}
	return p.Name + "(" + strings.Join(slices.Sorted(slices.Values(p.Namespaces)), ",") + ")"
}

// Covers reports whether a namespace is in the scope. An empty one stands for the whole cluster.
func (p Policy) Covers(namespace string) bool {
	if p.Namespaces == nil {
		return true
	}
	return namespace != "" && slices.ContainsFunc(p.Namespaces, func(pattern string) bool {
		matches, _ := path.Match(pattern, namespace) // a malformed pattern matches nothing
		return matches
	})
}

// Allows knows the five general policies, and a sample of the resources that they name.
// Any other resource counts as a custom one.
func (p Policy) Allows(verb, resource, namespace string) bool {
	if !p.Covers(namespace) {
		return false
	}
	reads := slices.Contains([]string{"get", "list", "watch"}, verb)
	writes := slices.Contains([]string{"create", "update", "patch", "delete"}, verb)
	isWorkload := slices.Contains([]string{"configmaps", "deployments", "pods", "services"}, resource)
	isEditable := isWorkload || resource == "secrets"
	isRBAC := resource == "roles" || resource == "rolebindings"

	switch p.Name {
	case viewPolicy:
		return reads && isWorkload
	case editPolicy:
		return (reads || writes) && isEditable
	case adminPolicy:
		return (reads || writes) && (isEditable || isRBAC)
	case adminViewPolicy:
		return reads
	case clusterAdminPolicy:
		return true
	}
	return false
}
