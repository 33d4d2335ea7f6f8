package source

import (
	"context"
	"fmt"
	"io"
	"os"
)

const (
	megabyte      = 1 << 20
	templateLimit = megabyte // CloudFormation's own
	listingLimit  = 32 * megabyte
	mostFiles     = 500_000
	expansion     = 5 // how many times downloadLimit a download may unpack to
)

// downloadLimit leaves room in Lambda's /tmp, of 512 MB.
var downloadLimit int64 = 400 * megabyte

var (
	errTemplateTooLarge = fmt.Errorf("the template is larger than the limit of %d MB: split it into nested stacks", templateLimit/megabyte)
	errTooManyFiles     = fmt.Errorf("it has more than the limit of %d files, or their names are too long: %s", mostFiles, useSmaller)
)

const useSmaller = "keep the templates in a smaller source"

func errDownloadTooLarge() error {
	return fmt.Errorf("it is larger than the limit of %d MB: %s", downloadLimit/megabyte, useSmaller)
}

func errUnpacksTooLarge() error {
	return fmt.Errorf("it unpacks to more than the limit of %d MB: %s", expansion*downloadLimit/megabyte, useSmaller)
}

// bounded is a reader that fails past a size, or once its context has ended.
type bounded struct {
	ctx    context.Context
	r      io.Reader
	left   int64
	excess error
}

func (b *bounded) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.r.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.excess
	}
	return n, err
}

func readTemplate(ctx context.Context, r io.Reader) ([]byte, error) {
	return io.ReadAll(&bounded{ctx, r, templateLimit, errTemplateTooLarge})
}

// spool holds a download on disk until it is closed.
type spool struct{ *os.File }

func newSpool(ctx context.Context, r io.Reader) (spool, error) {
	file, err := os.CreateTemp("", "stackhand-source-")
	if err != nil {
		return spool{}, err
	}
	// Lambda keeps /tmp after a timeout, but a file with no name goes with its process.
	_ = os.Remove(file.Name())
	s := spool{file}
	if _, err = io.Copy(file, &bounded{ctx, r, downloadLimit, errDownloadTooLarge()}); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		s.close()
	}
	return s, err
}

func (s spool) close() {
	_ = s.Close()
	_ = os.Remove(s.Name()) // for systems that cannot remove an open file
}
