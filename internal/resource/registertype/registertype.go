// Package registertype is Custom::RegisterType, which keeps the highest version
// of a resource type, hook or module registered and the default.
package registertype

import (
	"cmp"
	"context"
	"errors"
	"path"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/servicerole"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
)

// Type has no Delete, since other stacks may use what it registered.
var Type = provider.Definition[Properties]{Name: "Custom::RegisterType", Decode: decode, Put: put}

// registrar serves one request.
type registrar struct {
	cfn       *cfn.Client
	ssm       *ssm.Client
	iam       *servicerole.Client
	req       *plan.Request
	want, old Properties

	// What it has written, and so expects to read.
	written    map[string]int64 // each parameter's version
	registered bool
}

func put(ctx context.Context, env awsenv.Env, req *plan.Request, want, old Properties) (plan.Result, error) {
	r := &registrar{
		cfn: cfn.NewFromConfig(env.AWS), ssm: ssm.NewFromConfig(env.AWS), iam: servicerole.New(iamapi.New(env, req)),
		req: req, want: want, old: old, written: map[string]int64{},
	}
	var s state
	err := retry.Until(ctx, func() (err error) {
		if s, err = r.observe(ctx); err == nil {
			s, err = r.carryOut(ctx, s, decide(s, want, old))
		}
		return err
	})
	if err != nil {
		return plan.Result{}, err
	}
	return plan.Result{ID: s.defaultARN, Attributes: map[string]string{
		"TypeArn": path.Dir(s.defaultARN), "VersionArn": s.defaultARN, "Version": s.recorded(), "ExecutionRoleArn": s.roleARN,
	}}, nil
}

func (s state) recorded() string {
	if s.record == "" {
		return "0.0.0"
	}
	return s.record
}

// carryOut follows a plan and returns the state that results. Its error is
// marked by retry.Again when the request must look and decide afresh.
func (r *registrar) carryOut(ctx context.Context, s state, p decision) (_ state, err error) {
	switch p.step {
	case reopen:
		logs.From(ctx).Warn("the recorded version is no longer registered", "type", r.want.TypeName, "recorded", s.record)
		if err := r.append(ctx, p.claim); err != nil {
			return s, err
		}
		return s, retry.Againf("registering %s again", r.want.TypeName)
	case register:
		s, err = r.upgrade(ctx, s, p)
	case maintain:
		if _, err = r.ensureRoles(ctx); err == nil {
			err = r.putExecutionPolicy(ctx, s, false)
		}
	case leave:
		logs.From(ctx).Info("a higher version is registered; leaving it", "type", r.want.TypeName, "recorded", s.current().Version)
	}
	if err == nil && s.apart() {
		s, err = r.settle(ctx, s.current())
	}
	switch {
	case err != nil:
		return s, err
	case s.gone():
		return s, retry.Againf("registering %s again", r.want.TypeName)
	case r.want.Version != nil && compareVersions(s.record, r.want.Version.String()) > 0:
		return s, nil // the configuration is the higher version's to set
	}
	return s, r.configure(ctx, path.Dir(s.defaultARN))
}

// upgrade registers the version and claims the default for it. The policy comes
// before the claim, so that whoever applies a claim finds its policy in place.
func (r *registrar) upgrade(ctx context.Context, s state, p decision) (state, error) {
	arns, err := r.ensureRoles(ctx)
	if err != nil {
		return s, err
	}
	input := cfn.RegisterTypeInput{Type: r.want.Kind, TypeName: &r.want.TypeName, SchemaHandlerPackage: &r.want.SchemaHandlerPackage}
	if r.want.Kind != types.RegistryTypeModule {
		input.ExecutionRoleArn = &arns.execution
		input.LoggingConfig = &types.LoggingConfig{LogRoleArn: &arns.log, LogGroupName: new("/cloudformation/registry/" + r.want.slug())}
	}

	arn, err := r.register(ctx, input, s, p.claim)
	if errors.Is(err, errRival) {
		return s, cmp.Or(r.awaitRivals(ctx), retry.Again(errRival))
	}
	if err != nil {
		return s, err
	}

	// A registration takes minutes, in which others may have moved on.
	r.registered = true
	if s, err = r.observe(ctx); err != nil {
		return s, err
	}
	p = decide(s, r.want, r.old)
	if p.claim.ARN = arn; p.step != register || compareEntries(p.claim, s.current()) < 0 {
		return s, nil
	}
	if err := r.putExecutionPolicy(ctx, s, p.downgrade); err != nil || len(s.journal) > 0 && compareEntries(p.claim, s.winner()) == 0 {
		return s, err
	}
	return r.settle(ctx, p.claim)
}
