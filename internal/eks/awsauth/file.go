package awsauth

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/ownership"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/base/yamlfile"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// manifest is a Kubernetes object, or a list of them, as kubectl prints it.
type manifest struct {
	Kind     string
	Metadata struct {
		Name        string
		Annotations map[string]string
	}
	Data  map[string]yaml.Node
	Items []manifest
	Rest  map[string]yaml.Node `yaml:",inline"`
}

// File is aws-auth as a file has it.
type File struct {
	Document
	Ledger Ledger
}

// WithoutStack returns aws-auth as it would be without a stack's resources.
func (s File) WithoutStack(stackName string) (File, error) {
	owners := map[ownership.Owner]bool{}
	for _, h := range s.Ledger.Holdings {
		for i, claim := range h.Claims {
			if owner := (ownership.Owner{StackID: stackName, LogicalID: claim.LogicalID}); claim.Stack == stored.Clip(stackName) {
				h.Claims[i].Owner, owners[owner] = owner.ID(), true // the stack's own id is not known
			}
		}
	}
	for owner := range owners {
		plan, err := Declare(s.Document, s.Ledger, Declaration{Owner: owner})
		if err != nil {
			return s, err
		}
		s = File{plan.Document, plan.Ledger}
	}
	return s, nil
}

// ParseFile reads aws-auth from YAML or JSON, in which it may stand among other objects.
func ParseFile(source []byte) (File, error) {
	var found []manifest
	roots, err := yamlfile.Documents(source)
	if err != nil {
		return File{}, err
	}
	for _, root := range roots {
		var m manifest
		if err := root.Decode(&m); err != nil {
			return File{}, fmt.Errorf("this is not a Kubernetes manifest: %s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
		}
		found = append(found, slices.DeleteFunc(append(m.Items, m), func(m manifest) bool { return m.Kind != "ConfigMap" || m.Metadata.Name != Name })...)
	}
	if len(found) != 1 {
		return File{}, fmt.Errorf("the file has %d ConfigMaps named %s. Save it with: kubectl get configmap %[2]s -n kube-system -o yaml", len(found), Name)
	}
	for key, node := range found[0].Rest {
		if strings.EqualFold(key, "data") || slices.Contains(Sections, key) {
			return File{}, fmt.Errorf("line %d: %s is out of place; the sections belong under data", node.Line, key)
		}
	}
	data := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(found[0].Data)) {
		var text string
		if node := found[0].Data[key]; node.Decode(&text) != nil {
			return File{}, fmt.Errorf("line %d: data.%s must be a string; write | after its colon", node.Line, key)
		}
		data[key] = text
	}
	ledger, err := LedgerOf(cluster.ConfigMap{Metadata: cluster.Metadata{Name: Name, Annotations: found[0].Metadata.Annotations}})
	return File{Parse(data), ledger}, err
}

// LikelyAccount guesses the cluster's account and partition: that of its nodes, or else of most rows.
func (d Document) LikelyAccount() (partition, account string) {
	weights := map[string]int{}
	for _, row := range d.Rows {
		if !PrincipalARN.Matches(row.ARN) {
			continue
		}
		id := AccountOf(row.ARN)
		if weights[id]++; row.InGroup(Nodes) {
			weights[id] += len(d.Rows)
		}
		if weights[id] > weights[account] || account == "" {
			partition, account = strings.Split(row.ARN, ":")[1], id
		}
	}
	return partition, account
}
