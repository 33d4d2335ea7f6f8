// Package examples holds the example templates, for the demo and the tests.
package examples

import "embed"

// Files are the templates.
//
//go:embed *.yaml
var Files embed.FS
