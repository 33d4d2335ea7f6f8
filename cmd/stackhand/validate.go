package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

// checked is a template file and what validation made of it.
type checked struct {
	File      string
	Valid     bool
	Resources int // of Stackhand's types
	Findings  []rehearse.Finding

	template *template.Template
}

func validateCommand(c *console) *cobra.Command {
	var assignments []string
	cmd := &cobra.Command{
		Use:   "validate TEMPLATE...",
		Short: "Check Custom:: properties with the functions' own decoders",
		Example: "  stackhand validate template.yaml\n" +
			"  stackhand validate --parameter Version=1.2.0 templates/examples/register-types.yaml",
		Args: takes(1, math.MaxInt),
		RunE: func(_ *cobra.Command, paths []string) error {
			parameters, err := parseParameters(nil, assignments)
			if err != nil {
				return err
			}
			var files []checked
			for _, path := range paths {
				file, err := c.check(path, parameters)
				if err != nil {
					return err
				}
				if files = append(files, file); file.Valid {
					c.printf("%s: %s, %s\n", path, plural(file.Resources, "Stackhand resource"), c.paint(green, "valid"))
				}
			}
			valid := !slices.ContainsFunc(files, func(f checked) bool { return !f.Valid })
			if err := declared(parameters, files); valid && err != nil {
				return err
			}
			c.result(validation{valid, files})
			return verdict(valid)
		},
	}
	cmd.Flags().StringArrayVarP(&assignments, "parameter", "p", nil, "a template parameter, as NAME=VALUE; may be repeated")
	return cmd
}

type validation struct {
	Valid bool
	Files []checked
}

// check reads and validates a template, and prints the findings.
func (c *console) check(path string, parameters map[string]string) (checked, error) {
	source, err := c.read(path)
	if err != nil {
		return checked{}, err
	}
	file := checked{File: path, Valid: true}
	if file.template, err = template.Parse(source); err != nil {
		file.Findings = []rehearse.Finding{rehearse.FindingOf(err)}
	} else {
		file.Findings, file.Resources = rehearse.Validate(file.template, parameters)
	}
	file.Findings = append([]rehearse.Finding{}, file.Findings...) // a list in JSON, even when empty
	for _, f := range file.Findings {
		colour := yellow
		if f.Severity == rehearse.SeverityError {
			colour, file.Valid = red, false
		}
		subject := strings.Trim(f.LogicalID+"."+f.Property, ".")
		c.printf("%s:%d: %s: %s\n", path, f.Line, c.paint(colour, f.Severity), plain(strings.TrimPrefix(subject+": "+f.Message, ": ")))
	}
	return file, nil
}

// parseParameters returns base with NAME=VALUE assignments applied.
func parseParameters(base map[string]string, assignments []string) (map[string]string, error) {
	parameters := map[string]string{}
	maps.Copy(parameters, base)
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, fmt.Errorf("a parameter is given as NAME=VALUE, not %q", assignment)
		}
		parameters[name] = value
	}
	return parameters, nil
}

// declared checks that each parameter belongs to one of the templates.
func declared(parameters map[string]string, files []checked) error {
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
