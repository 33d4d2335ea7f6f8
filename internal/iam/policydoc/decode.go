package policydoc

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/stackhand/stackhand/internal/props"
)

// IAM's limits on a document, in characters other than white space.
const (
	MaxPolicySize = 6144
	// maxTrustSize is the most that the quota can be raised to. Below it IAM
	// judges, and does so on the first write.
	maxTrustSize = 8192
)

// Formats of the values in a statement.
var (
	action = props.NewFormat(`\*|[\w-]+:[\w*?-]+`, "* or an action such as s3:GetObject").
		WithExample("s3:GetObject")
	resource = props.NewFormat(`(?s)\*|arn:.+`, "* or an ARN").
			WithExample("arn:aws:s3:::example")
	principal = props.NewFormat(`\S+`, "a principal").
			WithExample("arn:aws:iam::123456789012:root")
	sid = props.NewFormat(`[0-9A-Za-z]+`, "a statement id, which has only letters and digits").
		WithExample("Example")
)

// Examples of whole documents.
const (
	examplePolicy = `{"Statement":{"Effect":"Allow","Action":"s3:GetObject","Resource":"arn:aws:s3:::example/*"}}`
	exampleTrust  = `{"Statement":{"Effect":"Allow","Action":"sts:AssumeRole",` +
		`"Principal":{"Service":"ec2.amazonaws.com"}}}`
)

// DecodePolicy reads a permissions policy that must leave reserve characters
// of the size limit free. It is nil when unset.
func DecodePolicy(v props.Value, reserve int) *Document {
	return decodeDocument(v.Like(examplePolicy), MaxPolicySize, reserve, func(o *props.Object, s *Statement) {
		o.Document(permissionDocs)
		o.OneOf("Resource", "NotResource")
		s.Sid = o.Get("Sid").Match(sid)
		s.Resource = decodeList(o.Get("Resource"), resource)
		s.NotResource = decodeList(o.Get("NotResource"), resource)
	})
}

// DecodeTrust reads a role's trust policy. It is nil when unset.
func DecodeTrust(v props.Value) *Document {
	return decodeDocument(v.Like(exampleTrust), maxTrustSize, 0, func(o *props.Object, s *Statement) {
		o.Document(trustDocs)
		o.OneOf("Principal", "NotPrincipal")
		s.Sid = o.Get("Sid").Text()
		s.Principal = decodePrincipals(o.Get("Principal"))
		s.NotPrincipal = decodePrincipals(o.Get("NotPrincipal"))
	})
}

// statementDecoder reads the elements in which a permissions policy and a trust policy differ.
type statementDecoder func(*props.Object, *Statement)

func decodeDocument(v props.Value, limit, reserve int, decodeRest statementDecoder) *Document {
	if !v.IsSet() {
		return nil
	}
	var d Document
	v.Embedded().Object(func(o *props.Object) {
		o.Document(documentDocs)
		d.Version = decodeLanguage(o.Get("Version"))
		d.ID = o.Get("Id").Text()
		statements := o.Require("Statement").List()
		for _, item := range statements {
			item.Object(func(o *props.Object) {
				d.Statement = append(d.Statement, decodeStatement(o, decodeRest))
			})
		}
		if len(statements) == 0 {
			o.Get("Statement").Failf("must have at least one statement")
		}
	})
	checkSize(v, d.Size(), limit, reserve)
	return &d
}

func decodeStatement(o *props.Object, decodeRest statementDecoder) Statement {
	o.Document(statementDocs)
	s := Statement{Effect: o.Require("Effect").Enum("Allow", "Deny")}
	o.OneOf("Action", "NotAction")
	s.Action = decodeList(o.Get("Action"), action)
	s.NotAction = decodeList(o.Get("NotAction"), action)
	decodeRest(o, &s)
	s.Condition = decodeConditions(o.Get("Condition"))
	return s
}

func checkSize(v props.Value, size, limit, reserve int) {
	if size <= limit-reserve {
		return
	}
	note := ""
	if reserve > 0 {
		note = fmt.Sprintf(", of which the version stamp takes %d", reserve)
	}
	v.Failf("is %d characters without white space; IAM allows %d%s", size, limit, note)
}

// decodeLanguage also takes the timestamp that a YAML tool makes of an unquoted date.
func decodeLanguage(v props.Value) string {
	for _, language := range []string{CurrentLanguage, defaultLanguage} {
		rest, found := strings.CutPrefix(v.Trimmed(), language)
		if !found {
			continue
		}
		// A T or a space comes between the date and the time.
		if rest == "" || strings.HasPrefix(rest[1:], "00:00:00") {
			return language
		}
	}
	if v.IsSet() {
		v.Like(CurrentLanguage).Failf("%s is not a version of the policy language; write %s",
			props.Quote(v.Text()), CurrentLanguage)
	}
	return ""
}

func decodeList(v props.Value, format props.Format) List {
	var list List
	for _, item := range v.List() {
		list = append(list, cmp.Or(item.Match(format), item.Text()))
	}
	if v.IsSet() && len(list) == 0 {
		v.Failf("must not be an empty list")
	}
	return list
}

func decodePrincipals(v props.Value) map[string]List {
	byKind := map[string]List{}
	v.Object(func(o *props.Object) {
		o.Document(principalDocs)
		for _, kind := range []string{"AWS", "Service", "Federated", "CanonicalUser"} {
			names := decodeList(o.Get(kind), principal)
			if names != nil {
				byKind[kind] = names
			}
		}
		if len(byKind) == 0 {
			v.Failf("must name a principal under AWS, Service or Federated")
		}
	})
	return byKind
}

// decodeConditions keeps every value as written, empty ones too: to drop a
// condition would be to grant more.
func decodeConditions(v props.Value) map[string]map[string]List {
	conditions := map[string]map[string]List{}
	for operator, tests := range v.Members() {
		conditions[operator] = map[string]List{}
		seen := map[string]bool{}
		for key, values := range tests.Members() {
			if seen[strings.ToLower(key)] {
				values.Failf("is given twice, in different letter case")
			}
			seen[strings.ToLower(key)] = true
			conditions[operator][key] = values.Texts()
		}
	}
	return conditions
}

// unreadableMark ends the Id of a stored document that was read in part, so that it equals no declared one.
const unreadableMark = " (with elements that Stackhand cannot read)"

// ParseStored reads a document as IAM returns it, percent-encoded. Faults are
// ignored, since IAM has accepted it; lossless says that there were none.
func ParseStored(encoded *string, decode func(props.Value) *Document) (d Document, lossless bool) {
	if encoded == nil {
		return d, false
	}
	text, err := url.PathUnescape(*encoded) // unlike QueryUnescape, it keeps a plus sign
	if err != nil {
		text = *encoded
	}
	parsed, faults := props.DecodeValue([]byte(text), decode)
	if parsed == nil {
		return d, false
	}
	if len(faults) > 0 {
		parsed.ID += unreadableMark
	}
	return *parsed, len(faults) == 0
}

// Incomplete reports whether ParseStored had to leave out part of the document.
func (d Document) Incomplete() bool { return strings.HasSuffix(d.ID, unreadableMark) }

// ParseStoredPolicy reads a permissions policy as IAM returns it, whatever its size.
func ParseStoredPolicy(encoded *string) Document {
	const noSizeLimit = -MaxPolicySize // a negative reserve lifts the limit past anything that IAM holds
	d, _ := ParseStored(encoded, func(v props.Value) *Document { return DecodePolicy(v, noSizeLimit) })
	return d
}
