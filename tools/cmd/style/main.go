// Command style reports statements that do more than one thing, which
// golangci-lint has no rule for. It takes files and folders.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func main() {
	failed := false
	for _, root := range os.Args[1:] {
		findings, err := checkTree(root)
		if err != nil {
			findings = append(findings, err.Error())
		}
		for _, finding := range findings {
			fmt.Println(finding)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}

func checkTree(root string) ([]string, error) {
	var findings []string
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		if !strings.HasSuffix(path, ".go") {
			return nil
		}
		source, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		found, err := checkFile(path, source)
		findings = append(findings, found...)
		return err
	})
	return findings, err
}

func checkFile(path string, source []byte) ([]string, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var findings []string
	for node := range ast.Preorder(file) {
		if advice := adviceFor(node); advice != "" {
			findings = append(findings, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), advice))
		}
	}
	return findings, nil
}

// adviceFor says how to unfold a statement, or is empty if it does one thing.
func adviceFor(node ast.Node) string {
	switch node := node.(type) {
	case *ast.IfStmt:
		if node.Init != nil && !declares(node.Init) {
			return "move the assignment out of the if's header"
		}
	case *ast.SwitchStmt:
		if node.Init != nil {
			return "move the statement out of the switch's header"
		}
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 {
			return "give each assignment a line of its own"
		}
	}
	return ""
}

// declares recognises the usual "if err := f(); err != nil", which changes nothing outside the if.
func declares(statement ast.Stmt) bool {
	assignment, isAssignment := statement.(*ast.AssignStmt)
	return isAssignment && assignment.Tok == token.DEFINE
}
