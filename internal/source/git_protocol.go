package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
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
	return nil, cmp.Or(lines.Err(), io.ErrUnexpectedEOF)
}

// offer is what a server lists before it is asked for anything.
type offer struct {
	refs, peeled map[string]plumbing.Hash
	capabilities []string
}

func readOffer(ctx context.Context, r io.Reader) (offer, error) {
	o := offer{refs: map[string]plumbing.Hash{}, peeled: map[string]plumbing.Hash{}}
	tooLong := fmt.Errorf("the list is larger than the limit of %d MB: delete old branches and tags", listingLimit/megabyte)
	lines := pktline.NewScanner(&bounded{ctx, r, listingLimit, tooLong})
	for preamble := false; ; {
		packet, err := nextLine(lines)
		if err != nil || len(packet) == 0 && !preamble {
			return o, err
		}
		line, capabilities, first := strings.Cut(strings.TrimSuffix(string(packet), "\n"), "\x00")
		if first {
			o.capabilities = strings.Fields(capabilities)
		}
		preamble = strings.HasPrefix(line, "# service=")
		id, name, _ := strings.Cut(line, " ")
		switch tag, peeled := strings.CutSuffix(name, "^{}"); {
		case slices.Contains(o.capabilities, "object-format=sha256"):
			return o, errors.New("the repository has SHA-256 ids, which are not supported: use one with SHA-1 ids")
		case !plumbing.IsHash(id):
		case peeled:
			o.peeled[tag] = plumbing.NewHash(id)
		case name == "HEAD" || strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/"):
			o.refs[name] = plumbing.NewHash(id)
		}
	}
}

// download spools the pack of one commit, without its history.
func download(ctx context.Context, s session, o offer, want plumbing.Hash) (spool, error) {
	// Azure DevOps refuses a client without multi_ack_detailed, which changes nothing when one has no commits.
	agreed := slices.DeleteFunc([]string{"multi_ack_detailed", "side-band-64k", "ofs-delta", "shallow", "no-progress"},
		func(c string) bool { return !slices.Contains(o.capabilities, c) })
	var request bytes.Buffer
	packets := pktline.NewEncoder(&request)
	_ = packets.EncodeString(strings.Join(append([]string{"want", want.String()}, agreed...), " ") + "\n")
	if slices.Contains(agreed, "shallow") {
		_ = packets.EncodeString("deepen 1\n")
	}
	_ = packets.EncodeString(pktline.FlushString, "done\n")
	if err := s.send(ctx, request.Bytes()); err != nil {
		return spool{}, err
	}

	answer := bufio.NewReaderSize(s, 64<<10)
	lines := pktline.NewScanner(answer)
	for {
		line, err := nextLine(lines)
		switch {
		case err != nil:
			return spool{}, err
		case !bytes.HasPrefix(line, []byte("NAK")):
		case slices.Contains(agreed, "side-band-64k"):
			return newSpool(ctx, &packBand{lines: lines})
		default:
			return newSpool(ctx, answer)
		}
	}
}

// packBand reads the pack from among the server's messages.
type packBand struct {
	lines *pktline.Scanner
	rest  []byte
}

func (b *packBand) Read(p []byte) (int, error) {
	const data, failure = 1, 3
	for len(b.rest) == 0 {
		switch line, err := nextLine(b.lines); {
		case err != nil:
			return 0, err
		case len(line) == 0:
			return 0, io.EOF
		case line[0] == failure:
			return 0, serverError(line[1:])
		case line[0] == data:
			b.rest = line[1:]
		}
	}
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	return n, nil
}
