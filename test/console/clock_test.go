package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

// startInBerlin returns a server in a time zone with daylight saving, and next year's last Sunday of month, when clocks change there.
func startInBerlin(t *testing.T, month time.Month) (e *servertest.Env, changeDay time.Time) {
	t.Helper()
	t.Parallel()
	e = servertest.New(t, servertest.EditOrgFile(t, readShopOrg(t), "org.yaml", "Europe/Istanbul", "Europe/Berlin"))
	berlin, err := time.LoadLocation("Europe/Berlin")
	e.RequireNoError(err)
	lastDay := time.Date(time.Now().Year()+1, month+1, 0, 0, 0, 0, 0, berlin)
	return e, lastDay.AddDate(0, 0, -int(lastDay.Weekday()))
}

// advanceTo moves the server's clock to a wall-clock time on day.
func advanceTo(e *servertest.Env, day time.Time, hour, minute int) {
	e.Clock.AdvanceTo(time.Date(day.Year(), day.Month(), day.Day(), hour, minute, 0, 0, day.Location()))
}

// completePurchase closes a delegation that needs no approval.
func completePurchase(e *servertest.Env) {
	e.T.Helper()
	d := requestPurchase(e, "1")
	e.CompleteJob(e.TakeJob("buyer"), `{"receipt":"R-77"}`)
	servertest.WaitUntil(e.T, "it is reported", func() bool { return e.GetDelegation("clerk", d.ID).Report != nil })
}

func TestDailyPlotsFollowTheCalendarAcrossDaylightSaving(t *testing.T) {
	for _, month := range []time.Month{time.March, time.October} {
		t.Run(month.String(), func(t *testing.T) {
			e, changeDay := startInBerlin(t, month)
			var expectedBars []string
			for offset := -5; offset <= 3; offset++ {
				day := changeDay.AddDate(0, 0, offset)
				advanceTo(e, day, 0, 10)
				completePurchase(e)
				advanceTo(e, day, 23, 30)
				completePurchase(e)
				expectedBars = append(expectedBars, fmt.Sprintf("%s: 2 ", day.Format("2 Jan 2006")))
			}
			signIn(e, "manager").getPage("/audit").requireText("Closed delegations 18").requireText(expectedBars...)
		})
	}
}

func TestWeeklyPlotsLabelBarsAcrossDaylightSaving(t *testing.T) {
	e, changeDay := startInBerlin(t, time.October)
	var expectedBars []string
	for offset := -4; offset <= 2; offset++ {
		day, waitHours := changeDay.AddDate(0, 0, offset), offset+7
		advanceTo(e, day, 23-waitHours, 30)
		d := requestPurchase(e, "1000")
		e.WaitForAsk("manager", d)
		advanceTo(e, day, 23, 30)
		approveAndComplete(e, d)
		label := day.Format("2 Jan") + " 18:00 CET"
		if offset < 0 {
			label = day.Format("2 Jan") + " 18:00 CEST"
		}
		expectedBars = append(expectedBars, label+": 1 ", fmt.Sprintf("%s: %d h", label, waitHours))
	}
	signIn(e, "manager").getPage("/audit?days=7").requireText("Closed delegations 7", "Median wait for people 6 h").requireText(expectedBars...)
}

func TestAskPageFollowsDeadlineAndEscalation(t *testing.T) {
	e, changeDay := startInBerlin(t, time.March)
	advanceTo(e, changeDay.AddDate(0, 0, -1), 12, 0)
	d := requestPurchase(e, "1000")
	ask := e.WaitForAsk("manager", d)
	b, path := signIn(e, "manager"), "/asks/"+ask.ID
	// The timeout is 48 hours of elapsed time, and clocks go forward meanwhile.
	stale := b.getPage(path).requireText("Due in 2 days", "Deadline "+changeDay.AddDate(0, 0, 1).Format("2 Jan 2006")+", 13:")
	e.Clock.AdvanceTo(ask.Deadline.Add(-5 * time.Hour))
	b.getPage(path).requireText("Due in 5 h")

	e.Clock.AdvanceTo(ask.Deadline.Add(time.Minute))
	escalated := e.WaitForAsk("director", d)
	stale.submitForm(path, "decision", "approve").requireText("Your answer was not taken", "It waits for Director")
	director := signIn(e, "director")
	director.getPage("/asks/"+escalated.ID).requireText("Manager did not answer in time", "Moved up the chart").submitForm(path, "decision", "reject").requirePath("/")
	e.WaitForState(d, schemas.Denied)
	servertest.WaitUntil(t, "it is reported", func() bool { return e.GetDelegation("clerk", d.ID).Report != nil })
	b.getPage("/audit?agent=buyer").requireText("Median wait for people 2 days", "Slow approvals 1")

	e.Clock.AdvanceTo(e.Clock.Now().AddDate(0, 0, 7))
	b.getPage("/").requirePath("/signin")
}
