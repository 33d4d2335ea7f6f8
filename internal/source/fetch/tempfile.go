package fetch

import (
	"context"
	"io"
	"os"
)

// TempFile is a file that its user must Discard.
type TempFile struct{ *os.File }

// Download copies r, which must be within DownloadLimit, to a file that is ready to be read from its start.
func Download(ctx context.Context, r io.Reader) (TempFile, error) {
	created, err := os.CreateTemp("", "stackhand-source-")
	if err != nil {
		return TempFile{}, err
	}
	file := TempFile{File: created}
	// Lambda keeps /tmp after a timeout, but a file with no name goes with its process.
	_ = os.Remove(file.Name())

	if _, err := io.Copy(created, Limit(ctx, r, DownloadLimit, DownloadTooLarge())); err != nil {
		file.Discard()
		return TempFile{}, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		file.Discard()
		return TempFile{}, err
	}
	return file, nil
}

// Discard closes and removes the file.
func (f TempFile) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name()) // some systems cannot remove a file while it is open
}
