// Package fetch holds what the kinds of source share: Files, credentials, the HTTP
// client, limits on size, and the rules for symbolic links and version ranges.
package fetch
