package plan

import "slices"

// Risk is a reason to look twice at a change.
type Risk string

// The risks.
const (
	// Admin makes a cluster administrator, or allows every action on every resource.
	Admin Risk = "admin"
	// Widens adds trust, permissions, groups or scope, or removes a Deny, a
	// condition or a boundary. When in doubt, a change widens.
	Widens Risk = "widens"
	// Revokes takes access away.
	Revokes Risk = "revokes"
	// Lockout takes away the access of the function, the nodes or the last known administrator.
	Lockout Risk = "lockout"
	// Destroys deletes a role, a policy or a stack.
	Destroys Risk = "destroys"
	// Irreversible switches the authentication mode, or deregisters a version.
	Irreversible Risk = "irreversible"
)

// Risks lists every risk, in the order that they are shown in.
var Risks = []Risk{Admin, Widens, Revokes, Lockout, Destroys, Irreversible}

// Change is one difference that a plan makes, in the user's terms. It never holds a secret.
type Change struct {
	// Thing is a kind and a name, such as "role deployer".
	Thing string
	// Field is the part that changes. It is empty when the thing itself comes or goes.
	Field string
	// Before and After are whole values. Empty means that there is none.
	Before, After string
	Risks         []Risk
	// WasAdmin says that Before had the risk Admin. A drift check needs it, since it reads a repair backwards.
	WasAdmin bool `json:"-"`
	// Bookkeeping marks Stackhand's own notes, which are shown only on request.
	Bookkeeping bool `json:",omitempty"`
}

// Values of Before and After that stand for something else.
const (
	// Exists is the value of a thing as a whole.
	Exists = "exists"
	// SecretChanged is the After of a field whose value may be secret.
	SecretChanged = "changed"
	// Hidden is shown in place of a value that may be secret.
	Hidden = "(hidden)"
)

// Created is the change that makes a thing. Its fields follow as changes of their own.
func Created(thing string, risks ...Risk) Change {
	return Change{Thing: thing, After: Exists, Risks: risks}
}

// Deleted is the change that removes a thing.
func Deleted(thing string, risks ...Risk) Change {
	return Change{Thing: thing, Before: Exists, Risks: risks}
}

// Secret is a change to a field whose value must not be shown.
func Secret(thing, field string, risks ...Risk) Change {
	return Change{Thing: thing, Field: field, After: SecretChanged, Risks: risks}
}

// Note is a change to Stackhand's own bookkeeping.
func Note(thing, field, before, after string) Change {
	return Change{Thing: thing, Field: field, Before: before, After: after, Bookkeeping: true}
}

// Compare returns the change to a field, or nothing if its value stays.
func Compare(thing, field, before, after string, risks ...Risk) []Change {
	if before == after {
		return nil
	}
	return []Change{{Thing: thing, Field: field, Before: before, After: after, Risks: risks}}
}

// Has reports whether the change carries a risk.
func (c Change) Has(risk Risk) bool {
	return slices.Contains(c.Risks, risk)
}

// Visible returns the changes that are not bookkeeping.
func Visible(changes []Change) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Bookkeeping })
}

// RisksOf returns each risk that any of the changes carries, in the order of Risks.
func RisksOf(changes ...Change) []Risk {
	var found []Risk
	for _, risk := range Risks {
		if slices.ContainsFunc(changes, func(c Change) bool { return c.Has(risk) }) {
			found = append(found, risk)
		}
	}
	return found
}
