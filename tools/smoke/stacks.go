package smoke

import (
	"context"
	"fmt"

	"github.com/stackhand/stackhand/internal/cfn/stack"
)

func (r *run) deleteStackLater(name string) {
	r.deleteLater("the stack "+name, func(ctx context.Context) error {
		return r.stacks.Delete(ctx, name, "", true, func() error { return nil })
	})
}

// deploy creates a stack from the first version, and updates it to the second, if there is one.
func (r *run) deploy(ctx context.Context, name string, versions ...version) error {
	deploy := r.newStack(name)
	verb := "create"
	for _, v := range versions {
		if err := deploy(ctx, verb, v); err != nil {
			return err
		}
		verb = "update"
	}
	return nil
}

// deployFunc takes one stack to a version. The verb, create or update, names the change set.
type deployFunc func(ctx context.Context, verb string, v version) error

// newStack schedules a stack's deletion, and returns what deploys it.
func (r *run) newStack(name string) deployFunc {
	r.deleteStackLater(name)
	trace := &stack.Trace{}
	return func(ctx context.Context, verb string, v version) error {
		fmt.Fprintln(r.log, verb, "the stack", name)
		trace.ChangeSet = "smoke-" + verb
		limited, cancel := context.WithTimeout(ctx, stepLimit)
		_, _, err := r.stacks.Deploy(limited, stack.Deployment{
			Name:        name,
			Body:        v.body,
			Description: "make smoke",
			Trace:       trace,
			Save:        func(bool) error { return nil },
			Settings: stack.Settings{
				Parameters:       v.parameters,
				Capabilities:     []string{"CAPABILITY_NAMED_IAM"},
				AllowDestructive: true,
			},
		})
		cancel()
		if err != nil {
			return fmt.Errorf("%s the stack %s: %w", verb, name, err)
		}
		return nil
	}
}
