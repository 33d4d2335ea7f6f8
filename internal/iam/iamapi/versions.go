package iamapi

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// VersionQuota is the most versions that a policy can have.
const VersionQuota = 5

// PolicyVersion is one version of a managed policy.
type PolicyVersion struct {
	ID        string
	IsDefault bool
	Document  policydoc.Document // only where it has been fetched
}

// VersionNumber orders versions. Dates tie within a second, and "v10" sorts before "v9".
func VersionNumber(id string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, "v"))
	return n
}

// ListVersions returns a policy's versions, oldest first.
func (c *Client) ListVersions(ctx context.Context, arn string) ([]PolicyVersion, error) {
	paginator := iam.NewListPolicyVersionsPaginator(c.API, &iam.ListPolicyVersionsInput{PolicyArn: &arn})
	listed, err := pages.All(ctx, paginator,
		func(page *iam.ListPolicyVersionsOutput) []types.PolicyVersion { return page.Versions })
	versions := make([]PolicyVersion, len(listed))
	for i, v := range listed {
		versions[i] = PolicyVersion{ID: aws.ToString(v.VersionId), IsDefault: v.IsDefaultVersion}
	}
	slices.SortFunc(versions, func(a, b PolicyVersion) int {
		return cmp.Compare(VersionNumber(a.ID), VersionNumber(b.ID))
	})
	return slices.CompactFunc(versions, func(a, b PolicyVersion) bool { return a.ID == b.ID }), err
}

// FetchVersion returns the document of one of a policy's versions.
func (c *Client) FetchVersion(ctx context.Context, arn, id string) (policydoc.Document, error) {
	out, err := c.API.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: &arn, VersionId: &id})
	if err != nil {
		return policydoc.Document{}, retry.AgainOn(err, NoSuchEntity)
	}
	return policydoc.ParseStoredPolicy(out.PolicyVersion.Document), nil
}

// ExpendableVersion is the version to delete to make room, or empty if there is room.
func ExpendableVersion(versions []PolicyVersion, keep string) string {
	i := slices.IndexFunc(versions, func(v PolicyVersion) bool { return !v.IsDefault && v.ID != keep })
	if len(versions) < VersionQuota || i < 0 {
		return ""
	}
	return versions[i].ID
}

// AddVersion makes document the default, deleting the version drop first. If a
// rival takes the free slot, the error asks for another look.
func (c *Client) AddVersion(ctx context.Context, arn string, document policydoc.Document, drop string) (string, error) {
	if drop != "" {
		if err := c.DeleteVersion(ctx, arn, drop); err != nil {
			return "", err
		}
	}
	out, err := c.API.CreatePolicyVersion(ctx, &iam.CreatePolicyVersionInput{
		PolicyArn: &arn, PolicyDocument: new(document.String()), SetAsDefault: true,
	})
	if awserr.HasCode(err, LimitExceeded) && !awserr.Says(err, LimitExceeded, "PolicySize") {
		return "", retry.Again(err)
	}
	if err != nil {
		return "", err
	}
	return *out.PolicyVersion.VersionId, nil
}

// DeleteVersion deletes one of a policy's versions, if it exists.
func (c *Client) DeleteVersion(ctx context.Context, arn, id string) error {
	_, err := c.API.DeletePolicyVersion(ctx, &iam.DeletePolicyVersionInput{PolicyArn: &arn, VersionId: &id})
	return retry.AgainOn(awserr.Ignore(err, NoSuchEntity), DeleteConflict)
}
