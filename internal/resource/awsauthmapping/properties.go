package awsauthmapping

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/accessentry"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/props"
)

// Properties of a Custom::AwsAuthMapping.
type Properties struct {
	Cluster             cluster.Address
	Mappings            []Mapping
	Adopt, AllowLockout bool
}

// Mapping is one item of Mappings or of Accounts, as it was written.
type Mapping struct {
	awsauth.Mapping
	PermissionSet string // in place of the ARN
}

// principal is the ARN or the permission set, whichever was given.
func (m Mapping) principal() string { return m.ARN + m.PermissionSet }

var permissionSetName = props.NewFormat(`[\w+=,.@-]{1,32}`, "the name of a permission set").
	WithExample("Example")

func decode(o *props.Object) Properties {
	o.Document(propertyDocs)
	p := Properties{
		Cluster:      cluster.DecodeAddress(o),
		Adopt:        o.Get("Adopt").Bool(),
		AllowLockout: o.Get("AllowLockout").Bool(),
	}
	o.AtLeastOneOf("Mappings", "Accounts")
	p.Mappings = decodeMappings(o)
	for _, account := range o.Get("Accounts").Matches(props.AccountID) {
		p.Mappings = append(p.Mappings, Mapping{Mapping: awsauth.Mapping{ARN: account}})
	}
	return p
}

// decodeMappings drops an item that repeats an earlier one.
func decodeMappings(o *props.Object) []Mapping {
	var mappings []Mapping
	seen := map[string]Mapping{}
	for _, item := range o.Get("Mappings").List() {
		item.Object(func(o *props.Object) {
			m := decodeMapping(o)
			name := awsauth.KeyOf(m.principal())
			earlier, twice := seen[name]
			switch {
			case name == "": // the item is invalid, and has said so
			case !twice:
				seen[name] = m
				mappings = append(mappings, m)
			case !awsauth.SameAccess(&earlier.Mapping, &m.Mapping):
				item.Failf("maps %s a second time, differently; ARNs match ignoring case and path",
					earlier.principal())
			}
		})
	}
	return mappings
}

func decodeMapping(o *props.Object) Mapping {
	o.Document(mappingDocs)
	o.OneOf("Arn", "PermissionSetName")
	m := Mapping{
		Mapping:       awsauth.DecodeAccess(o, o.Get("Arn").Match(awsauth.PrincipalARN)),
		PermissionSet: o.Get("PermissionSetName").Match(permissionSetName),
	}
	if m.PermissionSet != "" {
		o.InThisCase().AtMostOneOf("PermissionSetName", "Type")
	}
	if len(m.Policies) > 0 && !m.EC2 {
		if err := accessentry.CheckIdentity(m.Mapping); err != nil {
			o.Get("AccessPolicies").Failf("need an access entry, but %v", err)
		}
	}
	return m
}

// digest identifies what the properties declare. Claims store it, so the JSON of a Mapping must not change.
func (p Properties) digest() string {
	raw, _ := json.Marshal(p.Mappings) // strings always encode
	return stored.Digest(string(raw), 8)
}

// isRoleOf reports whether a key is that of a role which IAM Identity Center made for a permission set.
func isRoleOf(permissionSet, key string) bool {
	_, suffix, found := strings.Cut(key, ":role/awsreservedsso_"+strings.ToLower(permissionSet)+"_")
	return found && len(suffix) == 16 && strings.Trim(suffix, "0123456789abcdef") == ""
}

// naming returns a test for the keys that any of the mappings may stand for.
func naming(mappings []Mapping) func(key string) bool {
	keys := map[string]bool{}
	var sets []string
	for _, m := range mappings {
		keys[awsauth.KeyOf(m.ARN)] = true
		if m.PermissionSet != "" {
			sets = append(sets, m.PermissionSet)
		}
	}
	return func(key string) bool {
		return keys[key] || slices.ContainsFunc(sets, func(set string) bool { return isRoleOf(set, key) })
	}
}
