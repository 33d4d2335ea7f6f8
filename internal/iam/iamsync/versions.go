package iamsync

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/retry"
)

const versionQuota = 5

// version is one version of a managed policy.
type version struct {
	id        string
	isDefault bool
	document  Document // only where it has been fetched
}

// serial orders versions. Dates tie within a second, and "v10" sorts before "v9".
func serial(id string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(id, "v"))
	return n
}

// listVersions returns a policy's versions, oldest first.
func (c *Client) listVersions(ctx context.Context, arn string) ([]version, error) {
	listed, err := pages.All(ctx, iam.NewListPolicyVersionsPaginator(c.api, &iam.ListPolicyVersionsInput{PolicyArn: &arn}),
		func(page *iam.ListPolicyVersionsOutput) []types.PolicyVersion { return page.Versions })
	versions := make([]version, len(listed))
	for i, v := range listed {
		versions[i] = version{id: aws.ToString(v.VersionId), isDefault: v.IsDefaultVersion}
	}
	slices.SortFunc(versions, func(a, b version) int { return cmp.Compare(serial(a.id), serial(b.id)) })
	return slices.CompactFunc(versions, func(a, b version) bool { return a.id == b.id }), err
}

func (c *Client) fetchVersion(ctx context.Context, arn, id string) (Document, error) {
	out, err := c.api.GetPolicyVersion(ctx, &iam.GetPolicyVersionInput{PolicyArn: &arn, VersionId: &id})
	if err != nil {
		return Document{}, retry.AgainOn(err, noSuchEntity)
	}
	return parsePolicy(out.PolicyVersion.Document), nil
}

// expendable is the version to delete to make room, or empty if there is room.
func expendable(versions []version, keep string) string {
	i := slices.IndexFunc(versions, func(v version) bool { return !v.isDefault && v.id != keep })
	if len(versions) < versionQuota || i < 0 {
		return ""
	}
	return versions[i].id
}

// addVersion makes document the default, deleting the version drop first. If a
// rival takes the free slot, the error asks for another look.
func (c *Client) addVersion(ctx context.Context, arn string, document Document, drop string) (string, error) {
	if drop != "" {
		if err := c.deleteVersion(ctx, arn, drop); err != nil {
			return "", err
		}
	}
	out, err := c.api.CreatePolicyVersion(ctx, &iam.CreatePolicyVersionInput{
		PolicyArn: &arn, PolicyDocument: new(document.String()), SetAsDefault: true,
	})
	if awserr.HasCode(err, limitExceeded) && !awserr.Says(err, limitExceeded, "PolicySize") {
		return "", retry.Again(err)
	}
	if err != nil {
		return "", err
	}
	logs.From(ctx).Info("wrote a policy version", "policy", arn, "version", *out.PolicyVersion.VersionId)
	return *out.PolicyVersion.VersionId, nil
}

func (c *Client) deleteVersion(ctx context.Context, arn, id string) error {
	_, err := c.api.DeletePolicyVersion(ctx, &iam.DeletePolicyVersionInput{PolicyArn: &arn, VersionId: &id})
	return retry.AgainOn(awserr.Ignore(err, noSuchEntity), deleteConflict)
}
