package simulator

import (
	"encoding/json/v2"
	"fmt"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/core/state"
	"github.com/devir-dev/devir/schemas"
)

// history is the readable log of a run. A nil history discards its input.
type history struct {
	lines strings.Builder
	// aliases alternates delegation IDs with their short names, for strings.NewReplacer.
	aliases []string
}

func newHistory() *history { return &history{} }

func (s *simulation) logf(format string, args ...any) {
	s.logLineCount++
	if s.err == nil {
		s.history.writeLine(s.now, format, args...)
	}
}

func (h *history) writeLine(now time.Time, format string, args ...any) {
	if h != nil {
		fmt.Fprintf(&h.lines, "%s  %s\n", now.Format("15:04:05.000"), fmt.Sprintf(format, args...))
	}
}

func (h *history) writeEvent(now time.Time, writer string, c *state.Change) {
	if h == nil {
		return
	}
	e, summary := c.Event, ""
	switch d := c.After; {
	case c.NoOp != "":
		summary = "NO-OP: " + string(c.NoOp)
	case e.Kind == schemas.OrgApplied:
		summary = fmt.Sprintf("version %d, %q", c.Global.Org.Version, findOrgVariant(c.Global.Org.Digest).name)
	case d != nil && e.Kind != schemas.ResultProgressed && e.Kind != schemas.ResultCounted:
		if c.Before == nil {
			h.aliases = append(h.aliases, d.ID, fmt.Sprint("D", 1+len(h.aliases)/2))
		}
		entry := d.Timeline[len(d.Timeline)-1]
		summary = strings.Join(strings.Fields(fmt.Sprintf("[%s at %s] %s %s", d.State(), d.Request.To, entry.By, entry.Detail)), " ")
	}
	if e.Delegation != "" {
		summary = fmt.Sprintf("%s:%d %s", e.Delegation, e.Revision, summary)
	}
	h.writeLine(now, "  #%-3d %-10s %-18s %s", c.Seq, writer, e.Kind, summary)
}

func (h *history) writeReply(now time.Time, c *call, body []byte) {
	if h == nil {
		return
	}
	var visible struct {
		schemas.ErrorReply
		ID    string `json:"id"`
		State string `json:"state"`
	}
	summary := string(body)
	if err := json.Unmarshal(body, &visible); err == nil && visible.Error != nil {
		summary = string(visible.Error.Code)
	} else if visible.State != "" {
		summary = visible.ID + " is " + visible.State
	}
	h.writeLine(now, "%s ← %s: %s", c.Caller, c.Key, summary)
}

// formatText returns the log, followed by failure if it is not nil.
func (h *history) formatText(failure error) string {
	if h == nil {
		return ""
	}
	if failure != nil {
		fmt.Fprintln(&h.lines, failure)
	}
	return strings.NewReplacer(h.aliases...).Replace(h.lines.String())
}

// countEvent adds an event to counts, for the coverage check.
func (s *simulation) countEvent(c *state.Change) {
	if c.NoOp != "" {
		s.addCount(string(c.NoOp))
		return
	}
	s.addCount(string(c.Event.Kind))
	s.addCountIf(c.After != nil && c.After.IsRefreshing() && len(c.After.Lookups) > 0, "facts refreshed")
	s.addCountIf(c.Event.Kind == schemas.RequestAccepted && len(c.After.Policy.Facts) > 0, "start with facts")
	switch p := c.Event.Data.(type) {
	case *schemas.TerminalData:
		s.addCount("reason " + string(p.Reason))
	case *schemas.ReportFiledData:
		s.addCount("state " + string(p.State))
	case *schemas.ApprovalNeededData:
		s.addCount("cause " + string(p.Cause))
		if c.Before.Policy.Provisional && !c.After.Policy.Provisional {
			s.addCount("exception permitted")
		}
	case *schemas.ResultInspectedData:
		if p.Review != nil {
			s.addCount("review after " + string(c.After.State()))
		}
	case *schemas.ApprovalAnsweredData:
		s.addCount("decision " + string(p.Decision))
		if p.Deputy {
			s.addCount("answer by a deputy")
		}
	}
}
