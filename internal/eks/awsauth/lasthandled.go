package awsauth

import (
	"context"
	"encoding/json"
	"errors"
	"maps"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// The keys of the last-handled copy. The first two are merge patches, so that one
// kubectl command restores either. Where they would not fit, they are in
// binaryData, compressed, with .gz after the key.
const (
	beforeKey = "before.json"
	afterKey  = "after.json"
	ownersKey = "owners"
)

// lastHandled is the copy of aws-auth that Stackhand keeps of its last write.
type lastHandled struct {
	object cluster.ConfigMap
	after  map[string]string // nil if there is no readable copy
	ledger Ledger
}

// copyContent is what the copy says of one write.
type copyContent struct {
	before, after map[string]string
	owners        string // the ledger, packed
	serial        int
}

type mergePatch struct {
	Data map[string]*string `json:"data"`
}

func readLastHandled(ctx context.Context, c *cluster.Cluster) (lastHandled, error) {
	object, err := c.Get(ctx, LastHandledName)
	if err != nil {
		return lastHandled{}, err
	}
	return parseLastHandled(object), nil
}

// parseLastHandled takes a copy that cannot be read for none. The next write replaces it.
func parseLastHandled(object cluster.ConfigMap) lastHandled {
	raw := []byte(object.Data[afterKey])
	if len(raw) == 0 {
		raw, _ = stored.Unzip(object.BinaryData[afterKey+".gz"])
	}
	var patch mergePatch
	var ledger Ledger
	if json.Unmarshal(raw, &patch) != nil || stored.Unpack(object.Data[ownersKey], &ledger) != nil {
		return lastHandled{object: object}
	}
	after := map[string]string{}
	for key, value := range patch.Data {
		if value != nil {
			after[key] = *value
		}
	}
	return lastHandled{object: object, after: after, ledger: ledger}
}

// copyAsRead has the copy hold aws-auth as the snapshot has it.
func (s *Snapshot) copyAsRead(ctx context.Context) error {
	return s.writeCopy(ctx, copyContent{
		before: s.copy.after,
		after:  s.Object.Data,
		owners: stored.Pack(s.Ledger),
		serial: s.Ledger.Serial,
	})
}

// writeCopy writes the copy, unless it already tells of a later write.
func (s *Snapshot) writeCopy(ctx context.Context, content copyContent) error {
	return retry.Until(ctx, func() error {
		if s.copy.ledger.Serial > content.serial {
			return nil
		}
		saved, err := s.cluster.Save(ctx, s.copy.with(content))
		if errors.Is(err, cluster.ErrChanged) {
			return s.rereadCopy(ctx, content.serial)
		}
		if err != nil {
			return err
		}
		s.copy = lastHandled{object: saved, after: content.after, ledger: Ledger{Serial: content.serial}}
		return nil
	})
}

// rereadCopy follows a lost race for the copy. It asks for another try unless the winner has done our work.
func (s *Snapshot) rereadCopy(ctx context.Context, serial int) error {
	latest, err := readLastHandled(ctx, s.cluster)
	if err != nil {
		return err
	}
	stillEmpty := s.copy.ledger.Serial == serial && latest.after == nil
	s.copy = latest
	if latest.ledger.Serial < serial || stillEmpty {
		return retry.Again(cluster.ErrChanged)
	}
	return nil
}

// with is the copy's ConfigMap with new content.
func (l lastHandled) with(content copyContent) cluster.ConfigMap {
	m := l.object
	m.Data = map[string]string{}
	m.BinaryData = map[string][]byte{}
	maps.Copy(m.Data, l.object.Data)
	maps.Copy(m.BinaryData, l.object.BinaryData)

	m.Data[ownersKey] = content.owners
	putPatch(m, beforeKey, content.before)
	putPatch(m, afterKey, content.after)
	return m
}

// putPatch stores under key the merge patch that gives aws-auth the data.
func putPatch(m cluster.ConfigMap, key string, data map[string]string) {
	patch := mergePatch{Data: map[string]*string{MapRoles: nil, MapUsers: nil, MapAccounts: nil}}
	for name, text := range data {
		patch.Data[name] = &text
	}
	raw, _ := json.Marshal(patch) // strings always encode
	if len(raw) > cluster.MaxData/4 {
		delete(m.Data, key)
		m.BinaryData[key+".gz"] = stored.Zip(raw)
		return
	}
	delete(m.BinaryData, key+".gz")
	m.Data[key] = string(raw)
}
