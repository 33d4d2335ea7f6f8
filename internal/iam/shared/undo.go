package shared

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
	"github.com/stackhand/stackhand/internal/iam/policydoc"
	"github.com/stackhand/stackhand/internal/plan"
)

// undoRecord is how a thing was before a Create changed it. The rollback of a Create is
// a Delete, which is told nothing of that: without the record, a rename that also
// widened a role's trust would leave it wide. The record is in SSM, as it is too
// large for tags and only its own stack needs it.
type undoRecord struct {
	Format int        `json:"Format"`
	Spec   storedSpec `json:"Spec"`
	// Rivals are the owners that declared something else.
	Rivals []string `json:"Rivals,omitempty"`
}

// storedSpec is a Spec in an undo record. Its JSON names must never change. The two types
// convert into each other, so the compiler refuses a change to Spec that is not made here too.
type storedSpec struct {
	Name        string              `json:"Name"`
	Path        string              `json:"Path"`
	Description string              `json:"Description,omitempty"`
	Tags        iamapi.Tags         `json:"Tags,omitempty"`
	Policy      *policydoc.Document `json:"Policy,omitempty"`
	Trust       *policydoc.Document `json:"Trust,omitempty"`
	PolicyARNs  []string            `json:"PolicyARNs,omitempty"`
	Session     int32               `json:"Session,omitempty"`
	Boundary    string              `json:"Boundary,omitempty"`
	Exclusive   bool                `json:"Exclusive,omitempty"`
}

const (
	// undoLife outlasts a stack operation. An older record is that of a rename whose
	// old resource was retained, and so never said that the rename was complete.
	undoLife = 24 * time.Hour

	parameterNotFound = "ParameterNotFound"
	waitForUndo       = "waiting for SSM to show the state that was kept for a rollback"
)

// counts reports whether there is a record, and it has not expired.
func (r *undoRecord) counts() bool { return r != nil && r.Format != 0 }

func undoName(w wanted, ownerKey string) string {
	ownerID := strings.TrimPrefix(ownerKey, ownerPrefix)
	return "/stackhand/undo/" + ownerID + "/" + stored.HexDigest(strings.ToLower(w.String()), 6)
}

func undoThing(w wanted, ownerKey string) string { return "parameter " + undoName(w, ownerKey) }

func undoRemovals(w wanted, ownerKeys ...string) []plan.Change {
	var changes []plan.Change
	for _, key := range ownerKeys {
		changes = append(changes, plan.Note(undoThing(w, key), "", plan.Exists, ""))
	}
	return changes
}

// readUndo looks for the owner's record until a read has found it. One that has expired is read as empty.
func (w *worker) readUndo(ctx context.Context) error {
	if w.facts.Undo != nil {
		return nil
	}
	name := undoName(w.want, w.want.ownKey())
	out, err := w.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &name})
	if err != nil {
		return iamapi.Wrap(awserr.Ignore(err, parameterNotFound), "read the parameter %s", name)
	}
	var record undoRecord
	if time.Since(*out.Parameter.LastModifiedDate) <= undoLife {
		if err := stored.Unpack(*out.Parameter.Value, &record); err != nil {
			return fmt.Errorf("the parameter %s is damaged: %w. Delete it and deploy again", name, err)
		}
	}
	w.facts.Undo = &record
	return nil
}

// saveUndo keeps the first record that it is given: a repeat may find the change half made.
type saveUndo struct{ Record undoRecord }

func (saveUndo) apiActions() []string { return []string{"ssm:PutParameter"} }

func (a saveUndo) call(ctx context.Context, w *worker) error {
	w.claim()
	_, err := w.ssm.PutParameter(ctx, &ssm.PutParameterInput{
		Name:  new(undoName(w.want, w.want.ownKey())),
		Value: new(stored.Pack(a.Record)),
		Type:  ssmtypes.ParameterTypeString,
		Tier:  ssmtypes.ParameterTierIntelligentTiering,
	})
	return iamapi.Wrap(awserr.Ignore(err, "ParameterAlreadyExists"), "keep its present state for a rollback")
}

// record leaves Undo to a read, since an earlier record may have been kept.
func (saveUndo) record(f facts) facts { return f }

type dropUndo struct{ OwnerKeys []string }

func (dropUndo) apiActions() []string { return []string{"ssm:DeleteParameter"} }

func (a dropUndo) call(ctx context.Context, w *worker) error {
	for _, key := range a.OwnerKeys {
		name := undoName(w.want, key)
		_, err := w.ssm.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: &name})
		if awserr.Ignore(err, parameterNotFound) != nil {
			return fmt.Errorf("delete the parameter %s: %w", name, err)
		}
	}
	return nil
}

func (dropUndo) record(f facts) facts {
	f.Undo = &undoRecord{}
	return f
}

// settleUndo is dropUndo in a Delete, which then turns from any rollback to leaving.
type settleUndo struct{ dropUndo }

func (a settleUndo) record(f facts) facts {
	f = a.dropUndo.record(f)
	if f.Attachments != nil {
		f.Role.Tags = f.Attachments.Role.Tags
		f.Role.Attached = f.Attachments.Role.Attached
	}
	f.Attachments = nil
	f.Committed = false
	f.Leave.UndoSettled = true
	return f
}
