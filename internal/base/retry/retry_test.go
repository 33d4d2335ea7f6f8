package retry_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestExpiredWaitIsNotStartedAgainByAnOuterLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause, start := errors.New("not yet"), time.Now()
		err := retry.Until(t.Context(), func() error {
			return retry.For(t.Context(), time.Minute, func() error { return retry.Again(cause) })
		})
		assert.ErrorIs(t, err, cause)
		assert.InDelta(t, 61, time.Since(start).Seconds(), 1)
	})
}

func TestWhichErrorsAreRetried(t *testing.T) {
	for code, attempts := range map[string]int{
		"Throttling": 31, "ConcurrentModification": 31, "TooManyUpdates": 31, "InternalFailure": 8, "AccessDenied": 1, "LimitExceededException": 1,
	} {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.On("iam:ListRoles", func(n int, _ sandbox.Call) (f sandbox.Fault) {
				if f.Refuse = (&sandbox.Error{Status: 400, Code: code}); code == "InternalFailure" {
					f.Refuse.Status = 500
				} else if n > 30 {
					f.Refuse = nil
				}
				return f
			})
			api := iam.NewFromConfig(w.Env("iam", scenario.Region).AWS)
			assert.Len(w.T, w.Calls(func() { _, _ = api.ListRoles(w.T.Context(), &iam.ListRolesInput{}) }), attempts, code)
		})
	}
}
