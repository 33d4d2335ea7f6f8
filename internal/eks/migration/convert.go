package migration

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// AWS Batch makes an entry for its service-linked role only when it is asked to.
const (
	batchRole   = ":role/awsserviceroleforbatch"
	batchAdvice = "AWS Batch does once every compute environment on the cluster has accessEntry.desiredState=ENABLED"
)

// tagsOfCreation are the two that a new entry may get besides its owners': its run, and that it is unfinished.
const tagsOfCreation = 2

// conversion is the entry that a row in force calls for.
type conversion struct {
	mapping awsauth.Mapping // the row's, with its override and its principal's full ARN
	entry   *accessentry.Entry
	err     error // why there can be no entry
}

// convert judges a row that is in force.
func (r *reporter) convert(row awsauth.Row, l *Line) {
	l.NeedsIAM = r.Principals == nil && awsauth.AccountOf(l.key) == r.Account
	want := r.conversionOf(row)
	if existing, subject := r.existingEntry(l.key); existing != nil {
		r.compareWithExisting(l, want, existing, subject)
	} else {
		r.judgeNewEntry(l, want)
	}
	if l.Verdict != Blocked {
		_, overridden := r.options.Overrides[l.key]
		asOverridden := overridden && want.err == nil && l.entry.Gives(want.entry.Mapping())
		l.noteDifference(row.Mapping, asOverridden)
	}
}

func (r *reporter) conversionOf(row awsauth.Row) conversion {
	key := row.Key()
	m := row.Mapping
	if override, overridden := r.options.Overrides[key]; overridden {
		m.ARN = override.ARN
		m.Username = cmp.Or(override.Username, m.Username)
		if override.Groups != nil {
			m.Groups = override.Groups
		}
		m.Policies = override.Policies
		m.EC2 = override.EC2
	}
	m.ARN = cmp.Or(r.Principals[key].ARN, m.ARN)

	entry, err := r.entryFor(key, m)
	if err != nil {
		return conversion{mapping: m, err: err}
	}
	if _, scoped := entry.Policies.Named(accessentry.AdminPolicy); scoped && entry.Admin {
		err = fmt.Errorf("its override limits %s to namespaces, but the row has %s; give Groups without it",
			accessentry.AdminPolicy, awsauth.Masters)
		return conversion{mapping: m, err: err}
	}
	entry.Tags = r.tagsFor(key, entry, nil)
	return conversion{mapping: m, entry: entry}
}

// entryFor is accessentry.FromMapping, with the type of nodes that the cluster calls for.
func (r *reporter) entryFor(key string, m awsauth.Mapping) (*accessentry.Entry, error) {
	if !namedBySession(accessentry.NodeType(m)) || r.overridesSessionType(key) {
		return accessentry.FromMapping(m, r.Account)
	}
	entryType, err := r.typeOfSessionNodes(key)
	if err != nil {
		return nil, err
	}
	if m.InGroup(awsauth.Masters) { // as for every other type of node, though an EC2 entry could take the policy
		return nil, fmt.Errorf("an entry of type %s cannot carry the group %s", entryType, awsauth.Masters)
	}
	m.EC2 = entryType == cluster.EC2
	entry, err := accessentry.FromMapping(m, r.Account)
	if err != nil {
		return nil, err
	}
	entry.Type = entryType
	return entry, nil
}

// existingEntry is the entry that a principal has or gets without the migration, if
// any. The subject begins a sentence about it.
func (r *reporter) existingEntry(key string) (entry *accessentry.Entry, subject string) {
	node, made := r.entryOfEKS(key)
	if made != nil && r.Mode == cluster.ConfigMapMode {
		return made, "EKS makes an entry for " + node.UsedBy + " that"
	}
	if r.correctable(r.Entries[key]) {
		return nil, ""
	}
	return r.Entries[key], "an entry exists that"
}

func (r *reporter) compareWithExisting(l *Line, want conversion, existing *accessentry.Entry, subject string) {
	if existing.OlderThan(r.Principals[l.key]) {
		l.Verdict = Blocked
		l.Reason = "its entry is older than the principal, and so does not work; delete the entry"
		return
	}
	givesSame := want.err == nil && existing.Type == want.entry.Type && existing.Gives(want.entry.Mapping())
	wanted := want.mapping.AdminAsGroup()
	keepsGroups := len(existing.Mapping().MissingGroups(wanted)) == 0
	keepsPolicies := existing.Policies.Covers(wanted.Policies)
	asksForOtherType := want.err == nil && existing.Type != want.entry.Type && r.overridesSessionType(l.key)
	givesNoLess := keepsGroups && keepsPolicies && !asksForOtherType
	nodeGivesNoLess := existing.Type != cluster.Standard && existing.Username == wanted.Username && givesNoLess
	// EKS makes such an entry for the cluster's creator, under a username of its own choice.
	staysAdministrator := existing.Admin && wanted.InGroup(awsauth.Masters) && keepsGroups
	// EKS writes a node group's row with the DNS name, even if its nodes are named by instance id.
	_, ofEKS := r.entryOfEKS(l.key)
	servesNodeGroup := existing.Type == cluster.EC2 && ofEKS != nil && ofEKS.Type == cluster.Linux && givesNoLess

	l.entry = existing
	l.Verdict = Present
	switch {
	case accessentry.ServiceLinked(existing.ARN):
		l.Reason = "the service has an entry of its own"
	case nodeGivesNoLess:
		l.Reason = subject + " lets the nodes join"
	case servesNodeGroup:
		l.Reason = subject + " lets the node group's nodes join, named by instance id"
	case staysAdministrator:
		l.Reason = subject + " has " + accessentry.AdminPolicy
	case givesSame:
		l.Reason = subject + " gives the same"
	default:
		l.Verdict = Blocked
		l.Reason = subject + " overrides the row's " + l.Today
		if r.Mode != cluster.ConfigMapMode {
			l.Today = existing.Access()
		}
	}
}

func (r *reporter) judgeNewEntry(l *Line, want conversion) {
	l.Verdict = Blocked
	switch {
	case want.err != nil && strings.HasSuffix(l.key, batchRole):
		l.Reason = want.err.Error() + "; " + batchAdvice
	case want.err != nil:
		l.Reason = want.err.Error()
	case r.Refused[l.key] != "":
		l.Reason = r.Refused[l.key]
	case len(want.entry.Tags)+tagsOfCreation > accessentry.MaxTags:
		l.Reason = "it has more owners than an entry has tags"
	default:
		l.Verdict = Migrate
		l.entry = want.entry
		l.Reason = "to an entry of type " + want.entry.Type
		if want.mapping.InGroup(awsauth.Masters) {
			l.Reason = awsauth.Masters + " becomes " + accessentry.AdminPolicy
		}
		if r.Principals == nil && want.entry.Type == cluster.EC2 && !r.overridesSessionType(l.key) {
			l.Reason += ", unless these are hybrid nodes: the cluster's remote networks were not checked"
		}
	}
}

// tagsFor carries a row's owners over to its entry, with what the plan gives in
// place of their mapping, so that their next Update does not undo an override.
func (r *reporter) tagsFor(key string, want *accessentry.Entry, current map[string]string) map[string]string {
	holding := r.Ledger.Holdings[key]
	tagged := *want
	tagged.Tags = accessentry.TagsWithHolding(current, holding)
	row := r.Document.InForce(key)
	asDeclared := holding.Ours() && awsauth.SameAccess(row, holding.InForce())
	overridesOwners := asDeclared && !want.Gives(row)
	// The record also tells an override's policies from foreign ones, so that a correction can remove them.
	hasPolicies := len(want.Policies) > 0
	isRecorded := tagged.Override(*row) != nil
	if overridesOwners || hasPolicies || isRecorded {
		tagged.RecordOverride(*row)
	}
	return tagged.Tags
}

func (l *Line) noteDifference(today awsauth.Mapping, asOverridden bool) {
	l.Differs = !l.entry.Gives(&today)
	if !l.Differs {
		return
	}
	username := l.entry.Mapping().Username
	gained := today.MissingGroups(awsauth.Mapping{Groups: groupsOf(l.entry)})
	switch {
	case asOverridden:
		l.Reason += "; as Overrides says"
		return
	case today.Username == "" && username == awsauth.DefaultUsername(l.entry.ARN):
		l.Reason += "; it has no username, and gets the one that EKS generates"
	case today.Username != username:
		l.Reason += fmt.Sprintf("; its username becomes %q", username)
	}
	if len(gained) > 0 {
		l.Reason += fmt.Sprintf("; it gains the groups %q", sortedSet(gained))
	}
}
