package accessentry

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/base/pages"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
)

// Principal is a role or user as IAM knows it.
type Principal struct {
	ARN     string
	Created time.Time
}

// Principals are an account's roles and users, by awsauth.KeyOf.
type Principals map[string]Principal

// Principals lists the cluster's account. That takes a call for each thousand,
// where asking for them by name would take one each.
func (c Client) Principals(ctx context.Context) (Principals, error) {
	client := iam.NewFromConfig(c.AWS)
	pageSize := new(int32(1000))
	var roles []types.Role
	var users []types.User
	err := together.Do(ctx,
		func() (err error) {
			paginator := iam.NewListRolesPaginator(client, &iam.ListRolesInput{MaxItems: pageSize})
			roles, err = pages.All(ctx, paginator, func(page *iam.ListRolesOutput) []types.Role { return page.Roles })
			return err
		},
		func() (err error) {
			paginator := iam.NewListUsersPaginator(client, &iam.ListUsersInput{MaxItems: pageSize})
			users, err = pages.All(ctx, paginator, func(page *iam.ListUsersOutput) []types.User { return page.Users })
			return err
		},
	)
	if err != nil {
		return nil, fmt.Errorf("list the account's roles and users: %w", err)
	}
	root := "arn:" + c.Partition + ":iam::" + c.Account + ":root"
	principals := Principals{root: {ARN: root}}
	for _, r := range roles {
		principals[awsauth.KeyOf(*r.Arn)] = Principal{ARN: *r.Arn, Created: *r.CreateDate}
	}
	for _, u := range users {
		principals[awsauth.KeyOf(*u.Arn)] = Principal{ARN: *u.Arn, Created: *u.CreateDate}
	}
	return principals, nil
}
