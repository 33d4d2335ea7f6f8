package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// These tests add to a sample what a later release might store, and have today's code write to it.

const (
	laterField       = " later=kept"
	ownersAnnotation = "stackhand/owners"
)

func pack(text string) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	scenario.Must(writer.Write([]byte(text)))
	_ = writer.Close() // a buffer takes all
	return base64.StdEncoding.EncodeToString(zipped.Bytes())
}

// objectAt follows member names, and "0" for a list's first item, to a JSON object.
func objectAt(t testing.TB, value any, path []string) map[string]any {
	t.Helper()
	for _, step := range path {
		if list, isList := value.([]any); isList {
			value = list[0]
			continue
		}
		require.Contains(t, value, step, "on the way to %q", path)
		value = value.(map[string]any)[step]
	}
	return value.(map[string]any)
}

func decode(t testing.TB, text string) (value any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func withLaterMembers(t testing.TB, text string, paths [][]string) string {
	value := decode(t, text)
	for _, path := range paths {
		objectAt(t, value, path)["later"] = []any{"kept"}
	}
	return string(scenario.Payload(value))
}

func assertLaterMembers(t testing.TB, text string, paths [][]string) {
	t.Helper()
	value := decode(t, text)
	for _, path := range paths {
		assert.Equal(t, []any{"kept"}, objectAt(t, value, path)["later"], "at %q", path)
	}
}

// addLaterFields adds a field to each of our tags that has fields, adds a tag, and returns the keys of all those.
func addLaterFields(tags map[string]string) (keys []string) {
	tags["stackhand:later"] = "v=1"
	for key, value := range tags {
		if strings.HasPrefix(value, "v=1") && !strings.HasPrefix(key, "stackhand:attached:") {
			tags[key] = value + laterField
			keys = append(keys, key)
		}
	}
	return keys
}

func assertLaterFields(t testing.TB, tags map[string]string, keys []string) {
	t.Helper()
	require.Greater(t, len(keys), 2)
	for _, key := range keys {
		assert.Contains(t, tags[key], laterField, key)
	}
}

func TestUnknownFieldsOfIAMTagsSurvive(t *testing.T) {
	for _, c := range []struct{ sample, address string }{
		{sample: "role", address: "app/Role"},
		{sample: "attachments", address: "app/Policies"},
	} {
		t.Run(c.sample, func(t *testing.T) {
			s := readSample(t, c.sample)
			keys := addLaterFields(s.Roles[0].Tags)
			fromSample(t, s, func(a *account) {
				a.at(c.address).change("policy/audit", "policy/write").Succeeds()
				role := a.captureRoles()[0]
				assert.Contains(a.T, role.Attached, expand("A:policy/write"))
				assertLaterFields(a.T, role.Tags, keys)
			})
		})
	}
}

func TestUnknownMembersOfAnUndoRecordAreIgnored(t *testing.T) {
	before := visibleIn(t, "role")
	s := readSample(t, "role-rename")
	for _, values := range s.Parameters {
		values[0] = pack(withLaterMembers(t, unpack(values[0]), [][]string{{}, {"Spec"}}))
	}
	fromSample(t, s, func(a *account) {
		a.at("app/Renamed").rollBackCreate().Succeeds()
		assert.Equal(a.T, before, a.Visible())
	})
}

func TestUnknownFieldsOfEntryTagsSurvive(t *testing.T) {
	principal := expand("A:role/adopted")
	s := readSample(t, "entries")
	keys := addLaterFields(s.Cluster.Entries[principal].Tags)
	fromSample(t, s, func(a *account) {
		a.at("ops/Access").change(`"edit"`, `"admin"`).Succeeds()
		entry := a.captureEntry(principal)
		assert.Equal(a.T, []string{"admin"}, entry.Groups)
		assertLaterFields(a.T, entry.Tags, keys)
	})
}

func TestUnknownMembersOfTheLedgerSurvive(t *testing.T) {
	changed := expand("A:role/dev")
	untouched := expand("A:role/adopted")
	paths := [][]string{
		{},
		{"holdings", changed},
		{"holdings", changed, "claims", "0"},
		{"holdings", untouched},
		{"holdings", untouched, "claims", "0"},
	}
	s := readSample(t, "aws-auth")
	annotations := s.Cluster.ConfigMaps[awsAuth].Metadata.Annotations
	annotations[ownersAnnotation] = pack(withLaterMembers(t, unpack(annotations[ownersAnnotation]), paths))
	s.Cluster.ConfigMaps[lastHandled].Data["owners"] = annotations[ownersAnnotation]
	fromSample(t, s, func(a *account) {
		a.at("app/Team").change(`"edit"`, `"admin"`).Succeeds()
		written := a.captureCluster().ConfigMaps
		ledger := unpack(written[awsAuth].Metadata.Annotations[ownersAnnotation])
		assert.Contains(a.T, ledger, `"admin"`)
		assertLaterMembers(a.T, ledger, paths)
		assertLaterMembers(a.T, unpack(written[lastHandled].Data["owners"]), paths)
	})
}

func TestUnknownMembersOfTheConfigMapsSurvive(t *testing.T) {
	s := readSample(t, "aws-auth")
	s.Cluster.ConfigMaps[awsAuth].Metadata.Annotations["later"] = "kept"
	s.Cluster.ConfigMaps[awsAuth].Data["later"] = "kept"
	s.Cluster.ConfigMaps[lastHandled].Data["later"] = "kept"
	fromSample(t, s, func(a *account) {
		names := []string{awsAuth, lastHandled}
		for _, name := range names {
			a.applyConfigMap(name, map[string]any{"later": []any{"kept"}, "metadata": map[string]any{"later": []any{"kept"}}})
		}
		assert.NotEmpty(a.T, a.Writes(func() { a.at("app/Team").change(`"edit"`, `"admin"`).Succeeds() }))
		for _, name := range names {
			object := a.cluster.ConfigMap(name)
			assertLaterMembers(a.T, string(scenario.Payload(object)), [][]string{{}, {"metadata"}})
			assert.Equal(a.T, "kept", object.Data["later"])
		}
		assert.Equal(a.T, "kept", a.cluster.ConfigMap(awsAuth).Metadata.Annotations["later"])
	})
}

func TestUnknownFieldsOfTheMigrationAnnotationSurvive(t *testing.T) {
	const annotation = "stackhand/migration"
	s := readSample(t, "migration-interrupted")
	s.Cluster.ConfigMaps[awsAuth].Metadata.Annotations[annotation] += laterField
	fromSample(t, s, func(a *account) {
		a.at("cluster/Migration").create(toMixedMode).Succeeds()
		assert.Equal(a.T, "v=1"+laterField, a.cluster.ConfigMap(awsAuth).Metadata.Annotations[annotation])
	})
}

func TestUnknownMembersOfSyncStateSurvive(t *testing.T) {
	paths := [][]string{
		{},
		{"trace"},
		{"owners", "0"},
		{"owners", "0", "accepted"},
		{"owners", "0", "accepted", "settings"},
		{"owners", "0", "accepted", "source", "s3"},
	}
	s := readSample(t, "sync")
	s.Objects[queueState] = withLaterMembers(t, s.Objects[queueState], paths)
	fromSample(t, s, func(a *account) {
		a.at("app/Sync").update(a.syncedQueue("three")).Succeeds()
		written, _ := a.Object(queueState)
		assert.Contains(a.T, string(written), `"three"`)
		assertLaterMembers(a.T, string(written), paths)
	})
}
