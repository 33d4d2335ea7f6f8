package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
)

// registration is one accepted RegisterType and, once complete, its version.
type registration struct {
	of             *registryType
	input          *cfn.RegisterTypeInput
	token, id, arn string
	due            time.Time
	status         types.RegistrationStatus
	failure        string
	deprecated     bool
}

// Package is how a handler package's registration goes. An object that holds
// anything else registers without trouble.
type Package struct {
	Takes     time.Duration `json:",omitempty"`
	FailsWith string        `json:",omitempty"`
}

// PutPackage stores a handler package at an s3:// address.
func (a *Account) PutPackage(address string, p Package) {
	body, _ := json.Marshal(p)
	a.PutObject(strings.TrimPrefix(address, "s3://"), body)
}

var (
	typeName     = regexp.MustCompile(`^[A-Za-z0-9]{2,64}::[A-Za-z0-9]{2,64}::[A-Za-z0-9]{2,64}(::MODULE)?$`)
	reservedType = regexp.MustCompile(`^(Alexa|AMZN|Amazon|AWS|Custom|Dev)::`)
	clientToken  = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$`)
	logGroupName = regexp.MustCompile(`^[.\-_/#A-Za-z0-9]{1,512}$`)
	s3Address    = regexp.MustCompile(`^(?:s3://|https://s3[\w.-]*\.amazonaws\.com(?:\.cn)?/)(.+)$|^https://([^/]+)\.s3[\w.-]*\.amazonaws\.com(?:\.cn)?(/.+)$`)
)

// objectAt finds the object behind an s3:// or https:// address.
func (c *call) objectAt(address string) (object, bool) {
	o, found := c.objects[ObjectPath(address)]
	return o, found
}

// ObjectPath is the bucket/key of an s3:// or https:// address, or empty.
func ObjectPath(address string) string {
	if m := s3Address.FindStringSubmatch(address); m != nil {
		return m[1] + m[2] + m[3]
	}
	return ""
}

func (c *call) checkRegistration(in *cfn.RegisterTypeInput, kind types.RegistryType) error {
	name, module := val(in.TypeName), kind == types.RegistryTypeModule
	switch {
	case !typeName.MatchString(name) || strings.HasSuffix(name, "::MODULE") != module:
		return invalid("Value '%s' at 'typeName' failed to satisfy constraint", name)
	case in.ClientRequestToken != nil && !clientToken.MatchString(*in.ClientRequestToken):
		return invalid("Value at 'clientRequestToken' failed to satisfy constraint")
	case in.LoggingConfig != nil && (!logGroupName.MatchString(val(in.LoggingConfig.LogGroupName)) || in.LoggingConfig.LogRoleArn == nil):
		return invalid("Value at 'loggingConfig' failed to satisfy constraint")
	case reservedType.MatchString(name):
		return registryError("The namespace of %s is reserved.", name)
	case module && (in.ExecutionRoleArn != nil || in.LoggingConfig != nil):
		return registryError("A module takes no execution role and no logging configuration.")
	}
	if _, found := c.objectAt(val(in.SchemaHandlerPackage)); !found {
		return registryError("Access Denied")
	}
	service := "resources.cloudformation.amazonaws.com"
	if kind == types.RegistryTypeHook {
		service = "hooks.cloudformation.amazonaws.com"
	}
	for _, arn := range []*string{in.ExecutionRoleArn, val(in.LoggingConfig).LogRoleArn} {
		if r, exists := c.iam.read(c).roleByARN(val(arn)); arn != nil && (!exists || !r.trusts(service)) {
			return registryError("Role %s is invalid or cannot be assumed", *arn)
		}
	}
	return nil
}

func (c *call) registerType(in *cfn.RegisterTypeInput) (*cfn.RegisterTypeOutput, error) {
	r, kind := &c.in.registry, cmp.Or(in.Type, types.RegistryTypeResource)
	for _, earlier := range r.registrations {
		if in.ClientRequestToken != nil && val(earlier.input.ClientRequestToken) == *in.ClientRequestToken {
			return &cfn.RegisterTypeOutput{RegistrationToken: &earlier.token}, nil
		}
	}
	if err := c.checkRegistration(in, kind); err != nil {
		return nil, err
	}
	t := r.named(kind, *in.TypeName)
	if t == nil {
		resource := "type/" + strings.ToLower(string(kind)) + "/" + strings.ReplaceAll(*in.TypeName, "::", "-")
		t = &registryType{name: *in.TypeName, kind: kind, arn: c.ARN("cloudformation", c.in.name, resource)}
		r.types = append(r.types, t)
	}
	quota := 100
	if kind == types.RegistryTypeResource {
		quota = 50
	}
	if len(t.live()) >= cmp.Or(c.opts.VersionQuota, quota) {
		return nil, registryError("Maximum number of versions exceeded for type %s.", t.name)
	}

	var p Package
	o, _ := c.objectAt(*in.SchemaHandlerPackage)
	_ = json.Unmarshal(o.body, &p)
	takes := cmp.Or(p.Takes, c.opts.Registration)
	for _, rival := range r.registrations {
		if rival.of == t && rival.status == types.RegistrationStatusInProgress && !strings.Contains(rival.failure, rivalRefusal) {
			p.FailsWith, takes = "Please wait for deployment "+rival.token+rivalRefusal+t.name, c.opts.Registration/10
		}
	}
	if c.admin {
		takes = 0
	}
	t.made++
	added := &registration{
		of: t, input: in, token: c.uuid(), id: fmt.Sprintf("%08d", t.made), due: c.now.Add(takes),
		status: types.RegistrationStatusInProgress, failure: p.FailsWith,
	}
	added.arn = t.arn + "/" + added.id
	r.registrations = append(r.registrations, added)
	return &cfn.RegisterTypeOutput{RegistrationToken: &added.token}, nil
}

const rivalRefusal = " to finish before submitting another deployment request for "

func (c *call) finishRegistrations() {
	for _, r := range c.in.registry.registrations {
		switch {
		case r.status != types.RegistrationStatusInProgress || c.now.Before(r.due):
		case r.failure != "":
			r.status = types.RegistrationStatusFailed
		default:
			r.status = types.RegistrationStatusComplete
			r.of.versions, r.of.current = append(r.of.versions, r), cmp.Or(r.of.current, r)
		}
	}
}

// describeTypeRegistration gives the version's ARN in every status, as AWS does.
func (c *call) describeTypeRegistration(in *cfn.DescribeTypeRegistrationInput) (*cfn.DescribeTypeRegistrationOutput, error) {
	for _, r := range c.in.registry.registrations {
		if r.token != val(in.RegistrationToken) {
			continue
		}
		description := "Deployment is currently in DEPLOY_STAGE of status " + string(r.status)
		if r.status == types.RegistrationStatusFailed {
			description += "; " + r.failure
		}
		return &cfn.DescribeTypeRegistrationOutput{ProgressStatus: r.status, Description: &description, TypeArn: &r.of.arn, TypeVersionArn: &r.arn}, nil
	}
	return nil, registryError("No registration has the token %s.", val(in.RegistrationToken))
}

func (c *call) listTypeRegistrations(in *cfn.ListTypeRegistrationsInput) (*cfn.ListTypeRegistrationsOutput, error) {
	t, status := c.in.registry.named(in.Type, val(in.TypeName)), cmp.Or(in.RegistrationStatusFilter, types.RegistrationStatusInProgress)
	var tokens []string
	for _, r := range c.in.registry.registrations {
		if r.of == t && r.status == status {
			tokens = append(tokens, r.token)
		}
	}
	items, next, err := page(c, tokens, in.NextToken, in.MaxResults, 10, 100)
	return &cfn.ListTypeRegistrationsOutput{RegistrationTokenList: items, NextToken: next}, err
}
