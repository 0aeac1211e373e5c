package condition

import (
	"fmt"
	"sort"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
)

// periodKeywords are the windows that cover the current period of the calendar.
var periodKeywords = []*keyword.Word{
	keyword.Today, keyword.ThisWeek, keyword.ThisMonth, keyword.ThisQuarter, keyword.ThisYear, keyword.ThisFiscalQuarter, keyword.ThisFiscalYear,
}

// compileCalendarWindow returns the window that e names, if that is one of periodKeywords or a calendarSpan.
func (c *compiler) compileCalendarWindow(e ast.Expr) (Window, bool) {
	if word := keyword.Find(c.syntax.getIdentifierName(e), periodKeywords...); word != nil {
		return Window{Word: word, calendar: c.Hierarchy.Calendar}, true
	}
	span := c.syntax.findSpan(e)
	return Window{span: span, calendar: c.Hierarchy.Calendar}, span.count > 0
}

// formatSpanKey returns the part of Total.Key that identifies w.span. It is empty for any other window.
func (w Window) formatSpanKey() string {
	if w.span.unit == nil {
		return ""
	}
	return fmt.Sprint(" ", w.span)
}

// getPeriod returns the first date of the period of w.Word that contains local, and that of the next period.
func (w Window) getPeriod(local time.Time) (first, next time.Time) {
	switch w.Word {
	case keyword.ThisWeek:
		first = w.calendar.GetWeekStart(local)
		return first, first.AddDate(0, 0, 7)
	case keyword.ThisMonth:
		return org.GetPeriod(local, 1, time.January, 1)
	case keyword.ThisQuarter:
		return org.GetPeriod(local, 3, time.January, 1)
	case keyword.ThisYear:
		return org.GetPeriod(local, 12, time.January, 1)
	case keyword.ThisFiscalQuarter:
		return org.GetPeriod(local, 3, w.calendar.FiscalMonth, w.calendar.FiscalDay)
	case keyword.ThisFiscalYear:
		return org.GetPeriod(local, 12, w.calendar.FiscalMonth, w.calendar.FiscalDay)
	}
	first = time.Date(local.Year(), local.Month(), local.Day(), 0, 0, 0, 0, time.UTC)
	return first, first.AddDate(0, 0, 1)
}

// getCalendarStart is GetStart for a window that has a calendar. On a date that has no counterpart one span earlier, a
// sliding window starts at midnight. Otherwise its start would move backwards, and a request would re-enter it.
func (w Window) getCalendarStart(now time.Time, zone *time.Location) time.Time {
	local := now.In(zone)
	if w.Word != nil {
		first, _ := w.getPeriod(local)
		return org.StartOfDay(first, zone)
	}
	date := w.span.addToDate(local, -1, w.calendar)
	switch {
	case w.span.unit == keyword.Months && date.Day() != local.Day():
		return org.StartOfDay(date.AddDate(0, 0, 1), zone)
	case w.span.unit == keyword.BusinessDays && !w.calendar.IsBusinessDay(local):
		return org.StartOfDay(date, zone)
	}
	return org.WithTimeOfDay(date, local)
}

// getCalendarExpiry is GetExpiry for a window that has a calendar.
func (w Window) getCalendarExpiry(countedAt time.Time, zone *time.Location) time.Time {
	local := countedAt.In(zone)
	if w.Word != nil {
		_, next := w.getPeriod(local)
		return org.StartOfDay(next, zone).Add(-time.Nanosecond)
	}
	// The expiry is within two days of the date one span later.
	const searchRange = 4 * 24 * time.Hour
	earliest := w.span.addToDate(local, 1, w.calendar).Add(-searchRange / 2)
	offset := sort.Search(int(searchRange), func(n int) bool { return w.getCalendarStart(earliest.Add(time.Duration(n)), zone).After(countedAt) })
	return earliest.Add(time.Duration(offset - 1))
}
