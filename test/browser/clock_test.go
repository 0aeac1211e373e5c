//go:build browser

package browser

import (
	"fmt"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/servertest"
	"github.com/devir-dev/devir/schemas"
)

func TestConsoleHandlesDaylightSavingChange(t *testing.T) {
	e := servertest.New(t, servertest.EditOrgFile(t, readShopOrg(t), "org.yaml", "Europe/Istanbul", "Europe/Berlin"))
	berlin, err := time.LoadLocation("Europe/Berlin")
	e.RequireNoError(err)
	// Clocks go back on the last Sunday of October.
	lastDay := time.Date(time.Now().Year()+1, time.October, 31, 9, 0, 0, 0, berlin)
	changeDay := lastDay.AddDate(0, 0, -int(lastDay.Weekday()))
	for offset := -4; offset <= 2; offset++ {
		e.Clock.AdvanceTo(changeDay.AddDate(0, 0, offset))
		d := requestDesk(e)
		e.WaitForAsk("manager", d)
		e.Clock.AdvanceTo(e.Clock.Now().Add(time.Duration(offset+7) * time.Hour))
		e.AnswerAsk("manager", d, schemas.Reply{Decision: schemas.Reject})
		servertest.WaitUntil(t, "it is reported", func() bool { return e.GetDelegation("clerk", d.ID).Report != nil })
	}
	b := newTab(t, e.HTTPURL)
	b.signIn(issueLink(e, "manager"))
	b.openPage("/audit?days=7")
	b.waitUntil("document.querySelectorAll('.plot rect').length == 14")
	b.waitForText("6 h")
	b.checkPage()

	d := e.Delegate("clerk", "buyer", "order",
		`{"count":1,"size":"small","day":"2027-01-31","moment":"2027-01-31T09:00:00Z","receiver":"lead","marks":[],"lines":[]}`)
	ask := e.WaitForAsk("manager", d)
	b.openPage("/asks/" + ask.ID + "?edit=1")
	repeatedTime := changeDay.Format(time.DateOnly) + "T02:30"
	b.setValue("in.moment", repeatedTime)
	b.clickAndWait("#approve")
	b.waitForText("occurs twice")
	b.checkPage()

	// The page counts down while the approver is slow.
	e.Clock.AdvanceTo(ask.Deadline.Add(-5 * time.Hour))
	b.waitForText("Due in 5 h")
	b.typeKeys("in.moment", repeatedTime+":00+01:00")
	b.clickAndWait("#approve")
	b.waitForText(fmt.Sprintf("moment: %s, 02:30:00 CET", changeDay.Format("2 Jan 2006")))
}
