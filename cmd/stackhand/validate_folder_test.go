package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// folderWith writes files, by their paths, into a temporary folder.
func folderWith(t *testing.T, files map[string]string) string {
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return folder
}

func TestValidateTakesAFolder(t *testing.T) {
	job := roleLine("Job", "RoleName: job")
	folder := folderWith(t, map[string]string{
		"a/b/job.YML":           "Resources:\n" + job,
		"broken.yaml":           "Resources:\n" + job + "  - [",
		"misspelt.template":     "Resorces:\n" + job,
		"part.yaml":             job,
		"chart.yaml":            "{{ if .Values.on }}: [",
		"event.json":            `{"ResourceType": "Custom::IamRole"}`,
		"README.md":             "Type: Custom::IamRole [",
		"node_modules/job.yaml": "Resources:\n" + job,
	})
	result := decoded[validation](t, stackhand(t, exitFailed, "validate", folder, "-o", "json"))
	valid := map[string]bool{}
	for _, checked := range result.Files {
		valid[filepath.Base(checked.File)] = checked.Valid
	}
	want := map[string]bool{"job.YML": true, "broken.yaml": false, "misspelt.template": false, "part.yaml": true}
	require.Equal(t, want, valid)
	assert.Contains(t, result.Files[3].Findings[0].Message, "part of a template")
	assert.Equal(t, []string{filepath.Join(folder, "chart.yaml"), filepath.Join(folder, "event.json")}, result.PassedOver)

	assert.Contains(t, stackhand(t, exitFailed, "validate", filepath.Join(folder, "event.json")), "not a CloudFormation")
	assert.Contains(t, stackhand(t, exitError, "validate", t.TempDir()), "there is no template")
}

func TestTheOutputOfCDKValidatesAndRehearses(t *testing.T) {
	const synthesized = "testdata/cdk/Builds.template.json"
	const notATemplate = `{"Type": "Custom::IamRole", "Properties": {}}`
	folder := folderWith(t, map[string]string{
		"cdk.out":                            "{}",
		"tree.json":                          notATemplate,
		"asset.0a1b/code.template.json":      notATemplate,
		"assembly-Live/cdk.out":              "{}",
		"assembly-Live/Builds.template.json": contentOf(t, synthesized),
	})
	want := filepath.Join(folder, "assembly-Live", "Builds.template.json") + ": 2 Stackhand resources, valid\n"
	assert.Equal(t, want, stackhand(t, exitOK, "validate", folder))
	assert.Contains(t, stackhand(t, exitOK, "rehearse", synthesized), "role/builder of builds")
}

func TestValidateWritesSARIF(t *testing.T) {
	folder := folderWith(t, map[string]string{
		"good.yaml":       "Resources:\n" + roleLine("Job", "RoleName: job"),
		"my team #1.yaml": "Resources:\n" + roleLine("Job", `RoleName: "{0} [a](b)", Description: !ImportValue x`),
	})
	t.Chdir(folder)
	assert.Contains(t, stackhand(t, exitOK, "validate", "good.yaml", "-o", "sarif"), `"results": []`)

	log := decoded[sarifLog](t, stackhand(t, exitFailed, "validate", folder, "-o", "sarif"))
	assert.Equal(t, "2.1.0", log.Version)
	require.Len(t, log.Runs, 1)
	results := log.Runs[0].Results
	require.Len(t, results, 2)
	assert.Equal(t, rehearse.RuleProperty, results[0].RuleID)
	assert.Equal(t, "error", results[0].Level)
	assert.Contains(t, results[0].Message.Text, `Job.RoleName: "{{0}} [a\]\(b)"`)
	artifact := sarifArtifact{URI: "my%20team%20%231.yaml"}
	place := sarifPhysicalLocation{Artifact: artifact, Region: sarifRegion{StartLine: 2}}
	assert.Equal(t, []sarifLocation{{Physical: place}}, results[0].Locations)
	assert.Equal(t, "note", results[1].Level)
}
