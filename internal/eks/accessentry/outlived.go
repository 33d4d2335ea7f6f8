package accessentry

import "time"

// OlderThan reports whether the entry was made for an earlier principal of the same name.
// EKS binds an entry to its principal's hidden id, so it gives the present one nothing.
func (e *Entry) OlderThan(p Principal) bool {
	planned := e.Created.IsZero()
	return !planned && p.Created.Truncate(time.Second).After(e.Created)
}
