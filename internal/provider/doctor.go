package provider

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/stackhand/stackhand/internal/base/awsenv"
	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/base/version"
	"github.com/stackhand/stackhand/internal/props"
)

// DoctorAction is the name of the action with which a function checks what it needs.
const DoctorAction = "Doctor"

const (
	probesAtOnce = 16
	// probeTimeout outlasts the attempts to reach a cluster, whose own error says more.
	probeTimeout = 75 * time.Second
)

// Doctor checks what every function needs.
var Doctor = NewDoctorAction(func(*props.Object, awsenv.Env) []Probe { return nil })

// DoctorEvent is the event of Doctor.
type DoctorEvent struct {
	Action string
	// ClusterName is for the eks function only.
	ClusterName []string `json:",omitempty"`
}

// DoctorReport is the result of Doctor.
type DoctorReport struct {
	Version string
	Checks  []Check
}

// Check is the outcome of a probe. Problem and Advice are empty if it passed.
type Check struct {
	Name            string
	OK              bool
	Problem, Advice string
}

// Probe tries something that a function needs, and changes nothing.
type Probe struct {
	Name string
	// Needs is the actions and the resource, for the advice after a denial.
	Needs string
	Run   func(context.Context) error
}

// AdvisedError is a probe's failure whose remedy the probe knows.
type AdvisedError struct{ Problem, Advice string }

func (e AdvisedError) Error() string { return e.Problem + ". " + e.Advice }

// NewDoctorAction describes a Doctor with further probes, which may depend on the event.
func NewDoctorAction(further func(*props.Object, awsenv.Env) []Probe) Action {
	serve := func(ctx context.Context, p *Provider, payload json.RawMessage) ([]byte, error) {
		probes, faults := props.Decode(payload, func(o *props.Object) []Probe {
			o.Get("Action")
			return append(commonProbes(p.env, p.functionName()), further(o, p.env)...)
		})
		if len(faults) > 0 {
			return nil, faults
		}
		report := DoctorReport{Version: version.String(), Checks: make([]Check, len(probes))}
		err := together.Each(ctx, probesAtOnce, probes, func(i int, probe Probe) error {
			report.Checks[i] = probe.check(ctx)
			return nil
		})
		if err != nil {
			return nil, err
		}
		return json.Marshal(report)
	}
	return Action{name: DoctorAction, run: serve}
}

func (p Probe) check(ctx context.Context) Check {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := together.Guard(ctx, func() error { return p.Run(ctx) })
	if err == nil {
		return Check{Name: p.Name, OK: true}
	}
	if advised, ok := errors.AsType[AdvisedError](err); ok {
		return Check{Name: p.Name, Problem: logs.Scrub(ctx, advised.Problem), Advice: advised.Advice}
	}
	problem := strings.TrimSuffix(awserr.Condense(err), ".")
	return Check{Name: p.Name, Problem: logs.Scrub(ctx, problem), Advice: p.advise(err)}
}

func (p Probe) advise(err error) string {
	_, unreachable := errors.AsType[*smithyhttp.RequestSendError](err)
	switch {
	case awserr.Denied(err):
		return "Allow " + p.Needs + " in the function's role, its permissions boundary and the organization's policies"
	case awserr.HasCode(err, "NoSuchBucket"):
		return "Make a bucket of that name again, with the settings that the provider's template gives it"
	case unreachable, errors.Is(err, context.DeadlineExceeded):
		return "A function in a VPC needs a NAT gateway, or an endpoint for this service"
	}
	return "Run stackhand doctor again. If the failure stays, check the service's health in this Region"
}
