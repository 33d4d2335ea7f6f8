package sandbox

import (
	"github.com/stackhand/stackhand/internal/sim/sandbox/eks"
	"github.com/stackhand/stackhand/internal/sim/sandbox/kubernetes"
)

type (
	// Cluster describes an EKS cluster. Its creator is the account's administrator.
	Cluster = eks.Cluster
	// NodeGroup is a managed node group.
	NodeGroup = eks.NodeGroup
	// AccessPolicy is an access policy with its scope.
	AccessPolicy = eks.Policy
	// Identity is what a cluster makes of a caller.
	Identity = kubernetes.Identity
)

// EditCluster changes a cluster's description, and first creates it if need be.
func (a *Account) EditCluster(region, name string, edit func(*Cluster)) {
	a.core.Lock()
	defer a.core.Unlock()
	a.eks.Edit(a.adminRequest(region), name, edit)
}

// PutServiceEntry makes an entry as an AWS service does, which may be for a service-linked role.
func (a *Account) PutServiceEntry(region, name, principal string) {
	a.core.Lock()
	defer a.core.Unlock()
	a.eks.PutServiceEntry(a.adminRequest(region), name, principal)
}

// Authenticate is the cluster's token webhook.
func (a *Account) Authenticate(region, name, token string) (Identity, bool) {
	a.core.Lock()
	defer a.core.Unlock()
	return a.kubernetes.Authenticate(a.adminRequest(region), name, token)
}

// Identify is what a cluster would make of a principal, with templates left as they are.
func (a *Account) Identify(region, name, principal string) (Identity, bool) {
	a.core.Lock()
	defer a.core.Unlock()
	req := a.adminRequest(region)
	a.finishDueWork(req)
	return a.kubernetes.Identify(req, name, principal)
}
