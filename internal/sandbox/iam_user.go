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

func (c *call) getUser(in *iam.GetUserInput) (*iam.GetUserOutput, error) {
	user, exists := c.iam.read(c).users[strings.ToLower(val(in.UserName))]
	if !exists {
		return nil, noSuchEntity("The user with name %s cannot be found.", val(in.UserName))
	}
	return &iam.GetUserOutput{User: &user}, nil
}
