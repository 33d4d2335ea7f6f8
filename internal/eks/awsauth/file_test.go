package awsauth_test

import (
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
