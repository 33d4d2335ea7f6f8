package migration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

const noPrincipal = "the principal does not exist"

// tagsOfCreation are the two that a new entry may get besides its owners': its run, and that it is unfinished.
const tagsOfCreation = 2

var federatedUser = props.NewFormat(`(?i)arn:aws[a-z-]*:sts::\d{12}:federated-user/\S+`, "")

// judge gives one row its verdict.
func (r *reporter) judge(row awsauth.Row) Line {
	l := Line{Position: row.Position(), Principal: cmp.Or(row.ARN, row.Misplaced), Today: accessOf(row), key: row.Key()}
	l.Verdict, l.Reason = r.screen(row)
	if l.Verdict == "" {
		r.convert(row, &l)
	}
	switch l.Verdict {
	case Dead:
		l.Today = awsauth.Access(nil)
		l.After = awsauth.Access(nil)
	case Blocked:
		r.describeBlocked(&l)
	default:
		l.After = l.entry.Access()
	}
	return l
}

// accessOf words a standard node's row as its entry would be worded.
func accessOf(row awsauth.Row) string {
	node := &accessentry.Entry{ARN: row.ARN, Type: accessentry.NodeType(row.Mapping)}
	if node.Type != "" && node.Gives(&row.Mapping) {
		return node.Access()
	}
	return awsauth.Access(&row.Mapping)
}

func (r *reporter) describeBlocked(l *Line) {
	if l.Principal == "" {
		l.Today = "unknown"
	}
	l.Abandoned = r.abandons(l.key)
	l.After = l.entry.Access()
	if l.entry == nil && r.options.Target != cluster.APIMode { // the row goes on working
		l.After = l.Today
	}
	l.Differs = l.After != l.Today
}

// abandons reports whether Abandon covers a principal. It never covers the function.
func (r *reporter) abandons(key string) bool {
	if key == "" || key == awsauth.KeyOf(r.Function) {
		return false
	}
	return slices.ContainsFunc(r.options.Abandon, func(name string) bool {
		return awsauth.KeyOf(name) == key || name == awsauth.AccountOf(key)
	})
}

// screen finds the rows that match nobody, or that are not understood. It gives the others no verdict.
func (r *reporter) screen(row awsauth.Row) (Verdict, string) {
	key := row.Key()
	switch {
	case row.Matcher:
		return Blocked, "an sso matcher has no counterpart among access entries; replace it with the role's ARN"
	case row.ARN == "" && row.Misplaced != "":
		return Dead, "its ARN is under the field name of the other section, so it matches nobody"
	case row.ARN == "":
		return Blocked, "it names no principal; correct it or remove it"
	case row.Section == awsauth.MapAccounts && !props.AccountID.Matches(row.ARN):
		return Dead, "it is not an account id"
	case key == "" && awsauth.PrincipalARN.Matches(row.ARN) && row.Section != awsauth.MapAccounts:
		return Dead, "a role's ARN with a path matches nobody"
	case federatedUser.Matches(row.ARN):
		return Blocked, "a federated user cannot have an access entry"
	case key == "", !row.IsAccount() && !r.couldCall(key):
		return Dead, "this ARN cannot match a caller"
	}

	rows := r.Document.Matching(key)
	if rows[0].Position() != row.Position() {
		return Dead, "it is hidden by " + rows[0].Position()
	}
	if r.knownMissing(key) {
		return Dead, noPrincipal
	}
	_, overridden := r.options.Overrides[key]
	if overridden || row.Section != awsauth.MapUsers {
		return "", ""
	}
	for _, other := range rows[1:] {
		if other.ARN != row.ARN && !awsauth.SameAccess(&other.Mapping, &row.Mapping) {
			return Blocked, "it differs from " + other.Position() +
				", which spells the user otherwise; EKS picks one of them at random"
		}
	}
	return "", ""
}

// couldCall reports whether a key is that of a principal in the cluster's partition.
func (f Facts) couldCall(key string) bool {
	return awsauth.PrincipalARN.Matches(key) && strings.HasPrefix(key, "arn:"+f.Partition+":")
}

// knownMissing reports whether IAM was asked for a principal, and does not have it.
func (f Facts) knownMissing(key string) bool {
	_, exists := f.Principals[key]
	return f.Principals != nil && awsauth.AccountOf(key) == f.Account && !exists
}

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
		l.noteDifference(row.Mapping, overridden)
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
	}
	m.ARN = cmp.Or(r.Principals[key].ARN, m.ARN)

	entry, err := accessentry.FromMapping(m, r.Account)
	if err != nil {
		return conversion{mapping: m, err: err}
	}
	entry.Tags = r.tagsFor(key, entry, nil)

	// A Fargate profile's row that lacks system:node-proxier looks like a hybrid node's.
	_, ofEKS := r.entryOfEKS(key)
	isFargate := ofEKS != nil && ofEKS.Type == cluster.Fargate
	if isFargate && entry.Type == cluster.Hybrid && r.Mode != cluster.ConfigMapMode {
		entry.Type = cluster.Fargate
	}
	return conversion{mapping: m, entry: entry}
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
	nodeGivesNoLess := existing.Type != cluster.Standard &&
		existing.Username == want.mapping.Username &&
		len(existing.Mapping().MissingGroups(want.mapping)) == 0

	l.entry = existing
	l.Verdict = Present
	switch {
	case accessentry.ServiceLinked(existing.ARN):
		l.Reason = "the service has an entry of its own"
	case givesSame:
		l.Reason = subject + " gives the same"
	case nodeGivesNoLess:
		l.Reason = subject + " gives no less"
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
		if want.entry.Admin {
			l.Reason = awsauth.Masters + " becomes " + accessentry.AdminPolicy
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
	if asDeclared && !want.Gives(row) {
		tagged.RecordOverride(*row)
	}
	return tagged.Tags
}

func (l *Line) noteDifference(today awsauth.Mapping, overridden bool) {
	l.Differs = !l.entry.Gives(&today)
	if !l.Differs {
		return
	}
	gained := today.MissingGroups(*l.entry.Mapping())
	switch {
	case overridden:
		l.Reason += "; as Overrides says"
	case today.Username == "" && l.entry.Type == cluster.Standard:
		l.Reason += "; it has no username, and gets the one that EKS generates"
	case len(gained) > 0:
		l.Reason += fmt.Sprintf("; it gains the groups %q", gained)
	}
}

// entryOfEKS is the entry that EKS makes for a node group or a Fargate profile.
// Of several that share a role, it is the one that gives least.
func (f Facts) entryOfEKS(key string) (user cluster.NodeRole, made *accessentry.Entry) {
	for _, node := range f.NodeRoles {
		if awsauth.KeyOf(node.ARN) != key {
			continue
		}
		if made == nil || node.Type == cluster.Linux {
			user = node
			made = &accessentry.Entry{ARN: node.ARN, Type: node.Type, Username: awsauth.NodeMapping("", node.Type).Username}
		}
	}
	return user, made
}
