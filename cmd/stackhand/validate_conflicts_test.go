package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

const conflictsHead = `Parameters: {Cluster: {Type: String}, Stage: {Type: String, Default: live}}
Conditions: {Live: !Equals [!Ref Stage, live], Test: !Not [Condition: Live], Named: !Not [!Equals [!Ref Cluster, ""]]}
Resources:
`

func policyLine(logicalID, actions string) string {
	return resourceLine(logicalID, "Custom::IamManagedPolicy", iamImport,
		`ManagedPolicyName: read, PolicyDocument: {Statement: {Effect: Allow, Resource: "*", Action: `+actions+"}}")
}

func typeLine(logicalID, properties string) string {
	return resourceLine(logicalID, "Custom::RegisterType", "!ImportValue stackhand-registry",
		`TypeName: Acme::Web::Site::MODULE, Kind: MODULE, SchemaHandlerPackage: "s3://acme/site.zip", `+properties)
}

func TestValidateNamesBothResourcesOfAConflict(t *testing.T) {
	const otherSpelling = `Arn: "arn:aws:iam::444455556666:role/ci/Builder"`
	for want, resources := range map[string]string{
		"in the cluster live differently, in Groups": mappingLine("One", "live", builderARN+", Groups: [a]") +
			mappingLine("Two", "live", otherSpelling+", Groups: [b]"),
		`in the cluster {"Ref":"Cluster"}`: mappingLine("One", "!Ref Cluster", "Arn: !ImportValue ci, Groups: [a]") +
			mappingLine("Two", "!Ref Cluster", "Arn: !ImportValue ci, Groups: [b]"),
		"the permission set Dev": mappingLine("One", "live", "PermissionSetName: Dev, Groups: [a]") +
			mappingLine("Two", "live", "PermissionSetName: Dev, Groups: [b]"),
		"the role JOB differently, in Path": roleLine("One", "RoleName: job, Description: !ImportValue x") +
			roleLine("Two", "RoleName: JOB, Path: /ci/"),
		"the policy read differently, in PolicyDocument": policyLine("One", "s3:Get*") + policyLine("Two", "s3:*"),
		"MODULE differently, in Version": typeLine("One", "Version: 1.0.0") +
			typeLine("Two", "Version: 2.0.0"),
		"the synced stack net differently, in Interval": syncLine("One", "Interval: 5m") + syncLine("Two", "Interval: 9m"),
	} {
		t.Run(want, func(t *testing.T) {
			assertOneFinding(t, findingsIn(t, exitFailed, conflictsHead+resources), "5 error", "One (line 4) and Two", want)
		})
	}
}

func TestValidateSeesNoConflict(t *testing.T) {
	for why, resources := range map[string]string{
		"one access in two spellings": mappingLine("One", "live", builderARN+", Groups: [a, b]") +
			mappingLine("Two", "live", builderARN+", Groups: [b, a]"),
		"two clusters": mappingLine("One", "live", builderARN+", Groups: [a]") +
			mappingLine("Two", "test", builderARN+", Groups: [b]"),
		"two unknown names": roleLine("One", "RoleName: !Base64 a, Path: /a/") + roleLine("Two", "RoleName: !Base64 b"),
		"an unknown value":  roleLine("One", "RoleName: a, Description: !ImportValue x") + roleLine("Two", "RoleName: a"),
		"a default":         roleLine("One", "RoleName: a, Path: /, Adopt: true") + roleLine("Two", "RoleName: a"),
		"one policy":        policyLine("One", "[s3:Get*]") + policyLine("Two", "s3:Get*"),
		"one type":          typeLine("One", "Version: 1.0.0") + typeLine("Two", "Version: 1.0.0, AllowDowngrade: true"),
		"one sync":          syncLine("One", "Interval: 60m") + syncLine("Two", "Interval: 1h"),
		"conditions": underCondition("Live", roleLine("One", "RoleName: a, Path: /a/")) +
			underCondition("Test", roleLine("Two", "RoleName: a")),
	} {
		t.Run(why, func(t *testing.T) { assert.Empty(t, findingsIn(t, exitOK, conflictsHead+resources)) })
	}
}

func TestAConflictThatAConditionMayPreventIsAWarning(t *testing.T) {
	for condition, turnOn := range map[string]string{"Test": "Stage=test", "Named": "Cluster=live"} {
		source := conflictsHead + roleLine("One", "RoleName: a, Path: /a/") +
			underCondition(condition, roleLine("Two", "RoleName: a"))
		assertOneFinding(t, findingsIn(t, exitOK, source), "5 warning", "condition")
		assertOneFinding(t, findingsIn(t, exitFailed, source, "-p", turnOn), "5 error")
	}
}

func TestTheAccountDecidesWhetherTwoPrincipalsAreOne(t *testing.T) {
	source := "Resources:\n" + mappingLine("One", "live", builderARN+", Groups: [a]") +
		mappingLine("Two", "live", `Arn: !Sub "arn:aws:iam::${AWS::AccountId}:role/builder", Groups: [b]`)
	assert.Empty(t, findingsIn(t, exitOK, source))
	assertOneFinding(t, findingsIn(t, exitFailed, source, "--account", "444455556666"), "One (line 2) and Two")
}

func TestTwoUnknownPrincipalsOfOneResourceMayDiffer(t *testing.T) {
	const principal = `Arn: !Sub ["arn:aws:iam::444455556666:role/${Name}", {Name: !Base64 %s}]`
	items := fmt.Sprintf(principal+", Groups: [a]}, {"+principal+", Groups: [b]", "one", "two")
	assert.Empty(t, findingsIn(t, exitOK, "Resources:\n"+mappingLine("Team", "live", items)))
}
