package main

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestInvokeInAWSUsesTheRecordOfAStacksOwnEvent(t *testing.T) {
	w := scenario.New(t, sandbox.Options{})
	useAccount(t, scenario.Must(w.Listen(t.Context(), "127.0.0.1:0")))
	r := w.Resource("Custom::IamRole", "app")
	invalid := file(t, string(scenario.Payload(r.Event(plan.Create, "{}"))))

	assert.Contains(t, onRealClock(t, exitFailed, "invoke", "--aws", invalid), "RoleName: is required")
	assert.False(t, w.HasObject(r.RecordPath()), "the first release has no bucket")

	w.PutBucket(rehearse.RecordBucket(scenario.Region))
	scenario.Must(ssm.NewFromConfig(w.Admin).PutParameter(t.Context(), &ssm.PutParameterInput{
		Name:      new(record.BucketParameter(defaultPrefix)),
		Value:     new(rehearse.RecordBucket(scenario.Region)),
		Type:      ssmtypes.ParameterTypeString,
		Overwrite: new(true),
	}))
	onRealClock(t, exitFailed, "invoke", "--aws", invalid)
	assert.Len(t, r.Record().Requests, 1)
}
