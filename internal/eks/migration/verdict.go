package migration

import (
	"cmp"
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
		r.noteLostGroups(&l, row.Mapping)
	}
	return l
}

// accessOf words a standard node's row as its entry would be worded.
func accessOf(row awsauth.Row) string {
	node := &accessentry.Entry{ARN: row.ARN, Type: accessentry.NodeType(row.Mapping)}
	switch {
	case node.Type == "" || !node.Gives(&row.Mapping):
		return awsauth.Access(&row.Mapping)
	case namedBySession(node.Type): // the row does not tell which of the two it is
		return "node named by its session"
	}
	return node.Access()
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
