package shared

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/ownership"
)

var errForeign = errors.New(
	"it exists, and Stackhand did not make it. Choose another name, or set Adopt: true to take it over")

func (p *planner) rivalRefusal(differences []string) error {
	if p.alreadyDeclared() {
		return editedRefusal(differences)
	}
	r := p.roster()
	rivals := r.names(r.others(held))
	if rivals == "" {
		rivals = "an owner whose tag is gone"
	}
	return fmt.Errorf("it is declared differently by %s. %s. "+
		"Make the declarations the same (${AWS::Region} in a shared document is the usual cause), "+
		"choose another name, or set Adopt: true to take it from them", rivals, strings.Join(differences, "; "))
}

func (p *planner) twinRefusal(differences []string) error {
	if p.alreadyDeclared() {
		return editedRefusal(differences)
	}
	twins := ownership.TwinError(p.want.Owner.LogicalID, p.roster().siblingID())
	return fmt.Errorf("%w. %s", twins, strings.Join(differences, "; "))
}

// editedRefusal is for a thing that differs from what its own owners declare.
func editedRefusal(differences []string) error {
	return fmt.Errorf("it was changed outside Stackhand. %s. "+
		"Run stackhand drift --repair in the Region of a stack that owns it, and deploy again",
		strings.Join(differences, "; "))
}
