package policy_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

func TestWildcardsInActionsResourcesAndConditions(t *testing.T) {
	const bucket = "arn:aws:s3:::"
	for _, c := range []struct {
		pattern, text string
		matches       bool
	}{
		{pattern: "a?c", text: "abc", matches: true},
		{pattern: "a?c", text: "aéc", matches: true},
		{pattern: "a?c", text: "ac"},
		{pattern: "a?c", text: "abbc"},
		{pattern: "a?", text: "a"},
		{pattern: "*??", text: "é"},
		{pattern: "*-??", text: "a-b-cd", matches: true},
		{pattern: "a?*", text: "ab", matches: true},
		{pattern: "a*", text: "a", matches: true},
		{pattern: "a*c", text: "abd"},
	} {
		for _, members := range []string{
			`"Action": "s3:%s", "Resource": "*"`,
			`"Action": "*", "Resource": "` + bucket + `%s"`,
			`"Action": "*", "Resource": "*", "Condition": {"StringLike": {"s3:prefix": "%s"}}`,
		} {
			document := fmt.Sprintf(`{"Statement": {"Effect": "Allow", `+members+`}}`, c.pattern)
			parsed, err := policy.Parse([]byte(document))
			require.NoError(t, err)
			enforcer := policy.NewEnforcer()
			enforcer.Enforce("role", parsed)

			need := policy.Need{
				Action:   "s3:" + c.text,
				Resource: bucket + c.text,
				Context:  map[string]string{"s3:prefix": c.text},
			}
			assert.Equal(t, c.matches, enforcer.Authorize("role", need), "%s with %s", document, c.text)
		}
	}
}
