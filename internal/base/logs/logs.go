// Package logs carries a request's logger in its context, and keeps the
// request's secrets out of everything that it says.
package logs

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

type journal struct {
	logger  *slog.Logger
	mu      sync.Mutex
	secrets []string // longest first, so that no secret is cut by a part of itself
}

type key struct{}

// Start returns a context whose logger writes JSON lines to w.
func Start(ctx context.Context, w io.Writer, level slog.Level, attrs ...any) context.Context {
	j := &journal{}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: j.scrubAttr}
	j.logger = slog.New(slog.NewJSONHandler(w, options)).With(attrs...)
	return context.WithValue(ctx, key{}, j)
}

// From returns the context's logger, or one that discards.
func From(ctx context.Context) *slog.Logger {
	if j, ok := ctx.Value(key{}).(*journal); ok {
		return j.logger
	}
	return slog.New(slog.DiscardHandler)
}

// Conceal names values that must not appear in the log or in Scrub's result.
// Nothing of ours prints them; this guards against a service quoting them back.
func Conceal(ctx context.Context, secrets ...string) {
	j, ok := ctx.Value(key{}).(*journal)
	if !ok {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.secrets = slices.DeleteFunc(append(j.secrets, secrets...), func(s string) bool { return strings.TrimSpace(s) == "" })
	slices.SortFunc(j.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Scrub masks the concealed values in text.
func Scrub(ctx context.Context, text string) string {
	if j, ok := ctx.Value(key{}).(*journal); ok {
		return j.scrub(text)
	}
	return text
}

func (j *journal) scrubAttr(_ []string, a slog.Attr) slog.Attr {
	switch v := a.Value.Any().(type) {
	case string:
		return slog.String(a.Key, j.scrub(v))
	case error:
		return slog.String(a.Key, j.scrub(v.Error()))
	}
	return a
}

func (j *journal) scrub(text string) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, secret := range j.secrets {
		text = mask(text, secret)
	}
	return text
}

// mask hides a long secret wherever it stands, and a short one only where it
// is a word of its own: masking each "1" or "prod" would leave nothing to read.
func mask(text, secret string) string {
	const long, stars = 8, "****"
	if len(secret) >= long {
		return strings.ReplaceAll(text, secret, stars)
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, secret)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		last, _ := utf8.DecodeLastRuneInString(out.String())
		next, _ := utf8.DecodeRuneInString(after)
		if inWord(last) || inWord(next) {
			out.WriteString(secret)
		} else {
			out.WriteString(stars)
		}
		text = after
	}
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' || r == '_' }
