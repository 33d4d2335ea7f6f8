package fetch

import (
	"context"
	"fmt"
	"io"
)

// Limits on what a source may hold. Sizes are in bytes.
const (
	Megabyte      = 1 << 20
	TemplateLimit = Megabyte      // CloudFormation's own
	ListingLimit  = 32 * Megabyte // for a list of refs or of file names
	MaxFiles      = 500_000
)

// DownloadLimit leaves room in Lambda's /tmp, of 512 MB. It is a variable so that tests can lower it.
var DownloadLimit int64 = 400 * Megabyte

// UnpackedLimit is the size that a download may unpack to.
func UnpackedLimit() int64 { return 5 * DownloadLimit }

// UseSmallerSource is the advice for a source that passes a limit.
const UseSmallerSource = "keep the templates in a smaller source"

// The errors for passing TemplateLimit, and MaxFiles or ListingLimit.
var (
	ErrTemplateTooLarge = fmt.Errorf(
		"the template is larger than the limit of %d MB: split it into nested stacks", TemplateLimit/Megabyte)
	ErrTooManyFiles = fmt.Errorf(
		"it has more than the limit of %d files, or their names are too long: %s", MaxFiles, UseSmallerSource)
)

// DownloadTooLarge returns the error for passing DownloadLimit.
func DownloadTooLarge() error {
	return fmt.Errorf("it is larger than the limit of %d MB: %s", DownloadLimit/Megabyte, UseSmallerSource)
}

// UnpackedTooLarge returns the error for passing UnpackedLimit.
func UnpackedTooLarge() error {
	return fmt.Errorf("it unpacks to more than the limit of %d MB: %s", UnpackedLimit()/Megabyte, UseSmallerSource)
}

// LimitedReader fails past a size, or once its context has ended. io.LimitedReader
// would end quietly, and pass off a part as the whole.
type LimitedReader struct {
	ctx       context.Context
	r         io.Reader
	remaining int64
	tooLarge  error
}

// Limit returns a reader that fails with tooLarge if r has more than limit bytes.
func Limit(ctx context.Context, r io.Reader, limit int64, tooLarge error) *LimitedReader {
	return &LimitedReader{ctx: ctx, r: r, remaining: limit, tooLarge: tooLarge}
}

func (l *LimitedReader) Read(p []byte) (int, error) {
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := l.r.Read(p)
	l.remaining -= int64(n)
	if l.remaining < 0 {
		return 0, l.tooLarge
	}
	return n, err
}

// Remaining is how many more bytes may be read. It is negative once the limit is passed.
func (l *LimitedReader) Remaining() int64 { return l.remaining }

// ReadTemplate reads all of r, which must be within TemplateLimit.
func ReadTemplate(ctx context.Context, r io.Reader) ([]byte, error) {
	return io.ReadAll(Limit(ctx, r, TemplateLimit, ErrTemplateTooLarge))
}
