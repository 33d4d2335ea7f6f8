package smoke

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// stepLimit outlasts the hour that CloudFormation may wait for a custom resource.
const stepLimit = 75 * time.Minute

// deletion removes something that the run makes. It is scheduled before the thing is made,
// since a call that is cut off may still take effect.
type deletion struct {
	name   string
	delete func(context.Context) error
}

type cleanup struct {
	log     io.Writer
	pending []deletion // oldest first
}

func (c *cleanup) deleteLater(name string, del func(context.Context) error) {
	c.pending = append(c.pending, deletion{name: name, delete: del})
}

// deleteDownTo deletes the newest first, until keep are left, even if ctx is cancelled.
// It stops at a failure: a stack cannot be deleted without its provider and roles.
func (c *cleanup) deleteDownTo(ctx context.Context, keep int) error {
	for len(c.pending) > keep {
		last := c.pending[len(c.pending)-1]
		fmt.Fprintln(c.log, "delete", last.name)
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepLimit)
		err := last.delete(limited)
		cancel()
		if err != nil {
			return fmt.Errorf("delete %s: %w", last.name, err)
		}
		c.pending = c.pending[:len(c.pending)-1]
	}
	return nil
}

// deleteAll deletes everything, or says what is left.
func (c *cleanup) deleteAll(ctx context.Context) error {
	err := c.deleteDownTo(ctx, 0)
	if err == nil {
		return nil
	}
	var left []string
	for _, d := range slices.Backward(c.pending) {
		left = append(left, d.name)
	}
	advice := fmt.Errorf("the clean-up stopped. Delete these yourself, in this order:\n  %s",
		strings.Join(left, "\n  "))
	return errors.Join(err, advice)
}
