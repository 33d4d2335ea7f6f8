package permissions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/bucket"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestEachFunctionCanWriteOnlyItsOwnRecords(t *testing.T) {
	functions := []string{catalog.Responder}
	for _, f := range catalog.Functions {
		functions = append(functions, f.Name)
	}
	confined(t, nil, func(w *scenario.World) {
		w.Install(scenario.Region)
		name := rehearse.RecordBucket(scenario.Region)
		for _, writer := range functions {
			records := bucket.New(w.Env(writer, scenario.Region).AWS, name)
			for _, owner := range functions {
				key := owner + "/app/by-" + writer + ".json"
				_, err := records.Put(w.T.Context(), bucket.Object{Key: key, Body: []byte("{}")})
				own := writer == owner && writer != catalog.Responder
				assert.Equal(w.T, own, err == nil, "%s: %v", key, err)

				permits := func(action string) bool {
					need := sandbox.Need{Action: action, Resource: "arn:aws:s3:::" + name + "/" + key}
					return w.Permits(rehearse.RoleName(writer, scenario.Region), need)
				}
				assert.Equal(w.T, own, permits("s3:PutObjectTagging"), "a tag would expire %s", key)
				assert.False(w.T, permits("s3:DeleteObject"), key)
			}
		}
	})
}
