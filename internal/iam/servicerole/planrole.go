package servicerole

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// What a plan calls the parts of a role: the names that AWS::IAM::Role has for them.
const (
	trustField      = "AssumeRolePolicyDocument"
	sessionField    = "MaxSessionDuration"
	boundaryField   = "PermissionsBoundary"
	attachmentField = "ManagedPolicyArns"
)

// PlanRole creates the role, or adds what an existing one lacks. It refuses if the
// role, or the policy that PlanPolicy would write, was made for something else.
func PlanRole(f Facts, want ServiceRole) plan.Plan[Action] {
	if f.policyServesAnother() {
		return plan.Refuse[Action](fmt.Errorf("the policy %s was made for something else, and has the name that "+
			"the role's policy needs. Rename it, or give the ARN of a role of your own", f.Namesake.ARN))
	}
	if f.Role == nil {
		return plan.Plan[Action]{Steps: []plan.Step[Action]{creationStep(f, want)}}
	}

	p := planTrust(f, want)
	if want.Checking {
		p = checkTrust(f, want)
		p.Unrepaired = append(p.Unrepaired, f.foreignAttachments()...)
	}
	if p.Refusal != nil {
		return plan.Refuse[Action](fmt.Errorf("set up the role %s: %w", f.Name, p.Refusal))
	}
	if f.Role.SessionSeconds < longestSession {
		before := fmt.Sprint(f.Role.SessionSeconds)
		p.Add(plan.Step[Action]{
			Action:  lengthenSessions{Description: f.Role.Description},
			Changes: plan.Compare(f.roleThing(), sessionField, before, fmt.Sprint(longestSession), plan.Widens),
			Writes:  []string{"iam:UpdateRole"},
		})
	}
	return p
}

func (f Facts) policyServesAnother() bool {
	namesake := f.Namesake
	if namesake == nil {
		return false
	}
	usedOnlyByOthers := len(namesake.Users) > 0 && !slices.Contains(namesake.Users, "the role "+f.Name)
	return namesake.ARN != f.policyARN() || namesake.Owned || usedOnlyByOthers
}

func creationStep(f Facts, want ServiceRole) plan.Step[Action] {
	thing := f.roleThing()
	return plan.Step[Action]{
		Action: createRole{Role: want},
		Changes: slices.Concat(
			[]plan.Change{plan.Created(thing)},
			policydoc.Changes(thing, trustField, nil, &want.Trust, f.Partition),
			plan.Compare(thing, boundaryField, "", want.BoundaryARN),
			plan.Compare(thing, sessionField, "", fmt.Sprint(longestSession)),
		),
		Writes: []string{"iam:CreateRole"},
	}
}

// planTrust adds the missing services to the statement that trusts the required
// service, so that its conditions bind them too.
func planTrust(f Facts, want ServiceRole) (p plan.Plan[Action]) {
	found := f.Role.Trust
	index := slices.IndexFunc(found.Statement, func(s policydoc.Statement) bool {
		return slices.Contains(trustedByStatement(s), want.RequiredTrustedService)
	})
	if index < 0 {
		return plan.Refuse[Action](fmt.Errorf(
			"a role of that name exists and does not trust %s, so it was made for something else. "+
				"Rename it, add that trust yourself, or give the ARN of another role", want.RequiredTrustedService))
	}
	missing := lists.Without(trustedServices(want.Trust), trustedServices(found))
	if len(missing) == 0 || f.Role.TrustIsPartial {
		return p
	}
	if f.TrustDenial != nil {
		if !slices.Contains(trustedServices(found), want.AssumingService) {
			return plan.Refuse[Action](fmt.Errorf("have it trust %s: %w", want.AssumingService, f.TrustDenial))
		}
		p.Warnf("not allowed to add services to the trust policy of %s; it serves as it is", f.Role.ARN)
		return p
	}

	widened := withServices(found, index, missing)
	p.Add(plan.Step[Action]{
		Action:  setTrust{Trust: widened},
		Changes: policydoc.Changes(f.roleThing(), trustField, &found, &widened, f.Partition),
		Writes:  []string{"iam:UpdateAssumeRolePolicy"},
	})
	return p
}

// withServices returns a copy of a trust policy in which one statement trusts more services.
func withServices(trust policydoc.Document, index int, services []string) policydoc.Document {
	principal := maps.Clone(trust.Statement[index].Principal)
	principal["Service"] = slices.Concat(principal["Service"], services)
	trust.Statement = slices.Clone(trust.Statement)
	trust.Statement[index].Principal = principal
	return trust
}

func trustedServices(trust policydoc.Document) (services []string) {
	for _, s := range trust.Statement {
		services = append(services, trustedByStatement(s)...)
	}
	return services
}

func trustedByStatement(s policydoc.Statement) []string {
	coversAssumeRole := slices.ContainsFunc(s.Action, func(action string) bool {
		return action == "*" || action == "sts:*" || strings.EqualFold(action, "sts:AssumeRole")
	})
	if s.Effect != "Allow" || !coversAssumeRole {
		return nil
	}
	return s.Principal["Service"]
}
