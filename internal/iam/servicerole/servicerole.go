// Package servicerole keeps the roles that the registry gives to AWS services, and their policies.
package servicerole

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// longestSession is IAM's ceiling. With the default of an hour, a registered
// type fails in use with nothing but "Internal Failure".
const longestSession int32 = 43200

// Client works on service roles for one request.
type Client struct{ *iamapi.Client }

// New returns a client for one request.
func New(api *iamapi.Client) *Client { return &Client{Client: api} }

// ServiceRole is a role for AWS services that nobody owns and nobody deletes.
type ServiceRole struct {
	Name, Description, Boundary string
	Trust                       policydoc.Document
	// RequiredTrustedService is the service that an existing role must already trust. It shows
	// that the role was made for this purpose, and is not a namesake.
	RequiredTrustedService string
	// Needed is the service that is about to use the role. To be refused the
	// addition of any other is only a warning.
	Needed string
}

// EnsureServiceRole creates the role, or adds what an existing one lacks. It
// first checks that PutVersionedPolicy will be able to give the role its policy.
func (c *Client) EnsureServiceRole(ctx context.Context, want ServiceRole) (arn string, err error) {
	if err := c.checkVersionedPolicy(ctx, want.Name); err != nil {
		return "", err
	}
	err = retry.For(ctx, retry.Propagation, func() error {
		found, err := c.API.GetRole(ctx, &iam.GetRoleInput{RoleName: &want.Name})
		if err == nil {
			arn = *found.Role.Arn
			return c.repairServiceRole(ctx, want, found.Role)
		}
		if !awserr.HasCode(err, iamapi.NoSuchEntity) {
			return err
		}
		created, err := c.API.CreateRole(ctx, &iam.CreateRoleInput{
			RoleName: &want.Name, Description: &want.Description, AssumeRolePolicyDocument: new(want.Trust.String()),
			MaxSessionDuration: new(longestSession), PermissionsBoundary: iamapi.Optional(c.BoundaryARN(want.Boundary)),
		})
		if err != nil {
			return retry.AgainOn(err, iamapi.AlreadyExists)
		}
		arn = *created.Role.Arn
		logs.From(ctx).Info("created a role", "role", arn)
		return nil
	})
	return arn, iamapi.Wrap(err, "set up the role %s", want.Name)
}

func (c *Client) repairServiceRole(ctx context.Context, want ServiceRole, found *types.Role) error {
	trust, lossless := policydoc.ParseStored(found.AssumeRolePolicyDocument, policydoc.DecodeTrust)
	widened, err := want.widen(trust)
	if err != nil {
		return err
	}
	if widened != nil && lossless {
		logs.From(ctx).Info("adding services to a role's trust", "role", *found.Arn)
		_, err := c.API.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: &want.Name, PolicyDocument: new(widened.String())})
		if awserr.Denied(err) && slices.Contains(trustedServices(trust), want.Needed) {
			logs.From(ctx).Warn("not allowed to add services to a role's trust; it serves as it is", "role", *found.Arn)
		} else if err != nil {
			return fmt.Errorf("have it trust %s: %w", want.Needed, err)
		}
	}
	if aws.ToInt32(found.MaxSessionDuration) < longestSession {
		_, err = c.API.UpdateRole(ctx, &iam.UpdateRoleInput{RoleName: &want.Name, Description: found.Description, MaxSessionDuration: new(longestSession)})
	}
	return err
}

// widen adds the missing services to the statement that trusts RequiredTrustedService, where its
// conditions bind them too. It returns nil if none is missing.
func (r ServiceRole) widen(found policydoc.Document) (*policydoc.Document, error) {
	i := slices.IndexFunc(found.Statement, func(s policydoc.Statement) bool {
		return slices.Contains(trustedByStatement(s), r.RequiredTrustedService)
	})
	if i < 0 {
		return nil, fmt.Errorf("a role of that name exists and does not trust %s, so it was made for something else. "+
			"Rename it, add that trust yourself, or give the ARN of another role", r.RequiredTrustedService)
	}
	missing := lists.Without(trustedServices(r.Trust), trustedServices(found))
	if len(missing) == 0 {
		return nil, nil
	}
	found.Statement = slices.Clone(found.Statement)
	s := &found.Statement[i]
	s.Principal = maps.Clone(s.Principal)
	s.Principal["Service"] = slices.Concat(s.Principal["Service"], missing)
	return &found, nil
}

func trustedServices(d policydoc.Document) (services []string) {
	for _, s := range d.Statement {
		services = append(services, trustedByStatement(s)...)
	}
	return services
}

func trustedByStatement(s policydoc.Statement) []string {
	assumes := slices.ContainsFunc(s.Action, func(a string) bool { return a == "*" || a == "sts:*" || strings.EqualFold(a, "sts:AssumeRole") })
	if s.Effect != "Allow" || !assumes {
		return nil
	}
	return s.Principal["Service"]
}

// ensureAttached attaches a policy to a role, either of which may be brand new.
func (c *Client) ensureAttached(ctx context.Context, role, arn string) error {
	attached, err := c.ListAttached(ctx, role)
	if awserr.Ignore(err, iamapi.NoSuchEntity) != nil || slices.Contains(attached, arn) {
		return iamapi.Wrap(err, "list the policies of the role %s", role)
	}
	return retry.For(ctx, retry.Propagation, func() error { return retry.AgainOn(c.Attach(ctx, role, arn), iamapi.NoSuchEntity) })
}
