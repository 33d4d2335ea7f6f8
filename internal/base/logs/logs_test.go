package logs_test

import (
	"bytes"
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/base/logs"
)

func TestSecretsAreMaskedAndTheRestStaysReadable(t *testing.T) {
	var out bytes.Buffer
	ctx := logs.Start(t.Context(), &out, slog.LevelDebug)
	logs.Conceal(ctx, "prod", "", "hunter2-hunter2", "hunter2-hunter2-and-more")

	scrubbed := logs.Scrub(ctx, `app-prod: "prod" is not xhunter2-hunter2y, nor hunter2-hunter2-and-more`)
	assert.Equal(t, `app-prod: "****" is not x****y, nor ****`, scrubbed)
	logs.From(ctx).Debug("saw hunter2-hunter2", "error", errors.New("bad hunter2-hunter2"), "text", "a\nb")
	assert.NotContains(t, out.String(), "hunter2")
	assert.Equal(t, 1, bytes.Count(out.Bytes(), []byte("\n")), "a user's newline cannot begin a log line")
}
