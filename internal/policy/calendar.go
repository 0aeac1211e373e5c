package policy

import "strings"

// getCalendarSignature returns text that changes with the timezone or the calendar, on which totals depend.
func (o *Organisation) getCalendarSignature() string {
	return o.Location.String() + o.Calendar.GetSignature()
}

// diffCalendar compares the timezones and the calendars. A rule can apply on a day or outside it, so no change is looser or stricter.
func (d *differ) diffCalendar() {
	before, after := d.from.Calendar, d.to.Calendar
	d.diffSetting("The timezone", d.from.Location.String(), d.to.Location.String(), changed)
	d.diffSetting("fiscal_year_start", before.FormatFiscalYearStart(), after.FormatFiscalYearStart(), changed)
	d.diffSetting("The weekend", strings.Join(before.ListWeekendDays(), ", "), strings.Join(after.ListWeekendDays(), ", "), changed)
	if added := subtractNames(after.ListHolidays(), before.ListHolidays()); len(added) > 0 {
		d.addDifference(changed, "The holidays gain %s", strings.Join(added, ", "))
	}
	if removed := subtractNames(before.ListHolidays(), after.ListHolidays()); len(removed) > 0 {
		d.addDifference(changed, "The holidays lose %s", strings.Join(removed, ", "))
	}
}
