// Package access works out who can get into which cluster, as what, and who granted it.
package access

import (
	"slices"
	"strings"
	"time"
)

// Report is the access in force in some clusters. No list in it is nil.
type Report struct {
	// Time is when the reading began.
	Time time.Time
	// Principal is what the rows were narrowed to, if they were.
	Principal string `json:",omitempty"`
	// Clusters are in order of account, Region and name.
	Clusters []Cluster
	// Rows are in the order of Clusters, and then of their principals.
	Rows []Row
}

// Location names a cluster. For a file, Cluster is its name and the rest is empty. For an
// account and Region whose clusters could not be listed, Cluster is empty.
type Location struct {
	Account, Region, Cluster string
}

// Cluster is what holds for all rows of a cluster.
type Cluster struct {
	Location
	// Mode is the authentication mode, if it is known.
	Mode string
	// Error says why the cluster could not be read. Its only row then has the same Error.
	Error string `json:",omitempty"`
	// RBACRead says that the bindings were read. If not, empty Roles and UnboundGroups mean nothing.
	RBACRead bool
	// Notes say what could not be checked, and what else qualifies the rows.
	Notes []string
}

// Source is what gives a principal its access.
type Source string

// The sources.
const (
	FromRow   Source = "row"
	FromEntry Source = "entry"
)

// Row is one principal's access to one cluster, or else the Error of a cluster that could not be read.
type Row struct {
	Location
	// Principal is an ARN, with its path where IAM was read. For an item of mapAccounts it is the account's id.
	Principal string
	Username  string
	Groups    []string
	Policies  []Policy
	// Roles are bound to the username or a group by RBAC.
	Roles []Role
	// UnboundGroups are those of Groups that no binding names, and that so give nothing.
	UnboundGroups []string
	Source        Source
	// Owners are the names of the stacks that declare the access. With none, it is not Stackhand's.
	Owners []string
	// Administrator is from system:masters, or from AmazonEKSClusterAdminPolicy or the ClusterRole
	// cluster-admin over the whole cluster. A dead row is never an administrator.
	Administrator bool
	// Dead says that nobody can use the row or entry at present, and DeadReason why.
	Dead       bool
	DeadReason string `json:",omitempty"`
	Error      string `json:",omitempty"`
}

// Policy is an access policy with its scope.
type Policy struct {
	Name string
	// Namespaces is empty for the whole cluster.
	Namespaces []string
}

// Role is a Role or ClusterRole that a binding gives to a group or a username.
type Role struct {
	// Kind is Role or ClusterRole.
	Kind, Name string
	// Namespace is empty for the whole cluster.
	Namespace string
	Binding   string
	// SubjectKind is Group or User.
	SubjectKind, Subject string
}

// NotOurs stands for the owners of access that no stack declares.
const NotOurs = "not Stackhand's"

// Complete reports whether every cluster was read.
func (r Report) Complete() bool {
	return !slices.ContainsFunc(r.Clusters, func(c Cluster) bool { return c.Error != "" })
}

// OwnedBy names the row's owners for a person.
func (r Row) OwnedBy() string {
	if len(r.Owners) == 0 {
		return NotOurs
	}
	return strings.Join(r.Owners, ", ")
}

// String is the policy's name and scope.
func (p Policy) String() string {
	if len(p.Namespaces) == 0 {
		return p.Name + " (cluster)"
	}
	return p.Name + " (namespaces " + strings.Join(p.Namespaces, ", ") + ")"
}

// String is the role, where it holds, and whom it is bound to.
func (r Role) String() string {
	text := r.Kind + " " + r.Name
	if r.Namespace != "" {
		text += " in " + r.Namespace
	}
	return text + " (" + strings.ToLower(r.SubjectKind) + " " + r.Subject + ")"
}
