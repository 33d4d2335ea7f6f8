package eks

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
)

// Cluster describes an EKS cluster. Its creator is the account's administrator.
type Cluster struct {
	Mode            types.AuthenticationMode // default CONFIG_MAP
	NodeGroups      map[string]NodeGroup
	FargateProfiles map[string]string // each one's role
	// AutoModeRole, if set, is the node role of Auto Mode's built-in pools.
	AutoModeRole string
	// RemoteNetworks says that the cluster is set up for hybrid nodes.
	RemoteNetworks bool
	// NewPolicies are access policies that EKS offers besides those that the sandbox knows.
	NewPolicies []string
	Deleting    bool
	Private     bool // its endpoint never answers
	// NoCreatorEntry leaves out the entry that EKS makes for the creator.
	NoCreatorEntry bool
	// BusyUntil is when an update of another kind ends.
	BusyUntil time.Time
	// UpdateFailure, if set, is why the next updates fail.
	UpdateFailure string

	// Backend, if set, is a real API server that the sandbox passes requests on to.
	Backend http.RoundTripper
	// Endpoint and Authority, if set, are given out in place of the sandbox's own.
	Endpoint  string
	Authority []byte
}

// NodeGroup is a managed node group.
type NodeGroup struct {
	Role    string
	Windows bool
}

// cluster is a description together with what the operations have made of it.
type cluster struct {
	Cluster
	name    string
	entries map[string]*accessEntry // by principal ARN
	updates []*modeUpdate
}

// Edit changes a cluster's description, and first creates it if need be.
func (s *Service) Edit(req *core.Request, name string, edit func(*Cluster)) {
	c, exists := s.clusters[req.Region][name]
	if !exists {
		c = &cluster{name: name, entries: map[string]*accessEntry{}}
		s.clusters[req.Region] = core.With(s.clusters[req.Region], name, c)
	}
	modeBefore := cmp.Or(c.Mode, types.AuthenticationModeConfigMap)
	nodesBefore := c.nodeRoles()
	edit(&c.Cluster)
	c.Mode = cmp.Or(c.Mode, modeBefore)
	switch {
	case c.Mode == types.AuthenticationModeConfigMap:
	case modeBefore == types.AuthenticationModeConfigMap:
		s.addAutomaticEntries(req, c)
	default:
		s.addNodeEntries(req, c, core.Without(c.nodeRoles(), core.SortedKeys(nodesBefore)...))
	}
}

// Cluster returns a cluster's description.
func (s *Service) Cluster(region, name string) (Cluster, error) {
	c, err := s.find(region, &name)
	if err != nil {
		return Cluster{}, err
	}
	return c.Cluster, nil
}

func (s *Service) find(region string, name *string) (*cluster, error) {
	c, exists := s.clusters[region][aws.ToString(name)]
	if !exists {
		return nil, resourceNotFound("No cluster found for name: %s.", aws.ToString(name))
	}
	return c, nil
}

// describeCluster says ACTIVE during an update too, as EKS may.
func (s *Service) describeCluster(req *core.Request, in *sdk.DescribeClusterInput) (*sdk.DescribeClusterOutput, error) {
	c, err := s.find(req.Region, in.Name)
	if err != nil {
		return nil, err
	}
	status := types.ClusterStatusActive
	if c.Deleting {
		status = types.ClusterStatusDeleting
	}
	endpoint := c.Endpoint
	authority := c.Authority
	if endpoint == "" {
		endpoint = s.address + EndpointPrefix + req.Region + "/" + c.name
		authority = s.authority
	}
	return &sdk.DescribeClusterOutput{Cluster: &types.Cluster{
		Name:                 &c.name,
		Arn:                  new(clusterARN(req, c.name)),
		Status:               status,
		Endpoint:             &endpoint,
		CertificateAuthority: &types.Certificate{Data: new(base64.StdEncoding.EncodeToString(authority))},
		AccessConfig:         &types.AccessConfigResponse{AuthenticationMode: c.Mode},
		ResourcesVpcConfig:   &types.VpcConfigResponse{EndpointPublicAccess: !c.Private, EndpointPrivateAccess: c.Private},
		ComputeConfig:        c.computeConfig(),
		RemoteNetworkConfig:  c.remoteNetworkConfig(),
	}}, nil
}

func (c *cluster) computeConfig() *types.ComputeConfigResponse {
	if c.AutoModeRole == "" {
		return nil
	}
	return &types.ComputeConfigResponse{
		Enabled:     new(true),
		NodePools:   []string{"general-purpose", "system"},
		NodeRoleArn: new(c.AutoModeRole),
	}
}

func (c *cluster) remoteNetworkConfig() *types.RemoteNetworkConfigResponse {
	if !c.RemoteNetworks {
		return nil
	}
	return &types.RemoteNetworkConfigResponse{
		RemoteNodeNetworks: []types.RemoteNodeNetwork{{Cidrs: []string{"10.80.0.0/16"}}},
	}
}

func (s *Service) listNodegroups(req *core.Request, in *sdk.ListNodegroupsInput) (*sdk.ListNodegroupsOutput, error) {
	c, err := s.find(req.Region, in.ClusterName)
	if err != nil {
		return nil, err
	}
	page, next, err := core.Page(req, core.SortedKeys(c.NodeGroups), in.NextToken, in.MaxResults, pages)
	return &sdk.ListNodegroupsOutput{Nodegroups: page, NextToken: next}, err
}

func (s *Service) describeNodegroup(
	req *core.Request, in *sdk.DescribeNodegroupInput,
) (*sdk.DescribeNodegroupOutput, error) {
	c, _ := s.Cluster(req.Region, aws.ToString(in.ClusterName)) // a missing cluster has no node groups
	group, exists := c.NodeGroups[aws.ToString(in.NodegroupName)]
	if !exists {
		return nil, resourceNotFound("No node group found for name: %s.", aws.ToString(in.NodegroupName))
	}
	image := types.AMITypesAl2023X8664Standard
	if group.Windows {
		image = types.AMITypesWindowsCore2022X8664
	}
	return &sdk.DescribeNodegroupOutput{
		Nodegroup: &types.Nodegroup{NodegroupName: in.NodegroupName, NodeRole: &group.Role, AmiType: image},
	}, nil
}

func (s *Service) listFargateProfiles(
	req *core.Request, in *sdk.ListFargateProfilesInput,
) (*sdk.ListFargateProfilesOutput, error) {
	c, err := s.find(req.Region, in.ClusterName)
	if err != nil {
		return nil, err
	}
	page, next, err := core.Page(req, core.SortedKeys(c.FargateProfiles), in.NextToken, in.MaxResults, pages)
	return &sdk.ListFargateProfilesOutput{FargateProfileNames: page, NextToken: next}, err
}

func (s *Service) describeFargateProfile(
	req *core.Request, in *sdk.DescribeFargateProfileInput,
) (*sdk.DescribeFargateProfileOutput, error) {
	c, _ := s.Cluster(req.Region, aws.ToString(in.ClusterName)) // a missing cluster has no profiles
	role, exists := c.FargateProfiles[aws.ToString(in.FargateProfileName)]
	if !exists {
		return nil, resourceNotFound("No Fargate Profile found with name: %s.", aws.ToString(in.FargateProfileName))
	}
	return &sdk.DescribeFargateProfileOutput{
		FargateProfile: &types.FargateProfile{FargateProfileName: in.FargateProfileName, PodExecutionRoleArn: &role},
	}, nil
}
