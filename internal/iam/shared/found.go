package shared

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/attachments"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/ownership"
)

// found is a role or a managed policy as IAM shows it. It is zero for one that is missing.
type found struct {
	Exists     bool
	Name, Path string
	ARN        string
	// ID tells one role or policy from a later one of the same name.
	ID          string
	Description string
	// Tags are everyone's.
	Tags iamapi.Tags
	// Document is a role's trust policy, or a policy's default version where that has been fetched.
	Document *policydoc.Document

	// Version is a policy's default.
	Version string

	// The rest is for roles.

	Created  time.Time
	Session  int32
	Boundary string
	Attached []string
}

func foundRole(r *types.Role) found {
	if r == nil {
		return found{}
	}
	trust, _ := policydoc.ParseStored(r.AssumeRolePolicyDocument, policydoc.DecodeTrust)
	f := found{
		Exists:      true,
		Name:        *r.RoleName,
		Path:        *r.Path,
		ARN:         *r.Arn,
		ID:          *r.RoleId,
		Description: aws.ToString(r.Description),
		Tags:        iamapi.TagsOf(r.Tags),
		Document:    &trust,
		Created:     aws.ToTime(r.CreateDate),
		Session:     aws.ToInt32(r.MaxSessionDuration),
	}
	if r.PermissionsBoundary != nil {
		f.Boundary = aws.ToString(r.PermissionsBoundary.PermissionsBoundaryArn)
	}
	return f
}

func foundPolicy(p *types.Policy) found {
	return found{
		Exists:      true,
		Name:        *p.PolicyName,
		Path:        *p.Path,
		ARN:         *p.Arn,
		ID:          aws.ToString(p.PolicyId),
		Description: aws.ToString(p.Description),
		Tags:        iamapi.TagsOf(p.Tags),
		Version:     *p.DefaultVersionId,
	}
}

func (f found) managed() bool { return f.Tags[managedKey] != "" }

func (f found) made() bool { return f.Tags.Field(managedKey, "origin") == "made" }

func (f found) origin() ownership.Origin {
	if f.made() {
		return ownership.Made
	}
	return ownership.Adopted
}

// fingerprint is that of the declaration that was applied last, or is being applied.
func (f found) fingerprint() string { return f.Tags.Field(managedKey, "declared") }

// ofRole reports whether a policy holds the PolicyDocument of the role of the same name.
func (f found) ofRole() bool { return f.Tags.Field(managedKey, "for") == "role" }

// exclusive reports whether the latest declaration of a role has Exclusive.
func (f found) exclusive() bool { return f.Tags.Field(managedKey, exclusiveField) != "" }

// mayDetach reports whether a policy is for a role's last owner to take off.
func (f found) mayDetach(arn string) bool {
	return f.listing().Has(arn) || f.exclusive() && f.snapshot().IsAttached(arn)
}

// listing is the policies that a role's owners list.
func (f found) listing() attachments.Listing {
	return attachments.ListingIn(f.Tags, attachments.RoleKey)
}

// wantedByOthers reports whether a Custom::IamPolicyAttachments wants a policy on a role.
func (f found) wantedByOthers(arn string) bool {
	return attachments.OtherListings(f.Tags, attachments.RoleKey).Want(arn)
}

func (f found) snapshot() attachments.Snapshot {
	return attachments.Snapshot{Tags: f.Tags, Attached: f.Attached}
}

// declaredTags are the tags that an owner has set, as against other people's.
func (f found) declaredTags() iamapi.Tags {
	digests := lists.Chunks(f.Tags.Field(managedKey, "tags"), tagDigestLength)
	tags := f.Tags.With(nil)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		declared := slices.Contains(digests, stored.Digest(key, tagDigestLength))
		return !declared || strings.HasPrefix(key, iamapi.OwnTagPrefix)
	})
	return tags
}

// ownsBoundary reports whether the role's boundary is one that an owner set.
func (f found) ownsBoundary() bool {
	return f.Boundary != "" && f.Tags.Field(managedKey, "boundary") == stored.Digest(f.Boundary, boundaryDigestLength)
}

// tagsFor are the declared tags, and the managed tag that says what is declared.
func (f found) tagsFor(want Spec, partition string) iamapi.Tags {
	var digests strings.Builder
	for _, key := range want.Tags.Keys() {
		digests.WriteString(stored.Digest(key, tagDigestLength))
	}
	managed := stored.Set(f.Tags[managedKey], "tags", digests.String(), "declared", want.Fingerprint(partition))
	exclusive := ""
	if want.Exclusive {
		exclusive = "1"
	}
	managed = stored.Set(managed, exclusiveField, exclusive)

	madeWithIt := f.made() && f.Boundary == want.Boundary
	boundaryIsOurs := f.Boundary == "" || f.ownsBoundary() || madeWithIt
	if want.Boundary != "" && boundaryIsOurs {
		managed = stored.Set(managed, "boundary", stored.Digest(want.Boundary, boundaryDigestLength))
	}
	return want.Tags.With(iamapi.Tags{managedKey: managed})
}
