package shared

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

type createRole struct {
	Spec Spec
	Tags iamapi.Tags
}

func (createRole) apiActions() []string { return []string{"iam:CreateRole"} }

func (a createRole) call(ctx context.Context, w *worker) error {
	w.claim()
	input := &iam.CreateRoleInput{
		RoleName:                 &a.Spec.Name,
		Path:                     &a.Spec.Path,
		Description:              iamapi.Optional(a.Spec.Description),
		AssumeRolePolicyDocument: new(a.Spec.Trust.String()),
		MaxSessionDuration:       &a.Spec.Session,
		PermissionsBoundary:      iamapi.Optional(a.Spec.Boundary),
		Tags:                     a.Tags.List(),
	}
	var out *iam.CreateRoleOutput
	err := w.RetryUntilVisible(ctx, func() (err error) {
		out, err = w.API.CreateRole(ctx, input)
		return err
	})
	if err != nil {
		return retry.AgainOn(withTrustSize(err, a.Spec.Trust), iamapi.AlreadyExists)
	}
	w.facts.Role.ARN = *out.Role.Arn
	w.facts.Role.ID = *out.Role.RoleId
	// A stale read shows the policy of a role that has just been deleted. Only trying to make it tells.
	w.facts.Policy = found{}
	return nil
}

func (a createRole) record(f facts) facts {
	f.Role = found{
		Exists:      true,
		Name:        a.Spec.Name,
		Path:        a.Spec.Path,
		ARN:         f.Role.ARN,
		ID:          f.Role.ID,
		Description: a.Spec.Description,
		Tags:        a.Tags,
		Document:    a.Spec.Trust,
		Session:     a.Spec.Session,
		Boundary:    a.Spec.Boundary,
	}
	f.Committed = true
	return f
}

func withTrustSize(err error, trust *policydoc.Document) error {
	if !awserr.Says(err, iamapi.LimitExceeded, "ACLSizePerRole") {
		return err
	}
	return fmt.Errorf("the AssumeRolePolicyDocument is %d characters without white space: %w. "+
		"Shorten it, or have the quota raised", trust.Size(), err)
}

type setTrust struct{ Trust *policydoc.Document }

func (setTrust) apiActions() []string { return []string{"iam:UpdateAssumeRolePolicy"} }

func (a setTrust) call(ctx context.Context, w *worker) error {
	input := &iam.UpdateAssumeRolePolicyInput{RoleName: &w.want.Spec.Name, PolicyDocument: new(a.Trust.String())}
	err := w.RetryUntilVisible(ctx, func() error {
		_, err := w.API.UpdateAssumeRolePolicy(ctx, input)
		return err
	})
	return withTrustSize(err, a.Trust)
}

func (a setTrust) record(f facts) facts {
	f.Role.Document = a.Trust
	return f
}

// setBoundary removes the boundary if ARN is empty.
type setBoundary struct{ ARN string }

func (a setBoundary) apiActions() []string {
	if a.ARN == "" {
		return []string{"iam:DeleteRolePermissionsBoundary"}
	}
	return []string{"iam:PutRolePermissionsBoundary"}
}

func (a setBoundary) call(ctx context.Context, w *worker) error {
	name := &w.want.Spec.Name
	if a.ARN == "" {
		_, err := w.API.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: name})
		return awserr.Ignore(err, iamapi.NoSuchEntity)
	}
	input := &iam.PutRolePermissionsBoundaryInput{RoleName: name, PermissionsBoundary: &a.ARN}
	return w.RetryUntilVisible(ctx, func() error {
		_, err := w.API.PutRolePermissionsBoundary(ctx, input)
		return err
	})
}

func (a setBoundary) record(f facts) facts {
	f.Role.Boundary = a.ARN
	return f
}

type setSettings struct {
	Description string
	Session     int32
}

func (setSettings) apiActions() []string { return []string{"iam:UpdateRole"} }

func (a setSettings) call(ctx context.Context, w *worker) error {
	_, err := w.API.UpdateRole(ctx, &iam.UpdateRoleInput{
		RoleName:           &w.want.Spec.Name,
		Description:        &a.Description,
		MaxSessionDuration: &a.Session,
	})
	return err
}

func (a setSettings) record(f facts) facts {
	f.Role.Description = a.Description
	f.Role.Session = a.Session
	return f
}

// listingStep is a step of the role's listing. That has its own planner, which says
// what it may call, and its own worker, which records it.
type listingStep struct {
	Want   attachments.Wanted
	Action attachments.Action
}

func (listingStep) apiActions() []string { return nil }

func (a listingStep) call(ctx context.Context, w *worker) error {
	w.listing = attachments.Worker{Client: w.Client, Want: a.Want, Facts: w.facts.attachmentFacts()}
	err := w.listing.Apply(ctx, a.Action)
	w.facts.Attachments = new(w.listing.Facts)
	return err
}

func (listingStep) record(f facts) facts { return f }

// detach takes a policy off a role that is about to be deleted. The closing mark stands in for a handshake.
type detach struct{ ARN string }

func (detach) apiActions() []string { return []string{"iam:DetachRolePolicy"} }

func (a detach) call(ctx context.Context, w *worker) error {
	return w.Detach(ctx, w.want.Spec.Name, a.ARN)
}

// record changes nothing, since any later round reads the role afresh.
func (detach) record(f facts) facts { return f }

type deleteRole struct{}

func (deleteRole) apiActions() []string { return []string{"iam:DeleteRole"} }

func (deleteRole) call(ctx context.Context, w *worker) error {
	_, err := w.API.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: &w.want.Spec.Name})
	return retry.AgainOn(awserr.Ignore(err, iamapi.NoSuchEntity), iamapi.DeleteConflict)
}

func (deleteRole) record(f facts) facts {
	f.Role = found{}
	return f
}
