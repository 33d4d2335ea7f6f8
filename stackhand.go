// Package stackhand holds the provider's template, whose policies the sandbox enforces.
package stackhand

import _ "embed"

// Template is template.yaml.
//
//go:embed template.yaml
var Template []byte

// ReadOnlyRole is templates/read-only-role.yaml.
//
//go:embed templates/read-only-role.yaml
var ReadOnlyRole []byte
