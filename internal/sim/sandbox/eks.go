package sandbox

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

func init() {
	const entries = "/clusters/{ClusterName}/access-entries"
	services["eks"] = restJSON{jsonRPC{camelCase: true}, map[string]operation{
		"GET /clusters/{Name}":                                              op((*call).describeCluster),
		"POST /clusters/{Name}/update-config":                               op((*call).updateClusterConfig),
		"GET /clusters/{Name}/updates/{UpdateId}":                           op((*call).describeUpdate),
		"GET /clusters/{ClusterName}/node-groups":                           op((*call).listNodegroups),
		"GET /clusters/{ClusterName}/node-groups/{NodegroupName}":           op((*call).describeNodegroup),
		"GET /clusters/{ClusterName}/fargate-profiles":                      op((*call).listFargateProfiles),
		"GET /clusters/{ClusterName}/fargate-profiles/{FargateProfileName}": op((*call).describeFargateProfile),

		"GET " + entries:                                                    op((*call).listAccessEntries),
		"POST " + entries:                                                   op((*call).createAccessEntry),
		"GET " + entries + "/{PrincipalArn}":                                op((*call).describeAccessEntry),
		"POST " + entries + "/{PrincipalArn}":                               op((*call).updateAccessEntry),
		"DELETE " + entries + "/{PrincipalArn}":                             op((*call).deleteAccessEntry),
		"GET " + entries + "/{PrincipalArn}/access-policies":                op((*call).listAssociatedAccessPolicies),
		"POST " + entries + "/{PrincipalArn}/access-policies":               op((*call).associateAccessPolicy),
		"DELETE " + entries + "/{PrincipalArn}/access-policies/{PolicyArn}": op((*call).disassociateAccessPolicy),
		"POST /tags/{ResourceArn}":                                          op((*call).tagResource),
		"DELETE /tags/{ResourceArn}":                                        op((*call).untagResource),
	}}
}

// Cluster describes an EKS cluster. Its creator is the account's administrator.
type Cluster struct {
	Mode            types.AuthenticationMode // default CONFIG_MAP
	NodeGroups      map[string]NodeGroup
	FargateProfiles map[string]string // each one's role
	Deleting        bool
	Private         bool // its endpoint never answers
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

type cluster struct {
	Cluster
	name    string
	objects map[string]*kubeObject // by resource/name
	entries map[string]*accessEntry
	updates []*clusterUpdate
}

type clusterUpdate struct {
	types.Update
	token string
	mode  types.AuthenticationMode
	due   time.Time
}

// EditCluster changes a cluster's description, and first creates it if need be.
func (a *Account) EditCluster(region, name string, edit func(*Cluster)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := &call{Account: a, in: a.region(region), now: time.Now(), admin: true}
	k, exists := c.in.clusters[name]
	if !exists {
		k = &cluster{name: name, objects: map[string]*kubeObject{}, entries: map[string]*accessEntry{}}
		c.in.clusters[name] = k
	}
	before := cmp.Or(k.Mode, types.AuthenticationModeConfigMap)
	edit(&k.Cluster)
	if k.Mode = cmp.Or(k.Mode, before); before == types.AuthenticationModeConfigMap && k.Mode != before {
		c.makeOwnEntries(k)
	}
}

func eksError(status int, code, format string, args ...any) *Error {
	return refuse(status, code+"Exception", format, args...)
}

func invalidParameter(format string, args ...any) *Error {
	return eksError(http.StatusBadRequest, "InvalidParameter", format, args...)
}

func resourceNotFound(format string, args ...any) *Error {
	return eksError(http.StatusNotFound, "ResourceNotFound", format, args...)
}

func (c *call) cluster(name *string) (*cluster, error) {
	k, exists := c.in.clusters[val(name)]
	if !exists {
		return &cluster{}, resourceNotFound("No cluster found for name: %s.", val(name))
	}
	return k, nil
}

// describeCluster says ACTIVE during an update too, as EKS may.
func (c *call) describeCluster(in *eks.DescribeClusterInput) (*eks.DescribeClusterOutput, error) {
	k, err := c.cluster(in.Name)
	status, endpoint, authority := types.ClusterStatusActive, k.Endpoint, k.Authority
	if k.Deleting {
		status = types.ClusterStatusDeleting
	}
	if endpoint == "" {
		endpoint, authority = c.kubeEndpoint(k), c.authority
	}
	return &eks.DescribeClusterOutput{Cluster: &types.Cluster{
		Name: &k.name, Arn: new(c.ARN("eks", c.in.name, "cluster/"+k.name)), Status: status, Endpoint: &endpoint,
		CertificateAuthority: &types.Certificate{Data: new(base64.StdEncoding.EncodeToString(authority))},
		AccessConfig:         &types.AccessConfigResponse{AuthenticationMode: k.Mode},
		ResourcesVpcConfig:   &types.VpcConfigResponse{EndpointPublicAccess: !k.Private, EndpointPrivateAccess: k.Private},
	}}, err
}

var modes = []types.AuthenticationMode{types.AuthenticationModeConfigMap, types.AuthenticationModeApiAndConfigMap, types.AuthenticationModeApi}

func (c *call) updateClusterConfig(in *eks.UpdateClusterConfigInput) (*eks.UpdateClusterConfigOutput, error) {
	k, err := c.cluster(in.Name)
	if err != nil {
		return nil, err
	}
	busy := c.now.Before(k.BusyUntil)
	for _, u := range k.updates {
		if u.token != "" && u.token == val(in.ClientRequestToken) {
			return &eks.UpdateClusterConfigOutput{Update: &u.Update}, nil
		}
		busy = busy || u.Status == types.UpdateStatusInProgress
	}
	mode := val(in.AccessConfig).AuthenticationMode
	switch {
	case in.Logging != nil || in.ResourcesVpcConfig != nil:
		return nil, invalidParameter("Only one type of update can be allowed.")
	case busy:
		return nil, eksError(http.StatusConflict, "ResourceInUse", "Cannot AccessConfigUpdate because cluster %s currently has update %s in progress", k.name, c.uuid())
	case slices.Index(modes, mode) != slices.Index(modes, k.Mode)+1:
		return nil, invalidParameter("Unsupported authentication mode update from %s to %s", k.Mode, mode)
	}
	u := &clusterUpdate{
		Update: types.Update{Id: new(c.uuid()), Type: types.UpdateTypeAccessConfigUpdate, Status: types.UpdateStatusInProgress, CreatedAt: &c.now},
		token:  val(in.ClientRequestToken), mode: mode, due: c.now.Add(c.opts.ClusterUpdate),
	}
	k.updates = append(k.updates, u)
	return &eks.UpdateClusterConfigOutput{Update: &u.Update}, nil
}

func (c *call) finishClusterUpdates() {
	for _, k := range c.in.clusters {
		for _, u := range k.updates {
			switch {
			case u.Status != types.UpdateStatusInProgress || c.now.Before(u.due):
			case k.UpdateFailure != "":
				u.Status, u.Errors = types.UpdateStatusFailed, []types.ErrorDetail{{ErrorCode: types.ErrorCodeUnknown, ErrorMessage: new(k.UpdateFailure)}}
			default:
				if u.Status, k.Mode = types.UpdateStatusSuccessful, u.mode; k.Mode == types.AuthenticationModeApiAndConfigMap {
					c.makeOwnEntries(k)
				}
			}
		}
	}
}

func (c *call) describeUpdate(in *eks.DescribeUpdateInput) (*eks.DescribeUpdateOutput, error) {
	k, err := c.cluster(in.Name)
	for _, u := range k.updates {
		if *u.Id == val(in.UpdateId) {
			return &eks.DescribeUpdateOutput{Update: &u.Update}, nil
		}
	}
	return nil, cmp.Or(err, error(resourceNotFound("No update found for id: %s.", val(in.UpdateId))))
}

func (c *call) listNodegroups(in *eks.ListNodegroupsInput) (*eks.ListNodegroupsOutput, error) {
	k, missing := c.cluster(in.ClusterName)
	names, next, err := page(c, slices.Sorted(maps.Keys(k.NodeGroups)), in.NextToken, in.MaxResults, 100, 100)
	return &eks.ListNodegroupsOutput{Nodegroups: names, NextToken: next}, cmp.Or(missing, err)
}

func (c *call) describeNodegroup(in *eks.DescribeNodegroupInput) (*eks.DescribeNodegroupOutput, error) {
	k, _ := c.cluster(in.ClusterName)
	group, exists := k.NodeGroups[val(in.NodegroupName)]
	if !exists {
		return nil, resourceNotFound("No node group found for name: %s.", val(in.NodegroupName))
	}
	image := types.AMITypesAl2023X8664Standard
	if group.Windows {
		image = types.AMITypesWindowsCore2022X8664
	}
	return &eks.DescribeNodegroupOutput{Nodegroup: &types.Nodegroup{NodegroupName: in.NodegroupName, NodeRole: &group.Role, AmiType: image}}, nil
}

func (c *call) listFargateProfiles(in *eks.ListFargateProfilesInput) (*eks.ListFargateProfilesOutput, error) {
	k, missing := c.cluster(in.ClusterName)
	names, next, err := page(c, slices.Sorted(maps.Keys(k.FargateProfiles)), in.NextToken, in.MaxResults, 100, 100)
	return &eks.ListFargateProfilesOutput{FargateProfileNames: names, NextToken: next}, cmp.Or(missing, err)
}

func (c *call) describeFargateProfile(in *eks.DescribeFargateProfileInput) (*eks.DescribeFargateProfileOutput, error) {
	k, _ := c.cluster(in.ClusterName)
	role, exists := k.FargateProfiles[val(in.FargateProfileName)]
	if !exists {
		return nil, resourceNotFound("No Fargate Profile found with name: %s.", val(in.FargateProfileName))
	}
	return &eks.DescribeFargateProfileOutput{FargateProfile: &types.FargateProfile{FargateProfileName: in.FargateProfileName, PodExecutionRoleArn: &role}}, nil
}
