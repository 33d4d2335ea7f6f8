package servicerole

import (
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// checkTrust is planTrust for a drift check. A role that Stackhand made gets its whole trust policy
// back. One that was found in place never had that policy, so whatever else it trusts is only reported.
func checkTrust(f Facts, want ServiceRole) (p plan.Plan[Action]) {
	found := f.Role.Trust
	madeHere := aws.ToString(f.Role.Description) == want.Description
	if !madeHere {
		if !f.trustsOnlyItsServices(want) {
			p.Unrepaired = f.trustChanges(want.Trust, found)
			return p
		}
		return planTrust(f, want)
	}

	changes := f.trustChanges(found, want.Trust)
	if len(changes) == 0 {
		return p
	}
	if f.TrustDenial != nil {
		return plan.Refuse[Action](fmt.Errorf("put back its trust policy: %w", f.TrustDenial))
	}
	p.Add(plan.Step[Action]{
		Action:  setTrust{Trust: want.Trust},
		Changes: changes,
		Writes:  []string{"iam:UpdateAssumeRolePolicy"},
	})
	return p
}

// trustChanges compares the role's trust policy with the wanted one, in either order.
func (f Facts) trustChanges(before, after policydoc.Document) []plan.Change {
	changes := policydoc.Changes(f.roleThing(), trustField, &before, &after, f.Partition)
	if len(changes) == 0 && f.Role.TrustIsPartial {
		const unread = "differs in elements that Stackhand does not write"
		return []plan.Change{{Thing: f.roleThing(), Field: trustField, Before: unread, After: unread}}
	}
	return changes
}

func (f Facts) trustsOnlyItsServices(want ServiceRole) bool {
	trusted := trustedServices(f.Role.Trust)
	allowsAnotherKind := slices.ContainsFunc(f.Role.Trust.Statement, func(s policydoc.Statement) bool {
		return s.Effect == "Allow" && (len(s.Principal) != 1 || len(s.Principal["Service"]) == 0)
	})
	others := lists.Without(trusted, trustedServices(want.Trust))
	return slices.Contains(trusted, want.RequiredTrustedService) && len(others) == 0 && !allowsAnotherKind
}

// foreignAttachments are the policies that others have attached to the role.
func (f Facts) foreignAttachments() []plan.Change {
	var changes []plan.Change
	for _, arn := range f.OtherPolicies {
		changes = append(changes, policydoc.AttachmentChange(f.roleThing(), attachmentField, arn, true))
	}
	return changes
}

// documentToRestore is nextDocument for a drift check, which never undoes another owner's later request.
func documentToRestore(f Facts, want VersionedPolicy, best rankedVersion) (document policydoc.Document, needed bool) {
	document, needed = nextDocument(f, want, best)
	_, rank := splitStamp(document)
	if !needed || document.Equal(best.Document, f.Partition) {
		return document, needed
	}
	downgradedSince := best.rank.generation > 0 && rank.compare(best.rank) > 0
	if downgradedSince {
		return best.Document, !best.IsDefault
	}
	// Owners of one version may declare different documents. The last that any of them wrote stands.
	for _, v := range slices.Backward(f.Versions) {
		bare, written := splitStamp(v.Document)
		if written.version == nil || written.compare(rank) != 0 {
			continue
		}
		if isSealed(v.Document) || want.Document.Equal(bare, f.Partition) {
			return v.Document, !v.IsDefault
		}
	}
	return document, true
}
