package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
)

// bindingsPerPage is kubectl's page size.
const bindingsPerPage = "500"

// The kinds of a binding's subject.
const (
	GroupSubject          = "Group"
	UserSubject           = "User"
	serviceAccountSubject = "ServiceAccount"
)

// Binding is a ClusterRoleBinding, or a RoleBinding.
type Binding struct {
	Name string
	// Namespace is empty for a ClusterRoleBinding.
	Namespace string
	// RoleKind is Role or ClusterRole.
	RoleKind, RoleName string
	// Groups and Users are its subjects. A service account is among Users, by the username that it has.
	Groups, Users []string
}

// String names the binding as kubectl takes it.
func (b Binding) String() string {
	if b.Namespace == "" {
		return "ClusterRoleBinding " + b.Name
	}
	return "RoleBinding " + b.Namespace + "/" + b.Name
}

// GivesClusterAdmin reports whether the binding gives the ClusterRole cluster-admin over the whole cluster.
func (b Binding) GivesClusterAdmin() bool { return b.Namespace == "" && b.RoleName == "cluster-admin" }

// Bindings are all of a cluster's bindings.
type Bindings []Binding

// OfGroup returns the bindings that name a group.
func (all Bindings) OfGroup(group string) Bindings {
	return all.where(func(b Binding) bool { return slices.Contains(b.Groups, group) })
}

// OfUser returns the bindings that name a username.
func (all Bindings) OfUser(username string) Bindings {
	return all.where(func(b Binding) bool { return slices.Contains(b.Users, username) })
}

func (all Bindings) where(wanted func(Binding) bool) Bindings {
	var found Bindings
	for _, b := range all {
		if wanted(b) {
			found = append(found, b)
		}
	}
	return found
}

// Bindings lists the ClusterRoleBindings, and then the RoleBindings of all namespaces.
// Denied recognises the error of a caller who may not.
func (c *Cluster) Bindings(ctx context.Context) (Bindings, error) {
	var all Bindings
	for _, resource := range []string{"clusterrolebindings", "rolebindings"} {
		listed, err := c.listBindings(ctx, resource)
		if err != nil {
			return nil, fmt.Errorf("list the %s of %s: %w", resource, c.Name, err)
		}
		all = append(all, listed...)
	}
	return all, nil
}

func (c *Cluster) listBindings(ctx context.Context, resource string) (Bindings, error) {
	var all Bindings
	query := url.Values{"limit": {bindingsPerPage}}
	for {
		var page struct {
			Metadata struct{ Continue string }
			Items    []bindingObject
		}
		path := "/apis/rbac.authorization.k8s.io/v1/" + resource + "?" + query.Encode()
		if err := c.request(ctx, http.MethodGet, path, nil, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			all = append(all, item.binding())
		}
		if page.Metadata.Continue == "" {
			return all, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
}

// bindingObject is a binding as the API has it.
type bindingObject struct {
	Metadata struct{ Name, Namespace string }
	RoleRef  struct{ Kind, Name string }
	Subjects []struct{ Kind, Name, Namespace string }
}

func (o bindingObject) binding() Binding {
	b := Binding{
		Name:      o.Metadata.Name,
		Namespace: o.Metadata.Namespace,
		RoleKind:  o.RoleRef.Kind,
		RoleName:  o.RoleRef.Name,
	}
	for _, subject := range o.Subjects {
		switch subject.Kind {
		case GroupSubject:
			b.Groups = append(b.Groups, subject.Name)
		case UserSubject:
			b.Users = append(b.Users, subject.Name)
		case serviceAccountSubject:
			namespace := cmp.Or(subject.Namespace, b.Namespace)
			b.Users = append(b.Users, "system:serviceaccount:"+namespace+":"+subject.Name)
		}
	}
	return b
}
