// Package kms knows what is encrypted under a customer's key, and which
// permissions that adds to a call. It serves no operations.
package kms

import (
	"slices"

	"github.com/stackhand/stackhand/internal/sim/sandbox/core"
	"github.com/stackhand/stackhand/internal/sim/sandbox/policy"
)

// Keys records what is encrypted.
type Keys struct {
	encrypted []string
}

// Encrypt puts a bucket, or the secret or topic of an ARN, under the customer's key.
func (k *Keys) Encrypt(name string) {
	k.encrypted = append(k.encrypted, name)
}

// Needs lists the actions on the key that a service takes for its caller, if name is encrypted.
func (k *Keys) Needs(req *core.Request, name, service string, actions ...string) []policy.Need {
	if !slices.Contains(k.encrypted, name) {
		return nil
	}
	var needs []policy.Need
	for _, action := range actions {
		needs = append(needs, policy.Need{
			Action:   action,
			Resource: req.RegionalARN("kms", "key/customer"),
			Context:  map[string]string{"kms:ViaService": service + "." + req.Region + ".amazonaws.com"},
		})
	}
	return needs
}
