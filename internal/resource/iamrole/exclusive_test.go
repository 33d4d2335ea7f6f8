package iamrole_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	administrator   = "arn:aws:iam::aws:policy/AdministratorAccess"
	attachmentsKind = "Custom::IamPolicyAttachments"
)

func attachByHand(w *scenario.World, arn string) {
	scenario.Must(w.IAM.AttachRolePolicy(w.T.Context(), &iam.AttachRolePolicyInput{RoleName: new("ci"), PolicyArn: &arn}))
}

func attachedTo(w *scenario.World) []string { return strings.Fields(w.State()["role ci"]["attached"]) }

func TestExclusiveDetachesWhatNoOwnerLists(t *testing.T) {
	run(t, func(w *scenario.World) {
		const listed = "ManagedPolicyArns: " + readOnly
		r := w.Resource(kind, "app")
		r.Create(role("ci", "ec2", listed)).Succeeds()
		other := w.Resource(attachmentsKind, "other")
		other.Create("RoleName: ci\nManagedPolicyArns: " + audit).Succeeds()
		attachByHand(w, administrator)

		r.Update(role("ci", "ec2", listed, "Exclusive: true")).Succeeds()
		assert.Equal(w.T, []string{readOnly, audit}, attachedTo(w))
		r.RollBack().Succeeds()
		assert.Contains(w.T, attachedTo(w), administrator, "the earlier declaration was not exclusive")

		r.Update(role("ci", "ec2", listed, "Exclusive: true")).Succeeds()
		attachByHand(w, administrator)
		r.Update(role("ci", "lambda", "Exclusive: true")).Succeeds()
		attachByHand(w, "arn:aws:iam::aws:policy/PowerUserAccess")
		r.RollBack().Succeeds()
		assert.Equal(w.T, []string{readOnly, audit}, attachedTo(w))

		other.Delete().Succeeds()
		attachByHand(w, administrator)
		r.Delete().Succeeds()
		assert.Empty(w.T, w.State())
	})
}

func TestOwnersThatAreOutlivedAreNamed(t *testing.T) {
	run(t, func(w *scenario.World) {
		warnings := func(do func() scenario.Reply) string {
			return strings.Join(w.Warnings(func() { do().Succeeds() }), "")
		}
		const listed = "ManagedPolicyArns: " + readOnly
		r := w.Resource(kind, "app/Role")
		r.Create(role("ci", "ec2", listed)).Succeeds()
		w.Resource(kind, "dead/Role").Create(role("ci", "ec2", listed)).Succeeds()
		first := w.Resource(attachmentsKind, "first/Policies")
		first.Create("RoleName: ci\n" + listed).Succeeds()
		assert.Contains(w.T, warnings(first.Delete), "Role of the stack dead in us-east-1")

		w.Resource(attachmentsKind, "second/Policies").Create("RoleName: ci\n" + listed).Succeeds()
		assert.Contains(w.T, warnings(func() scenario.Reply { return r.Update(role("ci", "ec2")) }),
			readOnly+" on the role ci stays in force, since it is also held by Policies of the stack second in us-east-1")
		assert.Contains(w.T, warnings(r.Delete),
			"the role ci stays in force, since it is also held by Role of the stack dead")
		assert.Equal(w.T, []string{readOnly}, attachedTo(w))
	})
}
