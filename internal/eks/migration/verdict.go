package migration

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

const noPrincipal = "the principal does not exist"

var federatedUser = props.NewFormat(`(?i)arn:aws[a-z-]*:sts::\d{12}:federated-user/\S+`, "")

// judge gives one row its verdict.
func (p *planner) judge(row awsauth.Row) Line {
	l := Line{Position: row.Position(), Principal: cmp.Or(row.ARN, row.Misplaced), Today: awsauth.Access(&row.Mapping), key: row.Key()}
	if node := (&accessentry.Entry{ARN: row.ARN, Type: accessentry.NodeType(row.Mapping)}); node.Type != "" && node.Gives(&row.Mapping) {
		l.Today = node.Access()
	}
	if l.Verdict, l.Reason = p.inspect(row); l.Verdict == "" {
		p.convert(row, &l)
	}
	switch l.Verdict {
	case Dead:
		l.Today, l.After = awsauth.Access(nil), awsauth.Access(nil)
	case Blocked:
		if l.Principal == "" {
			l.Today = "unknown"
		}
		own := l.key == awsauth.KeyOf(p.Function)
		l.Abandoned = l.key != "" && !own && slices.ContainsFunc(p.Abandon, func(name string) bool {
			return awsauth.KeyOf(name) == l.key || name == awsauth.AccountOf(l.key)
		})
		if l.After = l.entry.Access(); l.entry == nil && p.Options.Target != cluster.APIMode {
			l.After = l.Today
		}
		l.Differs = l.After != l.Today
	default:
		l.After = l.entry.Access()
	}
	return l
}

// inspect finds the rows that match nobody, or that are not understood.
func (p *planner) inspect(row awsauth.Row) (Verdict, string) {
	key := row.Key()
	rivals := p.Document.Matching(key)
	_, exists := p.Principals[key]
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
	case key == "", !row.IsAccount() && (!awsauth.PrincipalARN.Matches(key) || !strings.HasPrefix(key, "arn:"+p.Partition+":")):
		return Dead, "this ARN cannot match a caller"
	case rivals[0].Position() != row.Position():
		return Dead, "it is hidden by " + rivals[0].Position()
	case p.Principals != nil && awsauth.AccountOf(key) == p.Account && !exists:
		return Dead, noPrincipal
	}
	for _, rival := range rivals[1:] {
		_, settled := p.Overrides[key]
		if !settled && row.Section == awsauth.MapUsers && rival.ARN != row.ARN && !awsauth.SameAccess(&rival.Mapping, &row.Mapping) {
			return Blocked, "it differs from " + rival.Position() + ", which spells the user otherwise; EKS picks one of them at random"
		}
	}
	return "", ""
}

// convert judges a row that is in force.
func (p *planner) convert(row awsauth.Row, l *Line) {
	m, principal := row.Mapping, p.Principals[l.key]
	override, overridden := p.Overrides[l.key]
	if overridden {
		m.ARN, m.Username = override.ARN, cmp.Or(override.Username, m.Username)
		if override.Groups != nil {
			m.Groups = override.Groups
		}
	}
	m.ARN = cmp.Or(principal.ARN, m.ARN)
	l.NeedsIAM = p.Principals == nil && awsauth.AccountOf(l.key) == p.Account
	want, err := accessentry.FromMapping(m, p.Account)
	if err == nil {
		want.Tags = p.tagsFor(l.key, want, nil)
	}

	existing, maker := p.Entries[l.key], "an entry exists that"
	if p.correctable(existing) {
		existing = nil
	}
	if node, made := p.entryOfEKS(l.key); made != nil && p.Mode == cluster.ConfigMapMode {
		existing, maker = made, "EKS makes an entry for "+node.UsedBy+" that"
	} else if made != nil && err == nil && want.Type == cluster.Hybrid && made.Type == cluster.Fargate {
		want.Type = cluster.Fargate
	}

	switch l.Verdict = Blocked; {
	case existing != nil && !existing.Created.IsZero() && principal.NewerThan(existing):
		l.Reason = "its entry is older than the principal, and so does not work; delete the entry"
	case existing != nil && accessentry.ServiceLinked(existing.ARN):
		l.Verdict, l.entry, l.Reason = Present, existing, "the service has an entry of its own"
	case existing != nil && err == nil && existing.Type == want.Type && existing.Gives(want.Mapping()):
		l.Verdict, l.entry, l.Reason = Present, existing, maker+" gives the same"
	case existing != nil && existing.Type != cluster.Standard && existing.Username == m.Username && len(existing.Mapping().MissingGroups(m)) == 0:
		l.Verdict, l.entry, l.Reason = Present, existing, maker+" gives no less"
	case existing != nil:
		if l.entry, l.Reason = existing, maker+" overrides the row's "+l.Today; p.Mode != cluster.ConfigMapMode {
			l.Today = existing.Access()
		}
	case err != nil:
		l.Reason = err.Error()
	case p.Refused[l.key] != "":
		l.Reason = p.Refused[l.key]
	case len(want.Tags)+2 > accessentry.MaxTags:
		l.Reason = "it has more owners than an entry has tags"
	default:
		l.Verdict, l.entry, l.Reason = Migrate, want, "to an entry of type "+want.Type
		if want.Admin {
			l.Reason = awsauth.Masters + " becomes " + accessentry.AdminPolicy
		}
	}
	if l.Verdict != Blocked {
		l.noteDifference(row.Mapping, overridden)
	}
}

// tagsFor carries a row's owners over to its entry, with what the plan gives in
// place of their mapping, so that their next Update does not undo an override.
func (p *planner) tagsFor(key string, want *accessentry.Entry, current map[string]string) map[string]string {
	h, tagged := p.Ledger.Holdings[key], *want
	tagged.Tags = accessentry.TagsWithHolding(current, h)
	if row := p.Document.InForce(key); h.Ours() && awsauth.SameAccess(row, h.InForce()) && !want.Gives(row) {
		tagged.RecordOverride(*row)
	}
	return tagged.Tags
}

func (l *Line) noteDifference(today awsauth.Mapping, overridden bool) {
	after := l.entry.Mapping()
	switch l.Differs = !l.entry.Gives(&today); {
	case !l.Differs:
	case overridden:
		l.Reason += "; as Overrides says"
	case today.Username == "" && l.entry.Type == cluster.Standard:
		l.Reason += "; it has no username, and gets the one that EKS generates"
	case len(today.MissingGroups(*after)) > 0:
		l.Reason += fmt.Sprintf("; it gains the groups %q", today.MissingGroups(*after))
	}
}

// entryOfEKS is the entry that EKS makes for a node group or a Fargate profile.
// Of several that share a role, it is the one that gives least.
func (p *planner) entryOfEKS(key string) (user cluster.NodeRole, made *accessentry.Entry) {
	for _, node := range p.NodeRoles {
		if awsauth.KeyOf(node.ARN) == key && (made == nil || node.Type == cluster.Linux) {
			user, made = node, &accessentry.Entry{ARN: node.ARN, Type: node.Type, Username: awsauth.NodeMapping("", node.Type).Username}
		}
	}
	return user, made
}

// addEntriesOfEKS adds lines for the roles that get access without having a row.
func (p *planner) addEntriesOfEKS() {
	seen := map[string]bool{}
	for _, node := range p.NodeRoles {
		key := awsauth.KeyOf(node.ARN)
		if _, made := p.entryOfEKS(key); made != nil && p.Mode == cluster.ConfigMapMode && p.Document.InForce(key) == nil && !seen[key] {
			p.Lines = append(p.Lines, Line{
				Position: "no row", Principal: node.ARN, Today: awsauth.Access(nil), After: made.Access(), Verdict: Present, Differs: true,
				Reason: "EKS makes an entry for " + node.UsedBy, key: key, entry: made,
			})
		}
		seen[key] = true
	}
}

// addOrphans adds lines for what earlier migrations made of rows that have since
// gone. Whoever removed a row may have meant to revoke it.
func (p *planner) addOrphans() {
	for _, key := range slices.Sorted(maps.Keys(p.Entries)) {
		if e := p.Entries[key]; e.MigrationRun() != "" && !p.correctable(e) && p.Document.InForce(key) == nil && p.Mode != cluster.APIMode {
			p.Lines = append(p.Lines, Line{
				Position: "no row", Principal: e.ARN, Today: e.Access(), After: e.Access(), Verdict: Present, key: key,
				Reason: "its row has gone, but its migrated entry stays; delete the entry to revoke it",
			})
		}
	}
}
