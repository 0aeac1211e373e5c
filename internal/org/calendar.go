package org

import (
	"fmt"
	"slices"
	"sort"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// Calendar holds the `fiscal_year_start`, `weekend` and `holidays` keys of org.yaml. Its methods read the date of a
// time.Time in that time's own zone, and return dates as midnight UTC.
type Calendar struct {
	// FiscalMonth and FiscalDay are the first day of the fiscal year. The default is 1 January.
	FiscalMonth time.Month
	FiscalDay   int
	// Weekend is indexed by time.Weekday. At least one entry is false. The default is Saturday and Sunday.
	Weekend [7]bool

	// holidays has the day number of each holiday, and weekdayHolidays of those outside Weekend. Both are sorted.
	holidays, weekdayHolidays []int
}

func newDefaultCalendar() *Calendar {
	return &Calendar{FiscalMonth: time.January, FiscalDay: 1, Weekend: [7]bool{time.Saturday: true, time.Sunday: true}}
}

// toDayNumber returns the number of days from 1970-01-01 to the date of t.
func toDayNumber(t time.Time) int {
	year, month, day := t.Date()
	return int(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

func fromDayNumber(day int) time.Time { return time.Unix(int64(day)*secondsPerDay, 0).UTC() }

// IsHoliday reports whether the date of t is listed in `holidays`.
func (c *Calendar) IsHoliday(t time.Time) bool {
	_, found := slices.BinarySearch(c.holidays, toDayNumber(t))
	return found
}

// IsBusinessDay reports whether the date of t is neither in the weekend nor a holiday.
func (c *Calendar) IsBusinessDay(t time.Time) bool { return !c.Weekend[t.Weekday()] && !c.IsHoliday(t) }

// countBusinessDays returns the number of business days whose day numbers are in [first, last].
func (c *Calendar) countBusinessDays(first, last int) int {
	dayCount, firstWeekday, count := last-first+1, int(fromDayNumber(first).Weekday()), 0
	for offset := range 7 {
		if !c.Weekend[(firstWeekday+offset)%7] {
			count += (dayCount - offset + 6) / 7
		}
	}
	return count - (sort.SearchInts(c.weekdayHolidays, last+1) - sort.SearchInts(c.weekdayHolidays, first))
}

// AddBusinessDays returns the count-th business day after the date of t, or before it if count is negative.
func (c *Calendar) AddBusinessDays(t time.Time, count int) time.Time {
	day := toDayNumber(t)
	maxDistance := 7 * (max(count, -count) + len(c.weekdayHolidays))
	if count < 0 {
		return fromDayNumber(day - sort.Search(maxDistance, func(n int) bool { return c.countBusinessDays(day-n, day-1) >= -count }))
	}
	return fromDayNumber(day + sort.Search(maxDistance, func(n int) bool { return c.countBusinessDays(day+1, day+n) >= count }))
}

// AddMonths returns the date count months after that of t. A day that the target month lacks becomes its last day.
func AddMonths(t time.Time, count int) time.Time {
	year, month, day := t.Date()
	lastDay := time.Date(year, month+time.Month(count)+1, 0, 0, 0, 0, 0, time.UTC)
	return lastDay.AddDate(0, 0, min(day-lastDay.Day(), 0))
}

// GetWeekStart returns the first date of the week that contains t. A week starts after the weekend, or else on Monday.
func (c *Calendar) GetWeekStart(t time.Time) time.Time {
	firstWeekday := time.Monday
	for weekday := time.Monday; weekday < time.Monday+7; weekday++ {
		if !c.Weekend[weekday%7] && c.Weekend[weekday-1] {
			firstWeekday = weekday % 7
			break
		}
	}
	return fromDayNumber(toDayNumber(t) - int(t.Weekday()-firstWeekday+7)%7)
}

// GetPeriod returns the first date of the period that contains t, and that of the next period. Periods are monthCount
// months long, which must divide 12, and one starts each year on startDay of startMonth.
func GetPeriod(t time.Time, monthCount int, startMonth time.Month, startDay int) (first, next time.Time) {
	anchor := time.Date(t.Year()-1, startMonth, startDay, 0, 0, 0, 0, time.UTC)
	offset := (12 + int(t.Month()-startMonth)) / monthCount * monthCount
	if toDayNumber(AddMonths(anchor, offset)) > toDayNumber(t) {
		offset -= monthCount
	}
	return AddMonths(anchor, offset), AddMonths(anchor, offset+monthCount)
}

// WithTimeOfDay returns the instant at which the clock in the zone of clock shows the same time of day on date.
// A time that a daylight saving transition repeats is its first occurrence, and one that it skips moves forward by the gap.
func WithTimeOfDay(date, clock time.Time) time.Time {
	wall := time.Date(date.Year(), date.Month(), date.Day(), clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), time.UTC)
	applyOffsetAt := func(reference time.Time) (instant time.Time, isValid bool) {
		_, offset := reference.In(clock.Location()).Zone()
		instant = wall.Add(-time.Duration(offset) * time.Second).In(clock.Location())
		_, actualOffset := instant.Zone()
		return instant, actualOffset == offset
	}
	earlier, isEarlierValid := applyOffsetAt(wall.Add(-24 * time.Hour))
	if later, isLaterValid := applyOffsetAt(earlier); !isEarlierValid && isLaterValid {
		return later
	}
	return earlier
}

// FormatFiscalYearStart returns the first day of the fiscal year as MM-DD.
func (c *Calendar) FormatFiscalYearStart() string {
	return fmt.Sprintf("%02d-%02d", c.FiscalMonth, c.FiscalDay)
}

// ListWeekendDays returns the English names of the days in Weekend, from Monday.
func (c *Calendar) ListWeekendDays() (names []string) {
	for weekday := time.Monday; weekday < time.Monday+7; weekday++ {
		if c.Weekend[weekday%7] {
			names = append(names, (weekday % 7).String())
		}
	}
	return names
}

// ListHolidays returns the holidays as YYYY-MM-DD, in ascending order.
func (c *Calendar) ListHolidays() (dates []string) {
	for _, day := range c.holidays {
		dates = append(dates, fromDayNumber(day).Format(time.DateOnly))
	}
	return dates
}

// GetSignature returns text that differs for any two different calendars. It is empty for the default calendar.
func (c *Calendar) GetSignature() string {
	if fmt.Sprint(*c) == fmt.Sprint(*newDefaultCalendar()) {
		return ""
	}
	return fmt.Sprint(*c)
}
