package fetch

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"github.com/stackhand/stackhand/internal/base/logs"
)

// redactedError has a text that is safe to show, and keeps its cause for errors.Is and errors.As.
type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

// RedactQuery takes a URL's query out of an error's text. Registries redirect
// to addresses whose query is a signature.
func RedactQuery(err error, query string) error {
	if query == "" {
		return err
	}
	return redactedError{text: strings.ReplaceAll(err.Error(), "?"+query, ""), cause: err}
}

// Redact takes the credentials, and the query of a failed request, out of an
// error's text. If the context has ended, the result says so too.
func (c *Credentials) Redact(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		_, query, _ := strings.Cut(request.URL, "?")
		err = RedactQuery(err, query)
	}
	text := err.Error()
	if ended := ctx.Err(); ended != nil && !errors.Is(err, ended) {
		text += ": " + ended.Error()
		err = errors.Join(err, ended)
	}
	// Scrub masks what a context's log conceals, and the caller's context may have no log.
	scrubbing := logs.Start(ctx, io.Discard, slog.LevelError)
	c.Conceal(scrubbing)
	return redactedError{text: logs.Scrub(scrubbing, text), cause: err}
}
