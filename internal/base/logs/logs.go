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

// requestLog is a logger and the secrets that it masks.
type requestLog struct {
	logger  *slog.Logger
	mu      sync.Mutex
	secrets []string // longest first, so that a secret that contains another is masked whole
}

type contextKey struct{}

// Start returns a context whose logger writes JSON lines to w.
func Start(ctx context.Context, w io.Writer, level slog.Level, attrs ...any) context.Context {
	log := &requestLog{}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: log.scrubAttr}
	log.logger = slog.New(slog.NewJSONHandler(w, options)).With(attrs...)
	return context.WithValue(ctx, contextKey{}, log)
}

// From returns the context's logger, or one that discards.
func From(ctx context.Context) *slog.Logger {
	if log, ok := ctx.Value(contextKey{}).(*requestLog); ok {
		return log.logger
	}
	return slog.New(slog.DiscardHandler)
}

// Conceal names values that must not appear in the log or in Scrub's result.
// Nothing of ours prints them; this guards against a service quoting them back.
func Conceal(ctx context.Context, secrets ...string) {
	log, ok := ctx.Value(contextKey{}).(*requestLog)
	if !ok {
		return
	}
	log.mu.Lock()
	defer log.mu.Unlock()
	for _, secret := range secrets {
		if strings.TrimSpace(secret) != "" {
			log.secrets = append(log.secrets, secret)
		}
	}
	slices.SortFunc(log.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Scrub masks the concealed values in text.
func Scrub(ctx context.Context, text string) string {
	if log, ok := ctx.Value(contextKey{}).(*requestLog); ok {
		return log.scrub(text)
	}
	return text
}

func (log *requestLog) scrubAttr(_ []string, a slog.Attr) slog.Attr {
	switch v := a.Value.Any().(type) {
	case string:
		return slog.String(a.Key, log.scrub(v))
	case error:
		return slog.String(a.Key, log.scrub(v.Error()))
	}
	return a
}

func (log *requestLog) scrub(text string) string {
	log.mu.Lock()
	defer log.mu.Unlock()
	for _, secret := range log.secrets {
		text = mask(text, secret)
	}
	return text
}

// mask hides a long secret wherever it stands, and a short one only where it
// is a word of its own: masking each "1" or "prod" would leave nothing to read.
func mask(text, secret string) string {
	const (
		longSecret = 8
		stars      = "****"
	)
	if len(secret) >= longSecret {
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
