package source

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/props"
)

const someSecret = "arn:aws:secretsmanager:us-east-1:111122223333:secret:git-AbCdEf"

func gitAt(url string) string {
	return `{"Source":{"Git":{"Url":"` + url + `","SecretArn":"` + someSecret + `"}}}`
}

func TestDecodeAcceptsTheAddressesThatPeopleClone(t *testing.T) {
	for _, url := range []string{
		"https://example.com/a/b.git",
		"git@example.com:a/b.git",
		"ssh://git@example.com:2222/a/b",
		"http://127.0.0.1:8080/a",
	} {
		s, faults := props.Decode([]byte(gitAt(url)), Decode)
		assert.Empty(t, faults)
		assert.Equal(t, Spec{Git: &Git{URL: url, SecretARN: someSecret}, Path: "template.yaml"}, s)
	}
}

func TestDecodeRefusesWithoutQuotingAURL(t *testing.T) {
	for given, fault := range map[string]string{
		gitAt("https://me:hunter2@example.com/a"):                                   "holds credentials",
		gitAt("https://hunter2@example.com/a"):                                      "holds credentials",
		gitAt("ssh://me:hunter2@example.com/a"):                                     "holds credentials",
		gitAt("https://me:hunter2/@example.com/a"):                                  "must be https",
		gitAt("me:hunter2@example.com:a"):                                           "must be https",
		gitAt("https://example.com/a?token=hunter2"):                                "after ?",
		gitAt("file:///srv/a"):                                                      "must be https",
		gitAt("/srv/a"):                                                             "must be https",
		gitAt("git://example.com/a"):                                                "must be https",
		gitAt("git@example.com:--help"):                                             "must be https",
		gitAt("http://example.com/a"):                                               "plain HTTP",
		`{"Source":{}}`:                                                             "must have one of",
		`{"Source":{"Git":{"Url":"git@example.com:a"}}}`:                            "needs SecretArn",
		`{"Source":{"Git":{"Url":"https://example.com/a","Tag":"a","Branch":"b"}}}`: "together",
		`{"Source":{"Git":{"Url":"https://example.com/a","Commit":"abc123"}}}`:      "full id",
		`{"Source":{"Oci":{"Url":"oci://example.com/a","Semver":"newest"}}}`:        "not a range",
		`{"Source":{"Oci":{"Url":"oci://me:hunter2@example.com/a"}}}`:               "holds credentials",
		`{"Source":{"Oci":{"Url":"oci://example.com/a:v1"}}}`:                       "goes in Tag",
		`{"Source":{"S3":{"Bucket":"abc"},"Oci":{"Url":"oci://example.com/a"}}}`:    "together",
		`{"Source":{"S3":{"Bucket":"abc"}},"TemplatePath":"a/../../b.yaml"}`:        "leaves the source",
		`{"Source":{"S3":{"Bucket":"abc"}},"TemplatePath":"/b.yaml"}`:               "leaves the source",
		`{"Source":{"S3":{"Bucket":"abc"}},"TemplatePath":"stacks/"}`:               "is a folder",
	} {
		_, faults := props.Decode([]byte(given), Decode)
		require.Len(t, faults, 1, given)
		assert.Contains(t, faults.Error(), fault)
		assert.NotContains(t, faults.Error(), "hunter2")
	}
}

func TestAzureDevOpsCloneURLIsStoredWithoutItsOrganizationAsUser(t *testing.T) {
	const repository = "dev.azure.com/acme/My%20Project/_git/stacks"
	s, faults := props.Decode([]byte(gitAt("https://acme@"+repository)), Decode)
	require.Empty(t, faults)
	assert.Equal(t, "https://"+repository, s.Git.URL)

	for _, user := range []string{"hunter2", "acme:hunter2"} {
		_, faults := props.Decode([]byte(gitAt("https://"+user+"@"+repository)), Decode)
		require.Len(t, faults, 1)
		assert.Contains(t, faults.Error(), "holds credentials")
		assert.NotContains(t, faults.Error(), "hunter2")
	}
}
