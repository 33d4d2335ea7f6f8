package sandbox

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackhand/stackhand/internal/cfn/template"
)

// member is a string in a call's input, or empty.
func (c Call) member(name string) string {
	if v := reflect.Indirect(reflect.ValueOf(c.Input).Elem().FieldByName(name)); v.IsValid() {
		return v.String()
	}
	return ""
}

// needs lists the permissions that a call takes: its own action on its resource,
// and those that it implies.
func (c *call) needs(record Call) []Need {
	on := func(resource string, implied ...Need) []Need {
		return append([]Need{{Action: record.Action, Resource: resource}}, implied...)
	}
	switch service, _, _ := strings.Cut(record.Action, ":"); service {
	case "kubernetes", "reply":
		return nil
	case "iam":
		return c.iamNeeds(record)
	case "eks":
		return c.eksNeeds(record)
	case "s3":
		return c.s3Needs(record)
	case "cloudformation":
		return c.cloudFormationNeeds(record)
	case "sts":
		return slices.DeleteFunc(on(record.member("RoleArn")), func(n Need) bool { return n.Action == "sts:GetCallerIdentity" })
	case "ssm":
		return on(c.ARN("ssm", c.in.name, "parameter/"+strings.TrimPrefix(record.member("Name")+record.member("Path"), "/")))
	case "lambda":
		return on(c.ARN("lambda", c.in.name, "function:"+record.member("FunctionName")))
	case "secretsmanager":
		return on(record.member("SecretId"), c.keyNeeds(record.member("SecretId"), service, "kms:Decrypt")...)
	case "sns":
		return on(record.member("TopicArn"), c.keyNeeds(record.member("TopicArn"), service, "kms:Decrypt", "kms:GenerateDataKey")...)
	}
	return on("*")
}

// Encrypt puts a bucket, or the secret or topic of an ARN, under a customer's KMS key.
func (a *Account) Encrypt(name string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.encrypted = append(a.encrypted, name)
}

func (c *call) keyNeeds(name, service string, actions ...string) (needs []Need) {
	for _, action := range actions {
		if slices.Contains(c.encrypted, name) {
			needs = append(needs, Need{action, c.ARN("kms", c.in.name, "key/customer"), map[string]string{"kms:ViaService": service + "." + c.in.name + ".amazonaws.com"}})
		}
	}
	return needs
}

// roleNeed is an action on a role, with what IAM tells a policy of the role.
func (c *call) roleNeed(action, name string) Need {
	r, exists := c.iam.latest().roles[strings.ToLower(name)]
	n := Need{action, c.ARN("iam", "", "role/"+name), map[string]string{}}
	if exists {
		n.Resource = *r.Arn
	}
	for _, tag := range r.Tags {
		n.Context["aws:ResourceTag/"+*tag.Key] = val(tag.Value)
	}
	if r.PermissionsBoundary != nil {
		n.Context["iam:PermissionsBoundary"] = *r.PermissionsBoundary.PermissionsBoundaryArn
	}
	return n
}

func passRole(arn, service string) []Need {
	if arn == "" {
		return nil
	}
	return []Need{{"iam:PassRole", arn, map[string]string{"iam:PassedToService": service}}}
}

func (c *call) iamNeeds(record Call) []Need {
	n := Need{Action: record.Action, Resource: cmp.Or(record.member("PolicyArn"), "*")}
	if name := record.member("RoleName"); name != "" {
		n = c.roleNeed(record.Action, name)
	}
	tagging := ""
	switch in := record.Input.(type) {
	case *iam.CreateRoleInput:
		n.Resource, n.Context = c.ARN("iam", "", "role"+cmp.Or(val(in.Path), "/")+val(in.RoleName)), map[string]string{}
		if len(in.Tags) > 0 {
			tagging = "iam:TagRole"
		}
	case *iam.CreatePolicyInput:
		n.Resource = c.ARN("iam", "", "policy"+cmp.Or(val(in.Path), "/")+val(in.PolicyName))
		if len(in.Tags) > 0 {
			tagging = "iam:TagPolicy"
		}
	}
	if boundary := record.member("PermissionsBoundary"); boundary != "" {
		n.Context["iam:PermissionsBoundary"] = boundary
	}
	if tagging != "" {
		return []Need{n, {Action: tagging, Resource: n.Resource}}
	}
	return []Need{n}
}

func (c *call) eksNeeds(record Call) []Need {
	name := cmp.Or(record.member("ClusterName"), record.member("Name"))
	within := func(kind, member string) string {
		return c.ARN("eks", c.in.name, kind+"/"+name+"/"+path.Base(record.member(member))+"/id")
	}
	n := Need{Action: record.Action, Resource: c.ARN("eks", c.in.name, "cluster/"+name)}
	switch in, creates := record.Input.(*eks.CreateAccessEntryInput); {
	case creates:
		needs := []Need{n}
		if len(in.Tags) > 0 { // which of the two EKS asks about is not documented
			needs = append(needs, Need{Action: "eks:TagResource", Resource: n.Resource}, Need{Action: "eks:TagResource", Resource: within("access-entry", "PrincipalArn")})
		}
		if strings.HasPrefix(val(in.Type), "EC2_") {
			needs = append(needs, passRole(*in.PrincipalArn, "eks.amazonaws.com")...)
		}
		return needs
	case record.member("PrincipalArn") != "":
		n.Resource = within("access-entry", "PrincipalArn")
	case record.member("NodegroupName") != "":
		n.Resource = within("nodegroup", "NodegroupName")
	case record.member("FargateProfileName") != "":
		n.Resource = within("fargateprofile", "FargateProfileName")
	case record.member("ResourceArn") != "":
		n.Resource = record.member("ResourceArn")
	}
	return []Need{n}
}

func (c *call) objectNeed(action, path string) Need {
	return Need{Action: action, Resource: "arn:" + c.opts.Partition + ":s3:::" + path}
}

// readNeeds is for reading an object. Only a caller that may list the bucket is told that one is missing.
func (c *call) readNeeds(path string, listing bool) []Need {
	bucket, _, _ := strings.Cut(path, "/")
	needs := append(c.keyNeeds(bucket, "s3", "kms:Decrypt"), c.objectNeed("s3:GetObject", path))
	_, found := c.objects[path]
	if listing || !found && c.checkBucket(&bucket) == nil {
		needs = append(needs, c.objectNeed("s3:ListBucket", bucket))
	}
	return needs
}

func (c *call) s3Needs(record Call) []Need {
	path := record.member("Bucket") + "/" + record.member("Key")
	switch record.Input.(type) {
	case *s3.GetObjectInput, *s3.HeadObjectInput:
		return c.readNeeds(path, false)
	case *s3.ListObjectsV2Input:
		return []Need{c.objectNeed("s3:ListBucket", record.member("Bucket"))}
	}
	needs := []Need{c.objectNeed(record.Action, path)}
	if record.member("IfMatch") != "" {
		needs = append(needs, c.objectNeed("s3:GetObject", path))
	}
	return needs
}

func (c *call) cloudFormationNeeds(record Call) []Need {
	n := Need{Action: record.Action, Resource: "*", Context: map[string]string{}}
	if in, registers := record.Input.(*cfn.RegisterTypeInput); registers {
		const service = "resources.cloudformation.amazonaws.com"
		return slices.Concat([]Need{n}, c.readNeeds(ObjectPath(val(in.SchemaHandlerPackage)), true),
			passRole(val(in.ExecutionRoleArn), service), passRole(val(val(in.LoggingConfig).LogRoleArn), service))
	}
	name := record.member("StackName")
	if s, _, err := c.changeSet(nil, new(record.member("ChangeSetName"))); err == nil {
		name = s.id
	}
	if n.Resource = name; !strings.HasPrefix(name, "arn:") {
		n.Resource = c.ARN("cloudformation", c.in.name, "stack/"+name+"/id")
	}
	if role := record.member("RoleARN"); role != "" {
		n.Context["cloudformation:RoleArn"] = role
	}
	needs := append([]Need{n}, passRole(record.member("RoleARN"), "cloudformation.amazonaws.com")...)
	if in, plans := record.Input.(*cfn.CreateChangeSetInput); plans && len(in.Tags) > 0 {
		needs = append(needs, Need{Action: "cloudformation:TagResource", Resource: n.Resource})
	} else if plans && len(val(c.stack(in.StackName)).content.tags) > 0 {
		needs = append(needs, Need{Action: "cloudformation:UntagResource", Resource: n.Resource})
	}
	if url := record.member("TemplateURL"); url != "" {
		needs = append(needs, c.readNeeds(ObjectPath(url), false)...)
	}
	body, _ := template.ParseValue([]byte(record.member("TemplateBody"))) // one that does not parse is refused later
	for _, transform := range body.Get("Transform").Texts() {
		needs = append(needs, Need{Action: record.Action, Resource: "arn:" + c.opts.Partition + ":cloudformation:" + c.in.name + ":aws:transform/" + strings.TrimPrefix(transform, "AWS::")})
	}
	return needs
}
