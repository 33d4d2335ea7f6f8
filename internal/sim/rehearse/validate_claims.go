package rehearse

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/awsauth"
	"github.com/stackhand/stackhand/internal/iam/shared"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/resource/awsauthmapping"
	"github.com/stackhand/stackhand/internal/resource/iammanagedpolicy"
	"github.com/stackhand/stackhand/internal/resource/iamrole"
	"github.com/stackhand/stackhand/internal/resource/registertype"
	"github.com/stackhand/stackhand/internal/resource/stacksync"
)

// claim is what one resource declares of one thing, which other resources may declare too.
type claim struct {
	resource *checkedResource
	written  map[string]template.Value // the resource's properties before they were resolved, by path

	key      string // the same for every spelling of the thing's name
	thing    string // as in "the role deploy"
	namePath string // of the property that names it
	line     int

	declared template.Value // a map: the properties, or one item of Mappings
	path     string         // of declared
	agree    func(a, b json.RawMessage) bool
}

// claimsOf lists what a resource declares. Attachments add up and a migration holds nothing, so they have no claims.
func claimsOf(r *checkedResource, account string) []claim {
	whole := claim{resource: r, written: valuesByPath(r.Body.Get("Properties")), declared: r.properties}
	switch r.Type {
	case iamrole.Type.Name:
		return whole.naming("role", "RoleName", strings.ToLower, sameRole)
	case iammanagedpolicy.Type.Name:
		return whole.naming("policy", "ManagedPolicyName", strings.ToLower, samePolicy)
	case registertype.Type.Name:
		return whole.naming("type", "TypeName", strings.ToLower, sameType)
	case stacksync.Type.Name:
		return whole.naming("synced stack", "StackName", strings.TrimSpace, sameSync)
	case awsauthmapping.Type.Name:
		return whole.principals(account)
	}
	return nil
}

// naming completes a claim on the thing that one of its properties names. There is none if that is absent.
func (c claim) naming(kind, property string, canonical func(string) string,
	agree func(a, b json.RawMessage) bool,
) []claim {
	name := c.declared.Get(property)
	if name.Kind != template.Scalar || name.Text == "" {
		return nil
	}
	c.namePath = strings.TrimPrefix(c.path+"."+property, ".")
	c.line = name.Line
	c.key += kind + " " + canonical(name.Text) + c.unknownsIn(name, c.namePath)
	c.thing = "the " + kind + " " + c.show(name, c.namePath) + c.thing
	c.agree = agree
	return []claim{c}
}

// principals makes a claim of each item of Mappings.
func (c claim) principals(stackAccount string) []claim {
	properties := c.declared
	cluster := properties.Get("ClusterName")
	role := properties.Get("AssumeRoleArn")
	if cluster.Kind != template.Scalar {
		return nil
	}
	account := cmp.Or(awsauth.AccountOf(role.Text), stackAccount) + c.unknownsIn(role, "AssumeRoleArn")
	c.key = account + " " + cluster.Text + c.unknownsIn(cluster, "ClusterName") + " "
	c.thing = " in the cluster " + c.show(cluster, "ClusterName")

	var claims []claim
	for i, item := range properties.Get("Mappings").Items {
		c.declared = item
		c.path = fmt.Sprintf("Mappings[%d]", i)
		claims = append(claims, c.naming("principal", "Arn", awsauth.KeyOf, sameMapping)...)
		claims = append(claims, c.naming("permission set", "PermissionSetName", strings.ToLower, sameMapping)...)
	}
	return claims
}

// unknownsIn spells out the expressions behind the placeholders in v, which is at path. Two placeholders may have
// one text by chance; they have one value if their expressions are the same as well.
func (c claim) unknownsIn(v template.Value, path string) string {
	var expressions strings.Builder
	v.Walk(path, func(path string, part template.Value) {
		if part.Guessed {
			expressions.Write(nearestValue(c.written, path).JSON())
		}
	})
	return expressions.String()
}

// show words a name for a message. A placeholder's text would mean nothing to the template's author.
func (c claim) show(name template.Value, path string) string {
	if name.Guessed {
		return string(nearestValue(c.written, path).JSON())
	}
	return name.Text
}

// decodeBoth ignores faults, which here are those of placeholders that both sides have.
func decodeBoth[P any](a, b json.RawMessage, read func(*props.Object) P) (one, other P) {
	one, _ = props.Decode(a, read)
	other, _ = props.Decode(b, read)
	return one, other
}

func sameSpec(a, b shared.Spec) bool {
	return a.Path == b.Path && a.Fingerprint("aws") == b.Fingerprint("aws")
}

func sameRole(a, b json.RawMessage) bool {
	one, other := decodeBoth(a, b, iamrole.Type.Decode)
	return sameSpec(one.Spec, other.Spec)
}

func samePolicy(a, b json.RawMessage) bool {
	one, other := decodeBoth(a, b, iammanagedpolicy.Type.Decode)
	return sameSpec(one.Spec, other.Spec)
}

func sameType(a, b json.RawMessage) bool {
	one, other := decodeBoth(a, b, registertype.Type.Decode)
	// What means the same, or is no part of the type, is made equal.
	other.AllowDowngrade = one.AllowDowngrade
	if sameJSON(one.Configuration, other.Configuration) {
		other.Configuration = one.Configuration
	}
	if one.IamPolicy != nil && other.IamPolicy != nil && one.IamPolicy.Equal(*other.IamPolicy, "aws") {
		other.IamPolicy = one.IamPolicy
	}
	return reflect.DeepEqual(one, other)
}

// sameSync compares the declarations as the function stores them.
func sameSync(a, b json.RawMessage) bool {
	one, other := decodeBoth(a, b, stacksync.Type.Decode)
	storedOne, _ := json.Marshal(one.Declaration) // a Declaration always encodes
	storedOther, _ := json.Marshal(other.Declaration)
	return sameJSON(storedOne, storedOther)
}

func sameMapping(a, b json.RawMessage) bool {
	const principal = "arn:aws:iam::111122223333:role/principal" // both have the same one, which may be unknown
	one, other := decodeBoth(a, b, func(o *props.Object) awsauth.Mapping { return awsauth.DecodeAccess(o, principal) })
	return awsauth.SameAccess(&one, &other)
}
