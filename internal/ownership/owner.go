// Package ownership decides who may claim, share, rename, adopt and release a
// thing. It does no I/O. IAM's tags, aws-auth's annotation, the tags of access
// entries and the sync state each store owners in their own way, and all ask here
// what an owner may do.
package ownership

import (
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
)

// Owner is the resource in a stack on whose behalf something is held.
type Owner struct {
	StackID   string
	LogicalID string
}

// StackName is the name within the stack's id.
func (o Owner) StackName() string {
	parts := strings.Split(o.StackID, "/")
	if len(parts) != 3 {
		return o.StackID
	}
	return parts[1]
}

// ID stands for the owner in what is stored: a digest of the stack's id, a
// hyphen, and a digest of the logical id.
func (o Owner) ID() string {
	return stored.HexDigest(o.StackID, 6) + "-" + stored.HexDigest(o.LogicalID, 4)
}

// SameStack reports whether two owner IDs, or two keys that end in them, are of one stack.
func SameStack(a, b string) bool {
	return stackPart(a) == stackPart(b)
}

func stackPart(id string) string {
	return id[:strings.LastIndex(id, "-")+1]
}
