package console

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/render"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// periodDays lists the selectable report periods, in days. 0 means all time.
var periodDays = []int{1, 7, 30, 90, 0}

const defaultPeriodDays = 30

type auditPage struct {
	schemas.Filter
	Days    int
	Periods []int
	Agents  []string
	Records []*schemas.AuditRecord
	NextURL string
	Plots   []plot
	// Partial is set if the plots omit the oldest delegations, because of maxPlottedDelegations.
	Partial bool
	// Review is set if the viewer may read the selected agent's audit report.
	Review             *schemas.AuditReport
	Findings           []findingGroup
	MaySign, MayExport bool
}

// ListStates returns the states in which the review counts a delegation, in lifecycle order.
func (p auditPage) ListStates() []schemas.State {
	return slices.DeleteFunc(slices.Clone(schemas.States), func(state schemas.State) bool { return p.Review.Volume.ByState[state] == 0 })
}

// HasMaxSignOffs reports whether earlier sign-offs may be missing from the review.
func (p auditPage) HasMaxSignOffs() bool { return len(p.Review.SignOffs) == schemas.MaxSignOffs }

// FormatValue returns the start of an edited value or a result, or a dash if it is absent.
func (auditPage) FormatValue(value jsontext.Value) string {
	if value == nil {
		return "–"
	}
	return truncate.RunesWithEllipsis(render.FormatUnquoted(value), 200)
}

type findingGroup struct {
	Title string
	schemas.Findings
}

// parseAuditFilter reads the query parameters "agent" and "days".
func (rc *requestContext) parseAuditFilter() (f schemas.Filter, days int) {
	days, err := strconv.Atoi(rc.getQueryParam("days"))
	if err != nil || !slices.Contains(periodDays, days) {
		days = defaultPeriodDays
	}
	f.Agent = rc.getQueryParam("agent")
	if days > 0 {
		f.Since = rc.queries.Now.AddDate(0, 0, -days).UTC()
	}
	f.Until = rc.queries.Now.UTC()
	return f, days
}

func showAudit(rc *requestContext) (err error) {
	p := auditPage{Periods: periodDays, Agents: rc.org.AgentIDs(), MayExport: rc.queries.CheckExportAll() == nil}
	p.Filter, p.Days = rc.parseAuditFilter()
	log := rc.api.ListAuditRecords(rc.ctx, schemas.ListRequest{Filter: p.Filter, Page: rc.parsePageParams()})
	if p.Records, p.NextURL, err = rc.collectPage(log, func(r *schemas.AuditRecord) string { return r.Cursor }); err != nil {
		return err
	}
	records, err := rc.queries.ListCloseRecords(p.Filter, maxPlottedDelegations)
	if err != nil {
		return err
	}
	p.Plots, p.Partial = rc.buildPlots(records, p.Until), len(records) == maxPlottedDelegations
	if rc.org.Agent(p.Agent) != nil && rc.queries.CheckReadAuditReport(p.Agent) == nil {
		r, err := rc.api.GetAuditReport(rc.ctx, schemas.AuditReportRequest{Agent: p.Agent, Since: p.Since, Until: p.Until})
		if err != nil {
			return err
		}
		p.Review, p.MaySign = r, r.Observer == rc.queries.ID
		p.Findings = []findingGroup{
			{rc.translate("Denials"), r.Denials}, {rc.formatLabel("state", schemas.Failed), r.Failed}, {rc.formatLabel("state", schemas.Expired), r.Expired},
			{rc.formatLabel("state", schemas.Declined), r.Declined}, {rc.formatLabel("state", schemas.Cancelled), r.Cancelled},
			{rc.formatLabel("state", schemas.Stuck), r.Stuck}, {rc.translate("Exceptions"), r.Exceptions},
			{rc.translate("Slow approvals"), r.SlowApprovals}, {rc.translate("Rejected results"), r.RejectedResults},
			{rc.translate("Erasures"), r.Erasures},
		}
	}
	return rc.renderPage(pageMeta{Name: "audit", Title: rc.translate("Audit"), Section: "audit", Version: p.Until.String()}, p)
}

// signOff signs the period in the form fields "since" and "until", which is exactly what the page showed.
func signOff(rc *requestContext) error {
	sign := schemas.SignOffRequest{Agent: rc.getQueryParam("agent"), Note: strings.TrimSpace(rc.getFormValue("note"))}
	for name, timeField := range map[string]*time.Time{"since": &sign.Since, "until": &sign.Until} {
		if timeField.UnmarshalText([]byte(rc.getFormValue(name))) != nil {
			return schemas.Errorf(schemas.CodeBadRequest, "The form is too large, or cannot be read.")
		}
	}
	if _, err := rc.api.SignOff(rc.ctx, sign, rc.getKeyOption()); err != nil {
		return err
	}
	return rc.redirectTo("/audit?"+rc.r.URL.Query().Encode(), "signed")
}
