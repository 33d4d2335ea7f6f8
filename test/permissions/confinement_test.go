package permissions_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// confined runs a test on a provider that was installed with the given parameters.
func confined(t *testing.T, parameters map[string]string, test func(*scenario.World)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		w.Parameters = parameters
		test(w)
	})
}

// refuses creates a resource that must be refused an action, change nothing, and roll back.
func refuses(w *scenario.World, resourceType, properties, action string) {
	w.T.Helper()
	r := w.Resource(resourceType, "refused")
	before := w.Visible()
	r.Create(properties).Fails("not authorized to perform: " + action)
	r.Delete().Succeeds()
	isMessage := func(c sandbox.Change) bool { return strings.HasPrefix(c.Thing, "message ") }
	assert.Empty(w.T, slices.DeleteFunc(before.Changes(w.Visible()), isMessage))
}

const admin = "\nManagedPolicyArns: arn:aws:iam::aws:policy/AdministratorAccess"

func TestNoFunctionCanEditTheProvidersOwnRoles(t *testing.T) {
	confined(t, nil, func(w *scenario.World) {
		trust := scenario.Trusting("lambda.amazonaws.com")
		w.PutRole("/", "stackhand-iam-eu-west-1", trust)
		scenario.Must(w.IAM.CreateRole(w.T.Context(), &iam.CreateRoleInput{
			RoleName:                 new("blue-eks-us-east-1"),
			AssumeRolePolicyDocument: &trust,
			Tags:                     []iamtypes.Tag{{Key: new("stackhand:provider"), Value: new("blue")}},
		}))
		for _, name := range []string{"stackhand-iam-eu-west-1", "STACKHAND-IAM-eu-west-1", "blue-eks-us-east-1"} {
			refuses(w, "Custom::IamPolicyAttachments", "RoleName: "+name+admin, "iam:")
			refuses(w, "Custom::IamRole", role(name, "ec2", "Adopt: true"), "iam:")
		}
	})
}

func TestPermissionsBoundaryName(t *testing.T) {
	confined(t, map[string]string{"PermissionsBoundaryName": "Boundary"}, func(w *scenario.World) {
		boundary := w.PutPolicy("Boundary", scenario.AnyPolicy)
		w.PutRole("/", "unbounded", scenario.Trusting("ec2.amazonaws.com"))
		r := w.Resource("Custom::IamRole", "app")
		r.Create(role("ci", "ec2", admin)).Succeeds()
		register(w, "1.0.0", "IamPolicy: "+allowing(0)).Succeeds()
		for _, name := range []string{"ci", "acme-db-user", "CloudFormationRegistryResourceLogRole"} {
			assert.Equal(t, boundary, w.State()["role "+name]["boundary"])
		}

		const wider = "PermissionsBoundary: arn:aws:iam::aws:policy/AdministratorAccess"
		refuses(w, "Custom::IamRole", role("other", "ec2", wider), "iam:CreateRole")
		refuses(w, "Custom::IamPolicyAttachments", "RoleName: unbounded"+admin, "iam:AttachRolePolicy")
		widerBoundary := "Adopt: true\nManagedPolicyName: Boundary\nPolicyDocument: " + allowing("*")
		refuses(w, "Custom::IamManagedPolicy", widerBoundary, "iam:")
		r.Update(role("ci", "ec2", wider)).Fails("iam:PutRolePermissionsBoundary")
		r.RollBack().Succeeds()
		assert.Equal(t, boundary, w.State()["role ci"]["boundary"])
		r.Delete().Succeeds()
	})
}

func TestRoleNamePrefixes(t *testing.T) {
	confined(t, map[string]string{"RoleNamePrefixes": "acme-,teams/", "PassableRoleArns": ""}, func(w *scenario.World) {
		w.Resource("Custom::IamRole", "app/A").Create(role("acme-ci", "ec2", "PolicyDocument: "+allowing(0))).Succeeds()
		w.Resource("Custom::IamRole", "app/B").Create(role("ci", "ec2", "Path: /teams/a/")).Succeeds()
		register(w, "1.0.0", "IamPolicy: "+allowing(0)).Succeeds()

		theirs := w.PutRole("/", "theirs", scenario.Trusting("resources.cloudformation.amazonaws.com"))
		refuses(w, "Custom::IamRole", role("other", "ec2", ""), "iam:CreateRole")
		otherPolicy := "ManagedPolicyName: other\nPolicyDocument: " + allowing(0)
		refuses(w, "Custom::IamManagedPolicy", otherPolicy, "iam:CreatePolicy")
		refuses(w, "Custom::IamPolicyAttachments", "RoleName: theirs"+admin, "iam:")
		register(w, "2.0.0", "ExecutionRoleArn: "+theirs).Fails("iam:PassRole")
	})
}

func TestAllowedClustersAndAssumableRoleArns(t *testing.T) {
	const mappings = "\nMappings: {Arn: A:role/dev}"
	for allowed, works := range map[string]bool{"dev,pro*": true, "dev,prod2": false} {
		confined(t, map[string]string{"AllowedClusters": allowed, "AssumableRoleArns": ""}, func(w *scenario.World) {
			c := w.Cluster()
			if !works {
				refuses(w, "Custom::AwsAuthMapping", c.With(mappings), "eks:DescribeCluster")
				return
			}
			c.Resource("Custom::AwsAuthMapping", "team").Create(c.With(mappings)).Succeeds()
			via := w.PutRole("/", "via", trustingTheAccount)
			refuses(w, "Custom::AwsAuthMapping", c.With("AssumeRoleArn: "+via+mappings), "sts:AssumeRole")
		})
	}
}

func TestPassableRoleArnsAndSourceSecretArns(t *testing.T) {
	for _, listed := range []string{"", "arn:aws:iam::*:role/other"} {
		confined(t, map[string]string{"PassableRoleArns": listed, "SourceSecretArns": listed}, func(w *scenario.World) {
			s := w.Sync()
			s.Publish("app", scenario.Versioned("1"))
			refuses(w, "Custom::StackSync", s.FromS3("app", "DestroyStackOnDeletion: true"), "iam:PassRole")
			for _, action := range []string{"cloudformation:CreateChangeSet", "cloudformation:DeleteStack"} {
				anyStack := w.ARN("cloudformation", scenario.Region, "stack/any/id")
				withoutRole := sandbox.Need{Action: action, Resource: anyStack}
				assert.False(t, w.Permits(rehearse.RoleName("stacksync", scenario.Region), withoutRole), action)
			}
			secret := s.PutSecret(scenario.Region, "git", `{"bearerToken": "token"}`)
			source := "{Git: {Url: 'https://git.example.com/a.git', SecretArn: '" + secret + "'}}"
			refuses(w, "Custom::StackSync", s.From("app", source, ""), "secretsmanager:GetSecretValue")
		})
	}
}

func TestTheConfiningListsAreEmptyByDefaultAndEachFunctionCanBeSwitchedOff(t *testing.T) {
	parameters := scenario.Must(template.Parse(stackhand.Template)).Root.Get("Parameters")
	for _, name := range []string{"AssumableRoleArns", "PassableRoleArns", "SourceSecretArns"} {
		assert.Equal(t, `""`, string(parameters.Get(name, "Default").JSON()))
	}
	for parameter, function := range map[string]string{
		"EnableRegistry":  "registry",
		"EnableIam":       "iam",
		"EnableEks":       "eks",
		"EnableStackSync": "stacksync",
	} {
		confined(t, map[string]string{parameter: "false"}, func(w *scenario.World) {
			policies := scenario.Must(w.Policies(scenario.Region))
			assert.Len(t, policies, 4)
			assert.NotContains(t, policies, rehearse.RoleName(function, scenario.Region))
		})
	}
}

func TestADenialOfARoleThatIAMDoesNotKnowYetPasses(t *testing.T) {
	scenario.Run(t, sandbox.Options{Lag: time.Second}, func(w *scenario.World) {
		w.On("iam:AttachRolePolicy", func(n int, c sandbox.Call) sandbox.Fault {
			if n == 1 {
				return sandbox.Fault{Refuse: sandbox.Denied(c)}
			}
			return sandbox.Fault{}
		})
		w.Resource("Custom::IamRole", "app").Create(role("ci", "ec2", admin)).Succeeds()
		assert.Contains(t, w.State()["role ci"]["attached"], "AdministratorAccess")
	})
}
