package catalog_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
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

// sampleEvents are the files in events/.
func sampleEvents(f *testing.F) [][]byte {
	var payloads [][]byte
	for _, name := range scenario.Must(fs.Glob(events.Files, "*/*.json")) {
		payloads = append(payloads, scenario.Must(events.Files.ReadFile(name)))
	}
	require.NotEmpty(f, payloads)
	return payloads
}

func FuzzEvent(f *testing.F) {
	for _, payload := range sampleEvents(f) {
		f.Add(payload)
	}
	oversized := fmt.Sprintf(`{"RequestType":"Update","StackId":"%s","RequestId":"%[1]s","LogicalResourceId":"%[1]s",`+
		`"PhysicalResourceId":"%[1]s","ResourceType":"%[1]s"}`, strings.Repeat(`\u0001`, 5000))
	for _, seed := range []string{
		``, `null`, `[]`, `{"Records":[{}]}`, `{"Action":7}`, `{"RequestType":"Create","StackId":7}`, oversized,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
			w.Intercept(func(c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} })
			assertValidReply(w, catalog.Responder, payload)
			for _, function := range catalog.Functions {
				assertValidReply(w, function.Name, payload)
			}
			assert.NotContains(w.T, w.Logged(), `"msg":"panic"`)
		})
	})
}

func assertValidReply(w *scenario.World, function string, payload []byte) {
	handler := catalog.Handler(function, w.Env(function, scenario.Region))
	result, err := handler(w.T.Context(), payload)
	if err != nil { // an action, or a reply URL that is not the sandbox's
		return
	}
	var reply provider.Reply
	require.NoError(w.T, json.Unmarshal(result, &reply))
	assert.LessOrEqual(w.T, len(result), provider.MaxReplySize)
	assert.True(w.T, reply.Status == "IGNORED" || reply.PhysicalResourceID != "", "%s", result)
}

func FuzzProperties(f *testing.F) {
	for _, payload := range sampleEvents(f) {
		if e, err := provider.ParseEvent(payload); err == nil {
			f.Add([]byte(e.ResourceProperties))
		}
	}
	f.Add([]byte(`{"IamPolicy":"{\"Statement\":[[],{\"Condition\":{\"a\":7}}],\"Version\":\"2012-10-17x\"}",` +
		`"Tags":[{"Key":{}}],"Configuration":"{"}`))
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
