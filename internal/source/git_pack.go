package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// memoryLimit bounds the objects that are held at once. go-git's own parser has
// no such bound: it holds the base of any delta, whatever its size.
const memoryLimit = 64 * megabyte

var errObjectTooLarge = fmt.Errorf("a file on the way is over %d MB, or is stored as a change to one that is: %s", memoryLimit/megabyte, useSmaller)

// packed is an object in a pack: whole, with its id, or a delta.
type packed struct {
	offset, size int64
	id           plumbing.Hash
	kind         plumbing.ObjectType
}

// pack finds objects by the hash of their content, so a damaged one is never found.
type pack struct {
	scanner  *packfile.Scanner
	whole    []packed
	byOffset map[int64][]packed // deltas, by their base
	byID     map[plumbing.Hash][]packed
}

// watched is a writer that fails once its context has ended.
type watched struct {
	ctx context.Context
	w   io.Writer
}

func (w watched) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.w.Write(p)
}

func indexPack(ctx context.Context, file io.ReadSeeker) (*pack, error) {
	p := &pack{scanner: packfile.NewScanner(file), byOffset: map[int64][]packed{}, byID: map[plumbing.Hash][]packed{}}
	_, count, err := p.scanner.Header()
	if err != nil {
		return nil, damaged(err)
	} else if count > mostFiles {
		return nil, errTooManyFiles
	}
	left := expansion * downloadLimit
	for range count {
		header, err := p.scanner.NextObjectHeader()
		if err != nil {
			return nil, damaged(err)
		}
		if left -= header.Length; left < 0 {
			return nil, errUnpacksTooLarge()
		}
		hasher := plumbing.NewHasher(header.Type, header.Length)
		if _, _, err := p.scanner.NextObject(watched{ctx, hasher}); err != nil {
			return nil, damaged(err)
		}
		switch o := (packed{header.Offset, header.Length, hasher.Sum(), header.Type}); o.kind {
		case plumbing.OFSDeltaObject:
			p.byOffset[header.OffsetReference] = append(p.byOffset[header.OffsetReference], o)
		case plumbing.REFDeltaObject:
			p.byID[header.Reference] = append(p.byID[header.Reference], o)
		default:
			p.whole = append(p.whole, o)
		}
	}
	return p, nil
}

func damaged(err error) error {
	return fmt.Errorf("the server's pack cannot be read; try again: %w", err)
}

func (p *pack) inflate(ctx context.Context, o packed) ([]byte, error) {
	if _, err := p.scanner.SeekObjectHeader(o.offset); err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, o.size))
	_, _, err := p.scanner.NextObject(watched{ctx, content})
	return content.Bytes(), err
}

// object returns an object's content, or tooLarge if it has more than limit bytes.
func (p *pack) object(ctx context.Context, kind plumbing.ObjectType, id plumbing.Hash, limit int64, tooLarge error) ([]byte, error) {
	for _, o := range p.whole {
		if o.id == id && o.kind == kind {
			if o.size > limit {
				return nil, tooLarge
			}
			return p.inflate(ctx, o)
		}
	}
	s := search{pack: p, want: id, seen: map[int64]bool{}}
	for _, base := range p.whole {
		if base.kind != kind || len(p.byOffset[base.offset])+len(p.byID[base.id]) == 0 {
			continue
		}
		if base.size > memoryLimit {
			s.skipped = true
			continue
		}
		content, err := p.inflate(ctx, base)
		if err == nil {
			content, err = s.below(ctx, base, content, memoryLimit-base.size)
		}
		if int64(len(content)) > limit && err == nil {
			return nil, tooLarge
		} else if !errors.Is(err, errNotBelow) {
			return content, err
		}
	}
	if s.skipped {
		return nil, errObjectTooLarge
	}
	return nil, fmt.Errorf("the server sent no %s %s: check that the ref names a commit, and that the repository is whole", kind, id)
}

// search looks among deltas, whose ids are known only once they are applied.
type search struct {
	*pack
	want    plumbing.Hash
	seen    map[int64]bool
	skipped bool // something, for its size
}

var errNotBelow = errors.New("the object is not made from this base")

func (s *search) below(ctx context.Context, base packed, content []byte, room int64) ([]byte, error) {
	for _, o := range append(s.byOffset[base.offset], s.byID[base.id]...) {
		if s.seen[o.offset] {
			continue
		}
		if s.seen[o.offset] = true; o.size > room {
			s.skipped = true
			continue
		}
		delta, err := s.inflate(ctx, o)
		if err != nil {
			return nil, err
		}
		if resultSize(delta) > uint64(room) {
			s.skipped = true
			continue
		}
		result, err := packfile.PatchDelta(content, delta)
		if err != nil {
			return nil, damaged(err)
		}
		if o.kind, o.id = base.kind, plumbing.ComputeHash(base.kind, result); o.id == s.want {
			return result, nil
		}
		const frame = 4096 // so that a chain of tiny deltas cannot fill the stack
		if found, err := s.below(ctx, o, result, room-frame-int64(len(result))); !errors.Is(err, errNotBelow) {
			return found, err
		}
	}
	return nil, errNotBelow
}

// resultSize is the second of the two sizes with which a delta begins.
func resultSize(delta []byte) uint64 {
	r := bytes.NewReader(delta)
	_, _ = binary.ReadUvarint(r)
	size, _ := binary.ReadUvarint(r)
	return size
}
