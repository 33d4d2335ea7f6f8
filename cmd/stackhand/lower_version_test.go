package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestALowerVersionSaysThatItChangesNothing(t *testing.T) {
	at := func(version string) string {
		return file(t, "Resources:\n"+ours("Type", "RegisterType",
			queueType+"ExecutionRoleArn: '"+ownIAM+"role/run', LogGroupName: alarms, Version: "+version))
	}
	const warning = "Shop::Queue::Alarm stays at 1.1.0"
	assert.Contains(t, stackhand(t, exitOK, "rehearse", at("1.1.0"), at("1.0.0")), warning)

	c := servedCluster(t)
	require.NoError(t, c.SeedInstall(t.Context(), scenario.Region))
	served := sandboxFlags{region: scenario.Region, stacks: []string{"shop=" + at("1.1.0")}}
	require.NoError(t, served.deploy(t.Context(), &console{format: "json"}, c.World.World))
	assert.Contains(t, onRealClock(t, exitOK, "diff", at("1.0.0"), "--stack-name", "shop"), warning)
}
