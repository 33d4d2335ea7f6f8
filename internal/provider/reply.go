package provider

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sort"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// CloudFormation's limits on a reply, in bytes.
const (
	MaxReplySize = 4096
	maxIDSize    = 1024
)

// The two outcomes of a request.
const (
	Success = "SUCCESS"
	Failed  = "FAILED"
)

// Reply is the answer to an Event.
type Reply struct {
	Status             string
	Reason             string            `json:",omitempty"`
	PhysicalResourceID string            `json:"PhysicalResourceId"`
	StackID            string            `json:"StackId"`
	RequestID          string            `json:"RequestId"`
	LogicalResourceID  string            `json:"LogicalResourceId"`
	Data               map[string]string `json:",omitempty"`
}

// compose turns an outcome into a reply that fits. claimed is the id for a
// Create that failed, if it may have left something behind.
func compose(ctx context.Context, env awsenv.Env, e Event, result plan.Result, claimed string, err error) Reply {
	if err != nil {
		return failure(ctx, env, e, claimed, err)
	}
	if result.ID == "" || len(result.ID) > maxIDSize {
		err := fmt.Errorf("the physical id is %d bytes long; CloudFormation takes 1 to %d", len(result.ID), maxIDSize)
		return failure(ctx, env, e, claimed, err)
	}
	r := replyTo(e, Success, result.ID)
	r.Data = result.Attributes
	if size := len(r.encode()); size > MaxReplySize {
		err := fmt.Errorf("with its attributes the reply is %d bytes, and CloudFormation takes %d. "+
			"Ask for fewer or shorter ones", size, MaxReplySize)
		return failure(ctx, env, e, result.ID, err)
	}
	logs.From(ctx).Info("succeeded", "physicalId", result.ID)
	return r
}

func replyTo(e Event, status, physicalID string) Reply {
	return Reply{
		Status:             status,
		PhysicalResourceID: physicalID,
		StackID:            e.StackID,
		RequestID:          e.RequestID,
		LogicalResourceID:  e.LogicalResourceID,
	}
}

func failure(ctx context.Context, env awsenv.Env, e Event, claimed string, err error) Reply {
	reason := logs.Scrub(ctx, awserr.Explain(err))
	logs.From(ctx).Error("failed", "reason", reason)
	where := ""
	if stream := env.Getenv("AWS_LAMBDA_LOG_STREAM_NAME"); stream != "" {
		where = " (log stream " + stream + ")"
	}
	return replyTo(e, Failed, cmp.Or(e.PhysicalResourceID, claimed, UntouchedID)).withReason(reason, where)
}

// withReason sets as much of reason as fits, followed by suffix. The cut is made
// in the middle: a reason opens with what failed and ends with the cause.
func (r Reply) withReason(reason, suffix string) Reply {
	// No real event has ids this long. They are cut only so that a reply exists.
	r.Reason = elide(reason, 0) + suffix
	for keep := maxIDSize; len(r.encode()) > MaxReplySize && keep > 0; keep /= 2 {
		for _, id := range []*string{&r.StackID, &r.RequestID, &r.LogicalResourceID, &r.PhysicalResourceID} {
			*id = strings.ToValidUTF8((*id)[:min(len(*id), keep)], "")
		}
	}
	tooLong := sort.Search(min(len(reason), MaxReplySize)+1, func(keep int) bool {
		r.Reason = elide(reason, keep) + suffix
		return len(r.encode()) > MaxReplySize
	})
	r.Reason = elide(reason, max(tooLong-1, 0)) + suffix
	return r
}

// elide keeps about keep bytes of s, half from each end.
func elide(s string, keep int) string {
	const gap = " [...] "
	if len(s) <= keep+len(gap) {
		return s
	}
	return strings.ToValidUTF8(s[:keep/2], "") + gap + strings.ToValidUTF8(s[len(s)-keep/2:], "")
}

func (r Reply) encode() []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // strings always encode
	return bytes.TrimSpace(b.Bytes())
}
