package git

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/stackhand/stackhand/internal/source/fetch"
)

// memoryLimit bounds the objects that are held at once. go-git's own parser has
// no such bound: it holds the base of any delta, whatever its size.
const memoryLimit = 64 * fetch.Megabyte

var errObjectTooLarge = fmt.Errorf(
	"a file on the way is over %d MB, or is stored as a change to one that is: %s",
	memoryLimit/fetch.Megabyte, fetch.UseSmallerSource)

// packObject is an object in a pack: whole, with its id, or a delta.
type packObject struct {
	offset, size int64
	id           plumbing.Hash
	kind         plumbing.ObjectType
}

// pack finds objects by the hash of their content, so a damaged one is never found.
type pack struct {
	scanner *packfile.Scanner
	whole   []packObject
	// A delta names its base by offset or by id.
	deltasByOffset map[int64][]packObject
	deltasByID     map[plumbing.Hash][]packObject
	searches       map[plumbing.ObjectType]*deltaSearch
}

// contextWriter is a writer that fails once its context has ended.
type contextWriter struct {
	ctx context.Context
	w   io.Writer
}

func (w contextWriter) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.w.Write(p)
}

func indexPack(ctx context.Context, file io.ReadSeeker) (*pack, error) {
	p := &pack{
		scanner:        packfile.NewScanner(file),
		deltasByOffset: map[int64][]packObject{},
		deltasByID:     map[plumbing.Hash][]packObject{},
		searches:       map[plumbing.ObjectType]*deltaSearch{},
	}
	_, count, err := p.scanner.Header()
	if err != nil {
		return nil, unreadablePack(err)
	}
	if count > fetch.MaxFiles {
		return nil, fetch.ErrTooManyFiles
	}
	remaining := fetch.UnpackedLimit()
	for range count {
		header, err := p.scanner.NextObjectHeader()
		if err != nil {
			return nil, unreadablePack(err)
		}
		remaining -= header.Length
		if remaining < 0 {
			return nil, fetch.UnpackedTooLarge()
		}
		hasher := plumbing.NewHasher(header.Type, header.Length)
		if _, _, err := p.scanner.NextObject(contextWriter{ctx: ctx, w: hasher}); err != nil {
			return nil, unreadablePack(err)
		}
		o := packObject{offset: header.Offset, size: header.Length, id: hasher.Sum(), kind: header.Type}
		switch o.kind {
		case plumbing.OFSDeltaObject:
			base := header.OffsetReference
			p.deltasByOffset[base] = append(p.deltasByOffset[base], o)
		case plumbing.REFDeltaObject:
			base := header.Reference
			p.deltasByID[base] = append(p.deltasByID[base], o)
		default:
			p.whole = append(p.whole, o)
		}
	}
	return p, nil
}

func unreadablePack(err error) error {
	return fmt.Errorf("the server's pack cannot be read; try again: %w", err)
}

func (p *pack) inflate(ctx context.Context, o packObject) ([]byte, error) {
	if _, err := p.scanner.SeekObjectHeader(o.offset); err != nil {
		return nil, err
	}
	content := bytes.NewBuffer(make([]byte, 0, o.size))
	_, _, err := p.scanner.NextObject(contextWriter{ctx: ctx, w: content})
	return content.Bytes(), err
}

// read returns an object's content, or tooLarge if it has more than limit bytes.
func (p *pack) read(
	ctx context.Context, kind plumbing.ObjectType, id plumbing.Hash, limit int64, tooLarge error,
) ([]byte, error) {
	for _, o := range p.whole {
		if o.id != id || o.kind != kind {
			continue
		}
		if o.size > limit {
			return nil, tooLarge
		}
		return p.inflate(ctx, o)
	}
	content, err := p.findAmongDeltas(ctx, kind, id)
	if err != nil {
		return nil, err
	}
	if int64(len(content)) > limit {
		return nil, tooLarge
	}
	return content, nil
}

// deltasOf returns the deltas that apply to base.
func (p *pack) deltasOf(base packObject) []packObject {
	return append(p.deltasByOffset[base.offset], p.deltasByID[base.id]...)
}

func (p *pack) hasDeltas(base packObject) bool {
	return len(p.deltasByOffset[base.offset]) > 0 || len(p.deltasByID[base.id]) > 0
}
