package compat

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// histories are the requests that the release was sent, by the name of the sample
// that they left. Like the samples, they never change.
var histories = map[string]func(*account){
	"role":                  createRole,
	"role-rename":           renameRole,
	"role-adoption":         interruptAdoption,
	"role-eviction":         interruptEviction,
	"role-leaving":          interruptDelete,
	"policy":                createPolicy,
	"policy-rename":         renamePolicy,
	"attachments":           attachPolicies,
	"registry":              registerVersions,
	"aws-auth":              mapRows,
	"migration":             migrateTwice,
	"migration-interrupted": interruptMigration,
	"migration-closing":     interruptSwitch,
	"entries":               mapEntries,
	"sync":                  syncStack,
	"sync-failure":          failSync,
	"sync-interrupted":      interruptSync,
	"sync-eviction":         adoptSync,
	"sync-sources":          suspendSources,
}

const deployer = `
RoleName: deployer
Path: /ci/
Description: Deploys <all> & "sundry" café
MaxSessionDuration: 7200
PermissionsBoundary: A:policy/boundary
ManagedPolicyArns: [A:policy/read, A:policy/audit]
Tags: [{Key: team, Value: payments}, {Key: cost centre, Value: ""}]
AssumeRolePolicyDocument:
  Version: 2012-10-17
  Statement:
    - {Sid: Build, Effect: Allow, Action: sts:AssumeRole, Principal: {Service: codebuild.amazonaws.com}}
    - Effect: Allow
      Action: [sts:TagSession, sts:AssumeRole]
      Principal: {AWS: "444455556666"}
      Condition: {StringEquals: {sts:ExternalId: [b, a]}, Bool: {aws:MultiFactorAuthPresent: true}}
PolicyDocument:
  Version: 2012-10-17
  Id: deploy
  Statement:
    - {Effect: Allow, Action: [s3:PutObject, S3:getobject], Resource: "arn:aws:s3:::artifacts/*"}
    - {Effect: Deny, NotAction: "s3:*", NotResource: ["arn:aws:s3:::artifacts/*"]}
`

// otherDeployer differs from deployer in every property that can change.
const otherDeployer = `
RoleName: deployer
Path: /ci/
Description: Another
PermissionsBoundary: A:policy/read
ManagedPolicyArns: [A:policy/write]
Tags: [{Key: team, Value: orders}, {Key: tier, Value: gold}]
AssumeRolePolicyDocument:
  Version: 2012-10-17
  Statement: {Effect: Allow, Action: sts:AssumeRole, Principal: {Service: ec2.amazonaws.com}}
PolicyDocument: ` + scenario.AnyPolicy + "\n"

const adopt = "\nAdopt: true\n"

func (a *account) putPolicies() {
	for _, name := range []string{"boundary", "read", "audit", "write"} {
		a.PutPolicy(name, scenario.AnyPolicy)
	}
}

func createRole(a *account) {
	a.putPolicies()
	a.declare(roleType, "app/Role").create(deployer).Succeeds()
}

// renameRole stops between the new resource's Create and the old one's Delete.
func renameRole(a *account) {
	createRole(a)
	a.declare(roleType, "app/Renamed").create(otherDeployer).Succeeds()
}

// interruptAdoption changes a role that Stackhand did not make, and fails at the last step.
func interruptAdoption(a *account) {
	a.putPolicies()
	a.PutRole("/ci/", "deployer", scenario.Trusting("glue.amazonaws.com"))
	attachment := &iam.AttachRolePolicyInput{RoleName: new("deployer"), PolicyArn: new(iamPrefix + "policy/read")}
	scenario.Must(a.IAM.AttachRolePolicy(a.T.Context(), attachment))
	a.refusing([]string{"ssm:DeleteParameter"}, func() {
		a.declare(roleType, "app/Role").create(deployer + adopt).Fails()
	})
}

// interruptEviction changes another stack's role, and fails before that stack is evicted.
func interruptEviction(a *account) {
	createRole(a)
	wider := strings.Replace(deployer, "codebuild", "ec2", 1)
	a.refusing([]string{"iam:UntagRole"}, func() {
		a.declare(roleType, "rival/Role").create(wider + adopt).Fails()
	})
}

// interruptDelete cuts the owner off from IAM once it has said that it is leaving.
func interruptDelete(a *account) {
	createRole(a)
	a.cutOffAfter("iam:TagRole", func() { a.at("app/Role").delete().Fails() })
}

const artifacts = `
ManagedPolicyName: artifacts
Path: /ci/
Description: Reads artifacts
Tags: [{Key: team, Value: payments}]
PolicyDocument:
  Version: 2012-10-17
  Statement:
    - Sid: Read
      Effect: Allow
      Action: s3:GetObject
      Resource: ["arn:aws:s3:::b/*", "arn:aws:s3:::a/${aws:username}/*"]
      Condition: {NumericLessThan: {s3:max-keys: 10}}
`

func createPolicy(a *account) {
	a.declare(policyType, "app/Policy").create(artifacts).Succeeds()
}

func renamePolicy(a *account) {
	createPolicy(a)
	wider := strings.NewReplacer("s3:GetObject", "s3:*", "payments", "orders").Replace(artifacts)
	a.declare(policyType, "app/Renamed").create(wider).Succeeds()
}

// attachPolicies lists a policy that was there before, one that two resources list, and one of its own.
func attachPolicies(a *account) {
	a.putPolicies()
	a.PutRole("/", "nodes", scenario.Trusting("ec2.amazonaws.com"))
	a.PutPolicy("before", scenario.AnyPolicy, "nodes")
	a.PutPolicy("kept", scenario.AnyPolicy, "nodes")
	a.declare(attachmentsType, "app/Policies").create(`
RoleName: nodes
ManagedPolicyArns: [A:policy/before, A:policy/read, A:policy/audit]
Exclusive: true
KeepPolicyArns: [A:policy/kept]
`).Succeeds()
	a.declare(attachmentsType, "other/Policies").create("{RoleName: nodes, ManagedPolicyArns: [A:policy/read]}").Succeeds()
}

// userType declares a version whose package and policy both name it.
func (a *account) userType(version string) string {
	a.PutObject("packages/user-"+version+".zip", nil)
	return strings.ReplaceAll(`
TypeName: Acme::Db::User
Version: VERSION
SchemaHandlerPackage: s3://packages/user-VERSION.zip
Configuration: '{"Retries": 3}'
IamPolicy:
  Version: 2012-10-17
  Statement: [{Sid: Read, Effect: Allow, Action: s3:GetObject, Resource: "arn:aws:s3:::for-VERSION/*"}]
`, "VERSION", version)
}

// registerVersions ends with a downgrade to a pre-release, so that every field of the stamp is set.
func registerVersions(a *account) {
	r := a.declare(registryType, "types/User")
	r.create(a.userType("1.0.0")).Succeeds()
	r.update(a.userType("3.0.0")).Succeeds()
	r.update(a.userType("2.1.0-rc.1") + "AllowDowngrade: true").Succeeds()
}

const (
	inCluster   = "ClusterName: prod\n"
	toMixedMode = inCluster + "Approve: true\n"
	toAPIMode   = toMixedMode + "TargetAuthenticationMode: API\n"
	ssoRole     = "A:role/AWSReservedSSO_Admin_0123456789abcdef"
)

const team = inCluster + `
Accounts: ["444455556666"]
Mappings:
  - {Arn: A:role/teams/dev, Username: "dev:{{SessionName}}", Groups: [view, edit]}
  - {Arn: A:user/pat}
  - {Arn: A:role/node, Type: EC2_LINUX}
  - {PermissionSetName: Admin, Groups: [system:masters]}
  - {Arn: A:role/found, Username: found, Groups: [view]}
`

const (
	adopted  = "\n  - {Arn: A:role/adopted, Username: ours, Groups: [edit]}"
	released = "\n  - {Arn: A:role/released, Username: ours, Groups: [edit]}"
)

// adoptAndRelease adopts two principals, and then gives one back by an Update.
func (a *account) adoptAndRelease() {
	r := a.declare(mappingType, "ops/Access")
	r.create(inCluster + "Mappings:" + adopted + released + adopt).Succeeds()
	r.update(inCluster + "Mappings:" + adopted).Succeeds()
}

func mapRows(a *account) {
	a.cluster = a.Cluster()
	a.cluster.Principals("A:role/teams/dev", "A:user/pat", "A:role/node", ssoRole)
	a.cluster.Principals("A:role/found", "A:role/adopted", "A:role/released")
	a.cluster.AddRole("A:role/found", "found", "view")
	a.cluster.AddRole("A:role/adopted", "hidden", "view")
	a.cluster.AddRole("A:role/adopted", "theirs", "view")
	a.cluster.AddRole("A:role/released", "theirs", "view")
	a.cluster.Replace(`"theirs"`, `"theirs" # by hand`)
	r := a.declare(mappingType, "app/Team")
	r.create(strings.Replace(team, "[view, edit]", "[view]", 1)).Succeeds()
	r.update(team).Succeeds()
	a.adoptAndRelease()
}

func (a *account) addRow(role, username string, groups ...string) {
	a.cluster.Principals(role)
	a.cluster.AddRole(role, username, groups...)
}

// approve carries out the plan that the release or today's code makes of the rows.
func (a *account) approve(r *resource) {
	hash := r.update(inCluster).Succeeds().Data["PlanHash"]
	r.update(toMixedMode + "ApprovedPlanHash: '" + hash + "'").Succeeds()
}

// migrateTwice carries out two approved plans, and then maps a principal that has someone else's entry.
func migrateTwice(a *account) {
	a.cluster = a.Cluster()
	a.addRow("A:role/admin", "admin", "system:masters")
	a.cluster.Principals("A:role/dev", "A:role/overridden")
	dev := inCluster + "Mappings: {Arn: A:role/dev, Username: dev, Groups: [view]}"
	a.declare(mappingType, "app/Team").create(dev).Succeeds()
	r := a.declare(migrationType, "cluster/Migration")
	r.create(inCluster).Succeeds()
	a.approve(r)
	a.addRow("A:role/late", "late", "view")
	a.approve(r)
	a.cluster.PutEntry("A:role/overridden", "same", "view")
	same := inCluster + "Mappings: {Arn: A:role/overridden, Username: same, Groups: [view]}"
	a.declare(mappingType, "ops/Access").create(same).Succeeds()
}

// interruptMigration leaves an administrator's entry without its access policy.
func interruptMigration(a *account) {
	a.cluster = a.Cluster()
	a.addRow("A:role/admin", "admin", "system:masters")
	a.refusing([]string{"eks:AssociateAccessPolicy", "eks:DeleteAccessEntry"}, func() {
		a.declare(migrationType, "cluster/Migration").create(toMixedMode).Fails()
	})
}

// interruptSwitch fails just before the switch to API mode.
func interruptSwitch(a *account) {
	a.cluster = a.Cluster()
	a.addRow("A:role/admin", "admin", "system:masters")
	r := a.declare(migrationType, "cluster/Migration")
	r.create(toMixedMode).Succeeds()
	a.cutOffAt("eks:UpdateClusterConfig", func() { r.update(toAPIMode).Fails() })
}

// mapEntries migrates two mappings to API mode, one by an override, and then adopts entries.
func mapEntries(a *account) {
	a.cluster = a.Cluster()
	a.cluster.Principals("A:role/dev", "A:role/legacy", "A:role/admin", "A:role/adopted", "A:role/released")
	a.declare(mappingType, "app/Team").create(inCluster + `
Mappings:
  - {Arn: A:role/dev, Username: dev, Groups: [view]}
  - {Arn: A:role/legacy, Username: legacy, Groups: [system:legacy]}
`).Succeeds()
	override := "Overrides: [{Arn: A:role/legacy, Groups: [legacy]}]"
	a.declare(migrationType, "cluster/Migration").create(toAPIMode + override).Succeeds()

	// This mapping is too long for one tag.
	groups := strings.Repeat("a", 60) + ", " + strings.Repeat("b", 60)
	admin := a.declare(mappingType, "app/Admin")
	admin.create(inCluster + "Mappings: {Arn: A:role/admin, Groups: [view]}").Succeeds()
	admin.update(inCluster + "Mappings: {Arn: A:role/admin, Groups: [system:masters, " + groups + "]}").Succeeds()
	a.cluster.PutEntry("A:role/adopted", "theirs", "view")
	a.cluster.PutEntry("A:role/released", "theirs", "view")
	a.adoptAndRelease()
}

const queueTemplate = `Parameters: {Delay: {Type: String}}
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: !Ref Delay}}
Outputs: {Delay: {Value: !Ref Delay}}
`

func (a *account) syncedQueue(delay string) string {
	return a.sync.FromS3("queue", `
TemplatePath: template.yaml
Parameters: {Delay: `+delay+`}
Tags: {team: payments}
Capabilities: [CAPABILITY_NAMED_IAM, CAPABILITY_IAM]
Outputs: [Delay]
Interval: 10m
RetryInterval: 5m
WaitForStacks: [network]
RandomStr: first
DestroyStackOnDeletion: true
`)
}

func syncStack(a *account) {
	a.sync = a.Sync()
	a.PutStack(scenario.Region, "network", "CREATE_COMPLETE")
	a.sync.Publish("queue", queueTemplate)
	r := a.declare(syncType, "app/Sync")
	r.create(a.syncedQueue("one")).Succeeds()
	r.update(a.syncedQueue("two")).Succeeds()
}

// failSync publishes a revision that would remove the queue, while the topic takes no message.
func failSync(a *account) {
	syncStack(a)
	a.sync.Publish("queue", strings.Replace(queueTemplate, "Queue:", "Other:", 1))
	a.refusing([]string{"sns:Publish"}, func() { a.sync.Now("queue") })
}

// interruptSync is cut off with a change set open and the stack held.
func interruptSync(a *account) {
	syncStack(a)
	a.cutOffAt("cloudformation:ExecuteChangeSet", func() { a.at("app/Sync").update(a.syncedQueue("three")).Fails() })
}

func adoptSync(a *account) {
	syncStack(a)
	a.declare(syncType, "rival/Sync").create(a.syncedQueue("three") + adopt).Succeeds()
}

// suspendSources stores every kind of Git and OCI source. A suspended sync does not reach its source.
func suspendSources(a *account) {
	a.sync = a.Sync()
	secret := "SecretArn: '" + a.ARN("secretsmanager", scenario.Region, "secret:source-AbCdEf") + "'"
	git := "Git: {Url: 'https://git.invalid/stacks.git', "
	oci := "Oci: {Url: 'oci://registry.invalid/stacks', "
	for _, source := range []struct{ name, spec string }{
		{name: "GitBranch", spec: git + "Branch: main, " + secret},
		{name: "GitTag", spec: git + "Tag: v1"},
		{name: "GitSemver", spec: git + "Semver: '>=1.2.0 <2.0.0'"},
		{name: "GitCommit", spec: git + "Commit: " + strings.Repeat("ab", 20)},
		{name: "OciTag", spec: oci + "Tag: stable, " + secret},
		{name: "OciSemver", spec: oci + "Semver: 1.x"},
		{name: "OciDigest", spec: oci + "Digest: 'sha256:" + strings.Repeat("cd", 32) + "'"},
	} {
		properties := a.sync.From(source.name, "{"+source.spec+"}}", "Suspend: true\nAllowDestructiveChanges: true\n")
		r := a.declare(syncType, "app/"+source.name)
		r.create(properties).Succeeds()
		r.update(properties + "TemplatePath: stacks/app.yaml").Succeeds()
	}
}
