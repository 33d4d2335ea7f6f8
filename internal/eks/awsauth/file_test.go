package awsauth_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

func TestParseFile(t *testing.T) {
	const head = "kind: ConfigMap\nmetadata: {name: aws-auth}\n"
	for _, source := range []string{
		head + "data: {mapAccounts: '- 012345670123'}",
		"kind: Secret\n---\n" + head + "data:\r\n  mapAccounts: |\r\n    - 012345670123\r\n---\n",
		`{"kind": "List", "items": [{"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, ` +
			`"data": {"mapAccounts": "- 012345670123\n"}}]}`,
	} {
		doc, err := awsauth.ParseFile([]byte(source))
		require.NoError(t, err, source)
		assert.NotNil(t, doc.InForce("012345670123"), source)
	}
	for source, message := range map[string]string{
		"":                                     "0 ConfigMaps named aws-auth",
		head + "---\n" + head:                  "2 ConfigMaps",
		head + "data:\n  mapRoles:\n  - a: b":  "line 5: data.mapRoles must be a string",
		head + "data:\nmapRoles: |\n  - a: b":  "line 4: mapRoles is out of place",
		"- rolearn: arn:aws:iam::1:role/ops\n": "not a Kubernetes manifest",
	} {
		_, err := awsauth.ParseFile([]byte(source))
		assert.ErrorContains(t, err, message)
	}
}

func TestParseFileTakesAPatchAndTheAPIsOwnList(t *testing.T) {
	const data = `"data": {"mapAccounts": "- 012345670123\n"}`
	const list = `{"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {"resourceVersion": "7"}, "items": [
		{"metadata": {"name": "coredns", "namespace": "kube-system"}, "data": {"Corefile": ".:53 {}"}},
		{"metadata": {"name": "aws-auth", "namespace": "default"}, "data": {"mapAccounts": "- 444455556666"}},
		{"metadata": {"name": "aws-auth", "namespace": "kube-system"}, ` + data + `}]}`
	for source, isPatch := range map[string]bool{
		"data:\n  mapAccounts: |\n    - 012345670123\n": true,
		"{" + data + "}": true,
		list:             false,
	} {
		file, err := awsauth.ParseFile([]byte(source))
		require.NoError(t, err, source)
		assert.NotNil(t, file.InForce("012345670123"), source)
		assert.Len(t, file.Rows, 1, source)
		assert.Equal(t, isPatch, file.IsPatch, source)
	}
	for source, message := range map[string]string{
		"data: {Corefile: x}":                          "0 ConfigMaps",
		`{"kind": "Secret", ` + data + "}":             "0 ConfigMaps",
		`{"metadata": {"name": "copy"}, ` + data + "}": "0 ConfigMaps",
		"{" + data + "}\n---\n{" + data + "}":          "2 ConfigMaps",
		"mapRoles: |\n  - a: b":                        "line 1: mapRoles is out of place",

		`{"kind": "SecretList", "items": [{"metadata": {"name": "aws-auth"}, ` + data + "}]}": "0 ConfigMaps",
	} {
		_, err := awsauth.ParseFile([]byte(source))
		assert.ErrorContains(t, err, message, source)
	}
}

func TestAFaultInAFileNamesNoGoType(t *testing.T) {
	for source, message := range map[string]string{
		"- a":                           "line 1: an object must be a map",
		"kind: [a]":                     `line 1: "kind" must be a string`,
		"kind: a\nmetadata: b":          "line 2: metadata must be a map",
		"metadata: {annotations: [a]}":  "line 1: annotations must be a map",
		"items: a":                      "line 1: items must be a list",
		"data:\n  a: b\n  a: c":         `line 3: the key "a" is also at line 2`,
		"metadata: {name: {{ .Name }}}": `line 1: "name" must be a string`,
	} {
		_, err := awsauth.ParseFile([]byte(source))
		assert.EqualError(t, err, "this is not a Kubernetes manifest: "+message)
	}
	doc := awsauth.Parse(map[string]string{awsauth.MapRoles: "- [a]: b"})
	assert.EqualError(t, doc.Broken[0], "mapRoles does not parse, at its line 1: a map key must be text")
}

func TestAliasesAreBoundedInAFileAndInEachSection(t *testing.T) {
	bomb := "[&a " + strings.Repeat("x", 70_000) + strings.Repeat(", *a", 100) + "]\n"
	_, err := awsauth.ParseFile([]byte("items: " + bomb))
	require.ErrorContains(t, err, "past the limit of 4 MB")

	for _, section := range awsauth.Sections {
		doc := awsauth.Parse(map[string]string{section: bomb})
		require.ErrorContains(t, doc.Err(), "past the limit of 4 MB")
		assert.NotContains(t, doc.Err().Error(), "Nobody", "EKS may read what we do not")
		assert.Empty(t, doc.Rows)
	}
}
