package awsauth

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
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
	last, err := readLastHandled(ctx, c)
	if err != nil {
		return nil, err
	}
	object, err := c.Get(ctx, Name)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{Object: object, Document: Parse(object.Data), Ledger: last.ledger, cluster: c, copy: last}
	if object.Metadata.Annotations[LedgerAnnotation] == last.object.Data[ownersKey] {
		return s, nil
	}
	ledger, err := LedgerOf(object)
	if ledger.Serial < last.ledger.Serial { // as is that of a missing or damaged one
		s.Recovered = true
		return s, nil
	}
	s.Ledger = ledger
	return s, err
}

// LedgerOf reads the ledger on a ConfigMap, which need not have one.
func LedgerOf(m cluster.ConfigMap) (Ledger, error) {
	var ledger Ledger
	packed := m.Metadata.Annotations[LedgerAnnotation]
	if packed != "" && stored.Unpack(packed, &ledger) != nil {
		return Ledger{}, fmt.Errorf("the annotation %s of %s is damaged. "+
			"Remove it; the rows that it covered then count as not written by Stackhand",
			LedgerAnnotation, m.Metadata.Name)
	}
	return ledger, nil
}

// Update is a write of aws-auth and its last-handled copy, ready to be made.
type Update struct {
	// Object is aws-auth as it is to be. It is nil if only the copy is behind.
	Object *cluster.ConfigMap
	// Serial is that of the ledger afterwards.
	Serial int
	// Notes say what it does to Stackhand's bookkeeping. There is at least one.
	Notes []plan.Change
}

// UpdateWrites are the API actions that Snapshot.Write may call.
var UpdateWrites = []string{
	"kubernetes:Patch " + Name, "kubernetes:Update " + Name,
	"kubernetes:Patch " + LastHandledName, "kubernetes:Update " + LastHandledName,
}

// PrepareUpdate returns the write that makes aws-auth hold a document and a ledger,
// or nil if none is needed. It does no I/O.
func (s *Snapshot) PrepareUpdate(clusterName string, doc Document, ledger Ledger) (*Update, error) {
	thing := Name + " of " + clusterName
	update := &Update{Serial: s.Ledger.Serial, Notes: ownerNotes(thing, s.Ledger, ledger)}
	if len(update.Notes) > 0 || s.Recovered || !maps.Equal(doc.Data, s.Object.Data) {
		update.Serial++
		ledger.Serial = update.Serial
		ledger.Format = max(ledger.Format, 1)
		object := s.annotated(LedgerAnnotation, stored.Pack(ledger))
		object.Data = doc.Data
		if err := object.CheckSize(); err != nil {
			return nil, err
		}
		update.Object = &object
	}
	// With no Object, the copy is behind if a request was cut off between its writes.
	if update.Serial <= s.copy.ledger.Serial {
		return nil, nil
	}
	before := strconv.Itoa(s.copy.ledger.Serial)
	after := strconv.Itoa(update.Serial)
	update.Notes = append(update.Notes, plan.Note(thing, "serial of the last-handled copy", before, after))
	return update, nil
}

// ownerNotes has a note for each holding that differs between two ledgers.
func ownerNotes(thing string, before, after Ledger) []plan.Change {
	var keys []string
	for key, h := range before.Holdings {
		if !reflect.DeepEqual(h, after.Holdings[key]) {
			keys = append(keys, key)
		}
	}
	for key := range after.Holdings {
		if _, known := before.Holdings[key]; !known {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)

	var notes []plan.Change
	for _, key := range keys {
		was := before.Holdings[key]
		is := after.Holdings[key]
		notes = append(notes, plan.Note(thing, "claims on "+key, was.describeClaims(), is.describeClaims()))
	}
	return notes
}

func (h Holding) describeClaims() string {
	var claims []string
	for _, claim := range h.Claims {
		claims = append(claims, claim.Stack+"/"+claim.LogicalID+" declares "+Access(&claim.Mapping))
	}
	return strings.Join(claims, "; ")
}

// ErrCopyBehind marks a Write that failed only in its last step.
var ErrCopyBehind = errors.New("aws-auth was written, but its last-handled copy was not")

// Write saves aws-auth, and then brings the copy up to date. If aws-auth has changed
// since it was read, the error is marked by retry.Again.
func (s *Snapshot) Write(ctx context.Context, update Update) error {
	if update.Object == nil {
		return s.copyAsRead(ctx)
	}
	// What is about to be replaced goes into the copy first, if it is not there yet.
	inCopy := s.copy.after != nil && maps.Equal(s.copy.after, s.Object.Data)
	if s.copy.ledger.Serial == s.Ledger.Serial && !inCopy {
		if err := s.copyAsRead(ctx); err != nil {
			return err
		}
	}
	if _, err := s.cluster.Save(ctx, *update.Object); err != nil {
		return err
	}
	err := s.writeCopy(ctx, copyContent{
		before: s.Object.Data,
		after:  update.Object.Data,
		owners: update.Object.Metadata.Annotations[LedgerAnnotation],
		serial: update.Serial,
	})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCopyBehind, err)
	}
	return nil
}

// annotated is aws-auth with an annotation set, or removed if value is empty.
func (s *Snapshot) annotated(name, value string) cluster.ConfigMap {
	return withAnnotation(s.Object, name, value)
}

func withAnnotation(m cluster.ConfigMap, name, value string) cluster.ConfigMap {
	annotations := map[string]string{}
	maps.Copy(annotations, m.Metadata.Annotations)
	annotations[name] = value
	if value == "" {
		delete(annotations, name)
	}
	m.Metadata.Annotations = annotations
	return m
}
