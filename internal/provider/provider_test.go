package provider_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stackhand/stackhand/internal/plan"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/base/retry"
	"github.com/stackhand/stackhand/internal/base/together"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/rehearse"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func TestEveryFailureHasAnIdAndItsRealReason(t *testing.T) {
	for reason, arrange := range map[string]func(*world) string{
		"the disk is full":  func(w *world) string { w.fail(errors.New("the disk is full")); return "Name: a" },
		"Name: is required": func(*world) string { return "{}" },
		"must be a map":     func(*world) string { return "[1]" },
		"no credentials":    func(w *world) string { w.broken = errors.New("no credentials"); return "Name: a" },
		"did you mean Custom::Thing?": func(w *world) string {
			w.r.Type = "Custom::Thnig"
			return "Name: a"
		},
		"internal error: boom": func(w *world) string {
			w.put = func(context.Context, *plan.Request, thing) error { panic("boom") }
			return "Name: a"
		},
		"internal error: in a worker": func(w *world) string {
			w.put = func(ctx context.Context, _ *plan.Request, _ thing) error {
				return together.Do(ctx, func() error { panic("in a worker") })
			}
			return "Name: a"
		},
	} {
		t.Run(reason, func(t *testing.T) {
			run(t, func(w *world) {
				reply := w.r.Create(arrange(w)).Fails(reason, "(log stream sandbox)")
				assert.Equal(w.T, provider.UntouchedID, reply.PhysicalResourceID)
				w.r.Delete().Succeeds()
				assert.Empty(w.T, w.deleted)
			})
		})
	}
}

func TestPartialCreateIsCleanedUpByItsDelete(t *testing.T) {
	run(t, func(w *world) {
		w.put = func(_ context.Context, req *plan.Request, _ thing) error {
			req.Claim("thing/a")
			return errors.New("halfway")
		}
		assert.Equal(w.T, "thing/a", w.r.Create("Name: a").Fails("halfway").PhysicalResourceID)
		w.deleteErr = errors.New("in use")
		w.r.Delete().Fails("in use")
		w.deleteErr = nil
		w.r.Delete().Succeeds()
		assert.Equal(w.T, []string{"thing/a", "thing/a"}, w.deleted)
	})
}

func TestDeleteThatCannotBeSureNeverFails(t *testing.T) {
	for _, c := range []struct {
		id, properties string
		released       []string
	}{
		{"app-It-1A2B3C4D5E6F", "Name: a", []string{"thing/a"}},
		{provider.UnknownID, "Name: a", []string{"thing/a"}},
		{"2026/01/01/[$LATEST]abc", "Nmae: a", nil},
		{"thing/b", "Nmae: a", []string{"thing/b"}},
	} {
		run(t, func(w *world) {
			w.r.PhysicalID = c.id
			w.r.Properties = scenario.JSON(c.properties)
			w.deleteErr = errors.New("403")
			w.r.Delete().Succeeds()
			assert.Equal(w.T, c.released, w.deleted, c.id)
		})
	}
}

func TestIdChangesOnlyWithTheTarget(t *testing.T) {
	run(t, func(w *world) {
		w.r.Create("Name: a").Succeeds()
		assert.Equal(w.T, "thing/a", w.r.Update("Name: A").Succeeds().PhysicalResourceID)
		assert.Equal(w.T, "thing/b", w.r.Update("Name: b").Succeeds().PhysicalResourceID)
		assert.Empty(w.T, w.deleted, "the old target waits for its own Delete")

		w.fail(errors.New("no"))
		assert.Equal(w.T, "thing/b", w.r.Update("Name: c").Fails().PhysicalResourceID)
		w.fail(nil)
		assert.Equal(w.T, "thing/b", w.r.RollBack().Succeeds().PhysicalResourceID)
		assert.Equal(w.T, []string{"thing/c"}, w.deleted, "the rollback releases what the failed Update claimed")

		w.r.Update("Nmae: d").Fails("did you mean Name?")
		w.r.RollBack().Succeeds()
	})
}

func TestLongReplyIsShortenedAroundItsCause(t *testing.T) {
	for _, filler := range []string{"x", "<", "é", "\x01", `"`} {
		run(t, func(w *world) {
			w.fail(fmt.Errorf("attach the policy: %s: the cause", strings.Repeat(filler, 6000)))
			e := w.r.Event(plan.Create, "Name: a")
			w.r.Deliver(e).Fails("attach the policy: ", " [...] ", ": the cause (log stream sandbox)")
			assert.InDelta(w.T, provider.MaxReplySize-8, len(w.Replies(e.ResponseURL)[0]), 8)
		})
	}
}

func TestOversizedAttributesFailWithTheRealId(t *testing.T) {
	run(t, func(w *world) {
		w.data = map[string]string{"Report": strings.Repeat("arn:aws:iam::111122223333:role/some-long-role-name ", 80)}
		assert.Equal(w.T, "thing/a", w.r.Create("Name: a").Fails("CloudFormation takes 4096").PhysicalResourceID)
	})
}

func TestEndlessWaitIsHandedOnAndThenNamed(t *testing.T) {
	run(t, func(w *world) {
		var notes []string
		w.put = func(ctx context.Context, req *plan.Request, _ thing) error {
			w.mu.Lock()
			notes = append(notes, req.Recall("note"))
			if len(notes) == 1 {
				req.Claim("thing/a")
				req.Remember("note", "kept")
			}
			w.mu.Unlock()
			return retry.Until(ctx, func() error { return retry.Againf("waiting for paint to dry") })
		}
		start := time.Now()
		reply := w.r.Create("Name: a").Fails("ServiceTimeout of 3600 s: waiting for paint to dry. Deploy again")
		assert.Equal(w.T, 3570*time.Second, time.Since(start))
		assert.Equal(w.T, "thing/a", reply.PhysicalResourceID)
		assert.Equal(w.T, []string{"", "kept", "kept", "kept", "kept"}, notes)
	})
}

func TestFailedHandOverIsAnswered(t *testing.T) {
	run(t, func(w *world) {
		w.put = func(ctx context.Context, _ *plan.Request, _ thing) error {
			<-ctx.Done()
			return errors.New("waiting")
		}
		w.Deny("lambda:InvokeFunction")
		w.r.Create("Name: a").Fails("waiting, and the wait could not go on", "allow lambda:InvokeFunction")
	})
}

func TestWorkThatIgnoresItsDeadlineIsAnsweredFor(t *testing.T) {
	run(t, func(w *world) {
		release := make(chan struct{})
		defer close(release)
		w.put = func(context.Context, *plan.Request, thing) error { <-release; return nil }
		w.r.Create("{Name: a, ServiceTimeout: 60}").Fails("ServiceTimeout of 60 s", "did not stop")
	})
}

func TestLateRequestDoesNothing(t *testing.T) {
	run(t, func(w *world) {
		w.put = func(context.Context, *plan.Request, thing) error { panic("it ran") }
		e := w.r.Event(plan.Create, "{Name: a, ServiceTimeout: 300}")
		w.Pass(301 * time.Second)
		w.r.Deliver(e).Fails("arrived too late, and nothing was changed")
	})
}

func TestPutIsRetriedAndItsQueryStaysSecret(t *testing.T) {
	run(t, func(w *world) {
		w.On(sandbox.ReplyAction, func(n int, _ sandbox.Call) sandbox.Fault {
			return map[int]sandbox.Fault{1: {Refuse: sandbox.Unavailable()}, 2: {Delay: time.Hour}}[n]
		})
		e := w.r.Event(plan.Create, "{Name: a, LogLevel: DEBUG}")
		w.r.Deliver(e).Succeeds()

		for _, fault := range []sandbox.Fault{{Delay: time.Hour}, {Refuse: &sandbox.Error{Status: http.StatusForbidden}}} {
			w.On(sandbox.ReplyAction, func(int, sandbox.Call) sandbox.Fault { return fault })
			_, err := w.Invoke(w.T.Context(), scenario.Region, rehearse.FunctionName(""), scenario.Must(json.Marshal(e)))
			require.ErrorContains(w.T, err, "route to S3")
			signature := scenario.Must(url.Parse(e.ResponseURL)).Query().Get("X-Amz-Signature")
			assert.NotContains(w.T, err.Error()+w.Logged(), signature)
		}
	})
}

func TestResponderAnswersWhenTheFunctionCannot(t *testing.T) {
	run(t, func(w *world) {
		w.On(sandbox.ReplyAction, func(n int, _ sandbox.Call) sandbox.Fault {
			if n <= 3 {
				return sandbox.Fault{Refuse: sandbox.Unavailable(), Stop: true}
			}
			return sandbox.Fault{}
		})
		reply := w.r.Create("Name: a").Fails("no answer in 3 attempts", "killed")
		assert.Equal(w.T, provider.UnknownID, reply.PhysicalResourceID)
		w.r.Delete().Succeeds()
		assert.Equal(w.T, []string{"thing/a"}, w.deleted)
	})
}

func TestScalarsArriveAsStringsOrAsThemselves(t *testing.T) {
	run(t, func(w *world) {
		w.put = func(_ context.Context, _ *plan.Request, got thing) error {
			assert.Equal(w.T, thing{"a", true, 5}, got)
			return nil
		}
		for _, options := range []string{`{"DryRun":true,"Keep":5}`, `{"DryRun":"True","Keep":" 5"}`} {
			e := w.r.Event(plan.Create, "")
			e.ResourceProperties = json.RawMessage(
				`{"Name":" a ","LogLevel":"warning","RandomStr":1,"ServiceTimeout":"","Options":` + options + `}`)
			w.r.Deliver(e).Succeeds()
		}
		w.r.Create("{Name: a, Options: {DryRun: maybe, Keep: 10, Kepe: 1}}").
			Fails(`Options.DryRun: "maybe" is not one of false, true`, `Options.Keep: "10"`,
				"Options.Kepe: is not a known property; did you mean Keep?")
		assert.NotContains(w.T, w.Logged(), `"msg":"succeeded"`, "LogLevel warning")
	})
}

func TestRequestArrivesThroughSNS(t *testing.T) {
	run(t, func(w *world) {
		e := w.r.Event(plan.Create, "Name: a")
		type record struct{ Sns struct{ Message string } }
		var r record
		r.Sns.Message = string(scenario.Must(json.Marshal(e)))
		result := w.invoke(struct{ Records []record }{[]record{r}})
		assert.Equal(w.T, [][]byte{result}, w.Replies(e.ResponseURL))
		assert.Equal(w.T, provider.Success, scenario.Must(rehearse.CheckReply(e, result)).Status)
	})
}

func TestEmptyResponseURLOnlyReturnsTheReply(t *testing.T) {
	run(t, func(w *world) {
		e := w.r.Event(plan.Create, "Name: a")
		e.ResponseURL = ""
		e.StackID = "arn:aws-cn:cloudformation:cn-north-1:999999999999:stack/typed-by-hand/1"
		w.put = func(_ context.Context, req *plan.Request, _ thing) error {
			assert.Equal(w.T, []string{"aws", sandbox.AccountID}, []string{req.Partition, req.Account})
			return nil
		}
		calls := w.Calls(func() { assert.Contains(w.T, string(w.invoke(e)), `"Status":"SUCCESS"`) })
		require.Len(w.T, calls, 1)
		assert.Equal(w.T, "sts:GetCallerIdentity", calls[0].Action)
	})
}

func TestBrokenEventIsStillAnswered(t *testing.T) {
	run(t, func(w *world) {
		e := w.r.Event(plan.Create, "Name: a")
		e.RequestType = "Crate"
		w.r.Deliver(e).Fails(`RequestType is "Crate"`)
	})
}
