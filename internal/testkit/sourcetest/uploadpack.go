package sourcetest

import (
	"bufio"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
)

func (g *Git) advertise(w io.Writer) {
	g.mu.Lock()
	defer g.mu.Unlock()
	const capabilities = "\x00side-band-64k ofs-delta shallow no-progress " +
		"allow-reachable-sha1-in-want symref=HEAD:refs/heads/main\n"
	out := pktline.NewEncoder(w)
	if g.head.IsZero() {
		_ = out.EncodeString(g.head.String() + " capabilities^{}" + capabilities)
	} else {
		_ = out.EncodeString(g.head.String()+" HEAD"+capabilities, g.head.String()+" refs/heads/main\n")
	}
	for _, name := range slices.Sorted(maps.Keys(g.tags)) {
		_ = out.Encodef("%s refs/tags/%s\n", g.tags[name], name)
		_ = out.Encodef("%s refs/tags/%s^{}\n", g.peeled[g.tags[name]], name)
	}
	_ = out.Flush()
}

// upload answers one request, which must be for one commit or tag at depth 1.
func (g *Git) upload(r io.Reader, w io.Writer) {
	in := pktline.NewScanner(r)
	out := pktline.NewEncoder(w)
	var words []string
	for in.Scan() && len(in.Bytes()) > 0 {
		words = append(words, strings.Fields(string(in.Bytes()))...)
	}
	if len(words) < 2 {
		return
	}
	want := plumbing.NewHash(words[1])
	g.mu.Lock()
	defer g.mu.Unlock()
	commit, tagged := g.peeled[want]
	if !tagged {
		commit = want
	}
	request := strings.Join(words, " ")
	switch {
	case g.objects[want] == nil:
		_ = out.Encodef("ERR upload-pack: not our ref %s", want)
		return
	case !strings.HasSuffix(request, " deepen 1") || !strings.Contains(request, " side-band-64k "):
		_ = out.EncodeString("ERR this server gives only depth 1, on a side band")
		return
	}
	_ = out.EncodeString("shallow "+commit.String()+"\n", pktline.FlushString)
	if !in.Scan() || !strings.HasPrefix(string(in.Bytes()), "done") {
		return
	}
	g.fetches.Add(1)
	_ = out.EncodeString("NAK\n")
	g.sendPack(out, want, slices.Contains(words, "ofs-delta"))
}

func (g *Git) sendPack(out *pktline.Encoder, want plumbing.Hash, offsetDeltas bool) {
	data := bufio.NewWriterSize(&sideBandWriter{out: out}, bandSize)
	encoder := packfile.NewEncoder(data, g.store, !offsetDeltas)
	if _, err := encoder.Encode(g.objects[want], g.deltaWindow(want)); err != nil {
		return // the client has hung up
	}
	_ = data.Flush()
	_ = out.Flush()
}

// deltaWindow turns deltas off for a large commit, where finding them is slow.
func (g *Git) deltaWindow(want plumbing.Hash) uint {
	var total int64
	for _, id := range g.objects[want] {
		size, _ := g.store.EncodedObjectSize(id)
		total += size
	}
	if total > 1<<20 {
		return 0
	}
	return 10
}

const (
	packBand = 1
	bandSize = 32 << 10
)

// sideBandWriter writes on the side band that carries the pack.
type sideBandWriter struct {
	out    *pktline.Encoder
	packet []byte
}

func (b *sideBandWriter) Write(p []byte) (int, error) {
	for part := range slices.Chunk(p, bandSize) {
		b.packet = append(b.packet[:0], packBand)
		b.packet = append(b.packet, part...)
		if err := b.out.Encode(b.packet); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
