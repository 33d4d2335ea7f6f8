package awsauth

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	k8syaml "sigs.k8s.io/yaml"

	"github.com/stackhand/stackhand/internal/base/yamlfile"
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
	if err := yamlfile.CheckLimits([]byte(text)); err != nil {
		return nil, syntaxError(section, text, err)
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
