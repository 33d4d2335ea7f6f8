package bucket_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/bucket"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestPutTellsItsOwnWriteFromAnothers(t *testing.T) {
	conflict := &sandbox.Error{Status: http.StatusConflict, Code: "ConditionalRequestConflict"}
	for name, c := range map[string]struct {
		theirs string
		fault  sandbox.Fault
		want   string
		err    error
	}{
		"alone":                  {want: "ours"},
		"its answer is lost":     {fault: sandbox.Fault{Lose: true}, want: "ours"},
		"another came first":     {theirs: "theirs", want: "theirs", err: bucket.ErrChanged},
		"another is still at it": {fault: sandbox.Fault{Refuse: conflict}, err: bucket.ErrChanged},
	} {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.PutBucket("bucket")
			cfg := w.Config(scenario.Region, "writer")
			cfg.Retryer = retry.NewRetryer
			b := bucket.New(cfg, "bucket")
			object, err := b.Get(w.T.Context(), "key")
			require.NoError(w.T, err)
			if c.theirs != "" {
				w.PutObject("bucket/key", []byte(c.theirs))
			}
			w.On("s3:PutObject", func(n int, _ sandbox.Call) sandbox.Fault {
				if n > 1 {
					return sandbox.Fault{}
				}
				return c.fault
			})

			object.Body = []byte("ours")
			now, err := b.Put(w.T.Context(), object)
			assert.ErrorIs(w.T, err, c.err, name)
			assert.Equal(w.T, c.want, string(now.Body), name)
		})
	}
}
