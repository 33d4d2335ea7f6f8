package accessentry

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

func scoped(name string, namespaces ...string) awsauth.AccessPolicy {
	return awsauth.AccessPolicy{Name: name, Namespaces: namespaces}
}

func TestPoliciesThatSwapScopesAreBothWidenedFirst(t *testing.T) {
	calls := planPolicyCalls(
		awsauth.AccessPolicies{scoped("Edit", "a"), scoped("View", "b"), scoped("Old"), scoped("Same")},
		awsauth.AccessPolicies{scoped("Edit", "b"), scoped("View", "a"), scoped("New"), scoped("Same")},
	)
	assert.Equal(t, policyCalls{
		widen:  awsauth.AccessPolicies{scoped("Edit", "a", "b"), scoped("View", "a", "b"), scoped("New")},
		narrow: awsauth.AccessPolicies{scoped("Edit", "b"), scoped("View", "a")},
		remove: awsauth.AccessPolicies{scoped("Old")},
	}, calls)
}

func TestAClaimIsReadBackAndFitsItsTag(t *testing.T) {
	long := stored.Clip(strings.Repeat("x", 255))
	for _, m := range []awsauth.Mapping{
		{Username: "dev", Groups: []string{"a"}, Policies: awsauth.AccessPolicies{scoped(AdminPolicy), scoped("View", "a")}},
		awsauth.NodeMapping("", cluster.EC2),
	} {
		claim := awsauth.Claim{Owner: "one", Stack: long, LogicalID: long, Previous: "12345678", Mapping: m}
		e := &Entry{Tags: TagsWithHolding(nil, awsauth.Holding{Claims: []awsauth.Claim{claim}})}
		assert.Equal(t, []awsauth.Claim{claim}, e.Holding().Claims)
		for key, value := range e.withNoticeOfLeaving("one").Tags {
			assert.LessOrEqual(t, len(value), longestTag, key)
		}
	}
}

func TestOnlyAClaimThatKnewOfThePoliciesOverrulesThem(t *testing.T) {
	plain := awsauth.Claim{Owner: "two", Mapping: awsauth.Mapping{Username: "dev"}}
	withPolicy := awsauth.Claim{Owner: "one", Mapping: plain.Mapping}
	withPolicy.Mapping.Policies = awsauth.AccessPolicies{scoped("View")}
	aware := &Entry{Tags: TagsWithHolding(nil, awsauth.Holding{Claims: []awsauth.Claim{withPolicy, plain}})}
	assert.Empty(t, aware.Holding().InForce().Policies)

	unaware := &Entry{Tags: maps.Clone(aware.Tags)}
	unaware.Tags[ownerTag+"two"] = stored.Set(aware.Tags[ownerTag+"two"], policiesField, "")
	assert.Equal(t, withPolicy.Mapping.Policies, unaware.Holding().InForce().Policies)
}
