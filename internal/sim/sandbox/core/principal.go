package core

import (
	"fmt"
	"path"
	"strings"
)

const (
	// AdminKey is the access key of the account's administrator.
	AdminKey = "AKIASANDBOXADMIN"
	// SecretKey goes with every access key.
	SecretKey = "sandbox"
)

// NewSession issues an access key for a principal.
func (a *Account) NewSession(principal string) string {
	key := fmt.Sprintf("ASIASANDBOX%09d", a.NextSerial())
	a.sessions[key] = principal
	return key
}

// PrincipalOf returns the ARN behind an access key. A key that the account did
// not issue is taken for the administrator's.
func (a *Account) PrincipalOf(key string) string {
	if principal, known := a.sessions[key]; known {
		return principal
	}
	return a.AdminARN()
}

// AdminARN names the account's administrator.
func (a *Account) AdminARN() string {
	return a.ARN("iam", "", "user/admin")
}

// CanonicalARN turns the ARN of a role, or of one of its sessions, into the
// role's ARN without a path. Other principals stay as they are.
func CanonicalARN(principal string) string {
	if prefix, session, isSession := strings.Cut(principal, ":assumed-role/"); isSession {
		return strings.Replace(prefix, ":sts:", ":iam:", 1) + ":role/" + path.Dir(session)
	}
	if prefix, role, isRole := strings.Cut(principal, ":role/"); isRole {
		return prefix + ":role/" + path.Base(role)
	}
	return principal
}
