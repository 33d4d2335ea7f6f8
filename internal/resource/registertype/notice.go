package registertype

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/stackhand/stackhand/internal/plan"
)

// noticeLifetime is how long a notice holds others up if its writer never ends it.
const noticeLifetime = 2 * time.Minute

// notice is a value of the journal parameter that says that a Configuration is being set, or no longer is.
// It has no format, so no release takes it for a claim.
//
// A Configuration is secret, so unlike a default it cannot be put right by whoever overwrote it. The higher
// version has to write last. SSM orders a notice and a claim, so one of their writers sees the other's:
//
//	First in the journal   Stack A, at 1.1.0           Stack B, at 1.2.0
//	A's notice             sets its own, ends notice   waits for that end, then sets its own
//	B's claim              only ends its notice        sets its own
//
// A request that sees no rival gives no notice. For that case a new claim counts as one, for a while.
type notice struct {
	// Configuring is the claim that the Configuration goes with.
	Configuring *entry `json:"configuring,omitempty"`
	// Ends is the parameter's version that holds the notice which is over.
	Ends int64 `json:"ends,omitempty"`
}

func (n notice) encode() string {
	encoded, _ := json.Marshal(n) // strings and numbers always encode
	return string(encoded)
}

// openNotices returns the claims of the notices that have neither ended nor expired.
func openNotices(history []ssmtypes.ParameterHistory, now time.Time) []entry {
	recent := map[int64]entry{}
	var ended []int64
	for _, written := range history {
		var n notice
		if json.Unmarshal([]byte(aws.ToString(written.Value)), &n) != nil {
			continue
		}
		ended = append(ended, n.Ends)
		if n.Configuring != nil && now.Sub(aws.ToTime(written.LastModifiedDate)) < noticeLifetime {
			recent[written.Version] = *n.Configuring
		}
	}
	var open []entry
	for number, claim := range recent {
		if !slices.Contains(ended, number) {
			open = append(open, claim)
		}
	}
	slices.SortFunc(open, compareEntries)
	return open
}

// claimLifetime is how long after its claim a request that saw no rival may still be setting its Configuration.
func claimLifetime(readLag time.Duration) time.Duration { return 6 * readLag }

func (s registryState) lowerVersionIsConfiguring() bool {
	current := s.current()
	return slices.ContainsFunc(s.Configuring, func(claim entry) bool { return compareEntries(claim, current) < 0 })
}

// isContested reports whether a version is being registered, or has been since the current one.
// If neither, a higher version is a whole registration away from setting its Configuration.
func (r *reconciler) isContested(ctx context.Context) (bool, error) {
	rivals, err := r.listRegistrations(ctx, types.RegistrationStatusInProgress)
	if err != nil {
		return false, err
	}
	if len(rivals) > 0 {
		return true, nil
	}
	r.known.versions = false
	if err := r.readVersions(ctx); err != nil {
		return false, err
	}
	current := r.facts.Registry.current()
	isNewer := func(v typeVersion) bool { return compareARNs(v.ARN, current.ARN) > 0 }
	return slices.ContainsFunc(r.facts.Versions, isNewer), nil
}

// configureInTurn sets the Configuration after any lower version's, and before any higher one's.
func (p *planner) configureInTurn() {
	configures := p.configures(p.want)
	if configures && p.Registry.lowerVersionIsConfiguring() {
		p.Wait(plan.NoLimit, "waiting for a lower version of "+p.want.TypeName+" to set its Configuration first")
	}

	sets := configures && !p.facts.Configured && !p.configurationChangedSince()
	hasNotice := p.facts.Notice != 0
	if sets && p.facts.Contested && !hasNotice {
		giving := p.noticeStep(giveNotice{Claim: p.Registry.current()}, "given")
		giving.ReadAgain = "waiting for SSM to show the notice in " + p.want.journalName()
		p.Add(giving)
		hasNotice = true
	}
	if sets {
		p.configure()
	}
	if hasNotice {
		p.Add(p.noticeStep(endNotice{}, "ended"))
	}
}

func (p *planner) noticeStep(a action, what string) step {
	return step{
		Action:  a,
		Changes: []plan.Change{plan.Note("parameter "+p.want.journalName(), "notice of a Configuration", "", what)},
		Writes:  []string{putParameter},
	}
}

type giveNotice struct {
	Claim entry
}

func (a giveNotice) apply(ctx context.Context, r *reconciler) error {
	name := r.want.journalName()
	if err := r.putParameter(ctx, name, notice{Configuring: &a.Claim}.encode()); err != nil {
		return err
	}
	r.facts.Notice = r.parameterVersions[name]
	return nil
}

type endNotice struct{}

// apply repeats the highest claim too, since SSM keeps only the last 100 values and notices must not push it out.
func (endNotice) apply(ctx context.Context, r *reconciler) error {
	name := r.want.journalName()
	if err := r.putParameter(ctx, name, notice{Ends: r.facts.Notice}.encode()); err != nil {
		return err
	}
	r.facts.Notice = 0
	if len(r.facts.Registry.Journal) == 0 {
		return nil
	}
	return r.putParameter(ctx, name, r.facts.Registry.highestClaim().encode())
}
