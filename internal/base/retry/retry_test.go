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
		cause := errors.New("not yet")
		start := time.Now()
		err := retry.Until(t.Context(), func() error {
			return retry.For(t.Context(), time.Minute, func() error { return retry.Again(cause) })
		})
		assert.ErrorIs(t, err, cause)
		assert.InDelta(t, 61, time.Since(start).Seconds(), 1)
	})
}

func TestWhichErrorsAreRetried(t *testing.T) {
	for code, attempts := range map[string]int{
		"Throttling":             31,
		"ConcurrentModification": 31,
		"TooManyUpdates":         31,
		"InternalFailure":        8,
		"AccessDenied":           1,
		"LimitExceededException": 1,
	} {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.On("iam:ListRoles", func(n int, _ sandbox.Call) sandbox.Fault {
				if code == "InternalFailure" {
					return sandbox.Fault{Refuse: &sandbox.Error{Status: 500, Code: code}}
				}
				if n > 30 {
					return sandbox.Fault{}
				}
				return sandbox.Fault{Refuse: &sandbox.Error{Status: 400, Code: code}}
			})
			api := iam.NewFromConfig(w.Env("iam", scenario.Region).AWS)
			calls := w.Calls(func() { _, _ = api.ListRoles(w.T.Context(), &iam.ListRolesInput{}) })
			assert.Len(w.T, calls, attempts, code)
		})
	}
}
