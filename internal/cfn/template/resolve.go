package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// Scope is what a template's references resolve against.
type Scope struct {
	Template   *Template
	Stack      arn.ARN           // gives the pseudo parameters
	Parameters map[string]string // override the defaults
	// Attribute returns a resource's attribute, or its Ref for an empty name.
	// If it is nil, or returns an Absent value, a placeholder stands in.
	Attribute func(r Resource, name string) (Value, error)
	// Noted, if set, is told of each placeholder.
	Noted func(what string)
}

func text(s string) Value { return Value{Kind: Scalar, Text: s} }

// Resolve evaluates the intrinsic functions in v.
func (s Scope) Resolve(v Value) (Value, error) {
	if function, argument := v.call(); function != "" {
		result, err := s.evaluate(v, function, argument)
		if result.Line == 0 || function == "Ref" {
			result = result.at(v.Line)
		}
		return result, err
	}
	resolved := v
	resolved.Keys, resolved.Items = nil, nil
	for i, item := range v.Items {
		item, err := s.Resolve(item)
		if err != nil {
			return v, err
		}
		if item.Kind == Absent {
			continue
		}
		if resolved.Items = append(resolved.Items, item); v.Kind == Map {
			resolved.Keys = append(resolved.Keys, v.Keys[i])
		}
	}
	return resolved, nil
}

func (v Value) at(line int) Value {
	v.Line, v.Items = line, slices.Clone(v.Items)
	for i := range v.Items {
		v.Items[i] = v.Items[i].at(line)
	}
	return v
}

func (s Scope) evaluate(at Value, function string, argument Value) (Value, error) {
	if function == "Fn::If" {
		if len(argument.Items) != 3 {
			return at, at.errorf("Fn::If takes a condition and two values")
		}
		holds, err := s.Condition(argument.Items[0])
		if err != nil {
			return at, err
		}
		if holds {
			return s.Resolve(argument.Items[1])
		}
		return s.Resolve(argument.Items[2])
	}
	argument, err := s.Resolve(argument)
	if err != nil {
		return at, err
	}
	switch function {
	case "Ref", "Fn::GetAtt":
		return s.lookUp(at, strings.Join(argument.Texts(), "."))
	case "Fn::Sub":
		return s.substitute(at, argument)
	case "Fn::Join":
		if len(argument.Items) != 2 {
			return at, at.errorf("Fn::Join takes a separator and a list")
		}
		joined := text(strings.Join(argument.Items[1].Texts(), argument.Items[0].Text))
		argument.Walk("", func(_ string, v Value) { joined.Guessed = joined.Guessed || v.Guessed })
		return joined, nil
	case "Fn::Split":
		if len(argument.Items) != 2 {
			return at, at.errorf("Fn::Split takes a separator and a string")
		}
		return split(argument.Items[1], argument.Items[0].Text), nil
	case "Fn::FindInMap", "Fn::Select":
		return s.pick(at, function, argument), nil
	case "Fn::ImportValue":
		return s.guess("the import "+argument.Text, argument.Text), nil
	}
	return s.guess(function, "placeholder"), nil
}

func (s Scope) pick(at Value, function string, argument Value) Value {
	keys := argument.Texts()
	if function == "Fn::FindInMap" && len(keys) >= 3 {
		if v := s.Template.Root.Get("Mappings").Get(keys[:3]...); v.Kind != Absent {
			return v.at(at.Line)
		}
	} else if len(keys) == 2 {
		if i, err := strconv.Atoi(keys[0]); err == nil && i >= 0 && i < len(argument.Items[1].Items) {
			return argument.Items[1].Items[i]
		}
	}
	// What is missing for this Region or these placeholders may be there for the real ones.
	return s.guess(function, "placeholder")
}

func split(v Value, separator string) Value {
	list := Value{Kind: List, Guessed: v.Guessed}
	for item := range strings.SplitSeq(v.Text, separator) {
		list.Items = append(list.Items, Value{Kind: Scalar, Text: item, Guessed: v.Guessed})
	}
	return list
}

func (s Scope) guess(what, standIn string) Value {
	if s.Noted != nil {
		s.Noted(what)
	}
	return Value{Kind: Scalar, Text: standIn, Guessed: true}
}

func (s Scope) substitute(at, argument Value) (result Value, err error) {
	pattern, variables := argument, Value{}
	if len(argument.Items) == 2 {
		pattern, variables = argument.Items[0], argument.Items[1]
	}
	if pattern.Kind != Scalar {
		return at, at.errorf("Fn::Sub takes a string, or a string and a map")
	}
	result.Kind = Scalar
	result.Text = substitution.ReplaceAllStringFunc(pattern.Text, func(match string) string {
		name := strings.TrimSpace(match[2 : len(match)-1])
		if literal, escaped := strings.CutPrefix(name, "!"); escaped {
			return "${" + literal + "}"
		}
		v := variables.Get(name)
		if v.Kind == Absent && err == nil {
			v, err = s.lookUp(at, name)
		}
		result.Guessed = result.Guessed || v.Guessed
		return v.Text
	})
	return result, err
}

func (s Scope) lookUp(at Value, reference string) (Value, error) {
	suffix := "amazonaws.com"
	if s.Stack.Partition == "aws-cn" {
		suffix += ".cn"
	}
	if v, pseudo := map[string]Value{
		"AWS::AccountId": text(s.Stack.AccountID), "AWS::Partition": text(s.Stack.Partition), "AWS::Region": text(s.Stack.Region),
		"AWS::StackId": text(s.Stack.String()), "AWS::StackName": text(s.stackName()), "AWS::URLSuffix": text(suffix),
		"AWS::NoValue": {}, "AWS::NotificationARNs": {Kind: List},
	}[reference]; pseudo {
		return v, nil
	}
	if declared := s.Template.Root.Get("Parameters", reference); declared.Kind != Absent {
		return s.parameter(reference, declared), nil
	}
	name, attribute, _ := strings.Cut(reference, ".")
	r, exists := s.Template.Resource(name)
	switch {
	case !exists && s.Template.Root.Get("Transform").Kind != Absent: // the transform may make it
		return s.guess(reference, "placeholder"), nil
	case !exists:
		return at, at.errorf("%q is neither a parameter nor a resource", name)
	case s.Attribute != nil:
		if v, err := s.Attribute(r, attribute); err != nil {
			return at, at.errorf("%v", err)
		} else if v.Kind != Absent {
			return v, nil
		}
	}
	return s.guess(reference, s.placeholder(r, attribute)), nil
}

func (s Scope) stackName() string { return append(strings.Split(s.Stack.Resource, "/"), "")[1] }

func (s Scope) parameter(name string, declared Value) Value {
	kind := declared.Get("Type").Text
	v := declared.Get("Default")
	if given, ok := s.Parameters[name]; ok {
		v = text(given)
	} else if v.Kind == Absent || strings.HasPrefix(kind, "AWS::SSM::Parameter::Value") {
		v = s.guess("the parameter "+name, strings.ToLower(name))
	}
	if !strings.Contains(kind, "List") {
		return v
	}
	list := split(v, ",")
	for i := range list.Items {
		list.Items[i].Text = strings.TrimSpace(list.Items[i].Text)
	}
	return list
}

// placeholder has the shape that a custom resource is likely to need.
func (s Scope) placeholder(r Resource, attribute string) string {
	name := s.stackName() + "-" + r.LogicalID
	for _, key := range []string{"RoleName", "UserName", "ManagedPolicyName", "BucketName", "Name"} {
		if given := r.Body.Get("Properties", key).Text; given != "" {
			name = given
		}
	}
	global := func(kind string) string {
		return fmt.Sprintf("arn:%s:iam::%s:%s/%s", s.Stack.Partition, s.Stack.AccountID, kind, name)
	}
	regional := func(service, resource string) string {
		return fmt.Sprintf("arn:%s:%s:%s:%s:%s", s.Stack.Partition, service, s.Stack.Region, s.Stack.AccountID, resource)
	}
	switch r.Type + " " + attribute {
	case "AWS::IAM::Role Arn", "Custom::IamRole Arn":
		return global("role")
	case "AWS::IAM::User Arn":
		return global("user")
	case "AWS::IAM::ManagedPolicy ", "AWS::IAM::ManagedPolicy PolicyArn":
		return global("policy")
	case "AWS::SNS::Topic ", "AWS::SNS::Topic TopicArn":
		return regional("sns", name)
	case "AWS::SecretsManager::Secret ", "AWS::SecretsManager::Secret Id":
		return regional("secretsmanager", "secret:"+name)
	case "AWS::S3::Bucket ":
		return strings.ToLower(name)
	case "AWS::S3::Bucket Arn":
		return "arn:" + s.Stack.Partition + ":s3:::" + strings.ToLower(name)
	}
	if strings.HasSuffix(attribute, "Arn") {
		return regional("placeholder", name)
	}
	return strings.TrimSuffix(name+"-"+attribute, "-")
}
