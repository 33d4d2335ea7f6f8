// Package events holds an event for each kind of request, a folder per function.
package events

import "embed"

// Files are the events.
//
//go:embed */*.json
var Files embed.FS
