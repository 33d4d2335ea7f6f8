package iamrole_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	kind     = "Custom::IamRole"
	readOnly = "arn:aws:iam::aws:policy/ReadOnlyAccess"
	audit    = "arn:aws:iam::aws:policy/SecurityAudit"
)

func run(t *testing.T, test func(*scenario.World)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{PageSize: 2}, test)
}

func role(name, service string, more ...string) string {
	trust := scenario.Trusting(service + ".amazonaws.com")
	return fmt.Sprintf("RoleName: %s\nAssumeRolePolicyDocument: %s\n%s", name, trust, strings.Join(more, "\n"))
}

func allowing(action string) string {
	return "PolicyDocument: " + strings.Replace(scenario.AnyPolicy, "s3:ListAllMyBuckets", action, 1)
}

// first and second differ in everything that can change.
func first(name string, more ...string) string {
	return role(name, "ec2", append(more, allowing("s3:GetObject"), "ManagedPolicyArns: "+readOnly,
		"Tags: {Team: a, Old: x}", "Description: First")...)
}

func second(more ...string) string {
	return role("ci", "lambda", append(more, allowing("s3:PutObject"), "ManagedPolicyArns: ["+audit+"]",
		"Tags: [{Key: Team, Value: b}]", "MaxSessionDuration: 7200", "PermissionsBoundary: "+readOnly)...)
}

func owners(w *scenario.World) (n int) {
	for trait := range w.State()["role ci"] {
		if strings.HasPrefix(trait, "tag stackhand:owner:") {
			n++
		}
	}
	return n
}

func TestLifecycle(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(kind, "app")
		reply := r.Create(first("ci", "Path: /team/")).Succeeds()
		assert.Equal(w.T, "ci", reply.PhysicalResourceID)
		assert.Equal(w.T, "arn:aws:iam::111122223333:role/team/ci", reply.Data["Arn"])
		assert.Equal(w.T, "arn:aws:iam::111122223333:policy/team/ci", reply.Data["PolicyArn"])
		assert.Contains(w.T, reply.Data["RoleId"], "AROA")
		scenario.Must(w.IAM.TagRole(w.T.Context(), &iam.TagRoleInput{
			RoleName: new("ci"),
			Tags:     []types.Tag{{Key: new("Theirs"), Value: new("x")}},
		}))
		created := w.Visible()

		r.Update(second("Path: /team/")).Succeeds()
		updated := w.Visible()["role ci"]
		assert.Contains(w.T, updated["trust"], "lambda.amazonaws.com")
		delete(updated, "trust")
		assert.Equal(w.T, sandbox.Traits{
			"arn":        reply.Data["Arn"],
			"attached":   reply.Data["PolicyArn"] + " " + audit,
			"boundary":   readOnly,
			"session":    "7200",
			"tag Team":   "b",
			"tag Theirs": "x",
		}, updated)
		assert.Contains(w.T, w.State()["policy ci"]["document"], "s3:PutObject")

		r.RollBack().Succeeds()
		assert.Equal(w.T, created, w.Visible())

		assert.Empty(w.T, r.Update(role("ci", "ec2", "Path: /team/")).Succeeds().Data["PolicyArn"])
		assert.NotContains(w.T, w.State(), "policy ci")
		r.Delete().Succeeds()
		assert.Empty(w.T, w.State())
	})
}

func TestUpdateThatMeansTheSameWritesNothingInThreeRoundTrips(t *testing.T) {
	scenario.Run(t, sandbox.Options{Latency: 1}, func(w *scenario.World) {
		trust := func(principal string) string {
			return `AssumeRolePolicyDocument: {Version: 2012-10-17, Statement: ` + principal + "}\n" + allowing("s3:GetObject")
		}
		r := w.Resource(kind, "app")
		statement := `[{Effect: Allow, Action: ["sts:AssumeRole"], Principal: {AWS: ["012345670123", "444455556666"]}}]`
		r.Create("RoleName: ci\n" + trust(statement)).Succeeds()
		calls := w.Calls(func() {
			respelled := "RoleName: CI\n" + trust(`{Effect: Allow, Action: "sts:AssumeRole", `+
				`Principal: {AWS: ["arn:aws:iam::444455556666:root", "012345670123"]}}`)
			assert.Equal(w.T, "ci", r.Update(respelled).Succeeds().PhysicalResourceID)
			r.Update("RoleName: ci\n" + trust(statement)).Succeeds()
		})
		for _, c := range calls {
			assert.False(w.T, c.Writes(), c.Action)
		}
		assert.Equal(w.T, 2*3, sandbox.RoundTrips(calls))
	})
}

func TestWhatIAMCannotDoFailsBeforeAnyWrite(t *testing.T) {
	run(t, func(w *scenario.World) {
		r := w.Resource(kind, "app")
		r.Create(first("ci")).Succeeds()
		var tags []string
		for i := range 48 {
			tags = append(tags, fmt.Sprintf("k%d: v", i))
		}
		assert.Empty(w.T, w.Writes(func() {
			for _, c := range [][2]string{
				{second("Path: /other/"), "its Path is /, and IAM cannot change that"},
				{
					role("ci", "ec2", allowing("s3:"+strings.Repeat("x", 6100))),
					"PolicyDocument: is 6187 characters without white space; IAM allows 6144",
				},
				{role("ci", "ec2", "Tags: {"+strings.Join(tags, ", ")+"}"), "IAM allows 50"},
				{role("ci", "ec2", "ManagedPolicies: "+audit), "did you mean ManagedPolicyArns?"},
			} {
				r.Update(c[0]).Fails(c[1])
				r.RollBack().Succeeds()
			}
		}))
		before := w.State()
		r.Update(role("ci", strings.Repeat("x", 2100), "Tags: {New: x}")).Fails("is 2224 characters", "quota")
		assert.Equal(w.T, before, w.State(), "a trust policy's limit is the account's, so IAM judges it first")
	})
}

func TestDeleteNamesWhatBlocksItAndStripsNothing(t *testing.T) {
	for obstacle, add := range map[string]func(*scenario.World){
		"others have attached arn:aws:iam::111122223333:policy/theirs": func(w *scenario.World) {
			w.PutPolicy("theirs", scenario.AnyPolicy, "ci")
		},
		"instance profiles nodes": func(w *scenario.World) {
			scenario.Must(w.IAM.AddRoleToInstanceProfile(w.T.Context(), &iam.AddRoleToInstanceProfileInput{
				RoleName:            new("ci"),
				InstanceProfileName: new("nodes"),
			}))
		},
		"inline policies extra": func(w *scenario.World) {
			scenario.Must(w.IAM.PutRolePolicy(w.T.Context(), &iam.PutRolePolicyInput{
				RoleName:       new("ci"),
				PolicyName:     new("extra"),
				PolicyDocument: new(scenario.AnyPolicy),
			}))
		},
		"also used by the role other": func(w *scenario.World) {
			w.PutRole("/", "other", scenario.Trusting("ec2.amazonaws.com"))
			scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{
				RoleName: new("other"),
				PolicyArn: new(w.ARN("iam",
					"",
					"policy/ci")),
			}))
		},
	} {
		run(t, func(w *scenario.World) {
			r := w.Resource(kind, "app")
			r.Create(first("ci")).Succeeds()
			add(w)
			r.Update(second()).Succeeds()
			before := w.State()
			r.Delete().Fails(obstacle, "DeletionPolicy: Retain")
			assert.Equal(w.T, before, w.State())
		})
	}
}

func TestBoundaryIsThereFromTheStartAndAnothersIsKept(t *testing.T) {
	run(t, func(w *scenario.World) {
		boundary := w.PutPolicy("Boundary", scenario.AnyPolicy)
		r := w.Resource(kind, "app")
		writes := w.Writes(func() { r.Create(role("ci", "ec2", "PermissionsBoundary: Boundary")).Succeeds() })
		assert.Equal(w.T, []string{"iam:CreateRole"}, writes)
		assert.Equal(w.T, boundary, w.State()["role ci"]["boundary"])

		scenario.Must(w.IAM.PutRolePermissionsBoundary(w.T.Context(), &iam.PutRolePermissionsBoundaryInput{
			RoleName:            new("ci"),
			PermissionsBoundary: new(audit),
		}))
		r.Update(role("ci", "ec2")).Succeeds()
		assert.Equal(w.T, audit, w.State()["role ci"]["boundary"])
	})
}

func TestDefaultBoundaryGivesWayToAnAdministrators(t *testing.T) {
	run(t, func(w *scenario.World) {
		w.Variables["PERMISSIONS_BOUNDARY"] = readOnly
		r := w.Resource(kind, "app")
		r.Create(role("ci", "ec2")).Succeeds()
		assert.Equal(w.T, readOnly, w.State()["role ci"]["boundary"])
		scenario.Must(w.IAM.PutRolePermissionsBoundary(w.T.Context(), &iam.PutRolePermissionsBoundaryInput{
			RoleName:            new("ci"),
			PermissionsBoundary: new(audit),
		}))
		r.Update(role("ci", "ec2", "Description: New")).Succeeds()
		assert.Equal(w.T, audit, w.State()["role ci"]["boundary"])
	})
}

func TestARNsFollowThePartition(t *testing.T) {
	for _, region := range []string{"cn-north-1", "us-gov-west-1"} {
		partition := sandbox.PartitionOf(region)
		scenario.Run(t, sandbox.Options{Partition: partition}, func(w *scenario.World) {
			w.PutPolicy("Boundary", scenario.AnyPolicy)
			declared := `{RoleName: ci, PermissionsBoundary: Boundary, ` + allowing("s3:*") +
				`, AssumeRolePolicyDocument: {Statement: ` +
				`{Effect: Allow, Action: "sts:AssumeRole", Principal: {AWS: "444455556666"}}}}`
			r := w.Resource(kind, "app@"+region)
			data := r.Create(declared).Succeeds().Data
			assert.Equal(w.T, "arn:"+partition+":iam::111122223333:role/ci", data["Arn"])
			assert.Equal(w.T, "arn:"+partition+":iam::111122223333:policy/ci", data["PolicyArn"])
			assert.Empty(w.T, w.Writes(func() { r.Update(declared).Succeeds() }))
			r.Delete().Succeeds()
			assert.Len(w.T, w.State(), 1)
		})
	}
}

func TestDeleteThatFailsTakesItsMarkBack(t *testing.T) {
	for _, action := range []string{"iam:ListPolicyVersions", "iam:DeleteRole"} {
		run(t, func(w *scenario.World) {
			r := w.Resource(kind, "app")
			r.Create(first("ci")).Succeeds()
			w.Deny(action)
			r.Delete().Fails(action)
			assert.Equal(w.T, 1, owners(w))
			assert.Contains(w.T, fmt.Sprint(w.State()["role ci"]), "state=held")
		})
	}
}
