package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// iamData is cfn-lint's Policies.json, by service. Its keys are in lower case.
type iamData map[string]struct {
	Actions   map[string]struct{ Resources []string }
	Resources map[string]struct{ ARNFormats []string }
}

// locator is a module of rules that has none. cfn-lint imports it, and so
// tells where its own package is, however it was installed.
const locator = `import cfnlint
print("package:", cfnlint.__path__[0])
`

func loadIAMData(ctx context.Context) (iamData, error) {
	folder, err := locateCfnLint(ctx)
	if err != nil {
		return nil, fmt.Errorf("find cfn-lint's data: %w", err)
	}
	text, err := os.ReadFile(filepath.Join(folder, "data", "AdditionalSpecs", "Policies.json"))
	if err != nil {
		return nil, err
	}
	var data iamData
	if err := json.Unmarshal(text, &data); err != nil {
		return nil, fmt.Errorf("read cfn-lint's IAM data: %w", err)
	}
	return data, nil
}

func locateCfnLint(ctx context.Context) (string, error) {
	rules, err := os.MkdirTemp("", "rules")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(rules)
	if err := os.WriteFile(filepath.Join(rules, "Locator.py"), []byte(locator), 0o600); err != nil {
		return "", err
	}
	cfnLint := exec.CommandContext(ctx, "cfn-lint", "--list-rules", "--append-rules", rules)
	cfnLint.Stderr = os.Stderr
	output, err := cfnLint.Output()
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(output)) {
		if folder, found := strings.CutPrefix(line, "package:"); found {
			return strings.TrimSpace(folder), nil
		}
	}
	return "", errors.New("cfn-lint did not import the module that asks for it")
}
