package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"

	"github.com/stackhand/stackhand/internal/cfn/liveness"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
)

// repair puts back what the record declares, for as long as nothing newer is heard of.
func (c *resourceCheck) repair(ctx context.Context) error {
	lease := c.store.NewRepair(c.record)
	if err := lease.Hold(ctx); err != nil {
		return fmt.Errorf("not repaired: %w", err)
	}
	work, stop := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { keepRepairLease(work, lease, stop) })
	defer renewing.Wait()
	defer stop(nil)

	err := c.repairUnderLease(work, lease)
	// A call that was cut off may still take effect, so then the lease is left to run out.
	if work.Err() == nil {
		stop(nil)
		renewing.Wait()
		_ = lease.LetGo(ctx) // otherwise it runs out
	}
	if err == nil {
		return nil
	}
	if cause := context.Cause(work); errors.Is(cause, record.ErrGaveWay) {
		err = cause
	}
	return fmt.Errorf("not repaired: %w", err)
}

func (c *resourceCheck) repairUnderLease(ctx context.Context, lease *record.Repair) error {
	// What the check knows of the stack may be minutes old.
	stack, err := liveness.Describe(ctx, cloudformation.NewFromConfig(c.Provider.env.AWS), c.record.StackID)
	if err != nil {
		return err
	}
	if reason := whyNotCurrent(&c.record.Record, stack, time.Now()); reason != "" {
		return errors.New(reason)
	}
	job, err := c.job()
	if err != nil {
		return err
	}
	_, err = job.Run(plan.WithHooks(ctx, plan.Hooks{
		BeforeStep: func(ctx context.Context, _ plan.Intent) error { return lease.Hold(ctx) },
		AfterJob:   c.report.noteRepair,
	}))
	return err
}

// keepRepairLease renews the lease until the work ends, and cuts the work off if a request arrives.
func keepRepairLease(ctx context.Context, lease *record.Repair, stop context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(record.RenewalPeriod):
		}
		// A renewal that fails for another reason is made up for before the next change.
		if err := lease.Hold(ctx); errors.Is(err, record.ErrGaveWay) {
			stop(err)
			return
		}
	}
}
