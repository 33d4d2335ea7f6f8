package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
)

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

// addFolder checks the templates in a folder and below it.
func (v *validation) addFolder(c *console, folder string, inputs rehearse.Inputs) error {
	paths, err := candidatesIn(folder)
	if err != nil {
		return err
	}
	before := len(v.Files)
	for _, path := range paths {
		if err := v.addCandidate(c, path, inputs); err != nil {
			return err
		}
	}
	if len(v.Files) == before {
		return fmt.Errorf("there is no template in the folder %q", folder)
	}
	return nil
}

// candidatesIn lists the files that may be templates, by name. It follows no link to a folder.
func candidatesIn(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	// CDK marks its output with a file of this name. Its other files describe the templates, and its assets are code.
	isAssembly := slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "cdk.out" && !e.IsDir() })
	endings := []string{".yaml", ".yml", ".json", ".template"}
	if isAssembly {
		endings = []string{".template.json"}
	}

	var paths []string
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(folder, name)
		isAsset := isAssembly && strings.HasPrefix(name, "asset.")
		hasEnding := func(ending string) bool { return strings.HasSuffix(strings.ToLower(name), ending) }
		switch {
		case isAsset || name == ".git" || name == "node_modules":
		case entry.IsDir():
			below, err := candidatesIn(path)
			if err != nil {
				return nil, err
			}
			paths = append(paths, below...)
		case slices.ContainsFunc(endings, hasEnding):
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// addCandidate checks a file from a folder, or passes over it if it is no template and has nothing of Stackhand's.
func (v *validation) addCandidate(c *console, path string, inputs rehearse.Inputs) error {
	info, err := os.Stat(path)
	isBrokenLink := os.IsNotExist(err)
	if err != nil && !isBrokenLink {
		return err
	}
	if isBrokenLink || !info.Mode().IsRegular() || info.Size() > largestFile {
		v.PassedOver = append(v.PassedOver, path)
		return nil
	}
	source, err := c.read(path)
	if err != nil {
		return err
	}
	file := checkSource(path, source, inputs)
	if file.template == nil && !isBrokenTemplate(source) {
		v.PassedOver = append(v.PassedOver, path)
		return nil
	}
	if file.template == nil && isFragment(source) {
		file.Valid = true
		file.Findings[0].Severity = rehearse.SeverityWarning
		file.Findings[0].Message = "this is part of a template, so the Stackhand resources in it are not checked"
	}
	v.Files = append(v.Files, file)
	return nil
}

// isBrokenTemplate reports whether a file that cannot be read as a template seems meant to declare one of our types.
// A file that is well formed, and only names a type, is something else: an event, say, or a command's output.
func isBrokenTemplate(source []byte) bool {
	lowerCase := bytes.ToLower(source)
	isMentioned := func(t provider.Type) bool { return bytes.Contains(lowerCase, []byte(strings.ToLower(t.Serves()))) }
	if !slices.ContainsFunc(catalog.Types(), isMentioned) {
		return false
	}
	root, err := template.ParseValue(source)
	return err != nil || slices.Contains(root.Keys, "Resources") || holdsOurResource(root)
}

func holdsOurResource(v template.Value) bool {
	return isOurResource(v) || slices.ContainsFunc(v.Items, holdsOurResource)
}

func isOurResource(v template.Value) bool {
	_, _, isServed := catalog.Serving(v.Get("Type").Text)
	return isServed && slices.Contains(v.Keys, "Properties")
}

// isFragment reports whether a file has resources and nothing around them, as one for AWS::Include does.
func isFragment(source []byte) bool {
	root, err := template.ParseValue(source)
	if err != nil || slices.Contains(root.Keys, "Resources") {
		return false
	}
	return isOurResource(root) || slices.ContainsFunc(root.Items, isOurResource)
}
