package eks

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

const entryQuota = 3000

// findWithEntries finds a cluster whose mode allows access entries.
func (s *Service) findWithEntries(region string, name *string) (*cluster, error) {
	c, err := s.find(region, name)
	if err != nil {
		return nil, err
	}
	if c.Mode == types.AuthenticationModeConfigMap {
		return nil, core.BadRequest("InvalidRequestException",
			"The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.")
	}
	return c, nil
}

func (s *Service) findEntry(region string, clusterName, principal *string) (*accessEntry, error) {
	c, err := s.findWithEntries(region, clusterName)
	if err != nil {
		return nil, err
	}
	e, exists := c.entries[aws.ToString(principal)]
	if !exists {
		return nil, resourceNotFound("The specified principalArn could not be found.")
	}
	return e, nil
}

func (s *Service) findEntryByARN(region string, entryARN *string) (*accessEntry, error) {
	wanted := aws.ToString(entryARN)
	for _, c := range s.clusters[region] {
		for _, e := range c.entries {
			if *e.AccessEntryArn == wanted {
				return e, nil
			}
		}
	}
	return nil, core.Refuse(http.StatusNotFound, "NotFoundException", "The resource %s could not be found.", wanted)
}

func (s *Service) createAccessEntry(
	req *core.Request, in *sdk.CreateAccessEntryInput,
) (*sdk.CreateAccessEntryOutput, error) {
	identities := s.iam.Read(req)
	principal := aws.ToString(in.PrincipalArn)
	entryType := cmp.Or(aws.ToString(in.Type), standardEntry)
	token := aws.ToString(in.ClientRequestToken)

	c, err := s.findWithEntries(req.Region, in.ClusterName)
	if err != nil {
		return nil, err
	}
	if err := checkPrincipal(req, identities, principal, entryType); err != nil {
		return nil, err
	}
	if err := checkIdentity(entryType, in.Username, in.KubernetesGroups); err != nil {
		return nil, err
	}
	tags, err := withTags(nil, in.Tags)
	if err != nil {
		return nil, err
	}
	if existing, exists := c.entries[principal]; exists {
		if token != "" && token == existing.token {
			return &sdk.CreateAccessEntryOutput{AccessEntry: &existing.AccessEntry}, nil
		}
		return nil, resourceInUse("The specified access entry resource is already in use on this cluster.")
	}
	if len(c.entries) >= entryQuota {
		return nil, core.BadRequest("ResourceLimitExceededException",
			"The cluster has its limit of %d access entries.", entryQuota)
	}

	e := s.addEntry(req, c, principal, entryType)
	e.token = token
	e.setIdentity(in.Username, in.KubernetesGroups)
	e.Tags = tags
	return &sdk.CreateAccessEntryOutput{AccessEntry: &e.AccessEntry}, nil
}

func (s *Service) listAccessEntries(
	req *core.Request, in *sdk.ListAccessEntriesInput,
) (*sdk.ListAccessEntriesOutput, error) {
	c, err := s.findWithEntries(req.Region, in.ClusterName)
	if err != nil {
		return nil, err
	}
	principals := core.SortedKeys(c.entries)
	if in.AssociatedPolicyArn != nil {
		principals = slices.DeleteFunc(principals, func(principal string) bool {
			_, associated := c.entries[principal].policies[policyName(req, in.AssociatedPolicyArn)]
			return !associated
		})
	}
	page, next, err := core.Page(req, principals, in.NextToken, in.MaxResults, pages)
	return &sdk.ListAccessEntriesOutput{AccessEntries: page, NextToken: next}, err
}

func (s *Service) describeAccessEntry(
	req *core.Request, in *sdk.DescribeAccessEntryInput,
) (*sdk.DescribeAccessEntryOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	return &sdk.DescribeAccessEntryOutput{AccessEntry: &e.AccessEntry}, nil
}

// updateAccessEntry resets the members that are omitted.
func (s *Service) updateAccessEntry(
	req *core.Request, in *sdk.UpdateAccessEntryInput,
) (*sdk.UpdateAccessEntryOutput, error) {
	e, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn)
	if err != nil {
		return nil, err
	}
	if err := checkIdentity(*e.Type, in.Username, in.KubernetesGroups); err != nil {
		return nil, err
	}
	e.setIdentity(in.Username, in.KubernetesGroups)
	e.ModifiedAt = new(req.Now)
	return &sdk.UpdateAccessEntryOutput{AccessEntry: &e.AccessEntry}, nil
}

func (s *Service) deleteAccessEntry(
	req *core.Request, in *sdk.DeleteAccessEntryInput,
) (*sdk.DeleteAccessEntryOutput, error) {
	if _, err := s.findEntry(req.Region, in.ClusterName, in.PrincipalArn); err != nil {
		return nil, err
	}
	delete(s.clusters[req.Region][*in.ClusterName].entries, *in.PrincipalArn)
	return &sdk.DeleteAccessEntryOutput{}, nil
}

func (s *Service) tagResource(req *core.Request, in *sdk.TagResourceInput) (*sdk.TagResourceOutput, error) {
	e, err := s.findEntryByARN(req.Region, in.ResourceArn)
	if err != nil {
		return nil, err
	}
	tags, err := withTags(e.Tags, in.Tags)
	if err != nil {
		return nil, err
	}
	e.Tags = tags
	return &sdk.TagResourceOutput{}, nil
}

func (s *Service) untagResource(req *core.Request, in *sdk.UntagResourceInput) (*sdk.UntagResourceOutput, error) {
	e, err := s.findEntryByARN(req.Region, in.ResourceArn)
	if err != nil {
		return nil, err
	}
	e.Tags = core.Without(e.Tags, in.TagKeys...)
	return &sdk.UntagResourceOutput{}, nil
}
