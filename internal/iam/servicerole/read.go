package servicerole

import (
	"context"
	"path"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// Store reads and changes one role and its policy, for one request. It remembers
// what it has read and written, and reads again only what may have changed.
type Store struct {
	// policyARN is kept apart from the facts, whose parts are being filled in concurrently.
	policyARN string
	client    *iamapi.Client
	facts     Facts

	roleKnown       bool
	attachmentKnown bool
	versionsKnown   bool
	// documents holds each policy version's document, which never changes.
	documents map[string]policydoc.Document
}

// NewStore returns the store of the role and the policy that have the name.
func NewStore(client *iamapi.Client, name string) *Store {
	facts := Facts{Name: name, Partition: client.Request.Partition, Account: client.Request.Account}
	return &Store{client: client, policyARN: facts.policyARN(), facts: facts, documents: map[string]policydoc.Document{}}
}

// ForgetVersions has the next Read list the policy's versions afresh. It is for
// after a long wait, in which another Region may have written one.
func (s *Store) ForgetVersions() {
	s.versionsKnown = false
	s.facts.WrittenVersion = ""
}

// Read returns facts that are no older than this request's own writes.
func (s *Store) Read(ctx context.Context) (Facts, error) {
	err := together.Do(ctx,
		func() error { return s.readRole(ctx) },
		func() error { return s.readPolicy(ctx) },
	)
	return s.facts, err
}

func (s *Store) readRole(ctx context.Context) error {
	if s.roleKnown {
		return nil
	}
	out, err := s.client.API.GetRole(ctx, &iam.GetRoleInput{RoleName: &s.facts.Name})
	if awserr.HasCode(err, iamapi.NoSuchEntity) {
		s.roleKnown = true
		return nil
	}
	if err != nil {
		return iamapi.Wrap(err, "set up the role %s", s.facts.Name)
	}
	trust, lossless := policydoc.ParseStored(out.Role.AssumeRolePolicyDocument, policydoc.DecodeTrust)
	s.facts.Role = &Role{
		ARN:            aws.ToString(out.Role.Arn),
		Created:        aws.ToTime(out.Role.CreateDate),
		Description:    out.Role.Description,
		Trust:          trust,
		TrustIsPartial: !lossless,
		SessionSeconds: aws.ToInt32(out.Role.MaxSessionDuration),
	}
	s.roleKnown = true
	return nil
}

func (s *Store) readPolicy(ctx context.Context) error {
	if !s.attachmentKnown {
		exists, err := s.findPolicy(ctx)
		if err != nil {
			return err
		}
		s.attachmentKnown = true
		s.versionsKnown = !exists
	}
	if s.versionsKnown {
		return nil
	}
	err := retry.For(ctx, retry.Propagation, func() error { return s.readVersions(ctx) })
	s.versionsKnown = err == nil
	return iamapi.Wrap(err, "read the policy %s", s.policyARN)
}

// findPolicy reads the attachment, and failing that looks for a namesake. It
// reports whether there is a policy at the ARN where the role's belongs.
func (s *Store) findPolicy(ctx context.Context) (exists bool, err error) {
	arn := s.policyARN
	attached, err := s.client.ListAttached(ctx, s.facts.Name)
	if awserr.Ignore(err, iamapi.NoSuchEntity) != nil {
		return false, iamapi.Wrap(err, "list the policies of the role %s", s.facts.Name)
	}
	s.facts.Attached = slices.Contains(attached, arn)
	s.facts.OtherPolicies = lists.Without(attached, []string{arn})
	if s.facts.Attached {
		return true, nil
	}

	policy, foundARN, err := s.client.FindPolicy(ctx, arn, true)
	if err != nil {
		return false, iamapi.Wrap(awserr.Ignore(err, iamapi.NoSuchEntity), "look up the policy %s", path.Base(foundARN))
	}
	users, err := s.client.PolicyUsers(ctx, foundARN, "")
	if err != nil {
		return false, iamapi.Wrap(err, "look up what uses the policy %s", path.Base(foundARN))
	}
	owned := iamapi.TagsOf(policy.Tags)[iamapi.ManagedTagKey] != ""
	s.facts.Namesake = &Namesake{ARN: foundARN, Owned: owned, Users: users}
	return foundARN == arn, nil
}

// readVersions asks for another try until the list shows this request's latest write.
func (s *Store) readVersions(ctx context.Context) error {
	versions, err := s.client.ListVersions(ctx, s.policyARN)
	if awserr.HasCode(err, iamapi.NoSuchEntity) && s.facts.WrittenVersion == "" {
		s.facts.Versions = nil
		return nil
	}
	if err != nil {
		return retry.AgainOn(err, iamapi.NoSuchEntity)
	}
	if len(versions) == 0 {
		return retry.Again(iamapi.ErrNotVisible)
	}
	newest := versions[len(versions)-1]
	if iamapi.VersionNumber(newest.ID) < iamapi.VersionNumber(s.facts.WrittenVersion) {
		return retry.Again(iamapi.ErrNotVisible)
	}
	s.facts.Versions = versions
	return s.fillDocuments(ctx, versions)
}

// fillDocuments gives each version its document, fetching it just once.
func (s *Store) fillDocuments(ctx context.Context, versions []iamapi.PolicyVersion) error {
	err := together.Each(ctx, iamapi.VersionQuota, versions, func(i int, v iamapi.PolicyVersion) (err error) {
		document, known := s.documents[v.ID]
		if !known {
			document, err = s.client.FetchVersion(ctx, s.policyARN, v.ID)
		}
		versions[i].Document = document
		return err
	})
	for _, v := range versions {
		if v.Document.Statement != nil {
			s.documents[v.ID] = v.Document
		}
	}
	return err
}
