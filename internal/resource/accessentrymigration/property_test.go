package accessentrymigration_test

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/eks/migration"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// principals are all that a generated cluster may name, by their true ARNs.
var principals = []string{
	"A:role/plain", "A:role/teams/Pathed",
	"A:role/aws-reserved/sso.amazonaws.com/AWSReservedSSO_Dev_0123456789abcdef",
	"A:role/aws-service-role/batch.amazonaws.com/AWSServiceRoleForBatch", "A:user/pat", "A:user/ops/Sam", "A:root",
	"arn:aws:iam::444455556666:role/plain", "arn:aws:iam::444455556666:user/pat",
	"A:role/nodes", "A:role/windows", "A:role/pods",
}

var identities = []string{
	"username: a", "username: b, groups: [view, edit]",
	"username: 'c:{{SessionName}}', groups: [system:masters]", "groups: [view]",
	"username: d, groups: [system:masters, audit]", "username: '{{SessionName}}'",
	"username: e, groups: [system:monitoring]",
	"username: '" + nodeName + "', groups: [system:bootstrappers, system:nodes]",
	"username: '" + nodeName + "', groups: [system:nodes, system:bootstrappers, eks:kube-proxy-windows]",
	"username: '" + nodeName + "', groups: [system:bootstrappers, system:nodes, system:node-proxier]",
	"username: '" + nodeName + "', groups: [system:nodes]",
	"username: 'system:node:{{SessionName}}', groups: [system:bootstrappers, system:nodes, system:node-proxier]",
	"username: 'system:node:{{SessionName}}', groups: [system:bootstrappers, system:nodes]",
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomRow is mostly right, but may have a path, another case or the wrong section.
func randomRow(c *scenario.Cluster, r *rand.Rand) (section, text string) {
	arn := c.Expand(pick(r, append(principals, "A:role/deleted")...))
	head, name, isRole := strings.Cut(arn, ":role/")
	if isRole && r.IntN(5) > 0 {
		arn = head + ":role/" + pick(r, path.Base(name), path.Base(name), strings.ToLower(path.Base(name)))
	}
	misplaced := r.IntN(10) == 0
	if isRole != misplaced {
		return "mapRoles", fmt.Sprintf("- {rolearn: '%s', %s}\n", arn, pick(r, identities...))
	}
	return "mapUsers", fmt.Sprintf("- {userarn: '%s', %s}\n", arn, pick(r, identities...))
}

func generate(c *scenario.Cluster, r *rand.Rand) {
	c.Principals(principals...)
	c.Edit(func(data map[string]string) {
		for range r.IntN(14) {
			section, text := randomRow(c, r)
			data[section] += text
		}
		data["mapAccounts"] = pick(r, "", "", "", "- 444455556666", "- '"+sandbox.AccountID+"'")
	})
	c.Describe(func(k *sandbox.Cluster) {
		k.NodeGroups = pick(r, nil, map[string]sandbox.NodeGroup{
			"linux":   {Role: c.Expand("A:role/nodes")},
			"windows": {Role: c.Expand("A:role/windows"), Windows: true},
		})
		k.FargateProfiles = pick(r, nil, map[string]string{"default": c.Expand("A:role/pods")})
		k.Mode = pick(r, cluster.ConfigMapMode, cluster.MixedMode)
	})
	if c.Mode() == cluster.MixedMode {
		for _, arn := range principals[:3] {
			if r.IntN(3) == 0 {
				c.PutEntry(arn, pick(r, "a", "z"))
			}
		}
	}
}

// The sandbox resolves access with none of the planner's code.
func TestAccessIsUnchangedOrThePlanSaysSo(t *testing.T) {
	scenario.Seeds(t, 60, func(t *testing.T, seed uint64) {
		run(t, sandbox.Options{}, func(c *scenario.Cluster) {
			r := rand.New(rand.NewPCG(seed, 5))
			generate(c, r)
			options := migration.Options{Target: pick(r, cluster.MixedMode, cluster.APIMode, cluster.APIMode)}
			if r.IntN(3) > 0 {
				options.Abandon = []string{sandbox.AccountID, "444455556666"}
			}
			client := accessentry.Client{Cluster: c.API}
			facts, _, err := migration.Survey(c.T.Context(), client, scenario.Must(client.Read(c.T.Context(), nil)))
			assert.NoError(t, err)
			facts.Function = c.Own()
			report := migration.NewReport(facts, options)
			before := access(c, append(principals, c.Own()))
			state := c.State()

			reply := migrate(c, fmt.Sprintf("Approve: true\nApprovedPlanHash: %s\nTargetAuthenticationMode: %s\nAbandon: [%s]",
				report.Hash, options.Target, strings.Join(options.Abandon, ",")))
			if len(report.Obstacles) > 0 {
				assert.Equal(t, provider.Failed, reply.Status)
				assert.Empty(t, state.Changes(c.State()))
				return
			}
			reply.Succeeds()
			assert.Equal(t, options.Target, c.Mode())
			for arn, was := range before {
				if !saysItDiffers(report, c.Expand(arn), was) {
					assert.Equal(t, was, c.Access(arn), "%s\n%v", arn, facts.Document.Data)
				}
			}
		})
	})
}

// saysItDiffers reports whether a report says that a principal will not keep the access that it had.
func saysItDiffers(report migration.Report, arn, had string) bool {
	return slices.ContainsFunc(report.Lines, func(l migration.Line) bool {
		if l.Principal == awsauth.AccountOf(arn) { // it speaks only for those who had no row
			return l.Differs && strings.HasPrefix(had, "arn:")
		}
		return l.Differs && awsauth.KeyOf(l.Principal) == awsauth.KeyOf(arn)
	})
}
