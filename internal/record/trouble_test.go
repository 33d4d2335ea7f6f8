package record_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/record"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func denied(_ int, c sandbox.Call) sandbox.Fault { return sandbox.Fault{Refuse: sandbox.Denied(c)} }

func silent(int, sandbox.Call) sandbox.Fault { return sandbox.Fault{Delay: time.Hour} }

func TestWithoutARecordEachRequestWorksAndWarnsOnce(t *testing.T) {
	const allow = "must allow s3:GetObject, s3:PutObject and s3:PutObjectTagging on s3://"
	for name, c := range map[string]struct {
		arrange func(*scenario.World)
		advice  string
	}{
		"no variable": {
			arrange: func(w *scenario.World) { w.Variables[record.BucketVariable] = "" },
			advice:  "Set the function's variable RECORD_BUCKET",
		},
		"no bucket": {
			arrange: func(w *scenario.World) { w.Variables[record.BucketVariable] = "RecordBucket" },
			advice:  allow,
		},
		"reads denied":  {arrange: func(w *scenario.World) { w.OnRecord("s3:GetObject", denied) }, advice: allow},
		"writes denied": {arrange: func(w *scenario.World) { w.OnRecord("s3:PutObject", denied) }, advice: allow},
		"no answer":     {arrange: func(w *scenario.World) { w.OnRecord("s3:GetObject", silent) }, advice: allow},
		"writes hang":   {arrange: func(w *scenario.World) { w.OnRecord("s3:PutObject", silent) }, advice: allow},
	} {
		t.Run(name, func(t *testing.T) {
			withMapping(t, func(m mapping) {
				c.arrange(m.World)
				check := func(access string, request func() scenario.Reply) {
					warnings := m.Warnings(func() { request().Succeeds() })
					require.Len(m.T, warnings, 1)
					assert.Contains(m.T, warnings[0], c.advice)
					assert.Equal(m.T, access, m.Access(pat))
				}
				const brief = "\nServiceTimeout: 8"
				check("pat [view]", func() scenario.Reply { return m.r.Create(m.view + brief) })
				check("pat [] admin", func() scenario.Reply { return m.r.Update(m.admin + brief) })
				check("pat [view]", m.r.RollBack)
				check("none", m.r.Delete)
			})
		})
	}
}

func TestARecordThatIsLostHalfwayFailsNoRollbackOrDelete(t *testing.T) {
	for allowed := range 3 {
		for access, request := range map[string]func(*scenario.Resource) scenario.Reply{
			"pat [view]": (*scenario.Resource).RollBack,
			"none":       (*scenario.Resource).Delete,
		} {
			withMapping(t, func(m mapping) {
				m.r.Create(m.view).Succeeds()
				m.r.Update(m.admin).Succeeds()
				m.OnRecord("s3:PutObject", func(n int, c sandbox.Call) sandbox.Fault {
					if n <= allowed {
						return sandbox.Fault{}
					}
					return denied(n, c)
				})
				assert.Len(m.T, m.Warnings(func() { request(m.r).Succeeds() }), 1)
				assert.Equal(m.T, access, m.Access(pat))
			})
		}
	}
}

func TestASlowBucketFailsNoUpdate(t *testing.T) {
	withMapping(t, func(m mapping) {
		m.r.Create(m.view).Succeeds()
		m.OnRecord("s3:PutObject", func(n int, c sandbox.Call) sandbox.Fault {
			if n == 1 || n > 5 { // the first takes the lease
				return sandbox.Fault{}
			}
			return silent(n, c)
		})
		m.r.Update(m.admin).Succeeds()
		assert.Equal(m.T, "pat [] admin", m.Access(pat))
		m.r.RollBack().Succeeds()
		assert.Equal(m.T, "pat [view]", m.Access(pat))
	})
}

func TestTheEventIsTheTruthWhenTheRecordIsStale(t *testing.T) {
	inEachMode(t, func(m mapping) {
		m.r.Create(m.view).Succeeds()
		stale := []byte(m.r.RecordText())
		m.r.Update(m.admin).Succeeds()

		m.PutObject(m.r.RecordPath(), stale)
		m.r.RollBack().Succeeds()
		assert.Equal(m.T, "pat [view]", m.Access(pat))

		m.r.Update(m.admin).Succeeds()
		m.PutObject(m.r.RecordPath(), stale)
		m.r.Delete().Succeeds()
		assert.Equal(m.T, "none", m.Access(pat))
	})
}

func TestADamagedRecordIsReplacedWithAWarning(t *testing.T) {
	const future = `"2099-01-01T00:00:00Z"`
	replace := func(from, to string) func(string) string {
		return func(text string) string { return strings.Replace(text, from, to, 1) }
	}
	for name, damage := range map[string]func(string) string{
		"empty":              func(string) string { return "" },
		"null":               func(string) string { return "null" },
		"a list":             func(string) string { return "[1]" },
		"cut short":          func(text string) string { return text[:len(text)/2] },
		"a wrong type":       replace(`"format":1`, `"format":"one"`),
		"another resource's": replace(`"logicalId":"It"`, `"logicalId":"Other"`),
		"a future request":   replace(`"requests":[`, `"requests":[{"id":"x","signed":`+future+`},`),
		"an endless lease":   replace(`"requests":`, `"lease":{"holder":"x","until":`+future+`},"requests":`),
	} {
		t.Run(name, func(t *testing.T) {
			withMapping(t, func(m mapping) {
				m.r.Create(m.view).Succeeds()
				check := func(access string, request func() scenario.Reply) {
					m.PutObject(m.r.RecordPath(), []byte(damage(m.r.RecordText())))
					warnings := m.Warnings(func() { request().Succeeds() })
					require.Len(m.T, warnings, 1)
					assert.Contains(m.T, warnings[0], "s3://"+m.r.RecordPath()+" is damaged")
					assert.Equal(m.T, access, m.Access(pat))
					assert.Len(m.T, m.r.Record().Requests, 1)
				}
				check("pat [] admin", func() scenario.Reply { return m.r.Update(m.admin) })
				check("pat [view]", m.r.RollBack)
				check("none", m.r.Delete)
			})
		})
	}
}

func TestTheMembersOfALaterReleaseSurvive(t *testing.T) {
	withMapping(t, func(m mapping) {
		m.r.Create(m.view).Succeeds()
		later := strings.NewReplacer(
			`"format":1`, `"format":2,"atTheTop":true`,
			`"holdings":[{`, `"holdings":[{"inAHolding":true,`,
			`"requests":[{`, `"requests":[{"inARequest":true,`,
		)
		m.PutObject(m.r.RecordPath(), []byte(later.Replace(m.r.RecordText())))
		m.r.Update(m.admin).Succeeds()
		for _, member := range []string{`"format":2`, "atTheTop", "inAHolding", "inARequest"} {
			assert.Contains(m.T, m.r.RecordText(), member)
		}
	})
}

// assertKeepsNoSecret takes a resource through its life. No version of its record may have the secret or a reply URL.
func assertKeepsNoSecret(w *scenario.World, r *scenario.Resource, properties string) {
	var versions []string
	w.OnRecord("s3:PutObject", func(int, sandbox.Call) sandbox.Fault {
		body, _ := w.Object(r.RecordPath())
		versions = append(versions, string(body))
		return sandbox.Fault{}
	})
	create := r.Event(plan.Create, properties)
	r.Deliver(create).Succeeds()
	r.Update(strings.ReplaceAll(properties, "hunter2", "hunter2b")).Succeeds()
	r.RollBack().Succeeds()
	assert.Contains(w.T, string(r.Record().Accepted.Properties), `"sha256:`)
	r.Delete().Succeeds()

	all := strings.Join(versions, "\n") + r.RecordText()
	signature := scenario.Must(url.Parse(create.ResponseURL)).Query().Get("X-Amz-Signature")
	for _, secret := range []string{"hunter2", signature, "X-Amz-", "custom-resource-response"} {
		assert.NotContains(w.T, all, secret)
	}
}

func TestNoRecordHasAConfiguration(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		w.PutPackage("s3://packages/user.zip", sandbox.Package{})
		assertKeepsNoSecret(w, w.Resource("Custom::RegisterType", "types"), `
TypeName: Acme::Db::User
Version: 1.0.0
SchemaHandlerPackage: s3://packages/user.zip
Configuration: '{"Password": "hunter2"}'
IamPolicy: `+scenario.AnyPolicy)
	})
}

func TestNoRecordHasASyncedStacksParameter(t *testing.T) {
	scenario.Run(t, sandbox.Options{}, func(w *scenario.World) {
		s := w.Sync()
		s.Publish("app", "Parameters: {Password: {Type: String}}\n"+scenario.Versioned("1"))
		assertKeepsNoSecret(w, s.Resource("Custom::StackSync", "parent"), s.FromS3("app", "Parameters: {Password: hunter2}"))
	})
}
