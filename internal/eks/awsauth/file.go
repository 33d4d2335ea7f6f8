package awsauth

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/base/yamlfile"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/ownership"
)

// File is aws-auth as a file has it.
type File struct {
	Document
	Ledger Ledger
	// IsPatch says that the file does not name aws-auth, and so may have only some of its sections.
	IsPatch bool
}

// WithoutStack returns aws-auth as it would be without a stack's resources.
func (s File) WithoutStack(stackName string) (File, error) {
	owners := map[ownership.Owner]bool{}
	for _, h := range s.Ledger.Holdings {
		for i, claim := range h.Claims {
			if claim.Stack != stored.Clip(stackName) {
				continue
			}
			// The stack's id is not known, so its name stands in for it.
			owner := ownership.Owner{StackID: stackName, LogicalID: claim.LogicalID}
			h.Claims[i].Owner = owner.ID()
			owners[owner] = true
		}
	}
	for owner := range owners {
		plan, err := Declare(s.Document, s.Ledger, Declaration{Owner: owner})
		if err != nil {
			return s, err
		}
		s.Document = plan.Document
		s.Ledger = plan.Ledger
	}
	return s, nil
}

// ParseFile reads aws-auth from YAML or JSON: a manifest, which may stand among other
// objects or in a list, or a patch that has only its data.
func ParseFile(source []byte) (File, error) {
	found, err := findManifest(source)
	if err != nil {
		return File{}, err
	}
	data, err := found.stringData()
	if err != nil {
		return File{}, err
	}
	metadata := cluster.Metadata{Name: Name, Annotations: found.Metadata.Annotations}
	ledger, err := LedgerOf(cluster.ConfigMap{Metadata: metadata})
	return File{Document: Parse(data), Ledger: ledger, IsPatch: !found.isAWSAuth()}, err
}

// findManifest returns the one object of a file that is aws-auth.
func findManifest(source []byte) (manifest, error) {
	roots, err := yamlfile.Documents(source)
	if err != nil {
		return manifest{}, err
	}
	var found []manifest
	for _, root := range roots {
		m, err := readManifest(root)
		if err != nil {
			return manifest{}, fmt.Errorf("this is not a Kubernetes manifest: %w", err)
		}
		if m.isPatch() {
			found = append(found, m)
			continue
		}
		for _, object := range m.objects() {
			if object.isAWSAuth() {
				found = append(found, object)
			}
		}
	}
	if len(found) > 1 { // a list of all namespaces may have copies, which EKS does not read
		inSystem := slices.DeleteFunc(slices.Clone(found), manifest.inOtherNamespace)
		if len(inSystem) > 0 {
			found = inSystem
		}
	}
	if len(found) != 1 {
		return manifest{}, fmt.Errorf("the file has %d ConfigMaps named %s. "+
			"Save it with: kubectl get configmap %[2]s -n kube-system -o yaml", len(found), Name)
	}
	return found[0], nil
}

// objects returns the manifest and its items. In the API's own list, items have no kind.
func (m manifest) objects() []manifest {
	objects := []manifest{m}
	for _, item := range m.Items {
		if m.Kind == "ConfigMapList" && item.Kind == "" {
			item.Kind = "ConfigMap"
		}
		objects = append(objects, item)
	}
	return objects
}

func (m manifest) isAWSAuth() bool { return m.Kind == "ConfigMap" && m.Metadata.Name == Name }

func (m manifest) inOtherNamespace() bool {
	return m.Metadata.Namespace != "" && m.Metadata.Namespace != "kube-system"
}

// isPatch recognises what kubectl patch takes. It need not say what it is for, so only a section
// of aws-auth tells it from any other file. A misplaced section counts, for stringData to name.
func (m manifest) isPatch() bool {
	ofOtherKind := m.Kind != "" && m.Kind != "ConfigMap"
	hasOtherName := m.Metadata.Name != "" && m.Metadata.Name != Name
	if ofOtherKind || hasOtherName {
		return false
	}
	return slices.ContainsFunc(Sections, func(section string) bool {
		_, inData := m.Data[section]
		_, misplaced := m.Rest[section]
		return inData || misplaced
	})
}

// stringData returns a ConfigMap's data, and names the slips that are usual in one written by hand.
func (m manifest) stringData() (map[string]string, error) {
	for key, node := range m.Rest {
		if strings.EqualFold(key, "data") || slices.Contains(Sections, key) {
			return nil, fmt.Errorf("line %d: %s is out of place; the sections belong under data", node.Line, key)
		}
	}
	data := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(m.Data)) {
		node := m.Data[key]
		var text string
		if yamlfile.Target(node).Kind != yaml.ScalarNode || node.Decode(&text) != nil {
			return nil, fmt.Errorf("line %d: data.%s must be a string; write | after its colon", node.Line, key)
		}
		data[key] = text
	}
	return data, nil
}

// LikelyAccount guesses the cluster's account and partition: that of its nodes, or else of most rows.
func (d Document) LikelyAccount() (partition, account string) {
	weights := map[string]int{}
	for _, row := range d.Rows {
		if !PrincipalARN.Matches(row.ARN) {
			continue
		}
		id := AccountOf(row.ARN)
		weights[id]++
		if row.InGroup(Nodes) {
			weights[id] += len(d.Rows) // more than all other rows together
		}
		if weights[id] > weights[account] || account == "" {
			partition = strings.Split(row.ARN, ":")[1]
			account = id
		}
	}
	return partition, account
}
