package console

import (
	"strconv"
	"strings"

	"github.com/devir-dev/devir/schemas"
	"github.com/devir-dev/devir/services/gateway"
)

// pageSize is how many items a list shows at once.
const pageSize = 50

type inboxPage struct {
	Asks []*gateway.ConsoleAsk
	// NextURL is empty on the last page.
	NextURL string
}

func showInbox(rc *requestContext) error {
	offset, _ := strconv.Atoi(rc.getQueryParam("skip")) // An invalid value selects the first page.
	if offset < 0 || offset >= rc.queries.CountOpenAsks() {
		offset = 0
	}
	p := inboxPage{Asks: rc.queries.ListInbox(offset, pageSize)}
	if next := offset + pageSize; next < rc.queries.CountOpenAsks() {
		p.NextURL = rc.buildURLWithParam("skip", strconv.Itoa(next))
	}
	return rc.renderPage(pageMeta{Name: "inbox", Title: rc.translate("Inbox"), Section: "inbox", Live: true}, p)
}

// describeAskReason returns a sentence that says why a needs a person's decision.
func (l locale) describeAskReason(a *schemas.Ask) string {
	names := make([]string, len(a.Rules))
	for i, rule := range a.Rules {
		names[i] = "“" + rule.Name + "”"
	}
	rules := strings.Join(names, ", ")
	switch {
	case a.Sample:
		return l.translate("The result has been released, and was drawn for review under %s.", rules)
	case a.Unreleased:
		return l.translate("The delegation has ended, but its worker sent a result that needs your review. It will not be released.")
	case a.LateResult != nil:
		return l.translate("The worker’s result came late. The job may already be done, so running it again could repeat it.")
	case a.Kind == schemas.AskReview && a.Reason != nil && a.Reason.Code == schemas.ReasonInvalidResult:
		return l.translate("The work is done, but its result does not fit the skill’s fields.")
	case a.Reason != nil && labels["why."+string(a.Reason.Code)] != localizedText{}:
		return l.formatLabel("why", a.Reason.Code)
	}
	switch a.Kind {
	case schemas.AskReview:
		return l.translate("The result is held for your review under %s.", rules)
	case schemas.AskApproval:
		return l.translate("It needs your approval under %s.", rules)
	case schemas.AskStuck:
		return l.translate("The job is stuck.")
	case schemas.AskException:
		return l.translate("The worker’s policy does not allow this. You can allow it once.")
	}
	return a.Question
}
