package registertype_test

import (
	"testing"
	"time"

	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/stretchr/testify/assert"

	"github.com/stackhand/stackhand/internal/sim/sandbox"
	"github.com/stackhand/stackhand/internal/testkit/scenario"
)

const setConfiguration = "cloudformation:SetTypeConfiguration"

func configured(name string) string { return `Configuration: '{"Of":"` + name + `"}'` }

func (w world) assertConfigurationOf(name string) {
	w.T.Helper()
	input := &cfn.BatchDescribeTypeConfigurationsInput{
		TypeConfigurationIdentifiers: []types.TypeConfigurationIdentifier{{TypeArn: new(typeARN)}},
	}
	out := scenario.Must(cfn.NewFromConfig(w.Admin).BatchDescribeTypeConfigurations(w.T.Context(), input))
	assert.JSONEq(w.T, `{"Of":"`+name+`"}`, *out.TypeConfigurations[0].Configuration)
}

func TestHighestConfigurationWinsWhenALowerOneIsHeldUp(t *testing.T) {
	for name, c := range map[string]struct {
		found, lower            string
		lowerStart, higherStart time.Duration
	}{
		"two upgrades":                  {found: "first", lower: "1.1.0", higherStart: 6 * time.Second},
		"the higher one changes none":   {found: "higher", lower: "1.1.0", higherStart: 6 * time.Second},
		"a change at the found version": {found: "first", lower: "1.0.0", lowerStart: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			runWith(t, sandbox.Options{Registration: 2 * time.Second}, func(w world) {
				w.create("app", "1.0.0", configured(c.found)).Succeeds()
				w.Variables["READ_LAG"] = "2s"
				w.Pass(time.Minute)
				w.On(setConfiguration, func(n int, _ sandbox.Call) (f sandbox.Fault) {
					if n == 1 {
						f.Delay = 9 * time.Second
					}
					return f
				})
				start := time.Now()
				scenario.Together(2, func(i int) {
					if i == 0 {
						w.Pass(c.lowerStart)
						w.create("lower", c.lower, configured("lower")).Succeeds()
						return
					}
					w.Pass(c.higherStart)
					w.create("higher", "1.2.0", configured("higher")).Succeeds()
				})
				w.assertAllAt("1.2.0")
				w.assertConfigurationOf("higher")
				assert.Less(w.T, time.Since(start), time.Minute)
			})
		})
	}
}

func TestNoticeThatIsNeverEndedExpires(t *testing.T) {
	run(t, func(w world) {
		w.create("lower", "1.0.0").Succeeds()
		w.registerByHand("1.0.5", false) // a sign of a rival
		w.Deny(setConfiguration)
		w.create("lower", "1.0.0", configured("lower")).Fails(setConfiguration)
		w.Intercept(nil)
		start := time.Now()
		w.create("higher", "1.1.0", configured("higher")).Succeeds()
		assert.InDelta(w.T, 120, time.Since(start).Seconds(), 15)
		w.assertConfigurationOf("higher")
	})
}
