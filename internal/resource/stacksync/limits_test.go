package stacksync_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/resource/stacksync"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestAliasesThatExpandTooFarFailTheRequest(t *testing.T) {
	bomb := "Metadata: [&a " + strings.Repeat("x", 200_000) + strings.Repeat(", *a", 50_000) + "]\n"
	for _, file := range []string{"template.yaml", "child.yaml", "prod.yaml"} {
		run(t, func(s *scenario.Sync) {
			files := map[string]string{
				"template.yaml": withNestedStack(v1, "child.yaml"),
				"child.yaml":    v1,
				"prod.yaml":     "",
			}
			files[file] = bomb + files[file]
			for path, content := range files {
				s.PublishFile("app", path, content)
			}
			more := ""
			if file == "prod.yaml" {
				more = "ParametersPath: prod.yaml"
			}
			r := s.Resource(stacksync.Type.Name, "sync")
			r.Create(s.FromS3("app", more)).Fails(file + ": line 1: aliases expand too far, past the limit of 4 MB")
			assert.Nil(t, s.Stack("app"))
			r.Delete().Succeeds()
		})
	}
}
