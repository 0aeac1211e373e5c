package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/devir-dev/devir/internal/testing/expect"
)

func TestStartOfDayHandlesSkippedMidnight(t *testing.T) {
	// In Santiago, daylight saving time skipped 00:00 to 01:00 on Sunday 7 September 2025.
	const sunday = "2025-09-07T01:00:00-03:00"
	files := policyFixture{fields: "day | do | date | request", rules: `Sundays | do | during(day, "Sun") | deny`}.buildFiles()
	files[orgFile] = strings.NewReplacer(
		"Europe/Istanbul", "America/Santiago",
		"solo: {", "solo: {deputy: {id: ann, until: 2025-09-06}, ",
	).Replace(files[orgFile])
	o := mustLoad(t, files)

	expect.Equal(t, "the verdict on that day", formatOutcome(o.Evaluate(newRequest(`{"day":"2025-09-07"}`), nil)), "deny rule")
	expect.Equal(t, "the end of the day before", o.Person("solo").Deputy.Until.Format(time.RFC3339), sunday)
	start, _ := o.ParseTime("2025-09-07")
	expect.Equal(t, "the date as a time", start.Format(time.RFC3339), sunday)
}
