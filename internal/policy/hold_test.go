package policy

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

// generateHoldCondition returns a condition that changes only at multiples of 30 minutes, or a microsecond after one.
func generateHoldCondition(random *rand.Rand, depth int) string {
	if depth > 0 {
		format := []string{"(%s and %s)", "(%s or %s)", "(not %s and %s)"}[random.IntN(3)]
		return fmt.Sprintf(format, generateHoldCondition(random, depth-1), generateHoldCondition(random, random.IntN(depth)))
	}
	formats := []string{
		`during(now + %d hours, "business days 09:00-17:30")`, `not during(now - %d hours, "Sat, holidays 22:00-02:30")`,
		`now < requested_at + %d days`, `requested_at + %d hours - now >= 30 minutes`, `now - requested_at <= %d business days`,
		`today.getDate() %% 9 < %d`, `now.getHours("Asia/Kolkata") > %d`, `age < %d days`, `now != requested_at + %d hours`,
		`now - 1 month < requested_at + %d hours - 28 days`, `(requested_at + 9 days) - now > %d business days`,
		`during(now + %d business days, "Mon-Wed 02:30-14:00")`,
	}
	return fmt.Sprintf(formats[random.IntN(len(formats))], random.IntN(8))
}

func TestHoldEndMatchesSteppingThroughTime(t *testing.T) {
	t.Parallel()
	const step, horizon = 30 * time.Minute, 10 * 24 * time.Hour
	random := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		rules := fmt.Sprintf("A | do | `%s` | hold\nB | do | `%s` | hold", generateHoldCondition(random, random.IntN(3)), generateHoldCondition(random, 1))
		o := loadInNewYork(t, policyFixture{fields: "age | do | duration | = now - requested_at", rules: rules})
		request := newRequest("")
		request.Now = mondayNoon.AddDate(0, 8*random.IntN(2), random.IntN(14)).Add(step * time.Duration(random.IntN(48)))
		isHeld := func(at time.Time) bool {
			trial := request
			trial.RequestedAt, trial.StartAt = request.Now, at
			ev := o.newStartEvaluator(trial)
			ev.env.SetNow(at)
			a, _ := ev.evaluateCondition(ev.skill.rules[0])
			b, _ := ev.evaluateCondition(ev.skill.rules[1])
			return a.Bool || b.Bool
		}
		var firstChange time.Time
		status, startsHeld := o.CheckHold(request, request.Now), isHeld(request.Now)
		for offset := time.Duration(0); offset < horizon && firstChange.IsZero(); offset += step {
			for _, at := range []time.Time{request.Now.Add(offset + time.Microsecond), request.Now.Add(offset)} {
				if isHeld(at) != startsHeld {
					firstChange = at
				}
			}
		}
		label := fmt.Sprintf("%s\nfrom %s", rules, request.Now)
		expect.Equal(t, "held: "+label, status.Hold != nil, startsHeld)
		switch {
		case status.Hold != nil && (!firstChange.IsZero() || status.Hold.Until.Sub(request.Now).Abs() < horizon-step):
			expect.Equal(t, "end: "+label, status.Hold.Until.String(), firstChange.String())
		case status.Hold == nil && !firstChange.IsZero() && (status.NextChange.IsZero() || status.NextChange.After(firstChange)):
			t.Errorf("%s: NextChange = %s, but the hold starts at %s", label, status.NextChange, firstChange)
		}
	}
}

func TestHoldBeyondSearchLimitHasRecheckTime(t *testing.T) {
	t.Parallel()
	hold := policyFixture{rules: "R | do | today < \"2099-01-01\" | beklet"}.mustLoad(t).CheckHold(newRequest(""), mondayNoon).Hold
	expect.Equal(t, "Until", hold.Until, time.Time{})
	expect.Equal(t, "year of RecheckAt", hold.RecheckAt.Year(), 2031)
}

func TestLoadRejectsInvalidHolds(t *testing.T) {
	t.Parallel()
	for when, expected := range map[string]string{
		"count(open) > 1": "total or a count", `out == "a"`: "reads the result", "(now - at) / 1 hour > 2": "in this way",
		"max(now, at) > day": "in this way", "now in [at]": "in this way", "[now].exists(x, x > at)": "in this way", "now - at < day - now": "in this way",
	} {
		assertLoadProblem(t, policyFixture{fields: allTypeFields, rules: "R | do | `" + when + "` | hold"}.buildFiles(), expected, "| R |")
	}
	assertLoadProblem(t, policyFixture{rules: "R | do | always | hold: 2 days"}.buildFiles(), "nothing can follow", "| R |")
}

func TestExamplesExpectHold(t *testing.T) {
	t.Parallel()
	fixture := policyFixture{
		rules:    "R | do | during(now, \"weekend\") | hold",
		examples: "do | now: 2027-03-06 | hold\ndo | requested_at: 2027-03-06, now: 2027-03-08 | allow\ndo | urgency: low | allow",
	}
	fixture.mustLoad(t)
	fixture.examples = "do | now: 2027-03-06 | allow"
	assertLoadProblem(t, fixture.buildFiles(), "with a `hold` by the rule", "2027-03-06")
	fixture.examples = "do | now: 2027-03-08 | hold"
	assertLoadProblem(t, fixture.buildFiles(), "but gets `allow`", "2027-03-08")
}

func TestHoldReadsLookupOnlyWithTime(t *testing.T) {
	t.Parallel()
	buildFiles := func(when string) Files {
		files := policyFixture{fields: "ends | do | time | lookup asker.get_freeze().ends", rules: "R | do | `" + when + "` | hold"}.buildFiles()
		files[policyPath("asker")] = policyFixture{skills: "get_freeze | anyone", fields: "ends | get_freeze | time | result"}.renderPolicy()
		return files
	}
	o, request := mustLoad(t, buildFiles("now < ends")), newRequest("")
	request.From = "ann"
	evaluation, _ := evaluateWithLookups(o, request, `{"ends":"2027-04-01T00:00:00Z"}`)
	request.Facts = evaluation.Facts
	expect.Equal(t, "Until", o.CheckHold(request, mondayNoon).Hold.Until.Format(time.DateOnly), "2027-04-01")
	assertLoadProblem(t, buildFiles("given(ends)"), "would never end", "| R |")
}

func TestHoldWithUnknownEndNamesTimeIndependentRule(t *testing.T) {
	t.Parallel()
	rules := "Wait | do | now < requested_at + 1 hour | hold\nFreeze | do | always | hold"
	request := newRequest("")
	request.Now = mondayNoon
	hold := policyFixture{rules: rules}.mustLoad(t).CheckHold(request, mondayNoon).Hold
	expect.Equal(t, "Rule", hold.Rule, "Freeze")
	expect.Equal(t, "Until", hold.Until, time.Time{})
}
