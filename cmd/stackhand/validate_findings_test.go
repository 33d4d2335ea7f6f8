package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	iamImport   = "!ImportValue stackhand-iam"
	lambdaTrust = "AssumeRolePolicyDocument: {Statement: {Effect: Allow, Action: sts:AssumeRole, " +
		"Principal: {Service: lambda.amazonaws.com}}}"
	builderARN = `Arn: "arn:aws:iam::444455556666:role/builder"`
)

// resourceLine is one entry of Resources, on one line.
func resourceLine(logicalID, resourceType, token, properties string) string {
	return fmt.Sprintf("  %s: {Type: %q, Properties: {ServiceToken: %s, %s}}\n",
		logicalID, resourceType, token, properties)
}

func roleLine(logicalID, properties string) string {
	return resourceLine(logicalID, "Custom::IamRole", iamImport, lambdaTrust+", "+properties)
}

func mappingLine(logicalID, cluster, item string) string {
	properties := fmt.Sprintf("ClusterName: %s, Mappings: [{%s}]", cluster, item)
	return resourceLine(logicalID, "Custom::AwsAuthMapping", "!ImportValue stackhand-eks", properties)
}

func syncLine(logicalID, properties string) string {
	return resourceLine(logicalID, "Custom::StackSync", "!ImportValue stackhand-stacksync",
		`StackName: net, ServiceRoleArn: "arn:aws:iam::444455556666:role/sync", `+
			`Source: {Git: {Url: "https://git.example.com/net.git", Branch: main}}, `+properties)
}

func underCondition(condition, line string) string {
	return strings.Replace(line, "{Type:", "{Condition: "+condition+", Type:", 1)
}

// findingsIn validates a template, checks the exit status, and gives a line for each error and warning.
func findingsIn(t *testing.T, code int, source string, flags ...string) []string {
	t.Helper()
	args := append([]string{"validate", file(t, source), "-o", "json"}, flags...)
	result := decoded[validation](t, stackhand(t, code, args...))
	require.Len(t, result.Files, 1)
	var lines []string
	for _, f := range result.Files[0].Findings {
		lines = append(lines, fmt.Sprintf("%d %s %s", f.Line, f.Severity, describeFinding(f)))
	}
	return lines
}

func assertOneFinding(t *testing.T, findings []string, parts ...string) {
	t.Helper()
	require.Len(t, findings, 1)
	for _, part := range parts {
		assert.Contains(t, findings[0], part)
	}
}

func looped(body string) string {
	return "Transform: AWS::LanguageExtensions\nResources:\n  Fn::ForEach::Stages:\n  - Stage\n  - [Test, Live]\n  -\n  " +
		body
}

func TestValidateLooksInsideLoops(t *testing.T) {
	misspelt := findingsIn(t, exitFailed, looped(roleLine(`"Job${Stage}"`, "RoleName: !Ref Stage, Pth: /")))
	assert.Equal(t, []string{
		"7 error JobTest.Pth: is not a known property; did you mean Path?",
		"7 error JobLive.Pth: is not a known property; did you mean Path?",
	}, misspelt)

	oneName := looped(roleLine(`"Job${Stage}"`, "RoleName: job, Description: !Ref Stage"))
	assertOneFinding(t, findingsIn(t, exitFailed, oneName), "JobTest", "JobLive", "in Description")
}

func TestValidateChecksTheFunctionOfAServiceToken(t *testing.T) {
	const head = "Parameters:\n  Prefix: {Type: String}\n" +
		"  Stored: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /tokens/acme-FUNCTION}\n" +
		"Conditions: {Always: !Equals [a, a]}\nResources:\n"
	for _, token := range []string{
		"!ImportValue stackhand-FUNCTION",
		"!ImportValue acme-eks-FUNCTION",
		`{"Fn::ImportValue": !Sub "${Prefix}-FUNCTION"}`,
		"!If [Always, !ImportValue acme-FUNCTION, !ImportValue acme-registry]",
		`"arn:aws:lambda:us-east-1:444455556666:function:acme-FUNCTION:live"`,
		`!Sub "arn:aws:lambda:${AWS::Region}:${AWS::AccountId}:function:${Prefix}-FUNCTION"`,
		"!Ref Stored",
		`"{{resolve:ssm:/acme/FUNCTION:3}}"`,
		`!Sub "{{resolve:ssm:/stackhand/${Prefix}/FUNCTION-token}}"`,
	} {
		t.Run(token, func(t *testing.T) {
			source := head + resourceLine("Job", "Custom::IamRole", token, "RoleName: job, "+lambdaTrust)
			assert.Empty(t, findingsIn(t, exitOK, strings.ReplaceAll(source, "FUNCTION", "iam")))
			wrong := findingsIn(t, exitFailed, strings.ReplaceAll(source, "FUNCTION", "eks"))
			assertOneFinding(t, wrong, "6 error Job.ServiceToken", "leads to the eks function", "-iam")
		})
	}
}

func TestValidateLeavesATopicAsAServiceTokenAlone(t *testing.T) {
	const topic = `"arn:aws:sns:us-east-1:444455556666:requests-eks"`
	source := "Resources:\n" + resourceLine("Job", "Custom::IamRole", topic, "RoleName: job, "+lambdaTrust)
	assert.Empty(t, findingsIn(t, exitOK, source))
}

func TestValidateFindsOurTokenOnAnotherType(t *testing.T) {
	const generic = "AWS::CloudFormation::CustomResource"
	const acme = "!ImportValue acme-iam"
	others := "Resources:\n" + resourceLine("Key", "Custom::AccessKey", acme, "Owner: ann")
	assert.Empty(t, findingsIn(t, exitOK, others), "nothing says that acme-iam is Stackhand's")

	for _, source := range []string{
		"Resources:\n" + resourceLine("Key", generic, iamImport, "Owner: ann"),
		"Resources:\n" + resourceLine("Key", generic, acme, "RoleName: job, "+lambdaTrust),
		others + resourceLine("Job", "Custom::IamRole", acme, "RoleName: job, "+lambdaTrust),
	} {
		assertOneFinding(t, findingsIn(t, exitFailed, source), "2 error Key", "it serves Custom::IamRole")
	}
	misspelt := "Resources:\n" + resourceLine("Job", "Custom::IAMRole", acme, "RoleName: job")
	assertOneFinding(t, findingsIn(t, exitFailed, misspelt), "did you mean IamRole?")
}

func TestValidateChecksAttributes(t *testing.T) {
	head := "Resources:\n" + roleLine("Job", "RoleName: job") + syncLine("Net", "Outputs: [VpcId]")
	output := func(value string) string { return head + "Outputs:\n  X: {Value: " + value + "}\n" }
	for _, value := range []string{
		"!GetAtt Job.Arn", "!GetAtt Net.Outputs.VpcId", `!Sub "${Job} ${!Job.Name}"`,
		`!Sub ["${Job.Name}", {Job.Name: x}]`,
	} {
		assert.Empty(t, findingsIn(t, exitOK, output(value)), value)
	}
	for value, want := range map[string]string{
		"!GetAtt Job.arn":            "did you mean Arn?",
		"!GetAtt [Job, RoleID]":      "did you mean RoleId?",
		`!Sub "${Job.Name}"`:         `has no attribute "Name"`,
		"!GetAtt Net.Outputs.Subnet": `list "Subnet" in its Outputs property`,
	} {
		assertOneFinding(t, findingsIn(t, exitFailed, output(value)), "5 error Outputs.X.Value", want)
	}
	inOthers := head + resourceLine("Other", "Custom::Other", "x", "Role: !GetAtt Job.Id")
	assertOneFinding(t, findingsIn(t, exitFailed, inOthers), "4 error Other.Role")

	unlisted := strings.Replace(output("!GetAtt Net.Outputs.Subnet"), "[VpcId]", "[!ImportValue wanted]", 1)
	assert.Empty(t, findingsIn(t, exitOK, unlisted))
}

func TestValidateChecksAllowedValues(t *testing.T) {
	source := `Parameters:
  Stage: {Type: String, Default: test, AllowedValues: [test, live]}
  Zones: {Type: CommaDelimitedList, Default: "a, b", AllowedValues: [a, b]}
  Debug: {Type: String, Default: True, AllowedValues: ["true", "false"]}
  Pin: {Type: String, NoEcho: true, AllowedValues: [one, two]}
Resources:
` + roleLine("Job", "RoleName: job")
	assert.Empty(t, findingsIn(t, exitOK, source))
	assertOneFinding(t, findingsIn(t, exitFailed, source, "-p", "Stage=Live"), "2 error Parameters.Stage", "live?")
	assertOneFinding(t, findingsIn(t, exitFailed, source, "-p", "Zones=a,c"), `"c" is not among`)
	assert.Equal(t, []string{"5 error Parameters.Pin: its value is not among its AllowedValues"},
		findingsIn(t, exitFailed, source, "-p", "Pin=three"))

	wrongDefault := strings.Replace(source, "Default: test", "Default: qa", 1)
	assertOneFinding(t, findingsIn(t, exitFailed, wrongDefault), `"qa" is not among`)
	assert.Empty(t, findingsIn(t, exitOK, wrongDefault, "-p", "Stage=live"))
}

func TestValidateReportsRepeatedAndMergeKeys(t *testing.T) {
	job := "Resources:\n" + roleLine("Job", "RoleName: job")
	elsewhere := job + "  Queue: {Type: AWS::SQS::Queue, Properties: {DelaySeconds: 1, DelaySeconds: 2}}\n"
	assertOneFinding(t, findingsIn(t, exitOK, elsewhere), "3 warning", `"DelaySeconds" is given twice`)
	merged := "Resources:\n" + roleLine("Job", "<<: {RoleName: job}")
	assertOneFinding(t, findingsIn(t, exitOK, merged), "2 warning", "merge keys")

	for _, source := range []string{
		"Resources:\n" + roleLine("Job", "RoleName: job, Tags: {a: b, a: c}"),
		job + roleLine("Job", "RoleName: other"),
		looped(roleLine(`"Job${Stage}"`, "RoleName: job, RoleName: !Ref Stage")),
	} {
		assertOneFinding(t, findingsIn(t, exitFailed, source), "error Job", "is given twice")
	}
}

func TestValidateNotesWhatIsUnknown(t *testing.T) {
	source := "Resources:\n" + mappingLine("Team", "!ImportValue cluster", builderARN+", Groups: [ci]")
	path := file(t, source)
	assert.Equal(t, path+":2: note: Team: the import cluster is unknown here, so what depends on it is not checked\n"+
		path+": 1 Stackhand resource, valid\n", stackhand(t, exitOK, "validate", path))
	assert.NotContains(t, stackhand(t, exitOK, "validate", path, "--import", "cluster=live"), "note")
	assertOneFinding(t, findingsIn(t, exitFailed, source, "--import", "cluster=a b"), "Team.ClusterName")

	const function = "stackhand-eks=arn:aws:lambda:us-east-1:444455556666:function:acme-iam"
	assertOneFinding(t, findingsIn(t, exitFailed, source, "--import", function), "served by acme-eks")
	assert.Contains(t, stackhand(t, exitError, "validate", path, "--import", "cluster"), "NAME=VALUE")
	assert.Contains(t, stackhand(t, exitError, "validate", path, "--account", "44"), "12-digit")
}

func TestValidateAcceptsWhatOnlyAWSResolves(t *testing.T) {
	const include = `"Fn::Transform": {Name: AWS::Include, Parameters: {Location: "s3://parts/job.yaml"}}`
	for source, note := range map[string]string{
		"Resources:\n" + mappingLine("Team", "live", `Arn: "{{resolve:ssm:/ci/arn}}", Groups: [ci]`): "dynamic reference",
		"Resources:\n" + resourceLine("Job", "Custom::IamRole", iamImport, include):                  "Fn::Transform",
	} {
		assert.Regexp(t, "note: .*"+note, stackhand(t, exitOK, "validate", file(t, source)))
	}
	generated := "Transform: AWS::Serverless-2016-10-31\nResources:\n  Worker: {Type: AWS::Serverless::Function}\n" +
		"  Queue: {Type: AWS::SQS::Queue, DependsOn: WorkerRole}\n"
	assert.Empty(t, findingsIn(t, exitOK, generated))
}

func TestAResourceOfOursIsNeverLostInSilence(t *testing.T) {
	const topic = "  Role: {Type: AWS::SNS::Topic}\n"
	role := roleLine("Role", "RoleName: deployer")
	for source, message := range map[string]string{
		"Resources:\n" + role + topic:                                "and with it a Custom::IamRole",
		"Resources:\n" + role + "Resources:\n" + topic:               "and with it a Custom::IamRole",
		"Resources:\n" + topic + "Outputs:\n" + role:                 "not directly under Resources",
		"Resources:\n  Topic:\n    Type: AWS::SNS::Topic\n  " + role: "not directly under Resources",
	} {
		assertOneFinding(t, findingsIn(t, exitFailed, source), "error", message)
	}
}

func TestTwoUnknownNamesAreRehearsedAsTwoThings(t *testing.T) {
	source := "Transform: AWS::Serverless-2016-10-31\nResources:\n" +
		roleLine("First", "RoleName: !Ref FirstFunctionRole, Description: one") +
		roleLine("Second", "RoleName: !Ref SecondFunctionRole, Description: two")
	assert.Equal(t, 2, strings.Count(stackhand(t, exitOK, "rehearse", file(t, source)), "+ role placeholder"))
}
