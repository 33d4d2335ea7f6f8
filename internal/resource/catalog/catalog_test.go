package catalog_test

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/events"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestCatalogMirrorsTheMainPackages(t *testing.T) {
	assert.Len(t, scenario.Must(os.ReadDir("../../../functions")), len(catalog.Functions)+1, "and the responder")
	for _, f := range catalog.Functions {
		path := "../../../functions/" + f.Name + "/main.go"
		arguments := regexp.MustCompile(`provider\.Main\((.*)\)`).FindSubmatch(scenario.Must(os.ReadFile(path)))[1]
		assert.Len(t, strings.Split(string(arguments), ","), len(f.Parts), path)

		var imports string
		for _, spec := range scenario.Must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)).Imports {
			imports += strings.Trim(spec.Path.Value, `"`) + ".Properties]\n"
		}
		for _, part := range f.Parts {
			if _, properties, isType := strings.Cut(reflect.TypeOf(part).Name(), "["); isType {
				assert.Contains(t, imports, properties)
			}
		}
	}
}

func TestEachTypesPageHasARowForEachProperty(t *testing.T) {
	for _, kind := range catalog.Types() {
		name := regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(strings.TrimPrefix(kind.Serves(), "Custom::"), "-$0")
		_, table, _ := strings.Cut(string(scenario.Must(os.ReadFile("../../../docs/"+strings.ToLower(name)+".md"))), "\n## Properties\n")
		table, _, _ = strings.Cut(table, "\n#")
		var documented, required, wanted []string
		for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (Required\\.)?").FindAllStringSubmatch(table, -1) {
			if documented = append(documented, row[1]); row[2] != "" {
				required = append(required, row[1])
			}
		}
		for _, fault := range kind.Validate(nil) {
			if fault.Message == "is required" {
				wanted = append(wanted, fault.Path)
			}
		}
		assert.ElementsMatch(t, kind.Properties(), documented, kind.Serves())
		assert.ElementsMatch(t, wanted, required, kind.Serves())
	}
}

func fixtures(add func(payload []byte)) {
	for _, name := range scenario.Must(fs.Glob(events.Files, "*/*.json")) {
		add(scenario.Must(events.Files.ReadFile(name)))
	}
}

func FuzzEvent(f *testing.F) {
	fixtures(func(payload []byte) { f.Add(payload) })
	long := strings.Repeat(`\u0001`, 5000)
	for _, seed := range []string{``, `null`, `[]`, `{"Records":[{}]}`, `{"Action":7}`, `{"RequestType":"Create","StackId":7}`,
		fmt.Sprintf(`{"RequestType":"Update","StackId":"%s","RequestId":"%[1]s","LogicalResourceId":"%[1]s","PhysicalResourceId":"%[1]s","ResourceType":"%[1]s"}`, long),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.Intercept(func(c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} })
			for _, function := range append([]catalog.Function{{Name: catalog.Responder}}, catalog.Functions...) {
				result, err := catalog.Handler(function.Name, w.Env(function.Name, scenario.Region))(w.T.Context(), payload)
				if err != nil { // an action, or a reply URL that is not the sandbox's
					continue
				}
				var reply provider.Reply
				require.NoError(w.T, json.Unmarshal(result, &reply))
				assert.LessOrEqual(w.T, len(result), provider.MaxReplySize)
				assert.True(w.T, reply.Status == "IGNORED" || reply.PhysicalResourceID != "", "%s", result)
			}
			assert.NotContains(w.T, w.Logged(), `"msg":"panic"`)
		})
	})
}

func FuzzProperties(f *testing.F) {
	fixtures(func(payload []byte) {
		if e, err := provider.ParseEvent(payload); err == nil {
			f.Add([]byte(e.ResourceProperties))
		}
	})
	f.Add([]byte(`{"IamPolicy":"{\"Statement\":[[],{\"Condition\":{\"a\":7}}],\"Version\":\"2012-10-17x\"}","Tags":[{"Key":{}}],"Configuration":"{"}`))
	f.Fuzz(func(t *testing.T, properties []byte) {
		for _, kind := range catalog.Types() {
			faults := kind.Validate(properties)
			assert.Equal(t, faults, kind.Validate(properties), "the same input has the same faults, in the same order")
			if !json.Valid(properties) {
				assert.NotEmpty(t, faults)
			}
		}
	})
}
