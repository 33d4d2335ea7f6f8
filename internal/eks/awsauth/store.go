package awsauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/cluster"
)

// The three ConfigMaps.
const (
	Name            = "aws-auth"
	LastHandledName = "stackhand-aws-auth-last-handled"
	BackupName      = "stackhand-aws-auth-backup"
)

// LedgerAnnotation holds the Ledger, as JSON in gzip in base64.
const LedgerAnnotation = "stackhand/owners"

// Snapshot is aws-auth as it was read.
type Snapshot struct {
	Object   cluster.ConfigMap
	Document Document
	Ledger   Ledger
	// Recovered says that the ledger came from the last-handled copy, because
	// another tool has replaced the whole of aws-auth.
	Recovered bool

	cluster *cluster.Cluster
	copy    lastHandled
}

// Read reads the copy and then aws-auth. In that order the copy is ahead only
// if something other than Stackhand has put aws-auth back.
func Read(ctx context.Context, c *cluster.Cluster) (*Snapshot, error) {
	s := &Snapshot{cluster: c}
	var err error
	if s.copy, err = readLastHandled(ctx, c); err != nil {
		return nil, err
	}
	if s.Object, err = c.Get(ctx, Name); err != nil {
		return nil, err
	}
	s.Document = Parse(s.Object.Data)
	packed := s.Object.Metadata.Annotations[LedgerAnnotation]
	if s.Ledger = s.copy.ledger; packed == s.copy.object.Data[ownersKey] {
		return s, nil
	}
	ledger, err := LedgerOf(s.Object)
	if s.Recovered = ledger.Serial < s.copy.ledger.Serial; !s.Recovered {
		s.Ledger = ledger
		return s, err
	}
	return s, nil
}

// LedgerOf reads the ledger on a ConfigMap, which need not have one.
func LedgerOf(m cluster.ConfigMap) (ledger Ledger, err error) {
	if packed := m.Metadata.Annotations[LedgerAnnotation]; packed != "" && stored.Unpack(packed, &ledger) != nil {
		return Ledger{}, fmt.Errorf("the annotation %s of %s is damaged. Remove it; the rows that it covered then count as not written by Stackhand", LedgerAnnotation, m.Metadata.Name)
	}
	return ledger, nil
}

// Last is the content after our last write. It is nil if that is not known,
// as while another request is between its two writes.
func (s *Snapshot) Last() *Document {
	switch {
	case s.copy.after == nil || s.copy.ledger.Serial != s.Ledger.Serial:
		return nil
	case maps.Equal(s.copy.after, s.Object.Data):
		return &s.Document
	}
	return new(Parse(s.copy.after))
}

// Write makes aws-auth hold the document and the ledger, and then brings the copy
// up to date. If aws-auth has changed since it was read, the error is marked by
// retry.Again. If there is nothing to change, it writes nothing.
func (s *Snapshot) Write(ctx context.Context, doc Document, ledger Ledger) error {
	sameHoldings := len(ledger.Holdings)+len(s.Ledger.Holdings) == 0 || reflect.DeepEqual(ledger.Holdings, s.Ledger.Holdings)
	if sameHoldings && !s.Recovered && maps.Equal(doc.Data, s.Object.Data) {
		if s.copy.ledger.Serial < s.Ledger.Serial { // a request was cut off between its writes
			return s.keep(ctx, s.copy.after, s.Object.Data, s.Ledger.Serial, stored.Pack(s.Ledger))
		}
		return nil
	}

	ledger.Format, ledger.Serial = max(ledger.Format, 1), s.Ledger.Serial+1
	packed := stored.Pack(ledger)
	next := s.annotated(LedgerAnnotation, packed)
	next.Data = doc.Data
	if err := next.CheckSize(); err != nil {
		return err
	}
	// What is about to be replaced goes into the copy first, if it is not there yet.
	if s.copy.ledger.Serial == s.Ledger.Serial && (s.copy.after == nil || !maps.Equal(s.copy.after, s.Object.Data)) {
		if err := s.keep(ctx, s.copy.after, s.Object.Data, s.Ledger.Serial, stored.Pack(s.Ledger)); err != nil {
			return err
		}
	}
	if _, err := s.cluster.Save(ctx, next); err != nil {
		return err
	}
	if err := s.keep(ctx, s.Object.Data, doc.Data, ledger.Serial, packed); err != nil {
		return fmt.Errorf("%w: %w", ErrCopyBehind, err)
	}
	return nil
}

// ErrCopyBehind marks a Write that failed only in its last step.
var ErrCopyBehind = errors.New("aws-auth was written, but its last-handled copy was not")

// annotated is aws-auth with an annotation set, or removed if value is empty.
func (s *Snapshot) annotated(name, value string) cluster.ConfigMap {
	m := s.Object
	m.Metadata.Annotations = map[string]string{}
	maps.Copy(m.Metadata.Annotations, s.Object.Metadata.Annotations)
	if m.Metadata.Annotations[name] = value; value == "" {
		delete(m.Metadata.Annotations, name)
	}
	return m
}

// keep writes the copy, unless it already tells of a later write.
func (s *Snapshot) keep(ctx context.Context, before, after map[string]string, serial int, packed string) error {
	return retry.Until(ctx, func() (err error) {
		if s.copy.ledger.Serial > serial {
			return nil
		}
		saved, err := s.cluster.Save(ctx, s.copy.holding(before, after, packed))
		if err == nil {
			s.copy = lastHandled{object: saved, after: after, ledger: Ledger{Serial: serial}}
		} else if errors.Is(err, cluster.ErrChanged) {
			known := s.copy.ledger.Serial
			if s.copy, err = readLastHandled(ctx, s.cluster); err == nil && (s.copy.ledger.Serial < serial || known == serial && s.copy.after == nil) {
				return retry.Again(cluster.ErrChanged)
			}
		}
		return err
	})
}

// The keys of the last-handled copy. The first two are merge patches, so that one
// kubectl command restores either. Where they would not fit, they are in
// binaryData, compressed, with .gz after the key.
const (
	beforeKey = "before.json"
	afterKey  = "after.json"
	ownersKey = "owners"
)

type lastHandled struct {
	object cluster.ConfigMap
	after  map[string]string
	ledger Ledger
}

type patch struct {
	Data map[string]*string `json:"data"`
}

func readLastHandled(ctx context.Context, c *cluster.Cluster) (l lastHandled, err error) {
	if l.object, err = c.Get(ctx, LastHandledName); err != nil {
		return l, err
	}
	raw := []byte(l.object.Data[afterKey])
	if len(raw) == 0 {
		raw, _ = stored.Unzip(l.object.BinaryData[afterKey+".gz"])
	}
	// A copy that cannot be read counts as none, and the next write replaces it.
	var after patch
	if json.Unmarshal(raw, &after) != nil || stored.Unpack(l.object.Data[ownersKey], &l.ledger) != nil {
		return lastHandled{object: l.object}, nil //nolint:nilerr // see above
	}
	l.after = map[string]string{}
	for key, value := range after.Data {
		if value != nil {
			l.after[key] = *value
		}
	}
	return l, nil
}

func (l lastHandled) holding(before, after map[string]string, owners string) cluster.ConfigMap {
	m := l.object
	m.Data, m.BinaryData = map[string]string{}, map[string][]byte{}
	maps.Copy(m.Data, l.object.Data)
	maps.Copy(m.BinaryData, l.object.BinaryData)
	m.Data[ownersKey] = owners
	for key, content := range map[string]map[string]string{beforeKey: before, afterKey: after} {
		p := patch{Data: map[string]*string{MapRoles: nil, MapUsers: nil, MapAccounts: nil}}
		for name, text := range content {
			p.Data[name] = &text
		}
		raw, _ := json.Marshal(p) // strings always encode
		delete(m.BinaryData, key+".gz")
		if m.Data[key] = string(raw); len(raw) > cluster.MaxData/4 {
			delete(m.Data, key)
			m.BinaryData[key+".gz"] = stored.Zip(raw)
		}
	}
	return m
}
