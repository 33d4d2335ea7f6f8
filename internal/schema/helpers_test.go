package schema_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/props"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/schema"
)

const root = "../../"

// The two schemas. Compiling one also checks it against draft-07's own schema.
var (
	withTags = sync.OnceValue(func() *jsonschema.Schema { return compile(schema.Options{}) })
	noTags   = sync.OnceValue(func() *jsonschema.Schema { return compile(schema.Options{NoTags: true}) })
)

func compile(options schema.Options) *jsonschema.Schema {
	const name = "urn:stackhand:schema"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, asJSON(schema.ForTemplates(catalog.Types(), options))); err != nil {
		panic(err)
	}
	return compiler.MustCompile(name)
}

func encode(v any) []byte {
	raw, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return raw
}

// asJSON copies a value into the types that encoding/json decodes to.
func asJSON(v any) any {
	var decoded any
	if err := json.Unmarshal(encode(v), &decoded); err != nil {
		panic(err)
	}
	return decoded
}

func templateOf(resourceType string, properties any) any {
	resource := map[string]any{"Type": resourceType, "Properties": properties}
	return map[string]any{"Resources": map[string]any{"Subject": resource}}
}

// filesIn reads the files with an extension under folders of the repository, by path.
func filesIn(t *testing.T, extension string, folders ...string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for _, folder := range folders {
		err := filepath.WalkDir(root+folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != extension {
				return err
			}
			files[path], err = os.ReadFile(path)
			return err
		})
		require.NoError(t, err)
	}
	require.NotEmpty(t, files)
	return files
}

// propertiesOfEvents are a type's valid properties in the sample events, by path.
func propertiesOfEvents(t *testing.T, kind provider.Type) map[string]any {
	t.Helper()
	valid := map[string]any{}
	for path, content := range filesIn(t, ".json", "events", "test/compat/testdata/events") {
		event, err := provider.ParseEvent(content)
		if err != nil || event.ResourceType != kind.Serves() || len(kind.Validate(event.ResourceProperties)) > 0 {
			continue
		}
		properties := asJSON(event.ResourceProperties).(map[string]any)
		properties["ServiceToken"] = "arn:aws:lambda:us-east-1:123456789012:function:stackhand"
		valid[path] = properties
	}
	require.NotEmpty(t, valid, kind.Serves())
	return valid
}

// walk visits a shape and every shape in it.
func walk(shape *props.Shape, visit func(*props.Shape)) {
	visit(shape)
	if shape.Item != nil {
		walk(shape.Item, visit)
	}
	for _, m := range shape.Members {
		walk(&m.Shape, visit)
	}
}
