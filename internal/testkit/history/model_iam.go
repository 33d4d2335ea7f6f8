package history

import (
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

var (
	sharedNames    = []string{"one", "two"}
	trustedService = regexp.MustCompile(`(\w+)\.amazonaws\.com`)
	readableBucket = regexp.MustCompile(`arn:aws:s3:::([\w.]+)/`)
)

// Role models Custom::IamRole. A value is the trusted service, then "read" for a
// managed policy to attach and "own" for a PolicyDocument.
type Role struct{}

// Vocabulary implements Model.
func (Role) Vocabulary() Vocabulary {
	values := []string{"ec2", "ec2", "lambda", "ec2 read", "lambda read own"}
	return Vocabulary{
		Stacks: threeStacks(Stack{Type: "Custom::IamRole", Targets: sharedNames, Values: values}, otherRegion),
		Edits:  editsOf("one", "glue", "glue", "untag", "delete"),
	}
}

// Start implements Model.
func (Role) Start(w *scenario.World, _ string) { w.PutPolicy("read", scenario.AnyPolicy) }

// Properties implements Model.
func (Role) Properties(w *scenario.World, _ Stack, d Declaration) string {
	service := strings.Fields(d.Value)[0] + ".amazonaws.com"
	text := "RoleName: " + d.Target + "\nAssumeRolePolicyDocument: " + scenario.Trusting(service)
	if d.Has("read") {
		text += "\nManagedPolicyArns: [" + policyARN(w, "read") + "]"
	}
	if d.Has("own") {
		text += "\nPolicyDocument: " + reading("own")
	}
	return text
}

// Edit implements Model. It trusts another service, strips the tags, or deletes the role.
func (Role) Edit(w *scenario.World, edit Declaration) bool {
	role := w.State()["role "+edit.Target]
	if role == nil {
		return false
	}
	ctx := w.T.Context()
	switch edit.Value {
	case "untag":
		return untagRole(w, edit.Target)
	case "delete":
		for _, policy := range attachedTo(role) {
			detach(w, edit.Target, policy)
		}
		scenario.Must(w.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: &edit.Target}))
	default:
		trust := scenario.Trusting(edit.Value + ".amazonaws.com")
		input := &iam.UpdateAssumeRolePolicyInput{RoleName: &edit.Target, PolicyDocument: &trust}
		scenario.Must(w.IAM.UpdateAssumeRolePolicy(ctx, input))
	}
	return true
}

// Observe implements Model.
func (Role) Observe(w *scenario.World) Access {
	access := Access{}
	state := w.State()
	for _, name := range sharedNames {
		role := state["role "+name]
		access.set(name+" trust", matchesIn(trustedService, role["trust"]))
		for _, policy := range attachedTo(role) {
			if policy == name {
				policy = "own"
			}
			access.set(name+" "+policy, attached)
		}
	}
	return access
}

// Expect implements Model.
func (Role) Expect(l Ledger) Expected {
	expected := Expected{}
	for _, name := range sharedNames {
		for _, d := range sharedThing(l, name) {
			service, _, _ := strings.Cut(d.Value, " ")
			expected.Allow(name+" trust", service)
			for _, policy := range []string{"read", "own"} {
				expected.Allow(name+" "+policy, attachedIf(d.Has(policy)))
				// With no record, a cancelled request may attach a policy after its rollback has unlisted it.
				stranded := l.On(name).Any(func(c *Claim) bool { return c.Standing == Stranded && c.Has(policy) })
				if stranded || l.On(name).EditedByHand("untag") { // what was attached then is now someone else's
					expected.Allow(name+" "+policy, attached)
				}
			}
		}
	}
	return expected
}

// ManagedPolicy models Custom::IamManagedPolicy. A value is the bucket that the policy lets be read.
type ManagedPolicy struct{}

// Vocabulary implements Model.
func (ManagedPolicy) Vocabulary() Vocabulary {
	like := Stack{Type: "Custom::IamManagedPolicy", Targets: sharedNames, Values: []string{"logs", "logs", "data", "keys"}}
	return Vocabulary{Stacks: threeStacks(like, otherRegion), Edits: editsOf("one", "manual", "manual", "untag")}
}

// Start implements Model.
func (ManagedPolicy) Start(*scenario.World, string) {}

// Properties implements Model.
func (ManagedPolicy) Properties(_ *scenario.World, _ Stack, d Declaration) string {
	return "ManagedPolicyName: " + d.Target + "\nPolicyDocument: " + reading(d.Value)
}

// Edit implements Model. It adds a default version, or strips the tags.
func (ManagedPolicy) Edit(w *scenario.World, edit Declaration) bool {
	policy := w.State()["policy "+edit.Target]
	arn := policyARN(w, edit.Target)
	keys := tagKeys(policy)
	switch {
	case edit.Value == "untag" && len(keys) > 0:
		scenario.Must(w.IAM.UntagPolicy(w.T.Context(), &iam.UntagPolicyInput{PolicyArn: &arn, TagKeys: keys}))
		return true
	case edit.Value == "untag", policy == nil, policy["versions"] == "5":
		return false
	}
	input := &iam.CreatePolicyVersionInput{PolicyArn: &arn, PolicyDocument: new(reading(edit.Value)), SetAsDefault: true}
	scenario.Must(w.IAM.CreatePolicyVersion(w.T.Context(), input))
	return true
}

// Observe implements Model.
func (ManagedPolicy) Observe(w *scenario.World) Access {
	access := Access{}
	state := w.State()
	for _, name := range sharedNames {
		access.set(name, matchesIn(readableBucket, state["policy "+name]["document"]))
	}
	return access
}

// Expect implements Model.
func (ManagedPolicy) Expect(l Ledger) Expected {
	expected := Expected{}
	for _, name := range sharedNames {
		for _, d := range sharedThing(l, name) {
			expected.Allow(name, d.Value)
		}
	}
	return expected
}

// sharedThing lists what a role or policy may be, with the zero Declaration for absent. The
// latest Update wins, and the thing goes with its last owner unless its tags were stripped.
func sharedThing(l Ledger, name string) []Declaration {
	claims := l.Where(func(c *Claim) bool { return c.Target == name })
	var possible []Declaration
	if claims.Any((*Claim).MayHold) || claims.EditedByHand("untag") {
		possible = slices.DeleteFunc(l.Latest(name), func(d Declaration) bool { return d.Has("untag") || d.Has("delete") })
	}
	if !claims.Any(l.MustHold) {
		possible = append(possible, Declaration{})
	}
	return possible
}

// reading is a policy document that lets a bucket be read.
func reading(bucket string) string {
	return `{"Version":"2012-10-17","Statement":[` +
		`{"Effect":"Allow","Action":"s3:GetObject","Resource":"arn:aws:s3:::` + bucket + `/*"}]}`
}

// matchesIn joins what a pattern's group matches in a text.
func matchesIn(pattern *regexp.Regexp, text string) string {
	var found []string
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return strings.Join(found, " ")
}

func tagKeys(thing sandbox.Traits) []string {
	var keys []string
	for trait := range thing {
		if key, isTag := strings.CutPrefix(trait, "tag "); isTag {
			keys = append(keys, key)
		}
	}
	return keys
}

func untagRole(w *scenario.World, role string) bool {
	keys := tagKeys(w.State()["role "+role])
	if len(keys) == 0 {
		return false
	}
	scenario.Must(w.IAM.UntagRole(w.T.Context(), &iam.UntagRoleInput{RoleName: &role, TagKeys: keys}))
	return true
}
