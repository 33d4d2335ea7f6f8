package registertype

import (
	"slices"

	"github.com/stackhand/stackhand/internal/plan"
)

// forCheck is the registry as a drift check sees it. A request follows whatever another tool has moved
// forward. A check does so only for an upgrade, which moves both the default and the version parameter.
func (w wanted) forCheck(s registryState) registryState {
	if len(s.Journal) == 0 { // the type was found in place, and the reply is all that says how
		s.Journal = []entry{{Version: versionText(w.Version), ARN: w.PhysicalID}}
		return s
	}
	highest := s.highestClaim()
	current := s.current()
	isOwnClaim := highest.ARN == w.PhysicalID || w.Version != nil && highest.Version == versionText(w.Version)
	recordMovedAlone := current.Version != highest.Version && s.DefaultARN == highest.ARN
	defaultMovedAlone := current.Version == highest.Version && current.ARN != highest.ARN && current.ARN != w.PhysicalID
	// A lower version that found the parameter raised has the same physical id, and no say in it.
	if isOwnClaim && !w.isBelow(highest.Version) && (recordMovedAlone || defaultMovedAlone) {
		s.Journal = append(slices.Clone(s.Journal), entry{FoundVersion: s.Record, FoundARN: s.DefaultARN})
	}
	return s
}

// confineToCheck narrows a request's decision to what a drift check may do:
//
//	The claimed version   The owner declares        The check
//	is registered         it                        sees to the roles and the default
//	is registered         another                   sees to the default; the later request stands
//	is gone               it                        registers it again
//	is gone               a lower one, or none      only reports that
func confineToCheck(d decision, s registryState, want wanted) decision {
	registersNothing := d.Opening == nil && d.Goal != register
	if registersNothing || want.declaresLostVersion(s) {
		return d
	}
	d = decision{Registry: s}
	if want.Version == nil && s.currentIsLive() && s.current().ARN == want.PhysicalID {
		d.Goal = maintain
	}
	return d
}

// declaresLostVersion reports whether the owner's version is the one that was deregistered.
func (w wanted) declaresLostVersion(s registryState) bool {
	if w.Version == nil {
		return false
	}
	current := s.current()
	if !s.currentIsLive() && current.namesVersion() {
		return compareVersions(versionText(w.Version), current.Version) == 0
	}
	// A repair starts by opening a generation. Unlike a downgrade, that claims no new version.
	onlyOpened := current.ARN == "" || current.ARN == current.FoundARN
	return onlyOpened && !w.isBelow(s.versionBefore(current.Generation))
}

// versionBefore is the version that was claimed when a generation was opened.
func (s registryState) versionBefore(generation int) string {
	earlier := slices.DeleteFunc(slices.Clone(s.Journal), func(e entry) bool {
		return e.Generation >= generation || e.Version == ""
	})
	if len(earlier) == 0 {
		return s.Record
	}
	return slices.MaxFunc(earlier, compareEntries).Version
}

// checksConfiguration reports whether the Configuration in force should be the one that the record has a digest of.
func (d decision) checksConfiguration(want wanted) bool {
	return want.IsConfiguration != nil && d.Goal != leave
}

// reportUnrepaired lists the drift that a check has no step for.
func (p *planner) reportUnrepaired() {
	name := p.want.TypeName
	if p.Goal == leave && !p.Registry.currentIsLive() {
		lost := plan.Deleted(p.want.thing())
		if p.Registry.DefaultARN != "" {
			lost.Field = "DefaultVersion"
			lost.Before = p.Registry.current().ARN
			lost.After = p.Registry.DefaultARN
		}
		p.Unrepaired = append(p.Unrepaired, lost)
		p.Warnf("%s is registered again only for a resource that declares the Version that was lost. "+
			"Update the resource to register its package", name)
	}
	if p.checksConfiguration(p.want) && !p.facts.Configured {
		p.Unrepaired = append(p.Unrepaired, plan.Secret(p.want.thing(), "Configuration", p.want.configurationRisks()...))
		p.Warnf("the Configuration of %s cannot be repaired, since the record has only its digest. "+
			"Update the resource to set it again", name)
	}
}
