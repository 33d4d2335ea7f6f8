package sandbox

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

func (c *call) createUser(in *iam.CreateUserInput) (*iam.CreateUserOutput, error) {
	arn, path, err := c.entityARN("user", in.Path, val(in.UserName), 64)
	if err != nil {
		return nil, err
	}
	s, key := c.iam.latest(), strings.ToLower(*in.UserName)
	if _, exists := s.users[key]; exists {
		return nil, conflict("EntityAlreadyExists", "User with name %s already exists.", *in.UserName)
	}
	user := types.User{UserName: in.UserName, Arn: &arn, Path: &path, UserId: c.entityID("AIDA"), CreateDate: &c.now}
	s.users = with(s.users, key, user)
	c.iam.write(c, s)
	return &iam.CreateUserOutput{User: &user}, nil
}

func (c *call) listUsers(in *iam.ListUsersInput) (*iam.ListUsersOutput, error) {
	users, marker, err := page(c, sortedValues(c.iam.read(c).users), in.Marker, in.MaxItems, 100, 1000)
	return &iam.ListUsersOutput{Users: users, Marker: marker, IsTruncated: marker != nil}, err
}
