// Package iam is the sandbox's IAM: roles, managed policies and users. Its reads may be stale.
package iam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/wire"
)

// Service is IAM, which has no Regions.
type Service struct {
	history core.History[Snapshot]
}

// Protocol lists the operations.
func (s *Service) Protocol() wire.Protocol {
	return wire.Query{
		wire.Op(s.createRole),
		wire.Op(s.getRole),
		wire.Op(s.listRoles),
		wire.Op(s.deleteRole),
		wire.Op(s.updateRole),
		wire.Op(s.updateAssumeRolePolicy),
		wire.Op(s.tagRole),
		wire.Op(s.untagRole),

		wire.Op(s.putRolePermissionsBoundary),
		wire.Op(s.deleteRolePermissionsBoundary),
		wire.Op(s.attachRolePolicy),
		wire.Op(s.detachRolePolicy),
		wire.Op(s.listAttachedRolePolicies),
		wire.Op(s.putRolePolicy),
		wire.Op(s.getRolePolicy),
		wire.Op(s.listRolePolicies),
		wire.Op(s.addRoleToInstanceProfile),
		wire.Op(s.listInstanceProfilesForRole),

		wire.Op(s.createPolicy),
		wire.Op(s.getPolicy),
		wire.Op(s.listPolicies),
		wire.Op(s.deletePolicy),
		wire.Op(s.tagPolicy),
		wire.Op(s.untagPolicy),
		wire.Op(s.listEntitiesForPolicy),

		wire.Op(s.createPolicyVersion),
		wire.Op(s.getPolicyVersion),
		wire.Op(s.listPolicyVersions),
		wire.Op(s.deletePolicyVersion),

		wire.Op(s.createUser),
		wire.Op(s.listUsers),
	}
}

// Latest returns IAM as it is now.
func (s *Service) Latest() Snapshot { return s.history.Latest() }

// Read returns IAM as a caller sees it, which may be stale.
func (s *Service) Read(req *core.Request) Snapshot { return s.history.Read(req) }

// Describe adds the roles and policies to a state.
func (s *Service) Describe(state core.State) {
	for _, r := range s.Latest().roles {
		traits := state.Add("role "+*r.RoleName, core.Traits{
			"arn":         *r.Arn,
			"trust":       r.trust,
			"description": aws.ToString(r.Description),
			"session":     fmt.Sprint(*r.MaxSessionDuration),
			"boundary":    r.boundary(),
			"attached":    strings.Join(slices.Sorted(slices.Values(r.attached)), " "),
			"inline":      strings.Join(r.inline, " "),
		})
		describeTags(traits, r.Tags)
	}
	for _, p := range s.Latest().policies {
		current, _ := p.versionIndex(p.DefaultVersionId)
		traits := state.Add("policy "+*p.PolicyName, core.Traits{
			"arn":         *p.Arn,
			"description": aws.ToString(p.Description),
			"document":    p.versions[current].document,
			"versions":    fmt.Sprint(len(p.versions)),
		})
		describeTags(traits, p.Tags)
	}
}

func describeTags(traits core.Traits, tags []types.Tag) {
	for _, tag := range tags {
		traits["tag "+*tag.Key] = aws.ToString(tag.Value)
	}
}
