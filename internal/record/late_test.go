package record_test

import (
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand"
	"github.com/stackhand/stackhand/internal/cfn/template"
	"github.com/stackhand/stackhand/internal/eks/cluster"
	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/provider"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const (
	pat        = "A:user/pat"
	superseded = "a later request for this resource has arrived"
)

// mapping is a resource that maps one principal.
type mapping struct {
	*scenario.Cluster
	r           *scenario.Resource
	admin, view string // its properties
}

func newMapping(w *scenario.World) mapping {
	c := w.Cluster()
	c.Principals(pat)
	c.AddRole("A:role/ops", "ops", "system:masters") // so that demoting pat is no lockout
	return mapping{
		Cluster: c,
		r:       c.Resource("Custom::AwsAuthMapping", "team"),
		admin:   c.With("Mappings: {Arn: " + pat + ", Username: pat, Groups: [system:masters]}"),
		view:    c.With("Mappings: {Arn: " + pat + ", Username: pat, Groups: [view]}"),
	}
}

func withMapping(t *testing.T, test func(mapping)) {
	t.Helper()
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) { test(newMapping(w)) })
}

func inEachMode(t *testing.T, test func(mapping)) {
	t.Helper()
	for _, mode := range []cluster.Mode{cluster.ConfigMapMode, cluster.MixedMode, cluster.APIMode} {
		t.Run(string(mode), func(t *testing.T) {
			withMapping(t, func(m mapping) {
				if mode != cluster.ConfigMapMode {
					properties := m.With("Approve: true\nTargetAuthenticationMode: " + string(mode))
					m.Resource("Custom::AccessEntryMigration", "migration").Create(properties).Succeeds()
				}
				test(m)
			})
		})
	}
}

// assertRepeatIsIdle delivers an event again. It must get its first reply, and write nothing, not even its record.
func assertRepeatIsIdle(w *scenario.World, r *scenario.Resource, e provider.Event) {
	w.T.Helper()
	for _, call := range w.AllCalls(func() { r.Redeliver(e) }) {
		assert.False(w.T, call.Writes(), call.Action)
	}
	replies := w.Replies(e.ResponseURL)
	assert.Equal(w.T, string(replies[0]), string(replies[len(replies)-1]))
}

func TestACreateThatComesAgainAfterItsDelete(t *testing.T) {
	inEachMode(t, func(m mapping) {
		create := m.r.Event(plan.Create, m.admin)
		m.r.Deliver(create).Succeeds()
		m.r.Delete().Succeeds()
		assertRepeatIsIdle(m.World, m.r, create)
		assert.Equal(m.T, "none", m.Access(pat))
	})
}

func TestAnUpdateThatComesAgainAfterTheNext(t *testing.T) {
	inEachMode(t, func(m mapping) {
		m.r.Create(m.view).Succeeds()
		toAdmin := m.r.Event(plan.Update, m.admin)
		m.r.Deliver(toAdmin).Succeeds()
		m.r.Update(m.view).Succeeds()
		assertRepeatIsIdle(m.World, m.r, toAdmin)
		assert.Equal(m.T, "pat [view]", m.Access(pat))
	})
}

func TestADeleteThatComesAgainAfterANewCreate(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		s := w.Sync()
		s.Publish("app", scenario.Versioned("1"))
		properties := s.FromS3("app", "DestroyStackOnDeletion: true")
		r := s.Resource("Custom::StackSync", "parent")
		r.Create(properties).Succeeds()
		remove := r.Event(plan.Delete, "")
		r.Deliver(remove).Succeeds()
		r.Create(properties).Succeeds()
		assertRepeatIsIdle(w, r, remove)
		assert.NotNil(w.T, s.Stack("app"))
		assert.Empty(w.T, w.ObjectTags(r.RecordPath()), "the record would expire")
	})
}

// cancel sends the Delete with which CloudFormation gives up on a Create.
func (m mapping) cancel(create provider.Event) {
	m.r.Properties = create.ResourceProperties
	m.r.PhysicalID = "team-It-MADEUP123456"
	m.r.RollBack().Succeeds()
}

func TestADeleteWaitsForTheWriteOfACancelledCreate(t *testing.T) {
	inEachMode(t, func(m mapping) {
		for _, inFlight := range []time.Duration{2 * time.Second, 9 * time.Second} {
			var delayed atomic.Bool
			m.Intercept(func(c sandbox.Call) sandbox.Fault {
				if c.Writes() && !m.OfRecord(c) && !delayed.Swap(true) {
					return sandbox.Fault{Delay: inFlight}
				}
				return sandbox.Fault{}
			})
			create := m.r.Event(plan.Create, m.admin)
			require.NoError(m.T, m.Send(scenario.Region, create))
			m.Pass(time.Second)
			m.cancel(create)
			m.Idle()
			assert.Equal(m.T, "none", m.Access(pat))
			assert.Len(m.T, m.Replies(create.ResponseURL), 1)
		}
	})
}

func TestADeleteLeavesATombstoneThoughNoCreateWasSeen(t *testing.T) {
	withMapping(t, func(m mapping) {
		create := m.r.Event(plan.Create, m.admin)
		m.Pass(time.Second)
		m.cancel(create)
		assert.Empty(m.T, m.Writes(func() { m.r.Redeliver(create).Fails(superseded) }))
		assert.Equal(m.T, "none", m.Access(pat))

		bucket, _ := scenario.Must(template.Parse(stackhand.Template)).Resource("RecordBucket")
		filter := bucket.Body.Get("Properties", "LifecycleConfiguration", "Rules").Items[0].Get("TagFilters").Items[0]
		expiring := map[string]string{filter.Get("Key").Text: filter.Get("Value").Text}
		assert.Equal(m.T, expiring, m.ObjectTags(m.r.RecordPath()))
	})
}

func TestTwoDeliveriesAtOnceWriteOnce(t *testing.T) {
	scenario.Run(t, sandbox.Options{Latency: 50 * time.Millisecond}, func(w *scenario.World) {
		m := newMapping(w)
		create := m.r.Event(plan.Create, m.admin)
		require.NoError(w.T, m.Send(scenario.Region, create))
		require.NoError(w.T, m.Send(scenario.Region, create))
		m.Idle()
		replies := m.Replies(create.ResponseURL)
		require.Len(w.T, replies, 2)
		assert.Equal(w.T, replies[0], replies[1])
		assert.Contains(w.T, m.Logged(), "has been answered already")
		assert.Equal(w.T, "pat [] admin", m.Access(pat))
	})
}

var signingTime = regexp.MustCompile(`X-Amz-Date=\w+`)

func TestTiesAndOddSigningTimesGoByReceipt(t *testing.T) {
	for _, signed := range []string{"$0", "Expires=1", "X-Amz-Date=20990101T000000Z"} {
		withMapping(t, func(m mapping) {
			m.r.Create(m.view).Succeeds()
			first := m.r.Event(plan.Update, m.admin)
			second := m.r.Event(plan.Update, m.view)
			// The sandbox refuses the reply to a URL that was altered, so Lambda delivers each event three times.
			for _, e := range []provider.Event{second, first, second} {
				e.ResponseURL = signingTime.ReplaceAllString(e.ResponseURL, signed)
				require.NoError(m.T, m.Send(scenario.Region, e))
				m.Idle()
			}
			assert.Equal(m.T, "pat [] admin", m.Access(pat), signed)

			m.r.Delete().Succeeds()
			assert.NotContains(m.T, m.Logged(), "damaged")
		})
	}
}
