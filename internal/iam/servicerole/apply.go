package servicerole

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// Action is one change to a role or its policy.
type Action interface {
	apply(context.Context, *Store) error
}

// Apply makes an action's writes, and brings the store's facts up to date with them.
func (s *Store) Apply(ctx context.Context, action Action) error {
	return action.apply(ctx, s)
}

type createRole struct {
	Role ServiceRole
}

func (a createRole) apply(ctx context.Context, s *Store) error {
	out, err := s.client.API.CreateRole(ctx, &iam.CreateRoleInput{
		RoleName:                 &s.facts.Name,
		Description:              &a.Role.Description,
		AssumeRolePolicyDocument: new(a.Role.Trust.String()),
		MaxSessionDuration:       new(longestSession),
		PermissionsBoundary:      iamapi.Optional(a.Role.BoundaryARN),
	})
	if awserr.HasCode(err, iamapi.AlreadyExists) {
		s.roleKnown = false
		return retry.Againf("waiting for IAM to show the role %s, which it says exists", s.facts.Name)
	}
	if err != nil {
		return fmt.Errorf("set up the role %s: %w", s.facts.Name, err)
	}
	s.facts.Role = &Role{
		ARN:            aws.ToString(out.Role.Arn),
		Created:        aws.ToTime(out.Role.CreateDate),
		Description:    &a.Role.Description,
		Trust:          a.Role.Trust,
		SessionSeconds: longestSession,
	}
	return nil
}

type setTrust struct {
	Trust policydoc.Document
}

func (a setTrust) apply(ctx context.Context, s *Store) error {
	_, err := s.client.API.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{
		RoleName:       &s.facts.Name,
		PolicyDocument: new(a.Trust.String()),
	})
	if awserr.Denied(err) {
		s.facts.TrustDenial = err // the next plan says whether the role can serve without
		return retry.Again(err)
	}
	if err != nil {
		return fmt.Errorf("set up the role %s: change its trust policy: %w", s.facts.Name, err)
	}
	role := *s.facts.Role
	role.Trust = a.Trust
	role.TrustIsPartial = false
	s.facts.Role = &role
	return nil
}

type lengthenSessions struct {
	// Description is the role's own, which the call would otherwise clear.
	Description *string
}

func (a lengthenSessions) apply(ctx context.Context, s *Store) error {
	_, err := s.client.API.UpdateRole(ctx, &iam.UpdateRoleInput{
		RoleName:           &s.facts.Name,
		Description:        a.Description,
		MaxSessionDuration: new(longestSession),
	})
	if err != nil {
		return fmt.Errorf("set up the role %s: %w", s.facts.Name, err)
	}
	role := *s.facts.Role
	role.SessionSeconds = longestSession
	s.facts.Role = &role
	return nil
}

type createPolicy struct {
	Document policydoc.Document
}

func (a createPolicy) apply(ctx context.Context, s *Store) error {
	out, err := s.client.API.CreatePolicy(ctx, &iam.CreatePolicyInput{
		PolicyName:     &s.facts.Name,
		PolicyDocument: new(a.Document.String()),
	})
	if awserr.HasCode(err, iamapi.AlreadyExists) {
		s.versionsKnown = false
		return retry.Againf("waiting for IAM to show the policy %s, which it says exists", s.facts.Name)
	}
	if err != nil {
		return fmt.Errorf("write the policy %s: %w", s.facts.policyARN(), err)
	}
	// A first version can have buried no other, so there is nothing to read back.
	id := aws.ToString(out.Policy.DefaultVersionId)
	s.facts.Versions = []iamapi.PolicyVersion{{ID: id, IsDefault: true, Document: a.Document}}
	s.facts.WrittenVersion = id
	return nil
}

type addVersion struct {
	Document policydoc.Document
	// DeleteFirst is the id of the version that makes room, if one must.
	DeleteFirst string
}

func (a addVersion) apply(ctx context.Context, s *Store) error {
	s.versionsKnown = false
	id, err := s.client.AddVersion(ctx, s.facts.policyARN(), a.Document, a.DeleteFirst)
	if retry.IsAgain(err) {
		// Without its request id the error reads the same each time, so the loop backs off.
		return retry.Againf("write the policy %s: %s", s.facts.policyARN(), awserr.Condense(err))
	}
	if err != nil {
		return fmt.Errorf("write the policy %s: %w", s.facts.policyARN(), err)
	}
	s.facts.WrittenVersion = id
	s.documents[id] = a.Document
	return nil
}

type attachPolicy struct{}

// apply keeps trying while IAM knows of no such role or policy, since either may be brand new.
func (attachPolicy) apply(ctx context.Context, s *Store) error {
	err := retry.For(ctx, retry.Propagation, func() error {
		return retry.AgainOn(s.client.Attach(ctx, s.facts.Name, s.facts.policyARN()), iamapi.NoSuchEntity)
	})
	s.facts.Attached = err == nil
	return err
}
