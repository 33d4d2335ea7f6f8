package diff_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

// slot is a resource of a generated template.
type slot struct {
	present bool
	// A new id is a rename, a new name a replacement, and a new value an update in place.
	id, name, value int
}

// model has a slot for each of kinds.
type model map[string]slot

var kinds = []string{"Policy", "Role", "Attachments", "Mapping", "Type", "Sync", "Migration"}

var declarations = map[string]string{
	"Policy": `Custom::IamManagedPolicy, Properties: {<iam>, ManagedPolicyName: policy-<name>,
    PolicyDocument: {Version: 2012-10-17, Statement: {Effect: Allow, Action: "s3:Get<value>", Resource: "*"}}}`,
	"Role": `Custom::IamRole, Properties: {<iam>, <trust>, RoleName: role-<name>, Path: /teams/,
    MaxSessionDuration: 400<value>, ManagedPolicyArns: [<policy>]}`,
	"Attachments": `Custom::IamPolicyAttachments, Properties: {<iam>, RoleName: <role name>,
    ManagedPolicyArns: ["arn:aws:iam::aws:policy/Kept<name>", "arn:aws:iam::aws:policy/Extra<value>"]}`,
	"Mapping": `Custom::AwsAuthMapping, Properties: {<eks>, ClusterName: prod, Mappings: [
    {Arn: <role ARN>, Username: app, Groups: [app]}, {Arn: "A:role/dev-<name>", Username: dev, Groups: [g<value>]}]}`,
	"Type": `Custom::RegisterType, Properties: {<registry>, TypeName: "Acme::Db::User<name>", Version: 1.<value>.0,
    SchemaHandlerPackage: "s3://packages/user.zip",
    IamPolicy: {Version: 2012-10-17, Statement: {Effect: Allow, Action: "rds:Get<value>", Resource: "*"}}}`,
	"Sync": `Custom::StackSync, Properties: {<stacksync>, StackName: child-<name>, ServiceRoleArn: "A:role/deployer",
    Source: {S3: {Bucket: sources, Prefix: v<value>}}}`,
	"Migration": `Custom::AccessEntryMigration, Properties: {<eks>, ClusterName: legacy,
    Approve: true, RandomStr: <value>}`,
}

// refused are resources that the function refuses: a foreign role, its own lockout, and another stack's claim.
var refused = []string{
	`Custom::IamRole, Properties: {<iam>, <trust>, RoleName: node}`,
	`Custom::AwsAuthMapping, Properties: {<eks>, ClusterName: prod, Adopt: true,
    Mappings: [{Arn: "A:role/stackhand-eks-us-east-1", Username: nobody, Groups: [none]}]}`,
	`Custom::AwsAuthMapping, Properties: {<eks>, ClusterName: prod,
    Mappings: [{Arn: "A:role/claimed", Username: mine, Groups: [mine]}]}`,
}

// neighbour shares a row with the generated stack, and claims another.
const neighbour = `{ClusterName: prod, Mappings: [{Arn: "A:role/claimed", Username: theirs, Groups: [theirs]},
  {Arn: "A:role/node", Username: app, Groups: [app]}]}`

const variants = 3

func (m model) logicalID(kind string) string { return kind + strconv.Itoa(m[kind].id) }

// reference is an expression for another slot, or else for something that the account has.
func (m model) reference(kind, format, otherwise string) string {
	if !m[kind].present {
		return otherwise
	}
	return fmt.Sprintf(format, m.logicalID(kind))
}

func (m model) template() string {
	text := "Resources:\n  Queue: {Type: AWS::SQS::Queue}\n"
	for _, kind := range kinds {
		if !m[kind].present {
			continue
		}
		text += "  " + m.logicalID(kind) + ": {Type: " + strings.NewReplacer(
			"<name>", strconv.Itoa(m[kind].name),
			"<value>", strconv.Itoa(m[kind].value),
			"<policy>", m.reference("Policy", "{Ref: %s}", `"arn:aws:iam::aws:policy/ReadOnlyAccess"`),
			"<role name>", m.reference("Role", "{Ref: %s}", "node"),
			"<role ARN>", m.reference("Role", `{"Fn::GetAtt": [%s, Arn]}`, `"A:role/node"`),
		).Replace(declarations[kind]) + "}\n"
	}
	return text
}

func (m model) changed(random *rand.Rand) model {
	next := maps.Clone(m)
	for _, kind := range kinds {
		s := next[kind]
		switch random.IntN(8) {
		case 0, 1:
			s.present = !s.present
		case 2:
			s.id++
		case 3:
			s.name = (s.name + 1) % variants
		case 4:
			s.value = (s.value + 1) % variants
		}
		next[kind] = s
	}
	return next
}

func (a *account) furnish() {
	sync := a.Sync()
	a.PutPackage("s3://packages/user.zip", sandbox.Package{})
	a.PutRole("/", "node", scenario.Trusting("ec2.amazonaws.com"))
	if boundary := a.Parameters["PermissionsBoundaryName"]; boundary != "" { // the function may change no other role
		scenario.Must(a.IAM.PutRolePermissionsBoundary(a.T.Context(), &iam.PutRolePermissionsBoundaryInput{
			RoleName:            new("node"),
			PermissionsBoundary: new(a.Expand("A:policy/" + boundary)),
		}))
	}
	a.Principals("A:role/claimed")
	for i := range variants {
		a.Principals(fmt.Sprint("A:role/dev-", i))
		sync.Publish(fmt.Sprint("v", i), scenario.Versioned(strconv.Itoa(i)))
	}
	a.Resource("Custom::AwsAuthMapping", "neighbour").Create(a.Expand(neighbour)).Succeeds()
	require.NoError(a.T, a.SeedCluster(a.T.Context(), scenario.Region, "legacy"))
	require.NoError(a.T, a.GrantReadOnly(a.T.Context(), scenario.Region, "legacy"))
}

func TestTheDiffIsTrue(t *testing.T) {
	scenario.Seeds(t, 6, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		modes := []cluster.Mode{cluster.ConfigMapMode, cluster.MixedMode, cluster.APIMode}
		prepare := func(w *scenario.World) {
			w.ClusterMode = modes[seed%3]
			if seed%2 == 1 {
				w.Parameters = map[string]string{"PermissionsBoundaryName": "boundary"}
				w.PutPolicy("boundary", scenario.AnyPolicy)
			}
		}
		inAccount(t, prepare, func(a *account) {
			a.furnish()
			m := model{}
			for _, kind := range kinds {
				m[kind] = slot{present: random.IntN(3) > 0}
			}
			require.True(a.T, a.assertTrue(m.template()))
			for range 5 {
				next := m.changed(random)
				if a.assertTrue(next.template()) { // a stack that a sync has left behind is foreign to the next
					m = next
				}
			}
			withRefused := m.template() + "  Refused: {Type: " + refused[random.IntN(len(refused))] + "}\n"
			require.False(a.T, a.assertTrue(withRefused))
		})
	})
}

// assertTrue holds the diff of a template against its deployment, and reports whether that succeeded.
func (a *account) assertTrue(source string) (succeeded bool) {
	result := a.diff(source, nil)
	actual := a.deploy(source)
	if result.WouldFail() {
		a.assertRefused(result.Reports(), actual)
		return false
	}
	require.Empty(a.T, actual.failures, source)

	var requests []string
	for _, report := range result.Reports() {
		name := report.Action + " " + report.LogicalID
		requests = append(requests, name)
		require.ElementsMatch(a.T, describe(report.Changes), actual.changes[name], "%s in\n%s", name, source)
	}
	require.Subset(a.T, requests, slices.Collect(maps.Keys(actual.changes)), source)
	require.Empty(a.T, a.diff(source, nil).Reports(), "the second diff of\n%s", source)
	return true
}

func (a *account) assertRefused(reports []plan.Report, actual deployed) {
	for _, report := range reports {
		if report.Error != "" {
			assert.Contains(a.T, actual.failures[report.Action+" "+report.LogicalID], report.Error)
		}
	}
}
