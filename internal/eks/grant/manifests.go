package grant

import (
	"path"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

const rbac = "rbac.authorization.k8s.io"

// Manifest is a Role or a RoleBinding.
type Manifest struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Metadata   cluster.Metadata `json:"metadata"`
	Rules      []rule           `json:"rules,omitempty"`
	RoleRef    *reference       `json:"roleRef,omitempty"`
	Subjects   []reference      `json:"subjects,omitempty"`
}

type rule struct {
	APIGroups     []string `json:"apiGroups"`
	Resources     []string `json:"resources"`
	ResourceNames []string `json:"resourceNames"`
	Verbs         []string `json:"verbs"`
}

type reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// Group is a Kubernetes group that has rights on Stackhand's ConfigMaps.
type Group string

// The groups.
const (
	Functions Group = awsauth.FunctionGroup
	Readers   Group = awsauth.FunctionGroup + "-read-only"
)

func (g Group) rules() []rule {
	all := []string{awsauth.Name, awsauth.LastHandledName, awsauth.BackupName}
	if g == Readers {
		return []rule{configMapRule(all, "get")}
	}
	return []rule{configMapRule(all, "get", "create", "patch", "update"), configMapRule([]string{awsauth.Name}, "delete")}
}

// Manifests give the group its rights.
func (g Group) Manifests() []Manifest {
	name := string(g)
	metadata := cluster.Metadata{Name: name, Namespace: cluster.Namespace}
	role := Manifest{APIVersion: rbac + "/v1", Kind: "Role", Metadata: metadata, Rules: g.rules()}
	binding := Manifest{
		APIVersion: rbac + "/v1",
		Kind:       "RoleBinding",
		Metadata:   metadata,
		RoleRef:    &reference{APIGroup: rbac, Kind: "Role", Name: name},
		Subjects:   []reference{{APIGroup: rbac, Kind: "Group", Name: name}},
	}
	return []Manifest{role, binding}
}

func configMapRule(names []string, verbs ...string) rule {
	const coreGroup = ""
	return rule{APIGroups: []string{coreGroup}, Resources: []string{"configmaps"}, ResourceNames: names, Verbs: verbs}
}

func (m Manifest) path() string {
	resource := strings.ToLower(m.Kind) + "s"
	return path.Join("/apis", m.APIVersion, "namespaces", m.Metadata.Namespace, resource, m.Metadata.Name)
}
