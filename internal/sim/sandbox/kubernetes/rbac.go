package kubernetes

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// newStore has the role cluster-admin and its binding, as every cluster does.
func newStore() store {
	role, _ := parseObject([]byte(`{"metadata": {"name": "cluster-admin"},
		"rules": [{"verbs": ["*"], "resources": ["*"]}]}`))
	binding, _ := parseObject([]byte(`{"metadata": {"name": "cluster-admin"},
		"roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
		"subjects": [{"kind": "Group", "name": "system:masters"}]}`))
	return store{
		{resource: "clusterroles", name: "cluster-admin"}:        role,
		{resource: "clusterrolebindings", name: "cluster-admin"}: binding,
	}
}

type rule struct {
	Verbs         []string
	Resources     []string
	ResourceNames []string
}

func (r rule) allows(verb string, target objectKey) bool {
	coversName := r.ResourceNames == nil || slices.Contains(r.ResourceNames, target.name)
	return covers(r.Verbs, verb) && covers(r.Resources, target.resource) && coversName
}

func covers(list []string, item string) bool {
	return slices.Contains(list, item) || slices.Contains(list, "*")
}

type subject struct {
	Kind string
	Name string
}

func (who Identity) is(s subject) bool {
	if s.Kind == "Group" {
		return s.Name == "system:authenticated" || slices.Contains(who.Groups, s.Name)
	}
	return s.Kind == "User" && s.Name == who.Username
}

// permits is the access policies, and RBAC for bindings to groups and users.
func (n store) permits(who Identity, verb string, target objectKey) bool {
	if who.Can(verb, target.resource, target.namespace) {
		return true
	}
	for key, binding := range n {
		inScope := key.namespace == "" || key.namespace == target.namespace
		if !inScope || !slices.ContainsFunc(binding.Subjects, who.is) {
			continue
		}
		roleKey := objectKey{resource: "roles", namespace: key.namespace, name: binding.RoleRef.Name}
		if binding.RoleRef.Kind == "ClusterRole" {
			roleKey = objectKey{resource: "clusterroles", name: binding.RoleRef.Name}
		}
		role, exists := n[roleKey]
		if exists && slices.ContainsFunc(role.Rules, func(r rule) bool { return r.allows(verb, target) }) {
			return true
		}
	}
	return false
}

// list returns a page of a resource's objects in all namespaces.
func (n store) list(in *Input) (*object, error) {
	query := in.request.URL.Query()
	var keys []objectKey
	for key := range n {
		if key.resource == in.Resource && key.String() > query.Get("continue") {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b objectKey) int { return strings.Compare(a.String(), b.String()) })

	var page struct {
		Metadata struct {
			Continue string `json:"continue,omitempty"`
		} `json:"metadata"`
		Items []json.RawMessage `json:"items"`
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil && query.Has("limit") {
		return nil, statusError(http.StatusBadRequest, "%v", err)
	}
	if limit > 0 && len(keys) > limit {
		keys = keys[:limit]
		page.Metadata.Continue = keys[limit-1].String()
	}
	for _, key := range keys {
		page.Items = append(page.Items, n[key].raw)
	}
	raw, err := json.Marshal(page)
	return &object{raw: raw}, err
}
