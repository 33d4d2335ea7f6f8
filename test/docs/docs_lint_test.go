//go:build e2e

package docs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/testkit/harness"
)

func TestCfnLintPassesTheManual(t *testing.T) {
	dir := t.TempDir()
	var paths []string
	for where, text := range templatesOfTheManual(t) {
		path := filepath.Join(dir, strings.ReplaceAll(where, "/", "-")+".yaml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		paths = append(paths, path)
	}
	assert.NotRegexp(t, `(?m)^[EWI]\d{4} `, harness.Run(t, "cfn-lint", paths...))
}
