package main

import (
	"strings"
	"testing"
)

func TestReferencesToOtherAccountsEndAtOnce(t *testing.T) {
	foreignRole := ours("Type", "RegisterType", queueType+"ExecutionRoleArn: '"+otherIAM+"role/run'")
	refused := func(resources string) rehearsalCase {
		return rehearsalCase{resources: resources, code: exitFailed, says: []string{"give --account 444455556666"}}
	}
	rehearseEach(t, map[string]rehearsalCase{
		"an execution role": refused(foreignRole),
		"a log role": refused(ours("Type", "RegisterType",
			queueType+"ExecutionRoleArn: '"+ownIAM+"role/run', LogRoleArn: '"+otherIAM+"role/log'")),
		"a service role": refused(ours("Sync", "StackSync",
			"StackName: app, Source: {S3: {Bucket: shop}}, ServiceRoleArn: '"+otherIAM+"role/deploy'")),
		"a boundary": refused(ours("Role", "IamRole", trustsEC2+"RoleName: r, PermissionsBoundary: '"+otherIAM+"policy/b'")),
		"a policy": refused(ours("Attach", "IamPolicyAttachments",
			"RoleName: r, ManagedPolicyArns: ['"+otherIAM+"policy/p']")),
		"--account": {
			resources: foreignRole, flags: []string{"--account", "444455556666"}, says: []string{"role run is taken to exist"},
		},
		"another partition": {
			resources: foreignRole, flags: []string{"--regions", "cn-north-1"}, code: exitFailed, says: []string{"--regions"},
		},
		"a cluster's role and its principals": {
			resources: ours("Team", "AwsAuthMapping", "ClusterName: c, AssumeRoleArn: '"+otherIAM+"role/eks', Mappings: "+
				"[{Arn: '"+otherIAM+"role/dev', Groups: [a]}, {PermissionSetName: Viewer, Groups: [b]}]"),
			says: []string{"Team +CREATE_COMPLETE"},
		},
		"a topic and a secret": {
			resources: ours("Sync", "StackSync", "StackName: app, ServiceRoleArn: '"+ownIAM+"role/deploy', "+
				"NotificationTopicArn: 'arn:aws:sns:eu-west-1:444455556666:news', Source: {Git: {Branch: main, Url: "+
				"'https://git.example.com/a/b', SecretArn: 'arn:aws:secretsmanager:eu-west-1:444455556666:secret:git'}}"),
			says: []string{":news is taken to exist", "secret:git is not read"},
		},
	})
}

func TestAWaitThatCannotEndFailsAtOnce(t *testing.T) {
	app := ours("App", "StackSync", fromBucket+"StackName: app, WaitForStacks: [base]")
	base := func(attributes ...string) string {
		return ours("Base", "StackSync", strings.Replace(fromBucket, "shop", "base", 1)+"StackName: base", attributes...)
	}
	const stalled = "CREATE_FAILED +nothing in the rehearsal will end this wait: .*"
	rehearseEach(t, map[string]rehearsalCase{
		"a stack of the same wave comes": {resources: app + base(), says: []string{"App +CREATE_COMPLETE"}},
		"a stack that comes only afterwards": {
			resources: app + base("DependsOn: App"),
			flags:     []string{"--regions", "us-east-1,eu-west-1"},
			code:      exitFailed,
			says:      []string{stalled + "the stack base, which does not exist"},
		},
		"a stack whose condition is false gets a stand-in": {
			head:      "Conditions: {Never: !Equals [a, b]}",
			resources: app + base("Condition: Never"),
			says:      []string{"the stack base is taken to exist"},
		},
		"an output that is missing": {
			resources: base() + ours("App", "StackSync",
				fromBucket+"StackName: app, ParametersFrom: {Vpc: {Stack: base, Output: Vpc}}", "DependsOn: Base"),
			flags: []string{"--synced-template", file(t, "Parameters: {Vpc: {Type: String, Default: a}}\n"+
				"Resources: {Queue: {Type: 'AWS::SQS::Queue'}}")},
			code: exitFailed,
			says: []string{stalled + "names the output Vpc of the stack base"},
		},
		"a role that trusts the wrong service": {
			resources: ours("Role", "IamRole", trustsEC2+"RoleName: run") +
				ours("Type", "RegisterType", queueType+"ExecutionRoleArn: !GetAtt Role.Arn"),
			code: exitFailed,
			says: []string{"CREATE_FAILED .*Internal Failure.*role/run .*trust resources.cloudformation.amazonaws.com"},
		},
		"a policy that a retained role still has": {
			resources: ours("Policy", "IamManagedPolicy", "ManagedPolicyName: p, PolicyDocument: {Version: '2012-10-17', "+
				"Statement: {Effect: Allow, Action: 'sqs:*', Resource: '*'}}") +
				ours("Role", "IamRole", trustsEC2+"RoleName: r, ManagedPolicyArns: [!GetAtt Policy.Arn]", "DeletionPolicy: Retain"),
			code:        exitFailed,
			says:        []string{"Policy +DELETE_FAILED .*in use by the role r"},
			deleteFails: true,
		},
		"one stand-in role serves two purposes": {
			resources: ours("Sync", "StackSync", fromBucket+"StackName: app") +
				ours("Type", "RegisterType", queueType+"ExecutionRoleArn: '"+ownIAM+"role/deploy'"),
			says: []string{"Sync +CREATE_COMPLETE", "Type +CREATE_COMPLETE"},
		},
		"no stand-in for the template's own role": {
			resources: ours("Attach", "IamPolicyAttachments", "RoleName: r, ManagedPolicyArns: ['"+ownIAM+"policy/p']") +
				ours("Role", "IamRole", trustsEC2+"RoleName: r"),
			says: []string{"Attach names what Role makes", "Attach +CREATE_COMPLETE"},
		},
	})
}

func TestProviderParametersConfineARehearsal(t *testing.T) {
	role := ours("Role", "IamRole", trustsEC2+"RoleName: shop-web")
	team := ours("Team", "AwsAuthMapping", "ClusterName: live, Mappings: [{Arn: '"+ownIAM+"role/dev', Groups: [a]}]")
	viaRole := strings.Replace(team, "Mappings:", "AssumeRoleArn: '"+otherIAM+"role/eks', Mappings:", 1)
	const secret = "arn:aws:secretsmanager:us-east-1:111122223333:secret:git"
	sync := ours("Sync", "StackSync", "StackName: app, ServiceRoleArn: '"+ownIAM+"role/deploy', "+
		"Source: {Git: {Url: 'https://git.example.com/a/b', Branch: main, SecretArn: '"+secret+"'}}")
	with := func(resources string, code int, says string, parameters ...string) rehearsalCase {
		c := rehearsalCase{resources: resources, code: code, says: []string{says}}
		for _, parameter := range parameters {
			c.flags = append(c.flags, "--provider-parameter", parameter)
		}
		return c
	}
	const denied = "not authorized to perform: "
	rehearseEach(t, map[string]rehearsalCase{
		"inside the prefixes":  with(role, exitOK, "Role +CREATE_COMPLETE", "RoleNamePrefixes=bank-, shop-"),
		"outside the prefixes": with(role, exitFailed, denied+"iam:", "RoleNamePrefixes=bank-"),
		"another Prefix":       with(role, exitFailed, "ops-iam-us-east-1.*"+denied, "Prefix=ops", "RoleNamePrefixes=bank-"),
		"a boundary":           with(role, exitOK, "policy/limit", "PermissionsBoundaryName=limit"),
		"no such function":     with(role, exitFailed, "its EnableIam is false", "EnableIam=false"),
		"an allowed cluster":   with(team, exitOK, "Team +CREATE_COMPLETE", "AllowedClusters=li*", "Prefix=ops"),
		"another cluster":      with(team, exitFailed, denied+"eks:", "AllowedClusters=trial"),
		"a role not to assume": with(viaRole, exitFailed, denied+"sts:AssumeRole", "AllowedClusters=*"),
		"a role to assume":     with(viaRole, exitOK, "Team +CREATE_COMPLETE", "AssumableRoleArns="+otherIAM+"role/*"),
		"a list's default":     with(sync, exitFailed, "iam:PassRole", "SourceSecretArns="+secret),
		"another secret":       with(sync, exitFailed, "not among the provider's SourceSecretArns", "PassableRoleArns=*"),
		"both lists":           with(sync, exitOK, "Sync +CREATE_COMPLETE", "PassableRoleArns=*", "SourceSecretArns="+secret),

		"an unknown name":  with(role, exitError, "did you mean AllowedClusters", "AllowedCluster=a"),
		"no value":         with(role, exitError, "NAME=VALUE", "Prefix"),
		"not a choice":     with(role, exitError, "not one of true, false", "EnableIam=yes"),
		"not the pattern":  with(role, exitError, "no wildcard", "RoleNamePrefixes=shop-*"),
		"out of range":     with(role, exitError, "from 1 to 100", "SyncConcurrency=0"),
		"not an ARN":       with(role, exitError, "not an ARN", "PassableRoleArns=deploy"),
		"a stray comma":    with(role, exitError, "stray comma", "RoleNamePrefixes=shop-,"),
		"subnets, no more": with(role, exitError, "needs VpcSecurityGroupIds", "VpcSubnetIds=subnet-1"),
	})
}
