package rehearse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
)

// CloudFormation's limits on a reply, in bytes.
const (
	maxReplySize      = 4096
	maxPhysicalIDSize = 1024
)

// Send queues a request for the function that its ServiceToken names.
func (w *World) Send(region string, e provider.Event) error {
	w.Install(region)
	payload, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return w.InvokeAsync(region, e.ServiceToken, payload)
}

// Deliver sends a request and waits for the reply, for as long as CloudFormation would.
func (w *World) Deliver(ctx context.Context, region string, e provider.Event) (provider.Reply, error) {
	if err := w.Send(region, e); err != nil {
		return provider.Reply{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, e.ServiceTimeout())
	defer cancel()
	body, err := w.AwaitReply(ctx, e.ResponseURL)
	if err != nil {
		return provider.Reply{}, fmt.Errorf("CloudFormation did not receive a response from your Custom Resource: %w", err)
	}
	reply, err := CheckReply(e, body)
	if reply.Status == provider.Failed {
		if reason, stalled := w.stalls.reasons.Load(e.RequestID); stalled {
			reply.Reason = reason.(string) // the function's own is about the call that was refused
		}
		w.recordFailure(region, e, reply.Reason)
	}
	return reply, err
}

// CheckReply decodes a reply, and refuses what CloudFormation would.
func CheckReply(e provider.Event, body []byte) (provider.Reply, error) {
	var r provider.Reply
	if err := json.Unmarshal(body, &r); err != nil {
		return r, err
	}
	failed := r.Status == provider.Failed
	failedWithReason := failed && r.Reason != ""
	failedUpdate := failed && e.RequestType == plan.Update
	mustKeepID := e.RequestType == plan.Delete || failedUpdate
	switch {
	case len(body) > maxReplySize:
		return r, errors.New("the response object is too long")
	case r.PhysicalResourceID == "" || len(r.PhysicalResourceID) > maxPhysicalIDSize:
		return r, errors.New("invalid PhysicalResourceId")
	case r.Status != provider.Success && !failedWithReason:
		return r, errors.New("the response must be SUCCESS, or FAILED with a Reason")
	case r.StackID != e.StackID || r.RequestID != e.RequestID || r.LogicalResourceID != e.LogicalResourceID:
		return r, errors.New("the response is for another request")
	case mustKeepID && r.PhysicalResourceID != e.PhysicalResourceID:
		return r, errors.New("the response changed the PhysicalResourceId where it must not")
	}
	return r, nil
}
