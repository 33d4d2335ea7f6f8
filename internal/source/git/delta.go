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

// chain is an object, and how it is made: by applying a delta to base or, if base is nil, by inflating it.
type chain struct {
	stored packObject
	id     plumbing.Hash
	base   *chain
}

// deltaSearch finds the objects of one kind that are stored as deltas. A delta's id is known only once it is
// applied, so the search remembers how to make each object that it meets, and goes on from where it stopped.
type deltaSearch struct {
	pack           *pack
	kind           plumbing.ObjectType
	unsearched     []packObject // whole objects
	chains         map[plumbing.Hash]*chain
	seen           map[int64]bool // by offset
	skippedForSize bool
	failure        error // a search that was cut off cannot go on
}

func (p *pack) findAmongDeltas(ctx context.Context, kind plumbing.ObjectType, id plumbing.Hash) ([]byte, error) {
	if p.searches[kind] == nil {
		p.searches[kind] = &deltaSearch{
			pack:       p,
			kind:       kind,
			unsearched: p.whole,
			chains:     map[plumbing.Hash]*chain{},
			seen:       map[int64]bool{},
		}
	}
	found, err := p.searches[kind].find(ctx, id)
	if err != nil {
		return nil, err
	}
	return p.rebuild(ctx, found)
}

func (s *deltaSearch) find(ctx context.Context, id plumbing.Hash) (*chain, error) {
	for s.chains[id] == nil && s.failure == nil && len(s.unsearched) > 0 {
		s.failure = s.fromWhole(ctx, s.unsearched[0])
		s.unsearched = s.unsearched[1:]
	}
	switch {
	case s.chains[id] != nil:
		return s.chains[id], nil
	case s.failure != nil:
		return nil, s.failure
	case s.skippedForSize:
		return nil, errObjectTooLarge
	}
	return nil, fmt.Errorf("the server sent no %s %s: "+
		"check that the ref names a commit, and that the repository is whole", s.kind, id)
}

func (s *deltaSearch) fromWhole(ctx context.Context, whole packObject) error {
	if whole.kind != s.kind || !s.pack.hasDeltas(whole) {
		return nil
	}
	if whole.size > memoryLimit {
		s.skippedForSize = true
		return nil
	}
	content, err := s.pack.inflate(ctx, whole)
	if err != nil {
		return err
	}
	return s.from(ctx, &chain{stored: whole, id: whole.id}, content, memoryLimit-whole.size)
}

// from notes the objects that are made from base, depth first, within a budget of bytes in memory.
func (s *deltaSearch) from(ctx context.Context, base *chain, content []byte, budget int64) error {
	for _, delta := range s.pack.deltasOf(packObject{offset: base.stored.offset, id: base.id}) {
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
			return err
		}
		made := &chain{stored: delta, id: plumbing.ComputeHash(s.kind, result), base: base}
		s.chains[made.id] = made
		if err := s.from(ctx, made, result, budget-levelCost-int64(len(result))); err != nil {
			return err
		}
	}
	return nil
}

// rebuild makes an object that the search has already made within its budget.
func (p *pack) rebuild(ctx context.Context, c *chain) ([]byte, error) {
	if c.base == nil {
		return p.inflate(ctx, c.stored)
	}
	base, err := p.rebuild(ctx, c.base)
	if err != nil {
		return nil, err
	}
	return p.applyDelta(ctx, c.stored, base, memoryLimit)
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
