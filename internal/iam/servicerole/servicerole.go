// Package servicerole keeps the roles that the registry gives to AWS services.
// Each has one managed policy of the same name. Nobody owns or deletes either.
//
// A Store reads a role and applies actions to it. PlanRole and PlanPolicy decide
// on those actions, and are separate so that a caller can put steps between them.
package servicerole

import (
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
)

// longestSession is IAM's ceiling, in seconds. With the default of an hour, a
// registered type fails in use with nothing but "Internal Failure".
const longestSession int32 = 43200

// ServiceRole is a role as it is wanted.
type ServiceRole struct {
	Description string
	// BoundaryARN is given to a new role. An existing role keeps the boundary that it has.
	BoundaryARN string
	Trust       policydoc.Document
	// RequiredTrustedService is the service that an existing role must already trust. It shows
	// that the role was made for this purpose, and is not a namesake.
	RequiredTrustedService string
	// AssumingService is the service that is about to use the role. To be refused the
	// addition of any other is only a warning.
	AssumingService string
	// Checking says that the plan is for a drift check.
	Checking bool
}

// VersionedPolicy is the policy that goes with one version of something that is
// installed Region by Region. The policy is global, and the highest version's wins.
type VersionedPolicy struct {
	// Field is what a plan calls the document.
	Field    string
	Document policydoc.Document
	// Version is nil for a document that replaces whatever is there and keeps its rank.
	Version *semver.Version
	// UnstampedVersion is the version that a policy with no stamp counts as.
	UnstampedVersion *semver.Version
	// Downgrade makes this version outrank the higher versions so far.
	Downgrade bool
	// Replaces, if set, is the only document of the same version that may be overwritten.
	Replaces *policydoc.Document
	// Declared says that the document is a template's, so that owners of one version may differ on it.
	Declared bool
	// Checking says that the plan is for a drift check.
	Checking bool
}

// Facts is what is known of a role and its policy, with this request's writes.
type Facts struct {
	// Name is that of both the role and the policy.
	Name      string
	Partition string
	Account   string

	// Role is nil if there is none.
	Role *Role
	// TrustDenial is the error with which IAM refused this request a change of the trust policy.
	TrustDenial error

	// Attached says that the policy is attached to the role.
	Attached bool
	// OtherPolicies are the ARNs of the role's other managed policies.
	OtherPolicies []string
	// Namesake is a policy that has the name and is not attached to the role, or nil.
	Namesake *Namesake
	// Versions are the policy's, oldest first. There are none if it is missing.
	Versions []iamapi.PolicyVersion
	// WrittenVersion is the id of the latest version that this request wrote.
	WrittenVersion string
}

// Role is a role that exists.
type Role struct {
	ARN         string
	Created     time.Time
	Description *string
	Trust       policydoc.Document
	// TrustIsPartial says that the trust policy has elements that Trust lacks, and that a rewrite would lose.
	TrustIsPartial bool
	SessionSeconds int32
}

// Namesake is what tells whether a policy was made for the role.
type Namesake struct {
	ARN string
	// Owned says that it is a Custom::IamManagedPolicy.
	Owned bool
	// Users are in the words of iamapi's PolicyUsers.
	Users []string
}

// RoleARN is the role's ARN, or the one that it will have once it is made.
func (f Facts) RoleARN() string {
	if f.Role != nil {
		return f.Role.ARN
	}
	return f.arn("role")
}

func (f Facts) policyARN() string { return f.arn("policy") }

func (f Facts) arn(kind string) string {
	return "arn:" + f.Partition + ":iam::" + f.Account + ":" + kind + "/" + f.Name
}

func (f Facts) roleThing() string   { return "role " + f.Name }
func (f Facts) policyThing() string { return "policy " + f.Name }

func (f Facts) documentInForce() policydoc.Document {
	for _, v := range f.Versions {
		if v.IsDefault {
			return v.Document
		}
	}
	return policydoc.Document{}
}
