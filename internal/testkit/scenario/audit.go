package scenario

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/resource/catalog"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
)

// audit holds every scenario to the rules of Read, Plan and Apply, so that no test has to ask.
type audit struct {
	mu sync.Mutex
	// previews turns on the checks that take a preview before and after a request.
	previews    bool
	intercepted bool
	started     int // deliveries
	running     int
	done        []plan.Summary // by the jobs since the last delivery started
}

// finishWrites are how a sync records its outcome and lets go of its lease.
var finishWrites = []string{"s3:PutObject", "sns:Publish"}

// checkWrite fails the test for a write that the plan did not list.
func (w *World) checkWrite(ctx context.Context, c sandbox.Call) {
	if !c.Writes() || w.OfRecord(c) {
		return
	}
	stage := plan.StageOf(ctx)
	switch stage.Name {
	case plan.Reading:
		w.T.Errorf("Read made the write %s", c.Action)
	case plan.Applying:
		assert.Contains(w.T, stage.Writes, c.Action, "Apply made a write that its step does not list")
	case plan.Finishing:
		assert.Contains(w.T, finishWrites, c.Action, "Finish made a write")
	}
}

func (a *audit) noteJob(done plan.Summary) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.done = append(a.done, done)
}

// Intercept is the sandbox's. While it is in force, a request may go otherwise than its preview.
func (w *World) Intercept(decide func(sandbox.Call) sandbox.Fault) {
	w.audit.mu.Lock()
	w.audit.intercepted = decide != nil
	w.audit.mu.Unlock()
	w.World.Intercept(decide)
}

// Preview is what a request would do, as its function sees the account.
func (w *World) Preview(region string, e provider.Event) plan.Summary {
	w.Install(region)
	function, _, _ := catalog.Serving(e.ResourceType)
	p := provider.New(w.Env(function.Name, region), function.Parts...)
	return p.Preview(sandbox.Unobserved(w.T.Context()), e)
}

// begin counts a delivery in. It returns its number, and whether nothing can disturb it so far.
func (a *audit) begin() (number int, calm bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.started++
	a.running++
	a.done = nil
	return a.started, a.previews && !a.intercepted && a.running == 1
}

// end counts a delivery out. It returns what the request changed, and whether it ran alone and to its end.
func (a *audit) end(number int) (applied []plan.Change, clean bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running--
	clean = a.started == number && !a.intercepted
	for _, job := range a.done {
		applied = append(applied, job.Changes...)
		clean = clean && job.Err == nil
	}
	return applied, clean
}

// audited runs deliver. If the request had the account to itself and succeeded,
// it must have done what its preview said, and a second preview must be empty.
func (w *World) audited(region string, e provider.Event, deliver func() provider.Reply) provider.Reply {
	w.T.Helper()
	number, calm := w.audit.begin()
	_, _, ours := catalog.Serving(e.ResourceType)
	if !calm || !ours || w.Handler != nil {
		defer w.audit.end(number)
		return deliver()
	}
	before := w.withoutStamps()
	forecast := w.Preview(region, e)
	reply := deliver()
	applied, clean := w.audit.end(number)
	if !clean || reply.Status != provider.Success {
		return reply
	}

	assert.NoError(w.T, forecast.Err, "the preview refused a request that succeeded")
	assert.ElementsMatch(w.T, describe(forecast.Changes), describe(applied), "the preview (A) and the request (B) differ")
	assert.Empty(w.T, unlisted(before.Changes(w.withoutStamps()), applied), "these changed, and the plan did not say so")
	// A rollback may leave what others have changed, and its undo log is gone once it has succeeded.
	if !registersEveryTime(e) && !strings.Contains(w.PlayedStatus(e.StackID), "ROLLBACK") {
		assert.Empty(w.T, w.Preview(region, e).Changes, "planning again gives changes")
	}
	return reply
}

// versionStamp is the registry's bookkeeping at the front of a Sid, and the Sid itself if that is all of it.
var versionStamp = regexp.MustCompile(`"Sid":"Stackhand\d+G[^Z]*Z",|Stackhand\d+G[^Z]*Z`)

func (w *World) withoutStamps() sandbox.State {
	state := w.Visible()
	for _, traits := range state {
		if traits["document"] != "" {
			traits["document"] = versionStamp.ReplaceAllString(traits["document"], "")
		}
	}
	return state
}

func describe(changes []plan.Change) []string {
	var lines []string
	for _, c := range plan.Visible(changes) {
		lines = append(lines, c.String())
	}
	return lines
}

// unlisted names the things of the account that changed without a visible change of the plan.
func unlisted(actual []sandbox.Change, planned []plan.Change) []string {
	listed := map[string]bool{}
	for _, c := range plan.Visible(planned) {
		if strings.HasPrefix(c.Thing, "cluster ") {
			return nil // with a new mode, EKS makes entries of its own and aws-auth goes
		}
		listed[strings.ToLower(c.Thing)] = true
	}
	var things []string
	for _, c := range actual {
		thing, _, _ := strings.Cut(strings.ToLower(c.Thing), " in ")
		if !listed[thing] && !strings.HasPrefix(thing, "message ") && !listed[rootStackOf(thing)] {
			things = append(things, c.Thing)
		}
	}
	return things
}

// nestedSuffixes is what CloudFormation adds to a root stack's name: a logical id and a random part for each level.
var nestedSuffixes = regexp.MustCompile(`^(stack .+?)(-[a-z0-9]+-[a-z0-9]{12})+$`)

// rootStackOf names the root of a nested stack, and any other thing as it is.
// A plan does not list a stack's resources, and a nested stack is one of them.
func rootStackOf(thing string) string { return nestedSuffixes.ReplaceAllString(thing, "$1") }

// registersEveryTime recognises a Custom::RegisterType with no Version, which asks for just that.
func registersEveryTime(e provider.Event) bool {
	var properties struct{ Version string }
	_ = json.Unmarshal(e.ResourceProperties, &properties) // anything else has no Version
	return e.ResourceType == "Custom::RegisterType" && slices.Contains([]string{"", "0.0.0"}, properties.Version)
}
