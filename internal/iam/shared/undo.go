package shared

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/base/awserr"
	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/stored"
	"github.com/stackhand/stackhand/internal/iam/iamapi"
)

// undo is how a thing was before a Create changed it. The rollback of a Create is
// a Delete, which is told nothing of that: without the record, a rename that also
// widened a role's trust would leave it wide. The record is in SSM, as it is too
// large for tags and only its own stack needs it.
type undo struct {
	Format int
	Spec   Spec
	Rivals []string `json:",omitempty"` // the owners that declared something else
}

// undoLife outlasts a stack operation. An older record is that of a rename whose
// old resource was retained, and so never said that the rename was complete.
const undoLife = 24 * time.Hour

const parameterNotFound = "ParameterNotFound"

func undoName(s shared, ownerKey string) *string {
	return new("/stackhand/undo/" + strings.TrimPrefix(ownerKey, ownerPrefix) + "/" + stored.HexDigest(strings.ToLower(s.String()), 6))
}

// saveUndo keeps the first record that it is given: a repeat may find the change half made.
func (c *Client) saveUndo(ctx context.Context, s shared, record undo) error {
	_, err := c.ssm.PutParameter(ctx, &ssm.PutParameterInput{
		Name: undoName(s, c.ownKey()), Value: new(stored.Pack(record)),
		Type: ssmtypes.ParameterTypeString, Tier: ssmtypes.ParameterTierIntelligentTiering,
	})
	return iamapi.Wrap(awserr.Ignore(err, "ParameterAlreadyExists"), "keep its present state for a rollback")
}

// loadUndo returns the owner's record. Its Format is 0 if there is none that still counts.
func (c *Client) loadUndo(ctx context.Context, s shared, d *iamapi.StaleReadWindow) (record undo, err error) {
	name := undoName(s, c.ownKey())
	var out *ssm.GetParameterOutput
	err = retry.Until(ctx, func() (err error) {
		if out, err = c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: name}); awserr.HasCode(err, parameterNotFound) {
			return d.Retry(err)
		}
		return err
	})
	if err != nil || time.Since(*out.Parameter.LastModifiedDate) > undoLife {
		return record, iamapi.Wrap(awserr.Ignore(err, parameterNotFound), "read the parameter %s", *name)
	}
	if err := stored.Unpack(*out.Parameter.Value, &record); err != nil {
		return record, fmt.Errorf("the parameter %s is damaged: %w. Delete it and deploy again", *name, err)
	}
	return record, nil
}

func (c *Client) dropUndo(ctx context.Context, s shared, ownerKey string) error {
	name := undoName(s, ownerKey)
	_, err := c.ssm.DeleteParameter(ctx, &ssm.DeleteParameterInput{Name: name})
	return iamapi.Wrap(awserr.Ignore(err, parameterNotFound), "delete the parameter %s", *name)
}

// forgetUndo drops the record of a Create that saved one and got no further.
func (c *Client) forgetUndo(ctx context.Context, s shared) error {
	record, err := c.loadUndo(ctx, s, &iamapi.StaleReadWindow{})
	if err != nil || record.Format == 0 {
		return err
	}
	return c.dropUndo(ctx, s, c.ownKey())
}

// settleUndo is the first step of a Delete. If the owner came by a rename whose
// old resource is still there, or by an adoption that it never completed, this is
// a rollback, and the thing is put back. If a sibling came by a rename, this is
// the old resource going, and the sibling's change is there to stay.
func (c *Client) settleUndo(ctx context.Context, s shared, r roster) error {
	came := admission(r.tags.Field(r.me, "undo"))
	if came == byAdoption || came == byRename && len(r.siblings()) > 0 {
		if err := c.restore(ctx, s); err != nil {
			return iamapi.Wrap(err, "put it back as it was")
		}
	}
	for _, key := range append(r.siblings(), r.me) {
		if r.tags.Field(key, "undo") != "" {
			if err := c.dropUndo(ctx, s, key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Client) restore(ctx context.Context, s shared) error {
	record, err := c.loadUndo(ctx, s, c.NewStaleReadWindow())
	if err != nil || record.Format == 0 {
		return err
	}
	d := c.NewStaleReadWindow()
	return retry.Until(ctx, func() error {
		f, err := s.read(ctx, record.Spec)
		switch {
		case err != nil:
			return err
		case f == nil:
			return d.ConfirmGone()
		case d.Open(): // nothing tells how far the Create got, or whether all of that shows yet
			return retry.Again(iamapi.ErrNotVisible)
		}
		logs.From(ctx).Info("rolling back a Create's changes", "arn", f.arn)
		return s.converge(ctx, f, record.Spec)
	})
}
