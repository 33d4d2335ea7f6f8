package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// facts are what was read of one cluster.
type facts struct {
	Location
	partition string
	// mode is empty for a file.
	mode cluster.Mode
	// awsAuth is empty in API mode, where it has no force.
	awsAuth awsauth.File
	entries []*accessentry.Entry
	// principals is nil if IAM was not read.
	principals accessentry.Principals
	bindings   cluster.Bindings
	rbacRead   bool
	// notes say what could not be read.
	notes []string
}

// ssoMatcher begins the Principal of a row that has an sso block in place of an ARN.
const ssoMatcher = "the sso matcher in "

var federatedUser = props.NewFormat(`arn:aws[a-z-]*:sts::\d{12}:federated-user/\S+`, "")

// resolver works out the access in force. It does no I/O.
type resolver struct {
	facts
	rows []Row
	// entered has the keys of the principals whose entries work.
	entered map[string]bool
	// hidden counts the rows of aws-auth that an entry or another row overrides.
	hidden int
}

// resolve returns a row for each entry, and for each row of aws-auth that nothing hides.
func resolve(f facts) (Cluster, []Row) {
	r := resolver{facts: f, entered: map[string]bool{}}
	r.notes = append([]string{}, f.notes...)
	for _, entry := range f.entries {
		r.addEntry(entry)
	}
	for _, row := range f.awsAuth.Rows {
		r.addRow(row)
	}
	for i := range r.rows {
		r.complete(&r.rows[i])
	}
	slices.SortStableFunc(r.rows, func(a, b Row) int {
		return strings.Compare(strings.ToLower(a.Principal), strings.ToLower(b.Principal))
	})
	r.addNotes()
	return Cluster{Location: f.Location, Mode: string(f.mode), RBACRead: f.rbacRead, Notes: r.notes}, r.rows
}

func (r *resolver) addEntry(e *accessentry.Entry) {
	row := Row{
		Principal:     e.ARN,
		Username:      e.Username,
		Groups:        e.Groups,
		Policies:      policiesOf(e),
		Source:        FromEntry,
		Owners:        stacksOf(e.Holding()),
		Administrator: e.Admin,
		DeadReason:    r.whyEntryIsDead(e),
	}
	if row.DeadReason == "" {
		r.entered[awsauth.KeyOf(e.ARN)] = true
	}
	r.rows = append(r.rows, row)
}

func policiesOf(e *accessentry.Entry) []Policy {
	var policies []Policy
	if e.Admin {
		policies = append(policies, Policy{Name: accessentry.AdminPolicy, Namespaces: []string{}})
	}
	for _, policy := range e.Policies {
		policies = append(policies, Policy{Name: policy.Name, Namespaces: sortedSet(policy.Namespaces)})
	}
	slices.SortFunc(policies, func(a, b Policy) int { return strings.Compare(a.Name, b.Name) })
	return policies
}

func stacksOf(h awsauth.Holding) []string {
	var stacks []string
	for _, claim := range h.Claims {
		stacks = append(stacks, claim.Stack)
	}
	return stacks
}

// whyEntryIsDead is empty for an entry that works, as far as is known.
func (r *resolver) whyEntryIsDead(e *accessentry.Entry) string {
	key := awsauth.KeyOf(e.ARN)
	// IAM does not let a service-linked role be deleted while its service uses it.
	if r.knownMissing(key) && !accessentry.ServiceLinked(e.ARN) {
		return "the principal does not exist"
	}
	// A role that was made again under another path can have two entries.
	superseded := slices.ContainsFunc(r.entries, func(other *accessentry.Entry) bool {
		return other.Created.After(e.Created) && awsauth.KeyOf(other.ARN) == key
	})
	if superseded || e.OlderThan(r.principals[key]) {
		return "the entry was made for an earlier principal of that name"
	}
	return ""
}

// knownMissing reports whether IAM was asked for a principal, and does not have it.
func (r *resolver) knownMissing(key string) bool {
	_, exists := r.principals[key]
	inIAM := awsauth.PrincipalARN.Matches(key) && awsauth.AccountOf(key) == r.Account
	return r.principals != nil && inIAM && !exists
}

func (r *resolver) addRow(item awsauth.Row) {
	row := Row{
		Principal: cmp.Or(item.ARN, item.Misplaced, item.Position()),
		Username:  item.Username,
		Groups:    item.Groups,
		Source:    FromRow,
	}
	if item.Matcher {
		row.Principal = ssoMatcher + item.Position()
		r.note("%s is listed as if it worked; whether EKS honours it is not known", row.Principal)
		r.rows = append(r.rows, row)
		return
	}
	row.DeadReason = r.whyRowMatchesNobody(item)
	if row.DeadReason != "" {
		r.rows = append(r.rows, row)
		return
	}

	key := item.Key()
	if r.entered[key] || !r.mayBeInForce(item) {
		r.hidden++
		return
	}
	if r.awsAuth.Matching(key)[0].Position() != item.Position() {
		r.note("mapUsers spells %s in more than one way, and EKS picks one of those rows at random", key)
	}
	if item.IsAccount() { // each caller's username is its own ARN
		row.Username = accountPrefix(r.partition, item.ARN) + "*"
	}
	if r.knownMissing(key) {
		row.DeadReason = "the principal does not exist; whoever creates one of that name gets this access"
	}
	row.Principal = cmp.Or(r.principals[key].ARN, row.Principal)
	row.Owners = r.ownersOfRow(item)
	r.rows = append(r.rows, row)
}

// whyRowMatchesNobody is empty for a row that is written so that it can match a caller.
func (r *resolver) whyRowMatchesNobody(item awsauth.Row) string {
	key := item.Key()
	isAccount := item.Section == awsauth.MapAccounts
	isCaller := awsauth.PrincipalARN.Matches(key) || federatedUser.Matches(key)
	inPartition := r.partition == "" || strings.HasPrefix(key, "arn:"+r.partition+":")
	switch {
	case item.ARN == "" && item.Misplaced != "":
		return "its ARN is under the field name of the other section"
	case item.ARN == "":
		return "it names no principal"
	case isAccount && !props.AccountID.Matches(item.ARN):
		return "it is not an account id"
	case isAccount:
		return ""
	case awsauth.WithoutPath(item.ARN) != item.ARN:
		return "in aws-auth, a role's ARN with a path matches nobody"
	case !isCaller || !inPartition:
		return "this ARN cannot match a caller"
	}
	return ""
}

// mayBeInForce reports whether a row wins among those of its principal. The authenticator
// keeps users by their exact spelling, so there the last row of each spelling may win.
func (r *resolver) mayBeInForce(item awsauth.Row) bool {
	rivals := r.awsAuth.Matching(item.Key())
	winner := rivals[0]
	if winner.Section == awsauth.MapUsers {
		winner = rivals[slices.IndexFunc(rivals, func(other awsauth.Row) bool { return other.ARN == item.ARN })]
	}
	return winner.Position() == item.Position()
}

// ownersOfRow is empty for a row that a stack only found in place, and for one that hides a stack's own.
func (r *resolver) ownersOfRow(item awsauth.Row) []string {
	holding := r.awsAuth.Ledger.Holdings[item.Key()]
	if !holding.Ours() {
		return nil
	}
	asDeclared := func(row awsauth.Row) bool { return awsauth.SameAccess(&row.Mapping, holding.InForce()) }
	if !asDeclared(item) && slices.ContainsFunc(r.awsAuth.Matching(item.Key()), asDeclared) {
		return nil
	}
	return stacksOf(holding)
}

// complete fills in what rows and entries have in common.
func (r *resolver) complete(row *Row) {
	row.Location = r.Location
	row.Groups = sortedSet(row.Groups)
	row.Owners = sortedSet(row.Owners)
	row.Policies = append([]Policy{}, row.Policies...)
	row.Roles = []Role{}
	row.UnboundGroups = []string{}
	if r.rbacRead {
		r.addRoles(row)
	}
	row.Dead = row.DeadReason != ""
	isAdministrator := row.Administrator || slices.Contains(row.Groups, awsauth.Masters)
	row.Administrator = isAdministrator && !row.Dead
}

func (r *resolver) addNotes() {
	for _, broken := range r.awsAuth.Broken {
		if broken.PastLimit {
			r.note("%v. Its rows may give access, and are not listed", broken)
			continue
		}
		r.note("%v. Nobody in that section has access, until it is corrected", broken)
	}
	if r.mode == cluster.ConfigMapMode {
		r.note("the cluster's creator is an administrator too, unless a row maps it; EKS does not say who that is")
	}
	if r.hidden > 0 {
		r.note("rows of aws-auth that an entry or another row hides, and that are not listed: %d", r.hidden)
	}
}

func (r *resolver) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// accountPrefix begins the ARN of each role and user of an account.
func accountPrefix(partition, account string) string {
	return "arn:" + cmp.Or(partition, "aws") + ":iam::" + account + ":"
}

// sortedSet is never nil.
func sortedSet(items []string) []string { return append([]string{}, lists.SortedSet(items)...) }
