package org

import (
	"slices"
	"strings"
	"time"

	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
)

// weekdayKeywords lists the abbreviations and then the full names, each in the order of time.Weekday.
var weekdayKeywords = []*keyword.Word{
	keyword.Sun, keyword.Mon, keyword.Tue, keyword.Wed, keyword.Thu, keyword.Fri, keyword.Sat,
	keyword.Sunday, keyword.Monday, keyword.Tuesday, keyword.Wednesday, keyword.Thursday, keyword.Friday, keyword.Saturday,
}

// ParseWeekdays parses a day of the week, or a range such as Fri-Mon. It returns nil if text is neither.
func ParseWeekdays(text string) (days []time.Weekday) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first := slices.Index(weekdayKeywords, keyword.Find(from, weekdayKeywords...))
	last := slices.Index(weekdayKeywords, keyword.Find(to, weekdayKeywords...))
	if first < 0 || last < 0 {
		return nil
	}
	for i := range (last-first+14)%7 + 1 {
		days = append(days, time.Weekday((first+i)%7))
	}
	return days
}

func (r *fileParser) readFiscalYearStart(n *source.Node) {
	// 2001 is not a leap year, so 02-29 is rejected.
	start, err := time.Parse(time.DateOnly, "2001-"+strings.TrimSpace(n.Text))
	if err != nil {
		r.Errorf(n.Line, "write the month and then the day, like `02-01` for 1 February", "fiscal_year_start %s is not a day of every year", source.QuoteText(n.Text))
		return
	}
	r.hierarchy.Calendar.FiscalMonth, r.hierarchy.Calendar.FiscalDay = start.Month(), start.Day()
}

func (r *fileParser) readWeekend(n *source.Node) {
	const fix = "write it like `weekend: [Fri, Sat]`, or `[]` for none"
	var weekend [7]bool
	for _, item := range r.ReadNames(n) {
		days := ParseWeekdays(item.Text)
		if days == nil {
			r.Errorf(item.Line, fix, "%s is not a day of the week", source.QuoteText(item.Text))
		}
		for _, day := range days {
			weekend[day] = true
		}
	}
	if !slices.Contains(weekend[:], false) {
		r.Errorf(n.Line, fix, "the weekend has all seven days, so there is no business day")
		return
	}
	r.hierarchy.Calendar.Weekend = weekend
}

func (r *fileParser) readHolidays(n *source.Node) {
	const fix = "list each date with its year, like `holidays: [2027-04-23, 2027-05-19]`"
	isScalar := func(item *source.Node) bool { return item.Kind == source.Scalar }
	if n.Kind == source.Mapping || slices.ContainsFunc(n.Items, func(item *source.Node) bool { return !isScalar(item) }) {
		r.Errorf(n.Line, fix+"; a name can follow in a `#` comment", "holidays is not a list of dates")
		return
	}
	items := n.Items
	if isScalar(n) {
		items = r.ReadNames(n)
	}
	for _, item := range items {
		date, err := time.Parse(time.DateOnly, strings.TrimSpace(item.Text))
		if err != nil {
			r.Errorf(item.Line, fix, "the holiday %s is not a date", source.QuoteText(item.Text))
			continue
		}
		r.hierarchy.Calendar.holidays = append(r.hierarchy.Calendar.holidays, toDayNumber(date))
	}
}

// indexHolidays sorts c.holidays and sets c.weekdayHolidays. Two holidays may fall on one date, so duplicates are merged.
func (c *Calendar) indexHolidays() {
	slices.Sort(c.holidays)
	c.holidays = slices.Compact(c.holidays)
	c.weekdayHolidays = slices.DeleteFunc(slices.Clone(c.holidays), func(day int) bool { return c.Weekend[fromDayNumber(day).Weekday()] })
}
