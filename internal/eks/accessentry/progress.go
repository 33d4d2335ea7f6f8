package accessentry

import (
	"context"
	"sync"
	"time"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// TrackProgress returns the function to call as each item of a step is done. A step
// that takes long logs how far it has come.
func (c Client) TrackProgress(ctx context.Context, step string, total int) func() {
	const interval = 5 * time.Second
	var mu sync.Mutex
	done := 0
	logged := time.Now()
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		if c.Progress != nil {
			c.Progress(step, done, total)
		}
		if time.Since(logged) >= interval {
			logged = time.Now()
			logs.From(ctx).Info(step, "done", done, "total", total)
		}
	}
}
