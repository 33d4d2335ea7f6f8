package shared

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/ownership"
	"github.com/stackhand/stackhand/internal/plan"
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
	refusal := fmt.Errorf("it is declared differently by %s. %s. "+
		"Make the declarations the same (${AWS::Region} in a shared document is the usual cause), "+
		"choose another name, or set Adopt: true to take it from them", rivals, strings.Join(differences, "; "))
	return quoting(refusal, differences)
}

func (p *planner) twinRefusal(differences []string) error {
	if p.alreadyDeclared() {
		return editedRefusal(differences)
	}
	twins := ownership.TwinError(p.want.Owner.LogicalID, p.roster().siblingID())
	refusal := fmt.Errorf("%w. %s", twins, strings.Join(differences, "; "))
	return quoting(refusal, differences)
}

// editedRefusal is for a thing that differs from what its own owners declare.
func editedRefusal(differences []string) error {
	refusal := fmt.Errorf("it was changed outside Stackhand. %s. "+
		"Run stackhand drift --repair in the Region of a stack that owns it, and deploy again",
		strings.Join(differences, "; "))
	return quoting(refusal, differences)
}

// quoting marks the values of the differences, which follow their properties' names.
func quoting(refusal error, differences []string) error {
	var quotes []string
	for _, difference := range differences {
		if _, values, found := strings.Cut(difference, ": "); found {
			quotes = append(quotes, values)
		}
	}
	return plan.Quoting(refusal, quotes)
}
