package stacksync

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackhand/stackhand/internal/cfn/stack"
)

// missingOutputGrace is how long a request waits for a stack or an output that is missing.
// CloudFormation may be about to send the request that brings it, for a resource of the same template.
const missingOutputGrace = 2 * time.Minute

// outputValues are the values that ParametersFrom gives, by parameter. Any may be secret.
type outputValues map[string]string

func (v outputValues) digest() string {
	if len(v) == 0 {
		return ""
	}
	return digestOf(v)
}

// addTo returns a copy of settings that has these parameters too.
func (v outputValues) addTo(settings stack.Settings) stack.Settings {
	parameters := map[string]string{}
	maps.Copy(parameters, settings.Parameters)
	maps.Copy(parameters, v)
	settings.Parameters = parameters
	return settings
}

// upstreamOutputs are the outputs that ParametersFrom names, as they are now.
type upstreamOutputs struct {
	values outputValues
	// missing names the first stack or output that is not there. That matters only once the stacks are ready.
	missing error
}

func (p *planner) upstreamOutputs(d Declaration) (upstreamOutputs, error) {
	outputs := upstreamOutputs{values: outputValues{}}
	for _, parameter := range slices.Sorted(maps.Keys(d.ParametersFrom)) {
		from := d.ParametersFrom[parameter]
		_, upstream, err := p.otherStack(from.Stack)
		if err != nil {
			return upstreamOutputs{}, err
		}
		value, found := upstream.Outputs[from.Output]
		if !found {
			outputs.missing = cmp.Or(outputs.missing, missingOutput(parameter, from, upstream))
			continue
		}
		outputs.values[parameter] = value
	}
	return outputs, nil
}

func missingOutput(parameter string, from StackOutput, upstream stack.Stack) error {
	if upstream.ID == "" {
		return fmt.Errorf("ParametersFrom.%s names the stack %s, which does not exist", parameter, from.Stack)
	}
	return fmt.Errorf("ParametersFrom.%s names the output %s of the stack %s, which has only %q",
		parameter, from.Output, from.Stack, slices.Sorted(maps.Keys(upstream.Outputs)))
}

// waitingForOutput is the wait for a missing output, or the error once there is no reason to wait.
func (p *planner) waitingForOutput(missing error) (string, error) {
	graceIsOver := p.facts.Now.Sub(p.facts.FoundAt) >= missingOutputGrace
	if p.scheduled || p.inRollback || graceIsOver {
		return "", missing
	}
	return "waiting a little, since " + missing.Error(), nil
}

// takesOutputsOf reports whether ParametersFrom names a stack.
func (d Declaration) takesOutputsOf(name string) bool {
	for _, from := range d.ParametersFrom {
		if from.Stack == name {
			return true
		}
	}
	return false
}
