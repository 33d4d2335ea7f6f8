package migration

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

const bootstrappers = "system:bootstrappers"

// replacedGroups are those whose usual rights an entry gives without making its principal a member.
var replacedGroups = []string{awsauth.Masters, bootstrappers}

// groupsOf are the groups that an entry's principal can count on being in.
func groupsOf(e *accessentry.Entry) []string {
	isReplaced := func(group string) bool { return slices.Contains(replacedGroups, group) }
	return append(slices.DeleteFunc(slices.Clone(e.Mapping().Groups), isReplaced), e.Groups...)
}

// noteLostGroups says which of a row's groups its entry lacks, and which bindings then no longer apply.
func (r *reporter) noteLostGroups(l *Line, row awsauth.Mapping) {
	kept := groupsOf(l.entry)
	for _, group := range sortedSet(row.Groups) {
		if !slices.Contains(kept, group) {
			l.LostGroups = append(l.LostGroups, group)
		}
	}
	if len(l.LostGroups) == 0 {
		return
	}
	l.Differs = true
	l.Reason += "; it is no longer in " + strings.Join(l.LostGroups, ", ")
	if l.After == l.Today {
		l.After += " without " + strings.Join(l.LostGroups, ", ")
	}
	for _, binding := range r.Bindings {
		if l.loses(binding, kept) {
			l.LostBindings = append(l.LostBindings, binding.String())
		}
	}
}

// loses reports whether a binding reaches the line's principal only through a group that it loses.
func (l *Line) loses(binding cluster.Binding, keptGroups []string) bool {
	isBound := func(group string) bool { return slices.Contains(binding.Groups, group) }
	stillApplies := slices.ContainsFunc(keptGroups, isBound) ||
		isBound("system:authenticated") ||
		slices.Contains(binding.Users, l.entry.Mapping().Username)
	// Every cluster has this one, and it is what the access policy stands in for.
	replacedByPolicy := binding.Name == "cluster-admin" && binding.GivesClusterAdmin() && l.entry.Admin
	return slices.ContainsFunc(l.LostGroups, isBound) && !stillApplies && !replacedByPolicy
}

// warnOfLostBindings has a warning for each binding that stops applying to someone.
func (r *reporter) warnOfLostBindings() {
	losesGroups := slices.ContainsFunc(r.report.Lines, func(l Line) bool { return len(l.LostGroups) > 0 })
	if losesGroups && r.BindingsErr != nil {
		r.warn("could not look for RBAC bindings that depend on the lost groups: %s", awserr.Explain(r.BindingsErr))
	}
	for _, binding := range r.Bindings {
		var principals, groups []string
		for _, line := range r.report.Lines {
			if slices.Contains(line.LostBindings, binding.String()) {
				principals = append(principals, line.Principal)
				groups = append(groups, line.LostGroups...)
			}
		}
		if len(principals) == 0 {
			continue
		}
		groups = slices.DeleteFunc(sortedSet(groups), func(g string) bool { return !slices.Contains(binding.Groups, g) })
		r.warn("%s gives the %s %s to %s, and so does not apply to the entry of %s",
			binding, binding.RoleKind, binding.RoleName, strings.Join(groups, ", "), listSome(principals))
	}
}

func listSome(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
