package provider

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stackhand/stackhand/internal/props"
)

// Event is a custom-resource request as CloudFormation sends it.
type Event struct {
	RequestType           plan.RequestType
	ServiceToken          string `json:",omitempty"`
	ResponseURL           string
	StackID               string `json:"StackId"`
	RequestID             string `json:"RequestId"`
	LogicalResourceID     string `json:"LogicalResourceId"`
	PhysicalResourceID    string `json:"PhysicalResourceId,omitempty"`
	ResourceType          string
	ResourceProperties    json.RawMessage `json:",omitempty"`
	OldResourceProperties json.RawMessage `json:",omitempty"`

	// Continued is set on the events that a function sends to itself.
	Continued *Continuation `json:"Stackhand,omitempty"`
}

// Continuation is what one invocation tells the next about a request.
type Continuation struct {
	Format   int
	Received time.Time         // by the first invocation
	Hops     int               // invocations so far
	Step     string            `json:",omitempty"` // what the last one was waiting for
	Claimed  string            `json:",omitempty"` // see Request.Claim
	Memo     map[string]string `json:",omitempty"` // see Request.Remember
}

// ParseEvent decodes a request, delivered directly or through SNS. With an
// error it still returns all that could be read, which may be enough to reply.
func ParseEvent(payload []byte) (Event, error) {
	var sns struct {
		Records []struct{ Sns struct{ Message string } }
	}
	if json.Unmarshal(payload, &sns) == nil && len(sns.Records) > 0 {
		payload = []byte(sns.Records[0].Sns.Message)
	}
	var e Event
	err := json.Unmarshal(payload, &e)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its own message names Go's types
		return e, fmt.Errorf("the event is not a CloudFormation request: %s cannot be a JSON %s",
			cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	if err != nil {
		return e, fmt.Errorf("the event is not a CloudFormation request: %w", err)
	}
	switch {
	case e.RequestType != plan.Create && e.RequestType != plan.Update && e.RequestType != plan.Delete:
		given := props.Quote(string(e.RequestType))
		return e, fmt.Errorf("the event's RequestType is %s, not Create, Update or Delete", given)
	case e.StackID == "" || e.RequestID == "" || e.LogicalResourceID == "":
		return e, errors.New("the event needs a StackId, a RequestId and a LogicalResourceId")
	case e.RequestType != plan.Create && e.PhysicalResourceID == "":
		return e, fmt.Errorf("the event needs a PhysicalResourceId, since it is for %s", e.RequestType)
	}
	return e, nil
}

// signed is the reply URL's signing time, or zero.
func (e Event) signed() time.Time {
	u, err := url.Parse(e.ResponseURL)
	if err != nil {
		return time.Time{}
	}
	signed, _ := time.Parse("20060102T150405Z", u.Query().Get("X-Amz-Date"))
	return signed
}

// issued is when CloudFormation's clock for the request started: the reply
// URL's signing time or, failing that, the first receipt.
func (e Event) issued(now time.Time) time.Time {
	if signed := e.signed(); !signed.IsZero() {
		return signed
	}
	if e.Continued != nil && !e.Continued.Received.IsZero() {
		return e.Continued.Received
	}
	return now
}

// common holds the properties that every type accepts.
type common struct {
	timeout time.Duration
	level   slog.Level
}

// ServiceTimeout is how long CloudFormation waits for the reply.
func (e Event) ServiceTimeout() time.Duration {
	settings, _ := props.Decode(e.ResourceProperties, readCommon)
	return settings.timeout
}

const longestServiceTimeout = 3600

var logLevels = map[string]slog.Level{
	"NOTSET": slog.LevelDebug, "DEBUG": slog.LevelDebug, "WARN": slog.LevelWarn, "WARNING": slog.LevelWarn,
	"ERROR": slog.LevelError, "CRITICAL": slog.LevelError, "FATAL": slog.LevelError,
}

// CommonShape describes the properties that every type accepts.
func CommonShape() *props.Shape { return props.Describe(readCommon) }

func readCommon(o *props.Object) common {
	o.Document(commonDocs)
	o.Get("ServiceToken")
	o.Get("RandomStr")
	seconds := o.Get("ServiceTimeout").Int(1, longestServiceTimeout)
	if seconds == 0 {
		seconds = longestServiceTimeout
	}
	level := o.Get("LogLevel").Enum("INFO", "DEBUG", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL", "NOTSET")
	return common{timeout: time.Duration(seconds) * time.Second, level: logLevels[level]}
}

func (e Event) owner() ownership.Owner {
	return ownership.Owner{StackID: e.StackID, LogicalID: e.LogicalResourceID}
}

// request is what a resource is told of the event.
func (e Event) request() *plan.Request {
	req := &plan.Request{
		Type:       e.RequestType,
		ID:         e.RequestID,
		Owner:      e.owner(),
		PhysicalID: e.PhysicalResourceID,
	}
	if e.Continued != nil {
		req.Resume(plan.Progress{Claimed: e.Continued.Claimed, Memo: e.Continued.Memo})
	}
	return req
}
