package template

// Unknown is a part of a template that only AWS, or another tool, can supply.
//
// Resolve marks what it puts in such a part's place as Guessed. A Guessed scalar may really be anything, a list or a
// resource's whole Properties included. A Guessed map or list has what was written, and may really have more.
type Unknown struct {
	Line int
	// What names it, as in "the import vpc-id" or "Fn::Transform".
	What string
}

// Unknowns lists what is unknown in v, and so why Resolve marks parts of it as Guessed.
func (s Scope) Unknowns(v Value) []Unknown {
	var unknowns []Unknown
	s.Noted = func(what string) { unknowns = append(unknowns, Unknown{Line: v.Line, What: what}) }
	_, _ = s.Resolve(v) // the caller's own Resolve reports a fault
	return unknowns
}

// Expanded returns the scope with its template's loops expanded for its parameters. Every command reads a template
// through it. What may hide resources, and could not be expanded, is in the template's Unexpanded.
func (s Scope) Expanded() (Scope, error) {
	expanded, err := s.Expand()
	if err != nil {
		return s, err
	}
	s.Template = expanded
	return s, nil
}
