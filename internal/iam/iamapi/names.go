package iamapi

import (
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
)

// Formats of names in IAM.
var (
	RoleName = props.NewFormat(`[\w+=,.@-]{1,64}`, "a role name: 1 to 64 letters, digits or _+=,.@-").
			WithExample("example")
	PolicyName = props.NewFormat(`[\w+=,.@-]{1,128}`, "a policy name: 1 to 128 letters, digits or _+=,.@-").
			WithExample("example")
	PolicyARN = props.NewFormat(`arn:aws[a-z-]*:iam::(\d{12}|aws):policy/(\S*/)?[\w+=,.@-]+`,
		"the ARN of a managed policy").
		WithExample("arn:aws:iam::123456789012:policy/example")
	Boundary = props.NewFormat(`(arn:aws[a-z-]*:iam::(\d{12}|aws):policy/)?(\S*/)?[\w+=,.@-]+`,
		"the ARN or name of a managed policy").
		WithExample("arn:aws:iam::123456789012:policy/example")
)

// ARNOfPolicy is where a policy of this path and name would be.
func ARNOfPolicy(req *plan.Request, path, name string) string {
	return ARNOfPolicyIn(req.Partition, req.Account, path, name)
}

// ARNOfPolicyIn is ARNOfPolicy for a planner, which has no request.
func ARNOfPolicyIn(partition, account, path, name string) string {
	return fmt.Sprintf("arn:%s:iam::%s:policy%s%s", partition, account, path, name)
}

// ARNOfRole is where a role of this path and name would be.
func ARNOfRole(req *plan.Request, path, name string) string {
	return fmt.Sprintf("arn:%s:iam::%s:role%s%s", req.Partition, req.Account, path, name)
}

// BoundaryARN resolves a boundary given by ARN or by name. Empty stands for the
// function's default, if it has one.
func (c *Client) BoundaryARN(given string) string {
	if given == "" {
		given = c.defaultBoundary
	}
	if given == "" || strings.HasPrefix(given, "arn:") {
		return given
	}
	return ARNOfPolicy(c.Request, "/", strings.TrimPrefix(given, "/"))
}
