package provider_test

import (
	"context"
	"errors"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	keepOne = "{Name: a, Options: {Keep: 1}}"
	keepTwo = "{Name: a, Options: {Keep: 2}}"
)

// pastOf delivers an event, and returns what its job was told.
func (w *world) pastOf(e provider.Event) plan.Past {
	var past plan.Past
	w.put = func(_ context.Context, req *plan.Request, _ thing) error {
		past = req.Past
		return nil
	}
	w.r.Deliver(e).Succeeds()
	return past
}

func (w *world) send(e provider.Event) {
	require.NoError(w.T, w.Send(scenario.Region, e))
}

// onRecordWrite has the record's writes from the first to the last go wrong.
func (w *world) onRecordWrite(first, last int, fault sandbox.Fault) {
	w.OnRecord("s3:PutObject", func(n int, _ sandbox.Call) sandbox.Fault {
		if n < first || n > last {
			return sandbox.Fault{}
		}
		return fault
	})
}

// The writes of a record during a request with one step.
const (
	leaseWrite = iota + 1
	stepWrite
	replyWrite
)

func TestWithNoStatusAReversalIsARollbackForAnHour(t *testing.T) {
	for wait, want := range map[time.Duration]plan.Direction{59 * time.Minute: plan.Backward, time.Hour: plan.Forward} {
		run(t, func(w *world) {
			w.r.Create(keepOne).Succeeds()
			w.r.Update(keepTwo).Succeeds()
			w.Pass(wait)
			w.OnRecord("cloudformation:DescribeStacks", func(int, sandbox.Call) sandbox.Fault {
				return sandbox.Fault{Delay: time.Hour}
			})
			start := time.Now()
			past := w.pastOf(w.r.RollBackEvent())
			assert.Equal(w.T, want, past.Direction)
			assert.Equal(w.T, want == plan.Backward, past.Undo != nil)
			assert.Less(w.T, time.Since(start), 5*time.Second)
		})
	}
}

func TestANestedStackRollsBackWithItsRoot(t *testing.T) {
	for rootStatus, rollback := range map[string]bool{"ROLLBACK_IN_PROGRESS": true, "DELETE_IN_PROGRESS": false} {
		run(t, func(w *world) {
			root := w.Resource("Custom::Thing", "root")
			root.StackIs(rootStatus)
			w.r.Create("{}").Fails("Name: is required")
			w.r.PhysicalID = "thing/a" // so that an ordinary Delete has something to do
			e := w.r.Event(plan.Delete, "")
			w.r.StackIs("DELETE_IN_PROGRESS")
			w.NestStack(w.r.Stack.ID, root.Stack.ID)
			w.r.Deliver(e).Succeeds()
			assert.Equal(w.T, rollback, len(w.deleted) == 0, "the rollback of a request that wrote nothing writes nothing")
		})
	}
}

func TestANestedStackMayGoForwardWhileItsRootRollsBack(t *testing.T) {
	run(t, func(w *world) {
		root := w.Resource("Custom::Thing", "root")
		root.StackIs("UPDATE_ROLLBACK_IN_PROGRESS")
		w.r.PhysicalID = "thing/a"
		w.r.Properties = scenario.JSON(keepOne)
		e := w.r.Event(plan.Update, keepTwo)
		w.NestStack(w.r.Stack.ID, root.Stack.ID)
		assert.Equal(w.T, plan.Forward, w.pastOf(e).Direction)
	})
}

func TestTheLeaseOfADeadInvocationRunsOut(t *testing.T) {
	run(t, func(w *world) {
		w.onRecordWrite(stepWrite, stepWrite, sandbox.Fault{Stop: true})
		create := w.r.Event(plan.Create, keepOne)
		w.send(create)
		start := time.Now()
		w.Pass(time.Second)

		w.r.Properties = create.ResourceProperties
		w.r.PhysicalID = "app-It-MADEUP123456"
		w.r.RollBack().Succeeds()
		assert.InDelta(w.T, record.LeaseLength, time.Since(start), float64(2*time.Second))
		assert.Equal(w.T, []string{"thing/a"}, w.deleted)

		w.put = func(context.Context, *plan.Request, thing) error { panic("Lambda's retry of the Create ran") }
		w.Idle()
		assert.Contains(w.T, string(w.Replies(create.ResponseURL)[0]), "a later request for this resource has arrived")
	})
}

func TestALongRequestKeepsItsLeaseUntilALaterOneArrives(t *testing.T) {
	run(t, func(w *world) {
		w.r.Create(keepOne).Succeeds()
		stopped := make(chan time.Time, 1)
		w.put = func(ctx context.Context, _ *plan.Request, want thing) error {
			if want.Keep == 2 {
				<-ctx.Done()
				stopped <- time.Now()
			}
			return ctx.Err()
		}
		slow := w.r.Event(plan.Update, keepTwo)
		w.send(slow)
		w.Pass(5*time.Minute + time.Second)
		assert.True(w.T, new(w.r.Record()).Running(time.Now()))

		w.r.Update("{Name: a, Options: {Keep: 3}}").Succeeds()
		assert.Greater(w.T, time.Since(<-stopped), 30*time.Second, "a call that was cut off may still land")
		assert.Contains(w.T, string(w.Replies(slow.ResponseURL)[0]), "a later request for this resource has arrived")
	})
}

func TestAHandOverPassesTheLeaseOnAtOnce(t *testing.T) {
	run(t, func(w *world) {
		var handedOver time.Time
		w.put = func(ctx context.Context, _ *plan.Request, _ thing) error {
			if handedOver.IsZero() {
				<-ctx.Done()
				handedOver = time.Now()
			}
			return ctx.Err()
		}
		w.r.Create(keepOne).Succeeds()
		assert.Less(w.T, time.Since(handedOver), time.Second)
		stored := w.r.Record()
		assert.Len(w.T, stored.Requests, 1)
		assert.Nil(w.T, stored.Lease)
	})
}

func TestACreateThatComesBackTooLateAnswersForWhatItWrote(t *testing.T) {
	run(t, func(w *world) {
		w.onRecordWrite(stepWrite, stepWrite, sandbox.Fault{Stop: true})
		reply := w.r.Create("{Name: a, ServiceTimeout: 70}").Fails("gave up ahead of the ServiceTimeout")
		assert.Equal(w.T, "thing/a", reply.PhysicalResourceID)
	})
}

func TestARollbackThatComesTooLateLeavesTheUndoLogForItsNextTry(t *testing.T) {
	run(t, func(w *world) {
		w.r.Create(keepOne).Succeeds()
		w.r.Update(keepTwo).Succeeds()
		late := w.r.RollBackEvent()
		w.Pass(time.Hour)
		w.r.Redeliver(late).Fails("arrived too late")
		assert.NotNil(w.T, w.pastOf(w.r.RollBackEvent()).Undo)
	})
}

func TestARequestThatTheRecordMayShowMakesNoUnsavedChange(t *testing.T) {
	for name, fault := range map[string]func(*world){
		"the lease is saved, and never confirmed": func(w *world) {
			w.OnRecord("s3:PutObject", func(n int, _ sandbox.Call) sandbox.Fault {
				if n == leaseWrite {
					return sandbox.Fault{Lose: true}
				}
				return sandbox.Fault{Refuse: sandbox.Unavailable()}
			})
		},
		"the step is not saved": func(w *world) {
			w.onRecordWrite(stepWrite, math.MaxInt, sandbox.Fault{Delay: time.Hour})
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.fail(errors.New("the change was made"))
				fault(w)
				w.r.Create(keepOne).Fails("for a rollback to find")
			})
		})
	}
}

func TestTheDeleteAfterAReplacementEndsOnlyTheOldId(t *testing.T) {
	refused := sandbox.Fault{Refuse: &sandbox.Error{Status: http.StatusForbidden, Code: "AccessDenied"}}
	for name, fault := range map[string]sandbox.Fault{"its reply is saved": {}, "its reply is not saved": refused} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.r.Create("Name: a").Succeeds()
				old := w.r.Copy()
				w.onRecordWrite(replyWrite, replyWrite, fault)
				w.r.Update("Name: b").Succeeds()
				old.Delete().Succeeds()
				assert.Equal(w.T, []string{"thing/a"}, w.deleted)
				assert.Empty(w.T, w.ObjectTags(w.r.RecordPath()))

				w.r.Delete().Succeeds()
				assert.Equal(w.T, []string{"thing/a", "thing/b"}, w.deleted)
				assert.NotEmpty(w.T, w.ObjectTags(w.r.RecordPath()))
			})
		})
	}
}

func TestTheRollbackOfAnUpdateThatNeverCameLeavesARetainedTarget(t *testing.T) {
	run(t, func(w *world) {
		w.r.Create("Name: a").Succeeds()
		w.r.Update("Name: b").Succeeds() // a is retained
		e := w.r.RollBackEvent()
		e.ResourceProperties = scenario.JSON("Name: b")
		e.OldResourceProperties = scenario.JSON(keepOne)
		w.r.Deliver(e).Succeeds()
		assert.Empty(w.T, w.deleted)
	})
}

func TestAStrayIsReleasedByTheNextRequest(t *testing.T) {
	for stray, leave := range map[string]func(*world){
		"thing/b": func(w *world) { // its replacement fails, and the rollback is skipped
			w.fail(errors.New("halfway"))
			w.r.Copy().Update("Name: b").Fails()
			w.fail(nil)
		},
		"thing/a": func(w *world) { // its clean-up fails, and CloudFormation gives up
			old := w.r.Copy()
			w.r.Update("Name: b").Succeeds()
			w.deleteErr = errors.New("denied")
			old.Delete().Fails("denied")
			w.deleteErr = nil
		},
	} {
		run(t, func(w *world) {
			w.r.Create("Name: a").Succeeds()
			leave(w)
			w.deleted = nil
			w.r.Update(string(w.r.Properties)).Succeeds()
			w.r.Update(string(w.r.Properties)).Succeeds()
			assert.Equal(w.T, []string{stray}, w.deleted)
		})
	}
}

func TestAnEventWithNoReplyURLAlwaysRunsAndIsNotRecorded(t *testing.T) {
	run(t, func(w *world) {
		w.r.Create(keepOne).Succeeds()
		e := w.r.Event(plan.Delete, "")
		e.ResponseURL = ""
		before := w.r.RecordText()
		w.invoke(e)
		w.invoke(e)
		assert.Len(w.T, w.deleted, 2)
		assert.Equal(w.T, before, w.r.RecordText())
	})
}
