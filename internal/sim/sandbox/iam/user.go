package iam

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

func (s *Service) createUser(req *core.Request, in *sdk.CreateUserInput) (*sdk.CreateUserOutput, error) {
	name := aws.ToString(in.UserName)
	userPath := pathOrRoot(in.Path)
	userARN, err := userKind.newARN(req, userPath, name)
	if err != nil {
		return nil, err
	}
	next := s.Latest()
	if _, exists := next.users[strings.ToLower(name)]; exists {
		return nil, conflict("EntityAlreadyExists", "User with name %s already exists.", name)
	}
	user := types.User{
		UserName:   in.UserName,
		Arn:        &userARN,
		Path:       &userPath,
		UserId:     userKind.newID(req),
		CreateDate: &req.Now,
	}
	next.users = core.With(next.users, strings.ToLower(name), user)
	s.history.Write(req, next)
	return &sdk.CreateUserOutput{User: &user}, nil
}

func (s *Service) listUsers(req *core.Request, in *sdk.ListUsersInput) (*sdk.ListUsersOutput, error) {
	page, marker, err := core.Page(req, core.SortedValues(s.Read(req).users), in.Marker, in.MaxItems, pages)
	return &sdk.ListUsersOutput{Users: page, Marker: marker, IsTruncated: marker != nil}, err
}
