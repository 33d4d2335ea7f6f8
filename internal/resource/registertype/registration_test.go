package registertype_test

import (
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/plan"
	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

func count(calls []sandbox.Call, action string) (n int) {
	for _, c := range calls {
		if c.Action == action {
			n++
		}
	}
	return n
}

func TestRegistrationOutlastsAnInvocation(t *testing.T) {
	run(t, func(w world) {
		w.Timeout = time.Minute
		w.PutPackage(address("1.0.0"), sandbox.Package{Takes: 2 * time.Minute})
		start := time.Now()
		calls := w.Calls(func() { w.create("app", "1.0.0").Succeeds() })
		assert.Less(w.T, time.Since(start), 2*time.Minute+2*time.Second)
		assert.Equal(w.T, 2, count(calls, "lambda:InvokeFunction"))
		assert.Equal(w.T, 1, count(calls, "cloudformation:RegisterType"))
		w.assertAllAt("1.0.0")
	})
}

func TestEndlessRegistrationFailsBeforeServiceTimeout(t *testing.T) {
	run(t, func(w world) {
		w.Timeout = time.Minute
		w.create("app", "1.0.0").Succeeds()
		before := w.State()
		w.PutPackage(address("2.0.0"), sandbox.Package{Takes: 1000 * time.Hour})
		start := time.Now()
		w.create("app", "2.0.0", "ServiceTimeout: 180").
			Fails("ServiceTimeout of 180 s", "waiting for the registration", "Acme::Db::User")
		assert.InDelta(w.T, 160, time.Since(start).Seconds(), 15)
		assert.Equal(w.T, before, w.State())
	})
}

func TestFailedRegistrationIsReportedAtOnceAndChangesNothing(t *testing.T) {
	run(t, func(w world) {
		r := w.Resource(kind, "app")
		r.Create(w.at("1.0.0")).Succeeds()
		before := w.State()
		start := time.Now()
		const failure = "The runtime parameter of python3.6 is no longer supported"
		w.PutPackage(address("2.0.0"), sandbox.Package{FailsWith: failure})

		e := r.Event(plan.Update, w.at("2.0.0"))
		writes := w.Writes(func() {
			r.Deliver(e).Fails("python3.6 is no longer supported", address("2.0.0"), "log stream sandbox")
		})
		assert.Equal(w.T, []string{"cloudformation:RegisterType"}, writes)
		assert.Less(w.T, time.Since(start), 3*time.Second)
		assert.Equal(w.T, before, w.State())
		assert.NotContains(w.T, w.Logged(), signature(e.ResponseURL))
		r.RollBack().Succeeds()
	})
}

func TestRequestIdIsReusedAfterAFailure(t *testing.T) {
	for _, version := range []string{"1.0.0", "0.0.0"} {
		run(t, func(w world) {
			w.PutPackage(address(version), sandbox.Package{FailsWith: "Internal Failure"})
			r := w.Resource(kind, "app")
			first := r.Event(plan.Create, w.at(version))
			r.Deliver(first).Fails("Internal Failure")

			w.PutPackage(address(version), sandbox.Package{})
			second := r.Event(plan.Create, w.at(version))
			second.RequestID = first.RequestID
			r.Deliver(second).Succeeds()
			assert.Equal(w.T, "1", w.versions())
		})
	}
}

func TestUnreadablePackageIsNamedWithThePermission(t *testing.T) {
	run(t, func(w world) {
		properties := "TypeName: Acme::Db::User\nSchemaHandlerPackage: s3://example-bucket/t.zip\n" +
			"IamPolicy: " + scenario.AnyPolicy
		w.Resource(kind, "app").Create(properties).Fails("s3://example-bucket/t.zip", "s3:GetObject")
		assert.NotContains(w.T, w.State(), "type Acme::Db::User in us-east-1")
	})
}

func TestQuotaPrunesTheOldestVersionThatIsNotTheDefault(t *testing.T) {
	runWith(t, sandbox.Options{VersionQuota: 7, PageSize: 2}, func(w world) {
		for range 7 {
			w.registerByHand("1.0.0", false) // the first is the default
		}
		for _, c := range w.Calls(func() { w.create("app", "2.0.0").Succeeds() }) {
			if in, ok := c.Input.(*cfn.DeregisterTypeInput); ok {
				assert.Equal(w.T, typeARN+"/00000002", *in.Arn)
			}
		}
		assert.Equal(w.T, "7", w.versions())
		w.assertAllAt("2.0.0")
	})
}

func TestQuotaFailsPlainlyWhenNothingCanGo(t *testing.T) {
	runWith(t, sandbox.Options{VersionQuota: 1}, func(w world) {
		w.create("app", "1.0.0").Succeeds()
		w.create("app", "2.0.0").Fails("quota of versions", "raise the quota")
		w.assertAllAt("1.0.0")
	})
}

func TestPruningIsBounded(t *testing.T) {
	run(t, func(w world) {
		w.quickStart(10)
		w.On("cloudformation:RegisterType", func(int, sandbox.Call) sandbox.Fault {
			refusal := &sandbox.Error{Status: 400, Code: "CFNRegistryException", Message: "Maximum number of versions exceeded"}
			return sandbox.Fault{Refuse: refusal}
		})
		w.create("app", "2.0.0").Fails("Maximum number of versions exceeded")
		assert.Equal(w.T, "5", w.versions())
	})
}

func TestSilentServiceIsNamed(t *testing.T) {
	run(t, func(w world) {
		w.On("ssm:GetParameter", func(int, sandbox.Call) sandbox.Fault { return sandbox.Fault{Delay: time.Hour} })
		start := time.Now()
		w.create("app", "1.0.0").Fails("read the parameter "+record, "an endpoint for SSM", "S3")
		assert.Less(w.T, time.Since(start), 4*time.Minute)
		assert.Empty(w.T, w.State())
	})
}
