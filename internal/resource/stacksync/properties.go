package stacksync

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/stack"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/source"
	"github.com/stackhand/stackhand/internal/source/fetch"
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

	ParametersPath string `json:"parametersPath,omitempty"`
	// ParametersFrom is by parameter. Its stacks are in WaitFor too.
	ParametersFrom map[string]StackOutput `json:"parametersFrom,omitempty"`
}

// StackOutput names an output of another stack.
type StackOutput struct {
	Stack  string `json:"stack"`
	Output string `json:"output"`
}

const mostParameters = 200

var (
	alphanumeric = props.NewFormat(`[A-Za-z0-9]{1,255}`, "a name of letters and digits").
			WithExample("Example")
	topicARN = props.NewFormat(`arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]+(\.fifo)?`, "the ARN of an SNS topic").
			WithExample("arn:aws:sns:us-east-1:123456789012:example")
	typeOrID = props.NewFormat(`[A-Za-z0-9]+(::[\w@-]+){1,3}|[A-Za-z0-9]+(/[A-Za-z0-9]+)*`,
		"a resource type or a logical id, such as AWS::SQS::Queue, Queue or NestedStack/Queue").
		WithExample("AWS::SQS::Queue")
)

func decode(o *props.Object) Properties {
	o.Document(propertyDocs)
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
	p.ParametersFrom = decodeParametersFrom(o.Get("ParametersFrom"), p)
	for _, name := range slices.Sorted(maps.Keys(p.ParametersFrom)) {
		if upstream := p.ParametersFrom[name].Stack; !slices.Contains(p.WaitFor, upstream) {
			p.WaitFor = append(p.WaitFor, upstream)
		}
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
	d.Settings.AllowDestructiveTo = o.Get("AllowDestructiveChangesTo").Matches(typeOrID)
	if slices.ContainsFunc(d.Settings.AllowDestructiveTo, isBoolean) {
		o.Get("AllowDestructiveChangesTo").Failf("takes resource types and logical ids; true is for AllowDestructiveChanges")
	}
	slices.Sort(d.Settings.AllowDestructiveTo)
	d.ParametersPath = decodeParametersPath(o.Get("ParametersPath"), d.Source.Path)
	return d
}

func decodeParametersPath(v props.Value, templatePath string) string {
	given := v.Trimmed()
	if given == "" {
		return ""
	}
	clean := path.Clean(given)
	switch {
	case fetch.LeavesSource(clean):
		v.Failf("%s leaves the source: give a path from its top, such as parameters/prod.json", props.Quote(given))
	case clean == "." || strings.HasSuffix(given, "/"):
		v.Failf("%s is a folder: name the parameter file", props.Quote(given))
	case clean == templatePath:
		v.Failf("%s is the template: name the parameter file", props.Quote(given))
	}
	return clean
}

// decodeParametersFrom checks the entries against the stack's name and its own parameters.
func decodeParametersFrom(v props.Value, p Properties) map[string]StackOutput {
	if !v.IsSet() {
		return nil
	}
	outputs := map[string]StackOutput{}
	for name, value := range v.Members() {
		var from StackOutput
		value.Object(func(o *props.Object) {
			o.Document(stackOutputDocs)
			from.Stack = o.Require("Stack").Match(props.StackName)
			from.Output = o.Require("Output").Match(alphanumeric)
		})
		_, alsoGiven := p.Settings.Parameters[name]
		switch {
		case !alphanumeric.Matches(name):
			value.Failf("is not a parameter's name, which has only letters and digits")
		case !value.IsSet():
			value.Failf("needs Stack and Output")
		case alsoGiven:
			value.Failf("is in Parameters too: give it in one of the two")
		case from.Stack != "" && from.Stack == p.StackName:
			value.Failf("names the stack itself: a parameter can only come from another stack's output")
		}
		outputs[name] = from
	}
	if total := len(outputs) + len(p.Settings.Parameters); total > mostParameters {
		v.Failf("makes %d parameters with Parameters; a stack takes %d", total, mostParameters)
	}
	return outputs
}

func isBoolean(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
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
	const longest = 4096
	parameters := map[string]string{}
	for name, value := range v.Named("ParameterKey", "ParameterValue") {
		parameters[name] = strings.Join(value.Texts(), ",")
		if !alphanumeric.Matches(name) {
			value.Failf("is not a parameter's name, which has only letters and digits")
		} else if len(parameters[name]) > longest {
			value.Failf("is longer than %d bytes", longest)
		}
	}
	if len(parameters) > mostParameters {
		v.Failf("has %d parameters; a stack takes %d", len(parameters), mostParameters)
	}
	return parameters
}

func decodeInterval(v props.Value) time.Duration {
	if !v.IsSet() {
		return 0
	}
	d, err := time.ParseDuration(strings.ToLower(v.Trimmed()))
	if err != nil || d < tickPeriod {
		v.Like("5m").Failf("%s is not a duration of a minute or more, such as 5m or 1h30m", props.Quote(v.Trimmed()))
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
	return digestOf(Declaration{
		Source:         d.Source,
		Settings:       d.Settings,
		RandomStr:      d.RandomStr,
		ParametersPath: d.ParametersPath,
		ParametersFrom: d.ParametersFrom,
	})
}

// secrets are the parameter values, any of which may be secret.
func (d Declaration) secrets() []string { return slices.Sorted(maps.Values(d.Settings.Parameters)) }
