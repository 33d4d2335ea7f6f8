package main

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// These types are the part of SARIF 2.1.0 that code scanning needs.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool    sarifTool     `json:"tool"`
		Results []sarifResult `json:"results"`
	}
	sarifTool struct {
		Driver sarifDriver `json:"driver"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version,omitempty"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID               rehearse.Rule `json:"id"`
		ShortDescription sarifText     `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID    rehearse.Rule   `json:"ruleId"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
	}
	sarifLocation struct {
		Physical sarifPhysicalLocation `json:"physicalLocation"`
	}
	sarifPhysicalLocation struct {
		Artifact sarifArtifact `json:"artifactLocation"`
		Region   sarifRegion   `json:"region"`
	}
	sarifArtifact struct {
		URI string `json:"uri"`
	}
	sarifRegion struct {
		StartLine int `json:"startLine"`
	}
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

func sarifRules() []sarifRule {
	rule := func(id rehearse.Rule, description string) sarifRule {
		return sarifRule{ID: id, ShortDescription: sarifText{Text: description}}
	}
	return []sarifRule{
		rule(rehearse.RuleTemplate, "The template cannot be read or resolved"),
		rule(rehearse.RuleProperty, "The function would refuse a property"),
		rule(rehearse.RuleAmbiguous, "YAML may change an unquoted value"),
		rule(rehearse.RuleServiceToken, "The ServiceToken is another function's"),
		rule(rehearse.RuleType, "Stackhand does not serve the resource type"),
		rule(rehearse.RuleAttribute, "The resource has no such attribute"),
		rule(rehearse.RuleAllowedValues, "A parameter's value is not among its AllowedValues"),
		rule(rehearse.RuleConflict, "Two resources declare one thing differently"),
		rule(rehearse.RuleKey, "A key is repeated, or is a merge key"),
		rule(rehearse.RuleUnknown, "A value is unknown until deployment, and is not checked"),
	}
}

// sarifEscaper keeps a template's text from being read as a placeholder or a link.
var sarifEscaper = strings.NewReplacer("{", "{{", "}", "}}", "](", `\]\(`)

func sarifOf(files []checkedFile) sarifLog {
	results := []sarifResult{} // an absent list would say that the tool did not run
	for _, file := range files {
		artifact := sarifArtifact{URI: sarifURI(file.File)}
		for _, f := range slices.Concat(file.Findings, file.Notes) {
			location := sarifPhysicalLocation{Artifact: artifact, Region: sarifRegion{StartLine: max(f.Line, 1)}}
			results = append(results, sarifResult{
				RuleID:    f.Rule,
				Level:     f.Severity, // SARIF has the same three words
				Message:   sarifText{Text: sarifEscaper.Replace(describeFinding(f))},
				Locations: []sarifLocation{{Physical: location}},
			})
		}
	}
	driver := sarifDriver{Name: "stackhand", Version: buildVersion(), Rules: sarifRules()}
	return sarifLog{
		Schema:  sarifSchema,
		Version: "2.1.0",
		Runs:    []sarifRun{{Tool: sarifTool{Driver: driver}, Results: results}},
	}
}

// sarifURI is relative for a file below the working directory, since code scanning matches it against the repository.
func sarifURI(path string) string {
	path = filepath.Clean(path)
	workingDirectory, _ := os.Getwd() // without it, an absolute path stays so
	relative, err := filepath.Rel(workingDirectory, path)
	if err == nil && filepath.IsLocal(relative) {
		path = relative
	}
	address := url.URL{Path: filepath.ToSlash(path)}
	if filepath.IsAbs(path) {
		address.Scheme = "file"
		address.Path = "/" + strings.TrimPrefix(address.Path, "/") // a drive letter has no slash before it
	}
	return address.String()
}
