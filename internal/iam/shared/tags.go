package shared

import "github.com/stackhand/stackhand/internal/iam/iamapi"

// Tags are IAM's only storage that is as global as what they describe.
const (
	// managedKey says that the role or policy is Stackhand's to change. Its fields:
	//
	//	origin    made or adopted
	//	declared  the fingerprint of the latest declaration
	//	tags      a digest of each key that an owner has set
	//	boundary  a digest of the boundary that an owner has set
	//	only      1, if the latest declaration has Exclusive
	//	for       "role", on the policy that holds a role's PolicyDocument
	managedKey = iamapi.ManagedTagKey

	// ownerPrefix begins the one tag of each owner. Its fields:
	//
	//	state              held, leaving or closing
	//	at                 when it began leaving or closing, in Unix seconds
	//	undo               rename or adopt, if it came by one and kept an undo record
	//	stack, id, region  for messages
	ownerPrefix = iamapi.OwnerTagPrefix

	// exclusiveField is short, since a managed tag with a digest for every tag has just that much room.
	exclusiveField = "only"

	tagDigestLength      = 4
	boundaryDigestLength = 5
)
