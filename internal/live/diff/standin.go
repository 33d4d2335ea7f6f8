package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
)

// A stand-in is a word that takes the place of a value which diff does not have. One expression
// always gets the same word, so properties that are equal with their stand-ins are unchanged.
// The word begins with its kind.
const (
	// unknown is for a value that the deployment will bring about.
	unknown = "shunknown"
	// unread is for a value that stays as it is, and that CloudFormation does not show.
	unread = "shunread"
	// noEcho is unread, for a secret.
	noEcho = "shnoecho"
)

// Unknown is shown in place of a stand-in that is no secret.
const Unknown = "(known after deployment)"

var (
	standInWord      = regexp.MustCompile(`(shunknown|shunread|shnoecho)[0-9a-f]{10}`)
	dynamicReference = regexp.MustCompile(`\{\{resolve:[^}]*\}\}`)
)

func standIn(kind, expression string) string { return kind + stored.HexDigest(expression, 5) }

// standInFor is the template.Scope's StandIn. What is computed from a stand-in is of its kind.
func (d *deployment) standInFor(expression string) string {
	switch {
	case strings.Contains(expression, noEcho), d.stack.template.IsNoEcho(expression), d.holdsSecret(expression):
		return standIn(noEcho, expression)
	case strings.Contains(expression, unknown):
		return standIn(unknown, expression)
	}
	return standIn(unread, expression)
}

func (d *deployment) holdsSecret(text string) bool {
	return slices.ContainsFunc(d.secrets, func(secret string) bool {
		return secret != "" && strings.Contains(text, secret)
	})
}

// mapText returns a copy of v in which edit has been applied to each scalar, with its path.
func mapText(v template.Value, path string, edit func(path, text string) string) template.Value {
	if v.Kind == template.Scalar {
		v.Text = edit(path, v.Text)
		return v
	}
	v.Items = slices.Clone(v.Items)
	for i, item := range v.Items {
		itemPath := path
		if v.Kind == template.Map {
			itemPath = strings.TrimPrefix(path+"."+v.Keys[i], ".")
		}
		v.Items[i] = mapText(item, itemPath, edit)
	}
	return v
}

// withoutDynamicReferences has stand-ins for them, since CloudFormation resolves them before it sends a request.
func withoutDynamicReferences(v template.Value) template.Value {
	return mapText(v, "", func(_, text string) string {
		return dynamicReference.ReplaceAllStringFunc(text, func(reference string) string {
			return standIn(noEcho, reference)
		})
	})
}

// standInPaths lists the properties that have a stand-in.
func standInPaths(properties template.Value) []string {
	var paths []string
	properties.Walk("", func(path string, v template.Value) {
		if path != "ServiceToken" && standInWord.MatchString(v.Text) {
			paths = append(paths, path)
		}
	})
	return paths
}

// recovered maps a stand-in, or a text with several, to the value that a record has in its place.
type recovered map[string]string

// learn compares the deployed template's properties with those that the function was sent.
func (r recovered) learn(declared, sent template.Value) {
	switch {
	case declared.Kind != sent.Kind:
	case declared.Kind == template.Scalar:
		r.learnText(declared.Text, sent.Text)
	case declared.Kind == template.Map:
		for i, key := range declared.Keys {
			r.learn(declared.Items[i], sent.Get(key))
		}
	case len(declared.Items) == len(sent.Items):
		for i := range declared.Items {
			r.learn(declared.Items[i], sent.Items[i])
		}
	}
}

func (r recovered) learnText(declared, sent string) {
	words := standInWord.FindAllString(declared, -1)
	if len(words) == 0 || strings.HasPrefix(sent, provider.SecretPrefix) {
		return
	}
	if len(words) > 1 {
		r[declared] = sent
		return
	}
	prefix, suffix, _ := strings.Cut(declared, words[0])
	rest, hasPrefix := strings.CutPrefix(sent, prefix)
	value, hasSuffix := strings.CutSuffix(rest, suffix)
	if hasPrefix && hasSuffix {
		r[words[0]] = value
	}
}

// fill puts the recovered values in place of their stand-ins.
func (r recovered) fill(v template.Value) template.Value {
	return mapText(v, "", func(_, text string) string {
		if value, found := r[text]; found {
			return value
		}
		return standInWord.ReplaceAllStringFunc(text, func(word string) string {
			if value, found := r[word]; found {
				return value
			}
			return word
		})
	})
}

func (r recovered) secrets() []string {
	var secrets []string
	for key, value := range r {
		if strings.Contains(key, noEcho) {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// shapes make an ARN of a stand-in where a property takes one, so that the rest of the request can be planned.
var shapes = []struct {
	path   *regexp.Regexp
	prefix string
}{
	{path: regexp.MustCompile(`PolicyArns$`), prefix: "iam::ACCOUNT:policy/"},
	{path: regexp.MustCompile(`TopicArn$`), prefix: "sns:REGION:ACCOUNT:"},
	{path: regexp.MustCompile(`Resource$`), prefix: "s3:::"},
	{path: regexp.MustCompile(`Principal\.Federated$`), prefix: "iam::ACCOUNT:oidc-provider/"},
	{path: regexp.MustCompile(`(RoleArn|\.Arn|Principal\.AWS)$`), prefix: "iam::ACCOUNT:role/"},
}

// shaped gives those shapes to the texts that begin with a stand-in.
func (i *install) shaped(properties template.Value) template.Value {
	place := strings.NewReplacer("ACCOUNT", i.Account, "REGION", i.Region)
	return mapText(properties, "", func(path, text string) string {
		at := standInWord.FindStringIndex(text)
		if at == nil || at[0] != 0 {
			return text
		}
		for _, shape := range shapes {
			if shape.path.MatchString(path) {
				return "arn:" + i.Partition + ":" + place.Replace(shape.prefix) + "shaped" + text
			}
		}
		return text
	})
}

var shownStandIn = regexp.MustCompile(`(arn:[\w:/-]*shaped)?` + standInWord.String())

// wordStandIns says what each stand-in in a text is, without the shape that it was given.
func wordStandIns(text string) string {
	return shownStandIn.ReplaceAllStringFunc(text, func(match string) string {
		if strings.Contains(match, noEcho) {
			return plan.Hidden
		}
		return Unknown
	})
}
