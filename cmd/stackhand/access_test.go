package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/live/access"
)

func TestAccessToAClusterInEachFormat(t *testing.T) {
	c := servedCluster(t)
	c.Principals("A:role/pat")
	c.AddRole("A:role/pat", "pat\x1b[2J", "system:masters", "typo\nline")
	assert.Equal(t, `prod of 111122223333 in us-east-1 (CONFIG_MAP)
  arn:aws:iam::111122223333:role/pat  administrator
    source    row, not Stackhand's
    username  pat\x1b[2J
    group     system:masters
    group     typo\nline (bound to nothing)
    role      ClusterRole cluster-admin (group system:masters)
  note: the cluster's creator is an administrator too, unless a row maps it; EKS does not say who that is

1 cluster read: 1 grant in force, 1 as administrator, and 0 dead.
`, onRealClock(t, exitOK, "access", "--all-clusters", "--principal", "pat"))

	output := onRealClock(t, exitFailed, "access", "--cluster", "prod", "--cluster", "nope", "-o", "json")
	assert.NotContains(t, output, "null")
	assert.Contains(t, decoded[access.Report](t, output).Rows[0].Error, "does not exist")
	assert.Contains(t, onRealClock(t, exitFailed, "access", "--cluster", "nope"), "could not be read: describe")
	assert.Contains(t, onRealClock(t, exitFailed, "access", "--cluster", "nope", "-o", "csv"), "stackhand: nope of")
	assert.Contains(t, onRealClock(t, exitOK, "access", "--cluster", "prod", "-o", "csv"), ",us-east-1,prod,")
	assert.Contains(t, onRealClock(t, exitOK, "access", "--cluster", "prod", "-o", "html"), "</html>")
	assert.Contains(t, onRealClock(t, exitOK, "access", "--all-clusters", "--region", "eu-west-1"), "Found no cluster")
}

func TestAccessFromAFile(t *testing.T) {
	saved := shapes + "sso-paths.yaml"
	output := stackhand(t, exitOK, "access", "--aws-auth", saved)
	assert.Contains(t, output, "dead: in aws-auth, a role's ARN with a path matches nobody")
	assert.Contains(t, output, "could not look at RBAC")

	for message, args := range map[string][]string{
		"give one of":                   {"access", "--aws-auth", saved, "--all-clusters"},
		"do not go with --aws-auth":     {"access", "--aws-auth", saved, "--region", "us-east-1"},
		`--principal: "" is not`:        {"access", "--aws-auth", saved, "--principal", ""},
		"takes text, json, csv or html": {"access", "--aws-auth", saved, "-o", "yaml"},
		`takes text or json, not "csv"`: {"plan", "--aws-auth", saved, "-o", "csv"},
		`--cluster: "a b" is not`:       {"access", "--cluster", "a b"},
	} {
		assert.Contains(t, stackhand(t, exitError, args...), message)
	}
}
