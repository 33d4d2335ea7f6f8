// Package grant gives the eks function, or a role that only reads, its rights in a cluster, in the name of
// one of the cluster's administrators.
package grant

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// Where a role's mapping can be.
const (
	inRow   = "a row of aws-auth"
	inEntry = "an access entry"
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

// Manifests are those of Functions.
func Manifests() []Manifest { return Functions.Manifests() }

// Grant puts a role in Functions.
func Grant(ctx context.Context, c *cluster.Cluster, roleARN string) (where string, err error) {
	return Functions.Grant(ctx, c, roleARN)
}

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

// mapping puts a role in the group, on top of what it has, which may be nil.
func (g Group) mapping(roleARN string, present *awsauth.Mapping) awsauth.Mapping {
	m := awsauth.Mapping{ARN: roleARN, Username: "stackhand:{{SessionName}}"}
	if present != nil {
		m = *present
	}
	if !m.InGroup(string(g)) {
		m.Groups = append(slices.Clone(m.Groups), string(g))
	}
	return m
}

// Grant applies the manifests and maps the role. It returns where the mapping is.
func (g Group) Grant(ctx context.Context, c *cluster.Cluster, roleARN string) (where string, err error) {
	roleARN, err = lookUp(ctx, c, roleARN)
	if err != nil {
		return "", err
	}
	for _, m := range g.Manifests() {
		if err := c.Apply(ctx, m.path(), m, nil); err != nil {
			return "", fmt.Errorf("apply the %s %s: %w", m.Kind, m.Metadata.Name, err)
		}
	}
	err = retry.Until(ctx, func() (err error) {
		where, err = g.mapRole(ctx, accessentry.Client{Cluster: c}, roleARN)
		return err
	})
	return where, err
}

// lookUp returns a role's ARN with its path. A row for a role that does not exist
// would be there for whoever later makes one of that name.
func lookUp(ctx context.Context, c *cluster.Cluster, roleARN string) (string, error) {
	if awsauth.AccountOf(roleARN) != c.Account {
		return roleARN, nil
	}
	out, err := iam.NewFromConfig(c.AWS).GetRole(ctx, &iam.GetRoleInput{RoleName: new(path.Base(roleARN))})
	switch {
	case awserr.HasCode(err, "NoSuchEntity"):
		return "", fmt.Errorf("the role %s does not exist. Install Stackhand first, and check the prefix and the Region",
			roleARN)
	case awserr.Denied(err): // a cluster's administrator need not be able to read IAM
		return roleARN, nil
	case err != nil:
		return "", err
	}
	return *out.Role.Arn, nil
}

// mapRole extends the entry or the row that is in force. If there is neither, it
// makes an entry where it can.
func (g Group) mapRole(ctx context.Context, c accessentry.Client, roleARN string) (where string, err error) {
	key := awsauth.KeyOf(roleARN)
	entries, err := c.Read(ctx, func(k string) bool { return k == key })
	if err != nil {
		return "", err
	}
	if entries[key] != nil || c.Mode == cluster.APIMode {
		return inEntry, g.mapEntry(ctx, c, entries[key], roleARN)
	}
	object, err := c.Get(ctx, awsauth.Name)
	if err != nil {
		return "", err
	}
	doc := awsauth.Parse(object.Data)
	if c.Mode == cluster.ConfigMapMode || doc.InForce(key) != nil {
		return inRow, g.mapRow(ctx, c.Cluster, object, doc, roleARN)
	}
	return inEntry, g.mapEntry(ctx, c, nil, roleARN)
}

// mapEntry extends the role's entry, or makes one if present is nil.
func (g Group) mapEntry(ctx context.Context, c accessentry.Client, present *accessentry.Entry, roleARN string) error {
	want, err := accessentry.FromMapping(g.mapping(roleARN, present.Mapping()), c.Account)
	if err != nil {
		return fmt.Errorf("%s cannot be put in a group: %w", roleARN, err)
	}
	if present != nil {
		want.Tags = present.Tags
	}
	return c.Apply(ctx, accessentry.Edit{From: present, To: want})
}

// mapRow extends the role's row, or adds one.
func (g Group) mapRow(
	ctx context.Context, c *cluster.Cluster, object cluster.ConfigMap, doc awsauth.Document, roleARN string,
) error {
	if err := doc.Err(); err != nil {
		return err
	}
	key := awsauth.KeyOf(roleARN)
	want := g.mapping(awsauth.WithoutPath(roleARN), doc.InForce(key))
	if awsauth.SameAccess(&want, doc.InForce(key)) {
		return nil
	}
	caller, err := c.Caller(ctx)
	if err != nil {
		return err
	}
	edit := awsauth.Edit{To: &want}
	if rows := doc.Matching(key); len(rows) > 0 {
		edit.Row = &rows[0]
	} else if awsauth.KeyOf(caller) == key { // only the creator administers without a row, and a row takes that away
		want.Groups = append(want.Groups, awsauth.Masters)
	}
	edited, err := doc.Apply([]awsauth.Edit{edit})
	if err != nil {
		return err
	}
	object.Data = edited.Data
	_, err = c.Save(ctx, object)
	return err
}
