package git

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

// serverError is a refusal in the server's words.
type serverError string

func (e serverError) Error() string {
	return "the server said: " + strings.Join(strings.Fields(string(e)), " ")
}

// nextLine returns a packet, which is empty at the end of a section.
func nextLine(lines *pktline.Scanner) ([]byte, error) {
	if lines.Scan() {
		return lines.Bytes(), nil
	}
	if said, ok := errors.AsType[*pktline.ErrorLine](lines.Err()); ok {
		return nil, serverError(said.Text)
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	return nil, io.ErrUnexpectedEOF
}

func readAdvertisement(ctx context.Context, r io.Reader) (*advertisement, error) {
	tooLong := fmt.Errorf("the list is larger than the limit of %d MB: delete old branches and tags",
		fetch.ListingLimit/fetch.Megabyte)
	lines := pktline.NewScanner(fetch.Limit(ctx, r, fetch.ListingLimit, tooLong))
	advertised := &advertisement{refs: map[string]plumbing.Hash{}, peeled: map[string]plumbing.Hash{}}
	inPreamble := false // over HTTP, a section that names the service comes before the refs
	for {
		packet, err := nextLine(lines)
		if err != nil {
			return nil, err
		}
		if len(packet) == 0 && !inPreamble {
			return advertised, nil
		}
		line := strings.TrimSuffix(string(packet), "\n")
		inPreamble = strings.HasPrefix(line, "# service=")
		advertised.addLine(line)
		if advertised.supports("object-format=sha256") {
			return nil, errors.New("the repository has SHA-256 ids, which are not supported: use one with SHA-1 ids")
		}
	}
}

// downloadPack saves the pack of one commit to disk, without its history if the server allows.
func downloadPack(ctx context.Context, s session, server *advertisement, want plumbing.Hash) (fetch.TempFile, error) {
	if err := s.send(ctx, packRequest(server, want)); err != nil {
		return fetch.TempFile{}, err
	}
	response := bufio.NewReaderSize(s, 64<<10)
	lines := pktline.NewScanner(response)
	if err := skipToPack(lines); err != nil {
		return fetch.TempFile{}, err
	}
	if server.supports("side-band-64k") {
		return fetch.Download(ctx, &sideBandReader{lines: lines})
	}
	return fetch.Download(ctx, response)
}

func packRequest(server *advertisement, want plumbing.Hash) []byte {
	words := []string{"want", want.String()}
	// Azure DevOps refuses a client without multi_ack_detailed, which changes nothing when one has no commits.
	for _, capability := range []string{"multi_ack_detailed", "side-band-64k", "ofs-delta", "shallow", "no-progress"} {
		if server.supports(capability) {
			words = append(words, capability)
		}
	}
	var request bytes.Buffer
	packets := pktline.NewEncoder(&request)
	_ = packets.EncodeString(strings.Join(words, " ") + "\n")
	if server.supports("shallow") {
		_ = packets.EncodeString("deepen 1\n")
	}
	_ = packets.EncodeString(pktline.FlushString, "done\n")
	return request.Bytes()
}

// skipToPack reads past NAK, the server's last line before the pack.
func skipToPack(lines *pktline.Scanner) error {
	for {
		line, err := nextLine(lines)
		if err != nil {
			return err
		}
		if bytes.HasPrefix(line, []byte("NAK")) {
			return nil
		}
	}
}

// The first byte of a side-band packet says what it carries. Band 2, progress, is ignored.
const (
	packBand  = 1
	errorBand = 3
)

// sideBandReader reads the pack from among the server's messages.
type sideBandReader struct {
	lines *pktline.Scanner
	rest  []byte // of the last packet
}

func (b *sideBandReader) Read(p []byte) (int, error) {
	for len(b.rest) == 0 {
		line, err := nextLine(b.lines)
		switch {
		case err != nil:
			return 0, err
		case len(line) == 0:
			return 0, io.EOF
		case line[0] == errorBand:
			return 0, serverError(line[1:])
		case line[0] == packBand:
			b.rest = line[1:]
		}
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}
