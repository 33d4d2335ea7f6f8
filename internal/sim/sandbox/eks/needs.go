package eks

import (
	"cmp"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

// Needs lists the permissions that a call takes.
func (*Service) Needs(req *core.Request, call core.Call) []policy.Need {
	clusterName := cmp.Or(call.Member("ClusterName"), call.Member("Name"))
	if in, creates := call.Input.(*sdk.CreateAccessEntryInput); creates {
		return createEntryNeeds(req, call.Action, clusterName, in)
	}
	resource := clusterARN(req, clusterName)
	switch {
	case call.Action == "eks:ListClusters":
		resource = "*"
	case call.Member("PrincipalArn") != "":
		resource = childARN(req, "access-entry", clusterName, call.Member("PrincipalArn"))
	case call.Member("NodegroupName") != "":
		resource = childARN(req, "nodegroup", clusterName, call.Member("NodegroupName"))
	case call.Member("FargateProfileName") != "":
		resource = childARN(req, "fargateprofile", clusterName, call.Member("FargateProfileName"))
	case call.Member("ResourceArn") != "":
		resource = call.Member("ResourceArn")
	}
	return []policy.Need{{Action: call.Action, Resource: resource}}
}

func createEntryNeeds(req *core.Request, action, clusterName string, in *sdk.CreateAccessEntryInput) []policy.Need {
	principal := aws.ToString(in.PrincipalArn)
	needs := []policy.Need{{Action: action, Resource: clusterARN(req, clusterName)}}
	if len(in.Tags) > 0 { // which of the two EKS asks about is not documented
		needs = append(needs,
			policy.Need{Action: "eks:TagResource", Resource: clusterARN(req, clusterName)},
			policy.Need{Action: "eks:TagResource", Resource: childARN(req, "access-entry", clusterName, principal)},
		)
	}
	if strings.HasPrefix(aws.ToString(in.Type), "EC2_") {
		needs = append(needs, policy.PassRole(principal, "eks.amazonaws.com")...)
	}
	return needs
}

func clusterARN(req *core.Request, name string) string {
	return req.RegionalARN("eks", "cluster/"+name)
}

// childARN stands for something in a cluster, whatever its id.
func childARN(req *core.Request, kind, clusterName, nameOrARN string) string {
	return req.RegionalARN("eks", kind+"/"+clusterName+"/"+path.Base(nameOrARN)+"/id")
}
