package awsauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/props"
)

var errNotAList = errors.New("it is not a list")

// blank reports whether a section is empty, in any of the spellings that EKS takes for that.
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
	items, err := itemsAsJSON(text)
	if err != nil {
		return nil, syntaxError(section, text, err)
	}
	rows := make([]Row, len(items))
	for i, item := range items {
		rows[i] = parseRow(section, i, item)
	}
	return rows, nil
}

func itemsAsJSON(text string) (items []json.RawMessage, err error) {
	raw := []byte(text)
	isJSON := strings.HasPrefix(strings.TrimSpace(text), "{")
	if !isJSON {
		raw, err = k8syaml.YAMLToJSON(raw)
		if err != nil {
			return nil, err
		}
	}
	if json.Unmarshal(raw, &items) != nil {
		return nil, errNotAList
	}
	return items, nil
}

func parseRow(section string, index int, item json.RawMessage) Row {
	var fields struct {
		RoleARN, UserARN, Username string
		Groups                     []string
		SSO                        *struct{}
	}
	_ = json.Unmarshal(item, &fields) // EKS too keeps the fields that it could read
	row := Row{Section: section, Index: index}
	row.Username = fields.Username
	row.Groups = slices.DeleteFunc(fields.Groups, func(group string) bool { return group == "" })
	if section == MapUsers {
		row.ARN = fields.UserARN
		row.Misplaced = fields.RoleARN
	} else {
		row.ARN = fields.RoleARN
		row.Misplaced = fields.UserARN
		row.Matcher = fields.SSO != nil
	}
	return row
}

// parseAccounts takes each id as it is written: as a number it could lose a leading zero.
func parseAccounts(text string) ([]Row, *SyntaxError) {
	if err := checkAccountsSyntax(text); err != nil {
		return nil, syntaxError(MapAccounts, text, err)
	}
	list, err := parseList(text)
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

// checkAccountsSyntax asks the authenticator's older library, which has the last
// word on syntax. A bad key spoils only its item, and so is no error.
func checkAccountsSyntax(text string) error {
	_, err := k8syaml.YAMLToJSON([]byte(text))
	if err != nil && strings.HasPrefix(err.Error(), "yaml: ") && !strings.Contains(err.Error(), "map key") {
		return err
	}
	return nil
}

func parseList(text string) (*yaml.Node, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return nil, err
	}
	if len(root.Content) == 0 || root.Content[0].ShortTag() == "!!null" {
		return &yaml.Node{}, nil
	}
	if root.Content[0].Kind != yaml.SequenceNode {
		return nil, errNotAList
	}
	return root.Content[0], nil
}

var (
	parserProblem = props.NewFormat(
		`did not find expected (key|node content|'-' indicator|',' or .*|<document start>)`, "")
	bareTemplate = props.NewFormat(`\s*([^#]*(: |- |[\[,]))?\s*\{\{.*`, "")
)

// syntaxError finds the line that the library's error is about.
func syntaxError(section, text string, err error) *SyntaxError {
	e := &SyntaxError{Section: section, Line: 1, Message: strings.TrimPrefix(err.Error(), "yaml: ")}
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")

	if n, _ := fmt.Sscanf(e.Message, "line %d:", &e.Line); n == 1 {
		_, e.Message, _ = strings.Cut(e.Message, ": ")
		if parserProblem.Matches(e.Message) { // the parser counts from 0 where the scanner counts from 1
			e.Line++
		}
		e.Line = min(e.Line, len(lines))
		return e
	}
	if anchor, unknown := strings.CutPrefix(e.Message, "unknown anchor '"); unknown {
		alias := "*" + strings.TrimSuffix(anchor, "' referenced")
		e.Line = max(1, 1+slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, alias) }))
		return e
	}
	if i := slices.IndexFunc(lines, bareTemplate.Matches); i >= 0 && strings.Contains(e.Message, "map key") {
		e.Line = i + 1
		e.Message = "a value that begins with {{ must be in quotes"
	}
	return e
}
