package rehearse_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

const (
	syncOfApp = `Resources:
  App:
    Type: Custom::StackSync
    Properties:
      ServiceToken: !ImportValue stackhand-stacksync
      StackName: app
      ServiceRoleArn: arn:aws:iam::111122223333:role/cfn
      Source: {Git: {Url: "https://git.example.com/a/b.git", Branch: main}}
`
	fileAndOutputs = `      ParametersPath: parameters/prod.json
      ParametersFrom: {Vpc: {Stack: network, Output: VpcId}, Tier: {Stack: network, Output: Tier}}
`
	syncOfNetwork = `  Network:
    Type: Custom::StackSync
    Properties:
      ServiceToken: !ImportValue stackhand-stacksync
      StackName: network
      ServiceRoleArn: arn:aws:iam::111122223333:role/cfn
      Source: {Git: {Url: "https://git.example.com/a/b.git", Branch: main}}
      TemplatePath: network.yaml
`
)

type unobserved struct{}

func (unobserved) Begin(string)              {}
func (unobserved) Event(rehearse.StackEvent) {}
func (unobserved) End(rehearse.Phase)        {}

// play rehearses a template, and returns the account as the rehearsal leaves it.
func play(t *testing.T, source string, synced []byte) (result rehearse.Rehearsal, state sandbox.State) {
	t.Helper()
	parsed, err := template.Parse([]byte(source))
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		w := rehearse.NewQuickWorld(rehearse.DefaultRegion, awsauth.File{})
		defer w.Close()
		w.SyncedTemplate = synced
		result = w.Play(t.Context(), rehearse.Script{
			StackName: "rehearsal",
			Regions:   []string{rehearse.DefaultRegion},
			Steps:     []rehearse.Step{{Template: parsed}},
		}, unobserved{})
		state = w.State()
	})
	return result, state
}

func TestAParameterFileAndAnUpstreamStackGetStandIns(t *testing.T) {
	result, state := play(t, syncOfApp+fileAndOutputs, nil)
	require.True(t, result.Succeeded, result.Phases[0].Events)
	assert.Equal(t, "VpcId=placeholder Tier=placeholder", state["stack network in us-east-1"]["outputs"])
	assert.Contains(t, result.Notes, "the output VpcId of the stack network has a placeholder value")
}

func TestAnUpstreamStackThatIsRehearsedHasTheOutputs(t *testing.T) {
	result, state := play(t, syncOfApp+fileAndOutputs+syncOfNetwork, nil)
	require.True(t, result.Succeeded, result.Phases[0].Events)
	assert.Equal(t, "StandIn", state["stack network in us-east-1"]["resources"])
}

func TestStandInValuesSuitTheSyncedTemplate(t *testing.T) {
	result, state := play(t, syncOfApp+fileAndOutputs, []byte(`Parameters:
  Vpc: {Type: String}
  Tier: {Type: String, AllowedValues: [gold]}
  Size: {Type: Number}
  Env: {Type: String, Default: dev}
Resources: {Queue: {Type: AWS::SQS::Queue}}
Outputs: {All: {Value: !Sub "${Vpc} ${Tier} ${Size} ${Env}"}}`))
	require.True(t, result.Succeeded, result.Phases[0].Events)
	assert.Equal(t, "All=placeholder gold 1 dev", state["stack app in us-east-1"]["outputs"])
}

func TestASyncedTemplateMayBeOnlyALoop(t *testing.T) {
	result, state := play(t, syncOfApp, []byte(`Transform: AWS::LanguageExtensions
Resources: {"Fn::ForEach::Queues": [Name, [Red, Blue], {"Queue${Name}": {Type: AWS::SQS::Queue}}]}`))
	require.True(t, result.Succeeded, result.Phases[0].Events)
	assert.Equal(t, "QueueRed QueueBlue", state["stack app in us-east-1"]["resources"])
}

func TestASyncedTemplateWithNothingEnabledFailsAtOnce(t *testing.T) {
	result, _ := play(t, syncOfApp, []byte(`Conditions: {Never: !Equals [a, b]}
Resources: {Queue: {Type: AWS::SQS::Queue, Condition: Never}}`))
	assert.False(t, result.Succeeded)
	assert.Equal(t, "ROLLBACK_COMPLETE", result.Phases[0].Statuses[rehearse.DefaultRegion])
	for _, event := range result.Phases[0].Events {
		assert.NotContains(t, event.Reason, "did not receive a response")
	}
}
