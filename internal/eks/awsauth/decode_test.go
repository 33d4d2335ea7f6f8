package awsauth

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/props"
)

func decodeItem(members string) (Mapping, props.Faults) {
	return props.Decode(json.RawMessage("{"+members+"}"), func(o *props.Object) Mapping {
		return DecodeAccess(o, "arn:aws:iam::111122223333:role/dev")
	})
}

func policyList(arn, scope string) string {
	return fmt.Sprintf(`"AccessPolicies": [{"PolicyArn": %q, "AccessScope": {%s}}]`, arn, scope)
}

const clusterScope = `"Type": "cluster"`

func TestSpellingAndOrderMakeNoOtherDeclaration(t *testing.T) {
	m, faults := decodeItem(`"AccessPolicies": [
		{"PolicyArn": "View", "AccessScope": {"Type": "cluster", "Namespaces": []}},
		{"PolicyArn": "arn:aws-cn:eks::aws:cluster-access-policy/Edit",
		 "AccessScope": {"Type": "namespace", "Namespaces": ["b-*", "a", "a"]}}]`)
	require.Empty(t, faults)
	assert.Equal(t, AccessPolicies{{Name: "Edit", Namespaces: []string{"a", "b-*"}}, {Name: "View"}}, m.Policies)
}

func TestInvalidPolicies(t *testing.T) {
	var many []string
	for n := range 300 {
		many = append(many, fmt.Sprintf(`"namespace-%d"`, n))
	}
	const view = `{"PolicyArn": "View", "AccessScope": {"Type": "cluster"}}`
	for fault, members := range map[string]string{
		"AccessScope":           `"AccessPolicies": [{"PolicyArn": "View"}]`,
		"an EKS access policy":  policyList("arn:aws:iam::aws:policy/ReadOnlyAccess", clusterScope),
		"at least one item":     policyList("View", `"Type": "namespace"`),
		"write Type: namespace": policyList("View", clusterScope+`, "Namespaces": ["a"]`),
		"name of a namespace":   policyList("View", `"Type": "namespace", "Namespaces": ["Team A"]`),
		"have room for":         policyList("View", `"Type": "namespace", "Namespaces": [`+strings.Join(many, ",")+`]`),
		"a second time":         `"AccessPolicies": [` + view + "," + view + "]",
		"only EC2 takes":        `"Type": "EC2_LINUX", ` + policyList("View", clusterScope),
		"only one of them":      `"Groups": ["system:masters"], ` + policyList(AdminPolicy, clusterScope),
	} {
		_, faults := decodeItem(members)
		assert.Len(t, faults, 1, fault)
		assert.Contains(t, faults.Error(), fault)
	}
}
