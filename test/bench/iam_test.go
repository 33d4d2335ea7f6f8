//go:build e2e

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func BenchmarkIAMCalls(b *testing.B) {
	heading("AWS calls for each IAM request: calls, of which writes, round trips")
	w := scenario.New(b, sandbox.Options{Latency: 20 * time.Millisecond})
	w.PutRole("/", "node", scenario.Trusting("ec2.amazonaws.com"))
	const policies = "\nManagedPolicyArns: [arn:aws:iam::aws:policy/Kept, arn:aws:iam::aws:policy/ListAllMyBuckets]"
	role := "RoleName: ci\nAssumeRolePolicyDocument: " + scenario.Trusting("ec2.amazonaws.com")
	for _, c := range []struct{ kind, declared string }{
		{kind: "IamRole", declared: role + "\nPolicyDocument: " + scenario.AnyPolicy + policies},
		{kind: "IamManagedPolicy", declared: "ManagedPolicyName: p\nPolicyDocument: " + scenario.AnyPolicy},
		{kind: "IamPolicyAttachments", declared: "RoleName: node" + policies},
	} {
		first := w.Resource("Custom::"+c.kind, "first")
		second := w.Resource("Custom::"+c.kind, "second")
		count := func(name string, request func() scenario.Reply) (writes, trips int) {
			calls := w.Calls(func() { request().Succeeds() })
			for _, call := range calls {
				if call.Writes() {
					writes++
				}
			}
			trips = sandbox.RoundTrips(calls)
			withoutReply := len(calls) - 1
			fmt.Printf("  %-22s %-32s %3d %3d %3d\n", c.kind, name, withoutReply, writes, trips)
			return writes, trips
		}
		count("Create", func() scenario.Reply { return first.Create(c.declared) })
		count("Create by a second owner", func() scenario.Reply { return second.Create(c.declared) })
		writes, trips := count("Update that changes nothing", func() scenario.Reply { return first.Update(c.declared) })
		count("Update", func() scenario.Reply {
			return first.Update(strings.ReplaceAll(c.declared, "ListAllMyBuckets", "GetObject"))
		})
		count("Delete by one owner", second.Delete)
		count("Delete by the last", first.Delete)
		fmt.Printf("  %-22s goal: an Update that changes nothing has no write and at most 3 round trips, %s\n",
			c.kind, met(writes == 0 && trips <= 3))
	}
}
