package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestTheReadmeShowsWhatDiffPrints(t *testing.T) {
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```.*?```text\n\\$ stackhand diff team.yaml (.*?)\n(.*?)```")
	shown := example.FindStringSubmatch(contentOf(t, "../../README.md"))
	require.NotNil(t, shown)
	path := file(t, shown[1])

	c := servedCluster(t)
	require.NoError(t, c.SeedInstall(t.Context(), scenario.Region))
	served := sandboxFlags{region: scenario.Region, stacks: []string{"payments=" + path}}
	require.NoError(t, served.deploy(t.Context(), &console{format: "json"}, c.World.World))
	arguments := append([]string{"diff", path}, strings.Fields(shown[2])...)
	assert.Equal(t, shown[3], onRealClock(t, exitOK, arguments...))
}
