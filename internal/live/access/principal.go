package access

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/lists"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/props"
)

// Filter narrows a report to some principals. The zero value keeps all.
type Filter struct {
	text string
	// Each of these must match, unless it is empty. They are in lower case.
	key, name, account string
}

var (
	principalName = props.NewFormat(`[\w+=,.@-]+`, "")
	sessionARN    = props.NewFormat(`arn:aws[a-z-]*:sts::\d{12}:assumed-role/[^/]+/[^/]+`, "")
)

// ParseFilter takes a principal's ARN, that of a role's session, a role's or user's name, or an account's id.
func ParseFilter(text string) (Filter, error) {
	text = strings.TrimSpace(text)
	lower := strings.ToLower(text)
	filter := Filter{text: text, account: awsauth.AccountOf(lower)}
	switch {
	case props.AccountID.Matches(lower):
		filter.account = lower
	case strings.HasSuffix(lower, ":root") && awsauth.PrincipalARN.Matches(lower):
		// In IAM's policies this ARN stands for the whole account, which is already in the filter.
	case principalName.Matches(lower):
		filter.name = lower
	case sessionARN.Matches(lower):
		filter.key = strings.Replace(path.Dir(lower), ":sts::"+filter.account+":assumed-", ":iam::"+filter.account+":", 1)
	case awsauth.PrincipalARN.Matches(lower), federatedUser.Matches(lower):
		filter.key = awsauth.KeyOf(lower)
	default:
		return Filter{}, fmt.Errorf("%q is not the ARN or the name of a role or user, nor an account's id", text)
	}
	return filter, nil
}

// narrow returns those of one cluster's rows that name the principal, or that may admit it without naming it.
func (f Filter) narrow(rows []Row) []Row {
	if f.text == "" {
		return rows
	}
	named := lists.Filter(rows, f.names)
	return lists.Filter(rows, func(row Row) bool {
		switch {
		case f.names(row):
			return true
		case strings.HasPrefix(row.Principal, ssoMatcher):
			return f.couldBeSSORole()
		case props.AccountID.Matches(row.Principal):
			return f.couldBeAdmittedBy(row.Principal, named)
		}
		return false
	})
}

func (f Filter) names(row Row) bool {
	key := awsauth.KeyOf(row.Principal)
	switch {
	case f.key != "":
		return key == f.key
	case f.name != "":
		return path.Base(key) == f.name
	}
	return cmp.Or(awsauth.AccountOf(key), key) == f.account
}

func (f Filter) couldBeSSORole() bool {
	name := cmp.Or(f.key, f.name)
	return name == "" || strings.HasPrefix(path.Base(name), "awsreservedsso_")
}

// couldBeAdmittedBy reports whether an item of mapAccounts may apply. A principal's own row or entry comes first.
func (f Filter) couldBeAdmittedBy(account string, named []Row) bool {
	hasOwn := slices.ContainsFunc(named, func(row Row) bool {
		return !row.Dead && awsauth.AccountOf(row.Principal) == account
	})
	return !hasOwn && (f.account == "" || f.account == account)
}
