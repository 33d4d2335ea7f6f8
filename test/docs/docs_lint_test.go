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
	dir, paths := t.TempDir(), []string{}
	for where, text := range templatesOfTheManual() {
		paths = append(paths, filepath.Join(dir, strings.ReplaceAll(where, "/", "-")+".yaml"))
		require.NoError(t, os.WriteFile(paths[len(paths)-1], []byte(text), 0o600))
	}
	assert.NotRegexp(t, `(?m)^[EWI]\d{4} `, harness.Run(t, "cfn-lint", paths...))
}
