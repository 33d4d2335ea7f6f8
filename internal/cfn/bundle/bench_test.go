package bundle_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkLoadFiftyNestedTemplates(b *testing.B) {
	outputs := "Outputs:\n" + strings.Join(numbered("  Output%d: {Value: !Sub '${Topic.TopicName}-queue'}\n", 200), "")
	files := wide(50, outputs) // about 10 KB each
	for b.Loop() {
		_, err := load(files)
		require.NoError(b, err)
	}
}
