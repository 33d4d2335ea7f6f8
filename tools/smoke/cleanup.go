package smoke

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
)

// stepLimit outlasts the hour that CloudFormation may wait for a custom resource.
const stepLimit = 75 * time.Minute

// made is something to delete. It is noted before it is asked for, since a call
// that is cut off may still take effect.
type made struct {
	name   string
	delete func(context.Context) error
}

type cleanup struct {
	log  io.Writer
	made []made
}

func (c *cleanup) note(name string, del func(context.Context) error) {
	c.made = append(c.made, made{name, del})
}

// downTo deletes the newest first, until keep are left, even if ctx is cancelled.
// It stops at a failure: a stack cannot be deleted without its provider and roles.
func (c *cleanup) downTo(ctx context.Context, keep int) error {
	for len(c.made) > keep {
		last := c.made[len(c.made)-1]
		fmt.Fprintln(c.log, "delete", last.name)
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepLimit)
		err := last.delete(limited)
		cancel()
		if err != nil {
			return fmt.Errorf("delete %s: %w", last.name, err)
		}
		c.made = c.made[:len(c.made)-1]
	}
	return nil
}

// deleteAll deletes everything, or says what is left.
func (c *cleanup) deleteAll(ctx context.Context) error {
	err := c.downTo(ctx, 0)
	if err == nil {
		return nil
	}
	var left []string
	for i := range c.made {
		left = append(left, c.made[len(c.made)-1-i].name)
	}
	return errors.Join(err, fmt.Errorf("the clean-up stopped. Delete these yourself, in this order:\n  %s", strings.Join(left, "\n  ")))
}
