package accessentry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// Settle takes the edits that plan asks for and reads their entries again, until
// it asks for none.
func (c Client) Settle(ctx context.Context, entries Entries, plan func(Entries) (Revision, error)) error {
	start, known := time.Now(), map[string]string{}
	for key, e := range entries {
		known[key] = e.ARN
	}
	return retry.Until(ctx, func() (err error) {
		if entries == nil {
			if entries, err = c.DescribeAll(ctx, slices.Sorted(maps.Values(known))); err != nil {
				return err
			}
		}
		r, err := plan(entries)
		switch entries = nil; {
		case err != nil:
			return err
		case r.Contested != "" && time.Since(start) < 3*c.Lag(): // after that, the other has died
			return retry.Againf("waiting for another owner to let go of the access entry of %s", r.Contested)
		case len(r.Edits) == 0:
			return nil
		}
		for _, s := range r.Edits {
			if s.To != nil {
				known[awsauth.KeyOf(s.To.ARN)] = s.To.ARN
			}
		}
		if err := c.ApplyAll(ctx, r.Edits); err != nil {
			return err
		}
		return retry.Againf("waiting for the access entries of %s to be as declared", c.Name)
	})
}

// ApplyAll carries out edits, several at once.
func (c Client) ApplyAll(ctx context.Context, edits []Edit) error {
	done := c.TrackProgress(ctx, "writing access entries", len(edits))
	return together.Each(ctx, MaxConcurrent, edits, func(_ int, s Edit) error {
		defer done()
		return c.Apply(ctx, s)
	})
}
