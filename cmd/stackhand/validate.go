package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/base/terminal"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// checkedFile is a template file and what validation made of it.
type checkedFile struct {
	File      string
	Valid     bool
	Resources int // of Stackhand's types
	Findings  []rehearse.Finding

	template *template.Template
}

type validation struct {
	Valid bool
	Files []checkedFile
}

const parameterUsage = "a template parameter, as NAME=VALUE; may be repeated"

func validateCommand(c *console) *cobra.Command {
	var assignments []string
	cmd := &cobra.Command{
		Use:   "validate TEMPLATE...",
		Short: "Check Custom:: properties with the functions' own decoders",
		Example: "  stackhand validate template.yaml\n" +
			"  stackhand validate --parameter Version=1.2.0 templates/examples/register-types.yaml",
		Args: takes(1, math.MaxInt),
		RunE: func(_ *cobra.Command, paths []string) error { return runValidate(c, paths, assignments) },
	}
	cmd.Flags().StringArrayVarP(&assignments, "parameter", "p", nil, parameterUsage)
	return cmd
}

func runValidate(c *console, paths, assignments []string) error {
	parameters, err := parseParameters(assignments)
	if err != nil {
		return err
	}
	result := validation{Valid: true}
	for _, path := range paths {
		file, err := c.checkFile(path, parameters)
		if err != nil {
			return err
		}
		result.Files = append(result.Files, file)
		if !file.Valid {
			result.Valid = false
			continue
		}
		c.printf("%s: %s, %s\n", path, plural(file.Resources, "Stackhand resource"), c.paint(green, "valid"))
	}
	if result.Valid { // a template that did not parse declares nothing
		if err := checkParametersDeclared(parameters, result.Files); err != nil {
			return err
		}
	}
	c.result(result)
	return failUnless(result.Valid)
}

// checkFile reads and validates a template, and prints the findings.
func (c *console) checkFile(path string, parameters map[string]string) (checkedFile, error) {
	source, err := c.read(path)
	if err != nil {
		return checkedFile{}, err
	}
	file := checkedFile{File: path, Valid: true}
	file.template, err = template.Parse(source)
	if err != nil {
		file.Findings = []rehearse.Finding{rehearse.FindingOf(err)}
	} else {
		file.Findings, file.Resources = rehearse.Validate(file.template, parameters)
	}
	if file.Findings == nil {
		file.Findings = []rehearse.Finding{} // a list in JSON, even when empty
	}
	for _, finding := range file.Findings {
		c.showFinding(path, finding)
		if finding.Severity == rehearse.SeverityError {
			file.Valid = false
		}
	}
	return file, nil
}

func (c *console) showFinding(path string, f rehearse.Finding) {
	colour := yellow
	if f.Severity == rehearse.SeverityError {
		colour = red
	}
	message := f.Message
	subject := strings.Trim(f.LogicalID+"."+f.Property, ".")
	if subject != "" {
		message = subject + ": " + message
	}
	c.printf("%s:%d: %s: %s\n", path, f.Line, c.paint(colour, f.Severity), terminal.Plain(message))
}

// parseParameters reads NAME=VALUE assignments. The last one for a name holds.
func parseParameters(assignments []string) (map[string]string, error) {
	parameters := map[string]string{}
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, fmt.Errorf("a parameter is given as NAME=VALUE, not %q", assignment)
		}
		parameters[name] = value
	}
	return parameters, nil
}

// checkParametersDeclared checks that each parameter belongs to one of the templates.
func checkParametersDeclared(parameters map[string]string, files []checkedFile) error {
	var names []string
	for _, file := range files {
		if file.template != nil {
			names = append(names, file.template.Root.Get("Parameters").Keys...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if len(names) == 0 {
			return fmt.Errorf("there is no parameter %q: the template has none", name)
		}
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no parameter %q; %s", name, props.Suggest(name, names))
		}
	}
	return nil
}
