package access

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// everyone is the group that Kubernetes puts each caller in.
const everyone = "system:authenticated"

// discoveryRoles are bound to everyone in every cluster. They would be on each row, and tell nothing.
var discoveryRoles = []string{"system:basic-user", "system:discovery", "system:public-info-viewer"}

// builtInGroups give access with no binding.
var builtInGroups = []string{awsauth.Masters, awsauth.Nodes, everyone}

// addRoles adds what RBAC gives to a row's username and groups.
func (r *resolver) addRoles(row *Row) {
	isUser := matcherOf(row.Username, row.Principal)
	if props.AccountID.Matches(row.Principal) {
		isUser = r.admittedBy(row.Principal)
	}
	r.addBound(row, cluster.UserSubject, isUser)
	for _, group := range row.Groups {
		if group == everyone {
			continue
		}
		bound := r.addBound(row, cluster.GroupSubject, matcherOf(group, row.Principal))
		if !bound && !slices.Contains(builtInGroups, group) {
			row.UnboundGroups = append(row.UnboundGroups, group)
		}
	}
	r.addBound(row, cluster.GroupSubject, func(group string) bool { return group == everyone })
}

// addBound adds the roles that are bound to matching subjects, and reports whether there are any.
func (r *resolver) addBound(row *Row, subjectKind string, matches func(subject string) bool) (found bool) {
	for _, binding := range r.bindings {
		subjects := binding.Users
		if subjectKind == cluster.GroupSubject {
			subjects = binding.Groups
		}
		for _, subject := range subjects {
			isDefault := subject == everyone && slices.Contains(discoveryRoles, binding.RoleName)
			if isDefault || !matches(subject) {
				continue
			}
			found = true
			row.addRole(binding, subjectKind, subject)
		}
	}
	return found
}

func (r *Row) addRole(binding cluster.Binding, subjectKind, subject string) {
	role := Role{
		Kind:        binding.RoleKind,
		Name:        binding.RoleName,
		Namespace:   binding.Namespace,
		Binding:     binding.Name,
		SubjectKind: subjectKind,
		Subject:     subject,
	}
	if !slices.Contains(r.Roles, role) {
		r.Roles = append(r.Roles, role)
	}
	if binding.GivesClusterAdmin() {
		r.Administrator = true
	}
}

// admittedBy matches the usernames that an item of mapAccounts gives: the ARNs of
// those of the account's principals that have no row or entry of their own.
func (r *resolver) admittedBy(account string) func(string) bool {
	return func(username string) bool {
		key := awsauth.KeyOf(username)
		isCaller := strings.HasPrefix(username, accountPrefix(r.partition, account)) &&
			awsauth.WithoutPath(username) == username
		hasOwn := r.entered[key] || r.awsAuth.InForce(key) != nil
		return isCaller && !hasOwn && !r.knownMissing(key)
	}
}

// matcherOf matches each name that a username or group can become once its templates are filled
// in. Whoever assumes a role chooses the session's name, and so can be any of those.
func matcherOf(name, principal string) func(string) bool {
	if !strings.Contains(name, "{{") {
		return func(subject string) bool { return subject == name }
	}
	sessionName := `[\w+=,.-]+` // the authenticator writes - for @
	rawSessionName := `[\w+=,.@-]+`
	if strings.Contains(principal, ":user/") { // a user has no session
		sessionName = ""
		rawSessionName = ""
	}
	account := cmp.Or(regexp.QuoteMeta(awsauth.AccountOf(principal)), `\d{12}`)
	pattern := strings.NewReplacer(
		`\{\{AccountID\}\}`, account,
		`\{\{SessionName\}\}`, sessionName,
		`\{\{SessionNameRaw\}\}`, rawSessionName,
		`\{\{AccessKeyID\}\}`, `[A-Z0-9]+`,
		`\{\{EC2PrivateDNSName\}\}`, `[a-z0-9.-]+`,
	).Replace(regexp.QuoteMeta(name))
	compiled, err := regexp.Compile("^" + pattern + "$")
	if err != nil { // the name is not UTF-8, as each subject is
		return func(string) bool { return false }
	}
	return compiled.MatchString
}
