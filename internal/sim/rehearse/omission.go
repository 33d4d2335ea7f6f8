package rehearse

import "slices"

// NotRehearsed is the Status of the event of a resource that is too little known to get a request.
const NotRehearsed = "NOT_REHEARSED"

// Omission is a resource that could not be rehearsed, or a part of the template that may hide some.
type Omission struct {
	LogicalID string `json:"LogicalResourceId,omitempty"`
	Reason    string
}

// omit reports that a resource gets no request.
func (s *Stack) omit(r Resource, reason string) {
	s.addOmission(Omission{LogicalID: r.LogicalID, Reason: reason})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Report != nil {
		s.Report(StackEvent{Region: s.Region, LogicalID: r.LogicalID, Type: r.Type, Status: NotRehearsed, Reason: reason})
	}
}

func (s *Stack) addOmission(omission Omission) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.omissions = append(s.omissions, omission)
}

// omissions are those of all the stacks, each once.
func (p *player) omissions() []Omission {
	var omissions []Omission
	for _, stack := range p.stacks {
		for _, omission := range stack.omissions {
			if !slices.Contains(omissions, omission) {
				omissions = append(omissions, omission)
			}
		}
	}
	return omissions
}
