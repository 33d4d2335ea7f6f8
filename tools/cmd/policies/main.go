// Command policies checks the statements of the named templates, and the permissions
// that the sandbox asks of each call, against cfn-lint's IAM data: the action
// exists, and takes that kind of resource.
package main

import (
	"context"
	"fmt"
	"os"
)

func main() {
	findings, err := check(context.Background(), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "policies:", err)
		os.Exit(2)
	}
	for _, finding := range findings {
		fmt.Println(finding)
	}
	if len(findings) > 0 {
		os.Exit(1)
	}
}

func check(ctx context.Context, templates []string) ([]string, error) {
	data, err := loadIAMData(ctx)
	if err != nil {
		return nil, err
	}
	statements := sandboxNeeds()
	for _, name := range templates {
		text, err := os.ReadFile(name)
		if err != nil {
			return nil, err
		}
		found, err := templateStatements(name, text)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", name, err)
		}
		statements = append(statements, found...)
	}
	var findings []string
	for _, s := range statements {
		for _, fault := range data.faults(s) {
			findings = append(findings, s.source+": "+fault)
		}
	}
	return findings, nil
}
