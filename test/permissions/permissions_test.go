package permissions_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
	"github.com/stackhand/stackhand/internal/testkit/sourcetest"
)

// Every scenario of every package runs under the template's policies, which shows
// that they grant enough. This shows that they grant no more.
func TestEveryActionThatIsGrantedIsNeeded(t *testing.T) {
	hosted := newHostedSources(t)
	scenario.Run(t, sandbox.Options{VersionQuota: 2, Registration: time.Second}, func(w *scenario.World) {
		w.Handler = func(function, region string) rehearse.Handler {
			env := w.Env(function, region)
			if function == "stacksync" {
				env.Transport = hosted.authorizedBy(w)
			}
			return catalog.Handler(function, env)
		}
		tourRegistry(w)
		tourIAM(w)
		tourEKS(w.Cluster())
		tourStackSync(w.Sync())

		for _, function := range []string{"registry", "iam", "eks"} {
			scenario.Must(scenario.Act[provider.DriftReport](w, function, "Action: CheckDrift"))
		}
		for _, f := range catalog.Functions {
			r := w.Resource(f.Parts[0].Serves(), "tombstone/"+f.Name)
			r.Create("{}").Fails()
			r.Delete().Succeeds()
		}
		// A function that keeps dying before its reply ends at the responder.
		for _, f := range catalog.Functions {
			w.Intercept(func(c sandbox.Call) sandbox.Fault {
				return sandbox.Fault{Stop: c.Action == sandbox.ReplyAction}
			})
			w.Resource(f.Parts[0].Serves(), "dying").Create("{}")
			w.Idle()
		}
		for role, policy := range scenario.Must(w.Policies(scenario.Region)) {
			assert.ElementsMatch(t, policy.Grants(), w.UsedGrants(role), role)
		}
	})
}

func register(w *scenario.World, version, more string) scenario.Reply {
	w.PutPackage("s3://packages/user.zip", sandbox.Package{})
	properties := "TypeName: Acme::Db::User\nSchemaHandlerPackage: s3://packages/user.zip\nVersion: " + version
	return w.Resource("Custom::RegisterType", "types").Create(properties + "\n" + more)
}

func allowing(action any) string {
	return fmt.Sprintf(`{Version: 2012-10-17, Statement: {Effect: Allow, Action: "s3:A%v", Resource: "*"}}`, action)
}

func tourRegistry(w *scenario.World) {
	w.Encrypt("packages")
	w.PutRole("/", "acme-db-user", scenario.Trusting("resources.cloudformation.amazonaws.com"))
	w.PutPolicy("acme-db-user", scenario.AnyPolicy)
	for i := range 6 {
		register(w, fmt.Sprintf("1.%d.0", i), "Configuration: {A: b}\nIamPolicy: "+allowing(i)).Succeeds()
	}
}

func role(name, service, more string) string {
	trust := scenario.Trusting(service + ".amazonaws.com")
	return "RoleName: " + name + "\nAssumeRolePolicyDocument: " + trust + "\n" + more
}

func tourIAM(w *scenario.World) {
	const managed = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	r := w.Resource("Custom::IamRole", "iam/Old")
	renamed := w.Resource("Custom::IamRole", "iam/New")
	r.Create(role("ci", "ec2", "Tags: {A: b}\nPolicyDocument: "+allowing(0))).Succeeds()
	r.Update(role("ci", "lambda", "Description: d\nPermissionsBoundary: "+managed)).Succeeds()
	renamed.Create(role("ci", "ec2", "")).Succeeds()
	renamed.RollBack().Succeeds()
	adopter := w.Resource("Custom::IamRole", "adopter")
	adopter.Create(role("ci", "ec2", "Adopt: true")).Succeeds()
	adopter.RollBack().Succeeds()
	r.Delete().Succeeds()

	p := w.Resource("Custom::IamManagedPolicy", "iam/Policy")
	p.Create("ManagedPolicyName: p\nTags: {A: b}\nPolicyDocument: " + allowing(0)).Succeeds()
	p.Update("ManagedPolicyName: p\nPolicyDocument: " + allowing(1)).Succeeds()
	p.Delete().Succeeds()

	checked := w.Resource("Custom::IamRole", "checked")
	checked.Create(role("checked", "ec2", "")).Succeeds()
	checked.AtRest()
	scenario.Must(w.IAM.PutRolePolicy(w.T.Context(), &iam.PutRolePolicyInput{
		RoleName: new("checked"), PolicyName: new("extra"), PolicyDocument: new(scenario.AnyPolicy),
	}))
	w.Settle()
	assert.True(w.T, scenario.Must(scenario.Act[struct{ Drifted bool }](w, "iam", `{"Action": "CheckDrift"}`)).Drifted)
}

const trustingTheAccount = `{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"sts:AssumeRole",` +
	`"Principal":{"AWS":"` + sandbox.AccountID + `"}}}`

func tourEKS(c *scenario.Cluster) {
	c.Principals("A:role/dev", "A:role/node", "A:role/pods", "A:role/karpenter")
	c.Describe(func(k *sandbox.Cluster) {
		k.NodeGroups = map[string]sandbox.NodeGroup{"blue": {Role: c.Expand("A:role/node")}}
		k.FargateProfiles = map[string]string{"default": c.Expand("A:role/pods")}
	})
	r := c.Resource("Custom::AwsAuthMapping", "team")
	const mappings = "Mappings: [{Arn: A:role/dev, Groups: system:masters}, {Arn: A:role/karpenter, Type: EC2_LINUX}]"
	r.Create(c.With(mappings)).Succeeds()
	tourRepairForADeadOwner(c)
	migration := c.Resource("Custom::AccessEntryMigration", "migration")
	migration.Create(c.With("Approve: true\nTargetAuthenticationMode: API")).Succeeds()
	r.Update(c.With("Mappings: {Arn: A:role/dev, Groups: view}")).Succeeds()
	r.Update(c.With("Mappings: []\nAssumeRoleArn: " + c.PutRole("/", "via", trustingTheAccount))).Succeeds()
}

// With no record of an owner, a repair looks for its stack among the deleted ones.
func tourRepairForADeadOwner(c *scenario.Cluster) {
	c.Principals("A:role/gone")
	c.Variables[record.BucketVariable] = ""
	defer delete(c.Variables, record.BucketVariable)
	r := c.Resource("Custom::AwsAuthMapping", "gone")
	r.Create(c.With("Mappings: {Arn: A:role/gone, Groups: auditors}")).Succeeds()
	r.ForceDeleteStack()
	c.Replace("- auditors", "- others")
	report := scenario.Must(scenario.Act[provider.DriftReport](c.World, "eks", c.With("Action: CheckDrift\nRepair: true")))
	assert.Zero(c.T, report.Repaired)
	r.Delete().Succeeds()
}

const (
	codeCommit = "git-codecommit.us-east-1.amazonaws.com"
	ecr        = sandbox.AccountID + ".dkr.ecr.us-east-1.amazonaws.com"
)

func tourStackSync(s *scenario.Sync) {
	s.Encrypt(s.Topic)
	s.Publish("app", "Transform: AWS::Serverless-2016-10-31\n"+scenario.Versioned("1"))
	r := s.Resource("Custom::StackSync", "parent")
	r.Create(s.FromS3("app", "Tags: {A: b}")).Succeeds()
	r.Update(s.FromS3("app", "Interval: 1m\nDestroyStackOnDeletion: true")).Succeeds()
	s.Publish("app", "Resources: {B: {Type: AWS::S3::Bucket, Metadata: {Sandbox: {Invalid: taken}}}}")
	s.Tick(time.Minute)
	const failingQueue = "Queue, Metadata: {Sandbox: {FailsWith: x, RollbackFails: 1}}, "
	s.Publish("app", strings.Replace(scenario.Versioned("2"), "Queue, ", failingQueue, 1))
	s.Tick(time.Minute)
	s.Publish("app", scenario.Versioned("1")+"#"+strings.Repeat("x", 52000))
	assert.Equal(s.T, "Ready", s.Tick(time.Minute)[0].State)
	s.PutObject("packaged/child", []byte(scenario.Versioned("1")))
	const child = "{Type: AWS::CloudFormation::Stack, " +
		"Properties: {TemplateURL: 'https://s3.amazonaws.com/packaged/child'}}"
	s.Publish("app", strings.Replace(scenario.Versioned("1"), "Resources:\n", "Resources:\n  C: "+child+"\n", 1))
	s.Tick(time.Minute)
	s.Publish("app", scenario.Versioned("1"))
	assert.Contains(s.T, s.Tick(time.Minute)[0].Reason, "remove C/Queue")
	release := fmt.Sprintf("{Action: Release, StackId: %q, LogicalResourceId: It, ResourceType: %q}", r.Stack.ID, r.Type)
	_, err := scenario.Act[any](s.World, "stacksync", release)
	assert.ErrorContains(s.T, err, "it is alive")
	r.Delete().Succeeds()

	secret := s.PutSecret(scenario.Region, "git", `{"username": "user", "password": "password"}`)
	for i, source := range []string{
		"{Git: {Url: 'https://" + codeCommit + "/repo.git'}}",
		"{Oci: {Url: 'oci://" + ecr + "/app', Semver: 1.x}}",
		"{Git: {Url: 'https://git.example.com/repo.git', SecretArn: '" + secret + "'}}",
	} {
		s.Resource("Custom::StackSync", "parent").Create(s.From(fmt.Sprint("hosted", i), source, "")).Succeeds()
	}
}

// hostedSources answers for CodeCommit and ECR without a network, and asks the
// function's policy as they would.
type hostedSources struct {
	git      *sourcetest.Git
	registry *sourcetest.Registry
	world    *scenario.World
}

func newHostedSources(t *testing.T) hostedSources {
	files := map[string]string{"template.yaml": scenario.Versioned("1")}
	h := hostedSources{git: sourcetest.NewGit(t), registry: sourcetest.NewRegistry(t)}
	h.git.Commit(files)
	h.registry.Push("1.0.0", files)
	return h
}

func (h hostedSources) authorizedBy(w *scenario.World) http.RoundTripper {
	h.world = w
	return h
}

func (h hostedSources) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	recorder := httptest.NewRecorder()
	switch {
	case r.URL.Host == ecr && r.Header.Get("Authorization") == "":
		recorder.Header().Set("WWW-Authenticate", `Basic realm="ecr"`)
		recorder.WriteHeader(http.StatusUnauthorized)
	case !h.permits(actionOf(r.URL)), r.URL.Host == codeCommit && !h.permitsRepositoryKey():
		recorder.WriteHeader(http.StatusForbidden)
	case r.URL.Host == ecr:
		repository := scenario.Must(url.Parse(h.registry.URL())).Path
		r.URL.Path = strings.Replace(r.URL.Path, "/app", repository, 1)
		h.registry.ServeHTTP(recorder, r)
	default:
		h.git.ServeHTTP(recorder, r)
	}
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func (h hostedSources) permits(action string) bool {
	if action == "" {
		return true
	}
	need := sandbox.Need{Action: action, Resource: "*"}
	return h.world.Permits(rehearse.RoleName("stacksync", scenario.Region), need)
}

// permitsRepositoryKey is CodeCommit's question for a repository under a customer managed key.
func (h hostedSources) permitsRepositoryKey() bool {
	return h.world.Permits(rehearse.RoleName("stacksync", scenario.Region), sandbox.Need{
		Action:   "kms:Decrypt",
		Resource: "arn:aws:kms:us-east-1:" + sandbox.AccountID + ":key/repository",
		Context:  map[string]string{"kms:ViaService": "codecommit.us-east-1.amazonaws.com"},
	})
}

// actionOf is the IAM action that a request needs, if any.
func actionOf(address *url.URL) string {
	switch address.Host {
	case codeCommit:
		return "codecommit:GitPull"
	case ecr:
		byCollection := map[string]string{
			"tags":      "ecr:ListImages",
			"manifests": "ecr:BatchGetImage",
			"blobs":     "ecr:GetDownloadUrlForLayer",
		}
		return byCollection[path.Base(path.Dir(address.Path))]
	}
	return ""
}
