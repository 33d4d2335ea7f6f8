package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/stackhand/stackhand/internal/base/awsenv"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// Responder is the on-failure destination of the other functions. When Lambda
// has given up on a request, it answers FAILED, so that the stack goes on.
type Responder struct{ Env awsenv.Env }

// failureRecord is what Lambda sends to an on-failure destination.
type failureRecord struct {
	RequestContext struct {
		FunctionARN            string `json:"functionArn"`
		Condition              string `json:"condition"`
		ApproximateInvokeCount int    `json:"approximateInvokeCount"`
	} `json:"requestContext"`
	RequestPayload  json.RawMessage `json:"requestPayload"`
	ResponsePayload struct {
		ErrorMessage string `json:"errorMessage"`
	} `json:"responsePayload"`
}

// Invoke implements lambda.Handler.
func (r Responder) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var record failureRecord
	_ = json.Unmarshal(payload, &record) // answer with whatever could be read
	e, _ := ParseEvent(record.RequestPayload)
	ctx = startLog(ctx, r.Env, e, slog.LevelInfo)

	failed := record.RequestContext
	cause := fmt.Errorf("the function %s gave no answer in %d attempts (%s): %s. "+
		"See that function's log, then deploy again",
		failed.FunctionARN, failed.ApproximateInvokeCount, failed.Condition,
		cmp.Or(record.ResponsePayload.ErrorMessage, "Lambda gave no reason"))
	if e.RequestType == "" && e.ResponseURL == "" {
		logs.From(ctx).Error("an event failed that no stack is waiting for", "error", cause)
		return []byte(`{"Status":"IGNORED"}`), nil
	}
	return deliver(ctx, r.Env, e, failure(ctx, r.Env, e, UnknownID, cause))
}
