package smoke

import (
	"context"
	_ "embed" // for the template
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/live"
	"github.com/stackhand/stackhand/internal/live/diff"
	"github.com/stackhand/stackhand/internal/live/doctor"
	"github.com/stackhand/stackhand/internal/live/drift"
)

//go:embed checks.yaml
var checksTemplate string

// The descriptions that the role of checks.yaml goes through.
const (
	declaredDescription = "as declared"
	nextDescription     = "of the next deployment"
	editedDescription   = "edited by hand"
)

// failingResource is the resource of checks.yaml that makes an update fail.
const failingResource = "NeverSignalled"

// visibleLimit is how long a change in IAM may take to show.
const visibleLimit = 2 * time.Minute

// checks try what the examples' create, update and delete do not, on one stack made from checks.yaml.
type checks struct {
	env               awsenv.Env
	prefix, stackName string
	deploy            deployFunc
}

// check is one of them. Each relies on those before it.
type check struct {
	name string
	run  func(context.Context) error
}

func (c checks) inOrder() []check {
	return []check{
		{name: "a native resource uses a new role at once", run: c.create},
		{name: "diff", run: c.diff},
		{name: "drift repair", run: c.repairDrift},
		{name: "rollback", run: c.rollBack},
	}
}

func (c checks) roleName() string { return c.prefix + "-builder" }

func (c checks) create(ctx context.Context) error {
	values := parameters{"Prefix": c.prefix, "RoleDescription": declaredDescription}
	if err := c.deploy(ctx, "create", version{body: checksTemplate, parameters: values}); err != nil {
		return err
	}
	return c.awaitDeclaredDescription(ctx)
}

// diff expects a preview of the role's update, and no update.
func (c checks) diff(ctx context.Context) error {
	parsed, err := template.Parse([]byte(checksTemplate))
	if err != nil {
		return err
	}
	result := diff.Of(ctx, c.env, c.prefix, diff.Request{
		Template:   parsed,
		StackName:  c.stackName,
		Parameters: parameters{"RoleDescription": nextDescription},
	})
	if !showsOnlyTheUpdate(result) {
		return fmt.Errorf("expected one change, to the role's description, and got %+v", result)
	}
	return c.awaitDeclaredDescription(ctx)
}

func showsOnlyTheUpdate(result diff.Result) bool {
	reports := result.Reports()
	if !result.Complete() || result.WouldFail() {
		return false
	}
	if len(reports) != 1 || len(reports[0].Changes) != 1 {
		return false
	}
	change := reports[0].Changes[0]
	return change.Before == declaredDescription && change.After == nextDescription
}

// repairDrift edits the role behind the stack's back, and has the function put it right.
func (c checks) repairDrift(ctx context.Context) error {
	edit := &iam.UpdateRoleInput{RoleName: new(c.roleName()), Description: new(editedDescription)}
	if _, err := iam.NewFromConfig(c.env.AWS).UpdateRole(ctx, edit); err != nil {
		return fmt.Errorf("edit the role: %w", err)
	}
	places := live.Install{Env: c.env, Prefix: c.prefix}.Places(nil, nil)
	limited, cancel := context.WithTimeout(ctx, visibleLimit)
	defer cancel()
	err := retry.Until(limited, func() error {
		report := drift.Check(limited, places, drift.Options{StackName: c.stackName, Repair: true})
		if !report.InOrder() {
			return fmt.Errorf("the repair failed: %+v", report.Places)
		}
		if report.Places[0].Repaired == 0 {
			return retry.Againf("the function finds no drift: %+v", report.Places)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.awaitDeclaredDescription(ctx)
}

// rollBack updates the role in a deployment that then fails.
func (c checks) rollBack(ctx context.Context) error {
	values := parameters{"Prefix": c.prefix, "RoleDescription": nextDescription, "Fail": "true"}
	err := c.deploy(ctx, "update", version{body: checksTemplate, parameters: values})
	if err == nil {
		return errors.New("the update succeeded, so nothing was rolled back")
	}
	if !strings.Contains(err.Error(), failingResource) {
		return fmt.Errorf("the update did not get as far as %s: %w", failingResource, err)
	}
	s, err := stack.New(c.env).Describe(ctx, c.stackName)
	if err != nil {
		return err
	}
	if s.Status != types.StackStatusUpdateRollbackComplete {
		return fmt.Errorf("the stack is %s after its rollback", s.Status)
	}
	return c.awaitDeclaredDescription(ctx)
}

func (c checks) awaitDeclaredDescription(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, visibleLimit)
	defer cancel()
	client := iam.NewFromConfig(c.env.AWS)
	return retry.Until(ctx, func() error {
		out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: new(c.roleName())})
		if err != nil {
			return fmt.Errorf("read the role: %w", err)
		}
		got := aws.ToString(out.Role.Description)
		if got != declaredDescription {
			return retry.Againf("the role's description is %q, not %q", got, declaredDescription)
		}
		return nil
	})
}

// runDoctor does what stackhand doctor does.
func (r *run) runDoctor(ctx context.Context) error {
	fmt.Fprintln(r.log, "check: doctor")
	var opts doctor.Options
	if r.Cluster != "" {
		opts.Clusters = []string{r.Cluster}
	}
	report := doctor.CheckIn(ctx, r.env, r.prefix, opts)
	if !report.Healthy {
		r.notes = append(r.notes, "FAILED    doctor")
		return fmt.Errorf("doctor:\n  %s", strings.Join(report.Failures(), "\n  "))
	}
	r.notes = append(r.notes, "passed    doctor")
	return nil
}

// runChecks stops at the first failure, and leaves the stack's deletion to the clean-up.
func (r *run) runChecks(ctx context.Context) error {
	name := r.prefix + "-checks"
	c := checks{env: r.env, prefix: r.prefix, stackName: name, deploy: r.newStack(name)}
	for _, step := range c.inOrder() {
		fmt.Fprintln(r.log, "check:", step.name)
		if err := step.run(ctx); err != nil {
			r.notes = append(r.notes, "FAILED    "+step.name)
			return fmt.Errorf("%s: %w", step.name, err)
		}
		r.notes = append(r.notes, "passed    "+step.name)
	}
	return nil
}
