package stacksync

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/stored"
)

const (
	// leaseSlack is added to a lease, so that not every step has to renew it.
	leaseSlack = 30 * time.Second
	// releaseLimit bounds the last write, which is made even when time has run out.
	releaseLimit = 5 * time.Second
)

// record is a State, and how it stands in the store.
type record struct {
	State
	store Store
	name  string

	etag  string // empty if there is no object
	raw   []byte // as it was read, with any fields of later releases
	known []byte // State, as it was last read or written

	// holder and yields are what Holder and Yields become when this record takes the lease.
	holder string
	yields bool
}

func (r *record) key() *string { return new(statePrefix + r.name + ".json") }

func (r *record) holdsLease() bool { return r.Holder == r.holder }

func (r *record) leasedElsewhere(now time.Time) bool { return r.held(now) && !r.holdsLease() }

// amend replaces the state with a planned one. The lease is the record's own, and stays.
func (r *record) amend(next State) {
	next = next.clone()
	next.Serial = r.Serial
	next.Holder = r.Holder
	next.HeldUntil = r.HeldUntil
	next.Yields = r.Yields
	r.State = next
}

// save writes the state if it has changed. If someone else has written since it was read, the error is errTaken.
func (r *record) save(ctx context.Context) error {
	next := r.encode()
	if bytes.Equal(next, r.known) {
		return nil
	}
	body := stored.Carry(r.raw, r.known, next)
	etag, err := r.write(ctx, body)
	if err != nil {
		return err
	}
	r.etag = etag
	r.raw = body
	r.known = next
	return nil
}

func (r *record) write(ctx context.Context, body []byte) (etag string, err error) {
	in := &s3.PutObjectInput{
		Bucket:      &r.store.bucket,
		Key:         r.key(),
		Body:        bytes.NewReader(body),
		ContentType: new("application/json"),
	}
	if r.etag == "" {
		in.IfNoneMatch = new("*")
	} else {
		in.IfMatch = &r.etag
	}
	out, err := r.store.api.PutObject(ctx, in)
	if err == nil {
		return *out.ETag, nil
	}
	if !awserr.HasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey") {
		return "", fmt.Errorf("write s3://%s/%s: %w", r.store.bucket, *r.key(), err)
	}

	// The SDK resends a write whose answer was lost, and that one is refused.
	now, err := r.store.read(ctx, r.name)
	if err != nil {
		return "", err
	}
	if !bytes.Equal(now.raw, body) {
		return "", errTaken
	}
	return now.etag, nil
}

// hold saves the state, and keeps other syncs off the stack for at least d. The
// lease only spares them the trouble: one that goes on regardless fails to save.
func (r *record) hold(ctx context.Context, d time.Duration) error {
	if !r.holdsLease() || time.Until(r.HeldUntil) < d {
		r.Holder = r.holder
		r.HeldUntil = time.Now().Add(d + leaseSlack)
		r.Yields = r.yields
	}
	return r.save(ctx)
}

// release saves the state and lets go, even when time has run out.
func (r *record) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseLimit)
	defer cancel()
	r.Holder = ""
	r.HeldUntil = time.Time{}
	r.Yields = false
	return r.save(ctx)
}

// remove deletes the state. That is not conditional, so it makes sure of the lease first.
func (r *record) remove(ctx context.Context) error {
	if err := r.hold(ctx, stepLease); err != nil {
		return err
	}
	if _, err := r.store.api.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &r.store.bucket, Key: r.key()}); err != nil {
		return fmt.Errorf("delete s3://%s/%s: %w", r.store.bucket, *r.key(), err)
	}
	r.State = State{}
	r.etag = ""
	r.raw = nil
	r.known = r.encode()
	return nil
}
