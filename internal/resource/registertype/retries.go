package registertype

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/stackhand/stackhand/internal/base/logs"
	"github.com/stackhand/stackhand/internal/iam/servicerole"
)

// retriesNote keeps the count of retries for the next invocation.
const retriesNote = "registration retries"

// letRolesSettle waits until the registry can be expected to know the roles. There is nothing to poll.
func (r *reconciler) letRolesSettle(ctx context.Context) error {
	// The reply is held for a lag after this request's own changes to IAM.
	wait := max(time.Until(r.req.ReplyAfter()), time.Until(r.retryAt))
	for _, role := range []*servicerole.Role{r.facts.ExecutionRole.Role, r.facts.LogRole.Role} {
		if role != nil {
			age := max(time.Since(role.Created), 0) // the two clocks may disagree
			wait = max(wait, r.readLag-age)
		}
	}
	if wait <= 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for IAM to propagate the roles of %s: %w", r.want.TypeName, ctx.Err())
	}
}

// scheduleRetry counts a retry, and gives the roles longer each time.
func (r *reconciler) scheduleRetry(ctx context.Context, cause string) {
	r.retries++
	r.retryAt = time.Now().Add(time.Duration(r.retries) * r.readLag)
	r.req.Remember(retriesNote, strconv.Itoa(r.retries))
	logs.From(ctx).Warn("the registration failed, perhaps for a new role; trying again",
		"type", r.want.TypeName, "cause", cause)
}

// stepOverRegistration leaves a failed registration behind, so that the next client token is sent.
func (r *reconciler) stepOverRegistration() {
	failed := r.facts.Registration
	r.facts.Registration = registration{
		FailedTokens:    append(slices.Clone(failed.FailedTokens), failed.Token),
		Attempts:        failed.Attempts,
		Deregistrations: failed.Deregistrations,
	}
	r.req.Remember(tokenNote, "")
}

// stepOverUnlistedFailure is for a registration that had failed as soon as it was started. AWS may list no
// registrations for a type that has never had a version. An earlier request's failure would then be
// taken for this one's, and the version could never be tried again.
func (r *reconciler) stepOverUnlistedFailure(ctx context.Context) error {
	reg := r.facts.Registration
	typeExists := r.facts.Registry.DefaultARN != ""
	if !reg.failed() || typeExists || reg.Attempts > mostUnlistedAttempts {
		return nil
	}
	listed, err := r.listRegistrations(ctx, types.RegistrationStatusFailed)
	if err != nil {
		return err
	}
	if !slices.Contains(listed, reg.Token) {
		r.stepOverRegistration()
	}
	return nil
}
