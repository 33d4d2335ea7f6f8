package git

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// levelCost is charged for each level of a chain, so that a chain of tiny deltas cannot fill the stack.
const levelCost = 4096

var errNotFromBase = errors.New("the object is not made from this base")

// findAmongDeltas applies deltas until one gives the object, since a delta's id is known only once it is applied.
func (p *pack) findAmongDeltas(ctx context.Context, kind plumbing.ObjectType, id plumbing.Hash) ([]byte, error) {
	search := deltaSearch{pack: p, want: id, seen: map[int64]bool{}}
	for _, base := range p.whole {
		if base.kind != kind || !p.hasDeltas(base) {
			continue
		}
		if base.size > memoryLimit {
			search.skippedForSize = true
			continue
		}
		content, err := p.inflate(ctx, base)
		if err != nil {
			return nil, err
		}
		found, err := search.from(ctx, base, content, memoryLimit-base.size)
		if !errors.Is(err, errNotFromBase) {
			return found, err
		}
	}
	if search.skippedForSize {
		return nil, errObjectTooLarge
	}
	return nil, fmt.Errorf("the server sent no %s %s: "+
		"check that the ref names a commit, and that the repository is whole", kind, id)
}

// deltaSearch is a depth-first search of the chains of deltas.
type deltaSearch struct {
	pack           *pack
	want           plumbing.Hash
	seen           map[int64]bool // by offset
	skippedForSize bool
}

// from searches the objects that are made from base, within a budget of bytes in memory.
func (s *deltaSearch) from(ctx context.Context, base packObject, content []byte, budget int64) ([]byte, error) {
	for _, delta := range s.pack.deltasOf(base) {
		if s.seen[delta.offset] {
			continue
		}
		s.seen[delta.offset] = true
		result, err := s.pack.applyDelta(ctx, delta, content, budget)
		if errors.Is(err, errObjectTooLarge) {
			s.skippedForSize = true
			continue
		}
		if err != nil {
			return nil, err
		}
		made := packObject{offset: delta.offset, kind: base.kind, id: plumbing.ComputeHash(base.kind, result)}
		if made.id == s.want {
			return result, nil
		}
		found, err := s.from(ctx, made, result, budget-levelCost-int64(len(result)))
		if !errors.Is(err, errNotFromBase) {
			return found, err
		}
	}
	return nil, errNotFromBase
}

// applyDelta fails with errObjectTooLarge if the delta or its result is over the budget.
func (p *pack) applyDelta(ctx context.Context, delta packObject, base []byte, budget int64) ([]byte, error) {
	if delta.size > budget {
		return nil, errObjectTooLarge
	}
	instructions, err := p.inflate(ctx, delta)
	if err != nil {
		return nil, err
	}
	if resultSize(instructions) > uint64(budget) {
		return nil, errObjectTooLarge
	}
	result, err := packfile.PatchDelta(base, instructions)
	if err != nil {
		return nil, unreadablePack(err)
	}
	return result, nil
}

// resultSize is the second of the two sizes with which a delta begins.
func resultSize(delta []byte) uint64 {
	r := bytes.NewReader(delta)
	_, _ = binary.ReadUvarint(r)
	size, _ := binary.ReadUvarint(r)
	return size
}
