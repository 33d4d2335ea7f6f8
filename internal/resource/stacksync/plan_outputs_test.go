package stacksync

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/props"
)

// downstream is the first declaration, with a parameter from the stack base.
func downstream() Declaration {
	d := first
	d.WaitFor = []string{"base"}
	d.ParametersFrom = map[string]StackOutput{"Vpc": {Stack: "base", Output: "VpcId"}}
	return d
}

// afterBase has the stack in step with base, which follows the same reference and gives vpc-1. Then it makes changes.
func afterBase(changes ...func(*facts)) func(*facts) {
	return func(f *facts) {
		f.OtherStates["base"].Value = f.State.clone()
		f.OtherStacks["base"] = stackIn("stack/base/1", "CREATE_COMPLETE")
		f.OtherStacks["base"].Value.Outputs = map[string]string{"VpcId": "vpc-1"}
		f.State.Owners = []Owner{accepted(self, downstream())}
		f.State.Owners[0].WaitFor = []string{"base"}
		f.State.Applied = attemptAt("r1", downstream())
		f.State.Applied.OutputsDigest = outputValues{"Vpc": "vpc-1"}.digest()
		for _, change := range changes {
			change(f)
		}
	}
}

func newOutput(f *facts)     { f.OtherStacks["base"].Value.Outputs["VpcId"] = "vpc-2" }
func renamedOutput(f *facts) { f.OtherStacks["base"].Value.Outputs = map[string]string{"Id": "vpc-1"} }
func baseHasCommit(f *facts) { f.OtherStates["base"].Value.Applied = attemptAt("r2", first) }
func baseDeleted(f *facts)   { f.OtherStacks["base"] = stackIn("", "") }
func baseNotSynced(f *facts) { f.OtherStates["base"].Value = State{} }

func waitsBecause(why string) func(*testing.T, State) {
	return func(t *testing.T, s State) {
		t.Helper()
		assert.Contains(t, s.Waiting, why)
	}
}

func TestPlanOfATickWithParametersFrom(t *testing.T) {
	onlyRecords := steps(amendState, amendState, commitState)
	checkSyncs(t, true, map[string]planCase{
		"in step": {given: afterBase(), steps: steps(amendState, commitState)},
		"a changed output": {
			given: afterBase(newOutput),
			steps: deploys,
			shows: []string{"~ stack app, values of ParametersFrom: changed"},
		},
		"a commit that base lacks": {
			given: afterBase(newCommit), steps: onlyRecords, stores: waitsBecause("has not reached the same revision"),
		},
		"an output of a commit that this sync has not seen": {
			given:  afterBase(baseHasCommit, newOutput),
			steps:  onlyRecords,
			stores: waitsBecause("has not reached the same revision"),
		},
		"a commit that base has": {given: afterBase(newCommit, baseHasCommit, newOutput), steps: deploys},
		"an output that the commit may yet bring": {
			given: afterBase(newCommit, renamedOutput), steps: onlyRecords, stores: waitsBecause("same revision"),
		},
		"a missing output": {
			given:   afterBase(renamedOutput),
			steps:   onlyRecords,
			refusal: `ParametersFrom.Vpc names the output VpcId of the stack base, which has only ["Id"]`,
		},
		"a missing stack": {
			given:   afterBase(baseDeleted, baseNotSynced),
			steps:   onlyRecords,
			refusal: "ParametersFrom.Vpc names the stack base, which does not exist",
		},
		"a missing stack that its own sync will make": {
			given: afterBase(baseDeleted), steps: onlyRecords, stores: waitsBecause("base, which does not exist"),
		},
		"a cycle": {
			given:   afterBase(newOutput, func(f *facts) { f.OtherStates["base"].Value.Owners[0].WaitFor = []string{"app"} }),
			steps:   onlyRecords,
			refusal: "ParametersFrom makes a cycle: app waits for base waits for app",
		},
	})
}

func TestOnlyAStackThatIsInStepMayGoWithoutAChangeSet(t *testing.T) {
	for name, c := range map[string]struct {
		given        func(*facts)
		byName, want bool
	}{
		"a new commit":    {given: func(*facts) {}, want: true},
		"a sync by name":  {given: func(*facts) {}, byName: true},
		"a deleted stack": {given: func(f *facts) { f.Stack = stackIn("", "") }},
		"a broken stack":  {given: func(f *facts) { f.Stack = stackIn(appID, "UPDATE_ROLLBACK_FAILED") }},
		"other inputs":    {given: func(f *facts) { f.State.Applied = attemptAt("r1", second) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := inStep()
			newCommit(&f)
			c.given(&f)
			f.Found = new(f.State.clone())
			step := planScheduled(f, syncEvent{StackName: "app", IfDue: !c.byName}).Steps[1].Action
			require.Equal(t, deployRevision, step.Kind)
			assert.Equal(t, c.want, step.SkipIfUnchanged)
		})
	}
}

func TestARollbackMayRemoveOnlyIfNoOutputHasMoved(t *testing.T) {
	for output, revertsTo := range map[string]string{"vpc-1": "r1", "vpc-2": ""} {
		f := inStep()
		afterBase()(&f)
		f.State.Owners[0].declare(second, "r1", noon)
		f.State.noteSuccess(recipient{}, *attemptAt("r1", second), true)
		f.OtherStacks["base"].Value.Outputs["VpcId"] = output
		f.Found = new(f.State.clone())

		want := Properties{StackName: "app", Declaration: downstream()}
		step := planPut(f, self, want, plan.Past{Direction: plan.Backward}).Steps[1].Action
		require.Equal(t, deployRevision, step.Kind)
		assert.Equal(t, revertsTo, step.RevertsTo)
	}
}

func decodeWith(members string) (Properties, props.Faults) {
	required := `"StackName": "app", "ServiceRoleArn": "arn:aws:iam::123456789012:role/r",
		"Source": {"S3": {"Bucket": "sources"}}`
	return props.Decode(json.RawMessage("{"+required+", "+members+"}"), decode)
}

func TestFaultsOfTheRepositoryProperties(t *testing.T) {
	const from = `"ParametersFrom": {"Vpc": {"Stack": "base", "Output": "Id"}}`
	for members, fault := range map[string]string{
		`"ParametersPath": "a/../../p.json"`:                          `ParametersPath: "a/../../p.json" leaves the source`,
		`"ParametersPath": "/p.json"`:                                 "leaves the source",
		`"ParametersPath": "env/"`:                                    "is a folder",
		`"ParametersPath": "./template.yaml"`:                         "is the template",
		from + `, "Parameters": {"Vpc": "x"}`:                         "ParametersFrom.Vpc: is in Parameters too",
		`"ParametersFrom": {"Vpc": {"Stack": "app", "Output": "Id"}}`: "ParametersFrom.Vpc: names the stack itself",
		`"ParametersFrom": {"Vpc": {"Stack": "base"}}`:                "ParametersFrom.Vpc.Output",
		`"ParametersFrom": {"a-b": {"Stack": "b", "Output": "Id"}}`:   "is not a parameter's name",
		`"AllowDestructiveChangesTo": ["AWS::RDS::*"]`:                "a resource type or a logical id",
		`"AllowDestructiveChangesTo": true`:                           "true is for AllowDestructiveChanges",
	} {
		_, faults := decodeWith(members)
		assert.ErrorContains(t, faults, fault, members)
	}
}

func TestTheRepositoryPropertiesAreShownInPlans(t *testing.T) {
	before, faults := decodeWith(`"WaitForStacks": "dns"`)
	require.Empty(t, faults)
	after, faults := decodeWith(`"WaitForStacks": "dns", "ParametersPath": "./env/prod.json",
		"ParametersFrom": {"Vpc": {"Stack": "base", "Output": "Id"}, "Zone": {"Stack": "dns", "Output": "Id"}},
		"AllowDestructiveChangesTo": ["Data/Cache", "AWS::SQS::Queue"]`)
	require.Empty(t, faults)

	assert.Equal(t, []string{
		"~ stack app, ParametersPath: (none) -> env/prod.json  [widens]",
		"~ stack app, AllowDestructiveChangesTo: (none) -> AWS::SQS::Queue, Data/Cache  [widens]",
		"~ stack app, ParametersFrom.Vpc: (none) -> output Id of base",
		"~ stack app, ParametersFrom.Zone: (none) -> output Id of dns",
		"~ stack app, WaitForStacks: dns -> dns, base",
	}, linesOf(declarationChanges("stack app", &before.Declaration, &after.Declaration)))
}

func TestTheFirstReleaseSeesASuspendedSyncInPlaceOfOneThatItCannotFollow(t *testing.T) {
	withFile := first
	withFile.ParametersPath = "prod.json"
	withList := first
	withList.Settings.AllowDestructiveTo = []string{"Queue"}
	for _, d := range []Declaration{withFile, withList, downstream()} {
		state := State{Owners: []Owner{accepted(self, d)}}
		var firstRelease struct{ Owners []plainOwner }
		require.NoError(t, json.Unmarshal(state.encode(), &firstRelease))
		assert.True(t, firstRelease.Owners[0].Accepted.Suspend)
		assert.Zero(t, firstRelease.Owners[0].Accepted.Source)

		var read State
		require.NoError(t, json.Unmarshal(state.encode(), &read))
		assert.Equal(t, state, read)
	}
}

func TestADeclarationThatTheFirstReleaseAcceptedLaterIsTheOneInForce(t *testing.T) {
	carried, err := json.Marshal(storedOwner{Accepted: &storedDeclaration{Declaration: second, Full: new(downstream())}})
	require.NoError(t, err)
	var owner Owner
	require.NoError(t, json.Unmarshal(carried, &owner))
	assert.Equal(t, &second, owner.Accepted)
}

func TestAFingerprintThatTheFirstReleaseCarriedToAnotherRevisionCountsForNothing(t *testing.T) {
	applied := Attempt{Revision: "r1", At: noon.Add(-time.Hour)}
	applied.Fingerprint = applied.fingerprint("content")
	assert.True(t, applied.deployed("content"))
	applied.Revision = "r2"
	assert.False(t, applied.deployed("content"))
}
