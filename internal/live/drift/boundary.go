package drift

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/live"
)

// asFunction has the user's credentials, and the function's settings. Without its default boundary, that of
// each role would look like drift. The template gives the function's own role the same one.
func asFunction(ctx context.Context, place live.Place, function string) (awsenv.Env, error) {
	name := place.Prefix + "-" + function + "-" + place.Region
	env := place.Env
	env.PreviewsFor = fmt.Sprintf("arn:%s:iam::%s:role/%s", place.Partition, place.Account, name)
	out, err := iam.NewFromConfig(env.AWS).GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if awserr.HasCode(err, iamapi.NoSuchEntity) {
		return env, nil
	}
	if err != nil {
		return env, fmt.Errorf("read the role %s: %w", name, err)
	}
	if out.Role.PermissionsBoundary == nil {
		return env, nil
	}
	_, boundary, _ := strings.Cut(aws.ToString(out.Role.PermissionsBoundary.PermissionsBoundaryArn), ":policy/")
	return withVariable(env, "PERMISSIONS_BOUNDARY", boundary), nil
}
