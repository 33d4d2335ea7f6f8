package stacksync

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source"
)

// Properties of a Custom::StackSync.
type Properties struct {
	StackName string
	Declaration
	Adopt, Destroy bool
}

// Declaration is what a scheduled sync needs to know, and so what is stored.
// Digests of its JSON are stored too, so a new member must be omitted when it is empty.
type Declaration struct {
	Source        source.Spec    `json:"source"`
	Settings      stack.Settings `json:"settings"`
	RandomStr     string         `json:"randomStr,omitempty"`
	Outputs       []string       `json:"outputs,omitempty"`
	Interval      time.Duration  `json:"interval,omitempty"`
	RetryInterval time.Duration  `json:"retryInterval,omitempty"`
	WaitFor       []string       `json:"waitFor,omitempty"`
	Suspend       bool           `json:"suspend,omitempty"`
	TopicARN      string         `json:"topic,omitempty"`
}

var (
	alphanumeric = props.NewFormat(`[A-Za-z0-9]{1,255}`, "a name of letters and digits")
	topicARN     = props.NewFormat(`arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+(\.fifo)?`, "the ARN of an SNS topic")
)

func decode(o *props.Object) Properties {
	p := Properties{
		StackName:   o.Require("StackName").Match(props.StackName),
		Adopt:       o.Get("Adopt").Bool(),
		Destroy:     o.Get("DestroyStackOnDeletion").Bool(),
		Declaration: decodeDeclaration(o),
	}
	if len(p.Settings.Tags) > 50 {
		o.Get("Tags").Failf("has %d tags; a stack takes 50", len(p.Settings.Tags))
	}
	if slices.Contains(p.WaitFor, p.StackName) {
		o.Get("WaitForStacks").Failf("names the stack itself")
	}
	if o.Get("RetryInterval").IsSet() && !o.Get("Interval").IsSet() {
		o.Get("RetryInterval").Failf("needs Interval, without which nothing is scheduled")
	}
	return p
}

func decodeDeclaration(o *props.Object) Declaration {
	d := Declaration{
		Source: source.Decode(o),
		Settings: stack.Settings{
			RoleARN:          o.Require("ServiceRoleArn").Match(props.RoleARN),
			Parameters:       decodeParameters(o.Get("Parameters")),
			Tags:             o.Get("Tags").Tags(),
			AllowDestructive: o.Get("AllowDestructiveChanges").Bool(),
		},
		RandomStr:     o.Get("RandomStr").Text(),
		Outputs:       o.Get("Outputs").Matches(alphanumeric),
		Interval:      decodeInterval(o.Get("Interval")),
		RetryInterval: decodeInterval(o.Get("RetryInterval")),
		WaitFor:       o.Get("WaitForStacks").Matches(props.StackName),
		Suspend:       o.Get("Suspend").Bool(),
		TopicARN:      o.Get("NotificationTopicArn").Match(topicARN),
	}
	d.Settings.Capabilities = decodeCapabilities(o.Get("Capabilities"))
	return d
}

func decodeCapabilities(v props.Value) []string {
	var capabilities []string
	for _, item := range v.List() {
		capabilities = append(capabilities, item.Enum("CAPABILITY_IAM", "CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"))
	}
	slices.Sort(capabilities)
	return slices.Compact(capabilities)
}

// decodeParameters never quotes a value, which may be secret.
func decodeParameters(v props.Value) map[string]string {
	const most, longest = 200, 4096
	parameters := map[string]string{}
	for name, value := range v.Named("ParameterKey", "ParameterValue") {
		parameters[name] = strings.Join(value.Texts(), ",")
		if !alphanumeric.Matches(name) {
			value.Failf("is not a parameter's name, which has only letters and digits")
		} else if len(parameters[name]) > longest {
			value.Failf("is longer than %d bytes", longest)
		}
	}
	if len(parameters) > most {
		v.Failf("has %d parameters; a stack takes %d", len(parameters), most)
	}
	return parameters
}

func decodeInterval(v props.Value) time.Duration {
	if !v.IsSet() {
		return 0
	}
	d, err := time.ParseDuration(strings.ToLower(v.Trimmed()))
	if err != nil || d < tickPeriod {
		v.Failf("%s is not a duration of a minute or more, such as 5m or 1h30m", props.Quote(v.Trimmed()))
		return 0
	}
	return d
}

func digestOf(v any) string {
	raw, _ := json.Marshal(v) // they always encode
	return stored.HexDigest(string(raw), 8)
}

// digest identifies the whole declaration.
func (d Declaration) digest() string { return digestOf(d) }

// inputsDigest identifies what, besides the revision, goes into a change set.
func (d Declaration) inputsDigest() string {
	return digestOf(Declaration{Source: d.Source, Settings: d.Settings, RandomStr: d.RandomStr})
}

// secrets are the parameter values, any of which may be secret.
func (d Declaration) secrets() []string { return slices.Sorted(maps.Values(d.Settings.Parameters)) }
