package org

import "time"

// StartOfDay returns the first instant in zone of the calendar day of date. Unlike time.Date, it is
// also correct where a daylight saving transition skips or repeats midnight.
func StartOfDay(date time.Time, zone *time.Location) time.Time {
	year, month, day := date.Date()
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Day() != day {
		_, start = start.ZoneBounds()
	} else if previousSecond := start.Add(-time.Second); previousSecond.Day() == day {
		start = time.Date(year, month, day, 0, 0, 0, 0, time.FixedZone(previousSecond.Zone())).In(zone)
	}
	return start
}
