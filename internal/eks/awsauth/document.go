// Package awsauth reads and edits the aws-auth ConfigMap, and keeps track of who
// owns its rows.
package awsauth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/props"
)

// The sections. A caller is looked up in them in this order, whatever its kind.
const (
	MapRoles    = "mapRoles"
	MapUsers    = "mapUsers"
	MapAccounts = "mapAccounts"
)

// Sections lists the sections.
var Sections = []string{MapRoles, MapUsers, MapAccounts}

// Row is one item of a section.
type Row struct {
	Mapping
	Section string
	Index   int // from 0
	// Misplaced is an ARN given under the other section's field name, where it means nothing.
	Misplaced string
	// Matcher says that the row has an sso block.
	Matcher bool
}

// Position names the row for a person.
func (r Row) Position() string { return fmt.Sprintf("%s item %d", r.Section, r.Index+1) }

// Key is the principal that the row matches. It is empty if there can be none,
// as for a role's ARN with a path.
func (r Row) Key() string {
	lower := strings.ToLower(r.ARN)
	if r.Matcher || r.IsAccount() != (r.Section == MapAccounts) || KeyOf(lower) != lower {
		return ""
	}
	return lower
}

// SyntaxError is a section that does not parse. EKS reads no row of such a section.
type SyntaxError struct {
	Section string
	Line    int // within the section
	Message string
}

func (e SyntaxError) Error() string {
	return fmt.Sprintf("%s does not parse, at its line %d: %s", e.Section, e.Line, e.Message)
}

// Document is the data of aws-auth, read as EKS reads it.
type Document struct {
	Data   map[string]string
	Rows   []Row
	Broken []SyntaxError

	byKey map[string][]Row
}

// Parse reads the data of aws-auth.
func Parse(data map[string]string) Document {
	d := Document{Data: data, byKey: map[string][]Row{}}
	for _, section := range Sections {
		rows, broken := parseSection(section, data[section])
		if d.Rows = append(d.Rows, rows...); broken != nil {
			d.Broken = append(d.Broken, *broken)
		}
		for _, row := range slices.Backward(rows) {
			d.byKey[row.Key()] = append(d.byKey[row.Key()], row)
		}
	}
	delete(d.byKey, "")
	return d
}

// Err is the error for a document with a section that does not parse.
func (d Document) Err() error {
	if len(d.Broken) == 0 {
		return nil
	}
	return fmt.Errorf("%w. Nobody in it has access. Correct it with kubectl edit configmap aws-auth -n kube-system, and deploy again", d.Broken[0])
}

// Matching returns the rows for a key. The first is in force, and hides the rest.
func (d Document) Matching(key string) []Row { return d.byKey[key] }

// InForce is the mapping that a key has, or nil.
func (d Document) InForce(key string) *Mapping {
	if rows := d.byKey[key]; len(rows) > 0 {
		return &rows[0].Mapping
	}
	return nil
}

func blank(text string) bool {
	return slices.Contains([]string{"", `""`, "''", "``"}, strings.TrimSpace(text))
}

// parseSection takes the authenticator's own route, from YAML 1.1 through JSON.
// So field names ignore case, and a value of the wrong type leaves its field empty.
func parseSection(section, text string) ([]Row, *SyntaxError) {
	if blank(text) {
		return nil, nil
	}
	if section == MapAccounts {
		return parseAccounts(text)
	}
	raw, err := []byte(text), error(nil)
	if !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		raw, err = k8syaml.YAMLToJSON(raw)
	}
	var items []json.RawMessage
	if err == nil && json.Unmarshal(raw, &items) != nil {
		err = errNotAList
	}
	if err != nil {
		return nil, syntaxError(section, text, err)
	}
	rows := make([]Row, len(items))
	for i, item := range items {
		var fields struct {
			RoleARN, UserARN, Username string
			Groups                     []string
			SSO                        *struct{}
		}
		_ = json.Unmarshal(item, &fields)
		groups := slices.DeleteFunc(fields.Groups, func(group string) bool { return group == "" })
		rows[i] = Row{Mapping{fields.RoleARN, fields.Username, groups}, section, i, fields.UserARN, fields.SSO != nil}
		if section == MapUsers {
			rows[i].ARN, rows[i].Misplaced, rows[i].Matcher = fields.UserARN, fields.RoleARN, false
		}
	}
	return rows, nil
}

var errNotAList = errors.New("it is not a list")

// parseAccounts takes each id as it is written: as a number it could lose a leading zero.
func parseAccounts(text string) ([]Row, *SyntaxError) {
	list, err := parseList(text)
	// On syntax, the authenticator's older library has the last word. A bad key spoils only its item.
	if _, older := k8syaml.YAMLToJSON([]byte(text)); older != nil && strings.HasPrefix(older.Error(), "yaml: ") && !strings.Contains(older.Error(), "map key") {
		err = older
	}
	if err != nil {
		return nil, syntaxError(MapAccounts, text, err)
	}
	var rows []Row
	for i, item := range list.Content {
		if item.Alias != nil {
			item = item.Alias
		}
		row := Row{Section: MapAccounts, Index: i}
		if item.ShortTag() != "!!null" {
			row.ARN = item.Value
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func parseList(text string) (*yaml.Node, error) {
	var root yaml.Node
	switch err := yaml.Unmarshal([]byte(text), &root); {
	case err != nil:
		return nil, err
	case len(root.Content) == 0 || root.Content[0].ShortTag() == "!!null":
		return &yaml.Node{}, nil
	case root.Content[0].Kind != yaml.SequenceNode:
		return nil, errNotAList
	}
	return root.Content[0], nil
}

var (
	parserProblem = props.NewFormat(`did not find expected (key|node content|'-' indicator|',' or .*|<document start>)`, "")
	bareTemplate  = props.NewFormat(`\s*([^#]*(: |- |[\[,]))?\s*\{\{.*`, "")
)

func syntaxError(section, text string, err error) *SyntaxError {
	e := &SyntaxError{Section: section, Line: 1, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if n, _ := fmt.Sscanf(e.Message, "line %d:", &e.Line); n == 1 {
		// The parser counts from 0 where the scanner counts from 1.
		if _, e.Message, _ = strings.Cut(e.Message, ": "); parserProblem.Matches(e.Message) {
			e.Line++
		}
		e.Line = min(e.Line, len(lines))
	} else if anchor, unknown := strings.CutPrefix(e.Message, "unknown anchor '"); unknown {
		alias := "*" + strings.TrimSuffix(anchor, "' referenced")
		e.Line = max(1, 1+slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, alias) }))
	} else if i := slices.IndexFunc(lines, bareTemplate.Matches); i >= 0 && strings.Contains(e.Message, "map key") {
		e.Line, e.Message = i+1, "a value that begins with {{ must be in quotes"
	}
	return e
}
