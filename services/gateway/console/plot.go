package console

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/services/gateway"
)

const (
	// maxPlottedDelegations bounds how many archived delegations one page reads.
	maxPlottedDelegations    = 20_000
	minBarCount, maxBarCount = 12, 32
	day                      = 24 * time.Hour
)

var barWidths = []time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 6 * time.Hour, day, 7 * day, 28 * day, 364 * day}

// plot is a bar chart. Its coordinates are percentages, so that it scales to any width while its text keeps its size.
type plot struct {
	Title, Headline string
	// Peak labels the top of the scale, and First and Last the ends of the axis.
	Peak, First, Last string
	Bars              []bar
}

type bar struct {
	X, Y, Width, Height string
	Label, Value        string
}

// buildPlots returns two charts, from the earliest closing until end: the number of
// closed delegations, and the median wait of those that had an ask.
func (l locale) buildPlots(records []gateway.CloseRecord, end time.Time) []plot {
	if len(records) == 0 {
		return nil
	}
	first := slices.MinFunc(records, func(a, b gateway.CloseRecord) int { return a.Time.Compare(b.Time) }).Time
	width := barWidths[len(barWidths)-1]
	if i := slices.IndexFunc(barWidths, func(w time.Duration) bool { return end.Sub(first)/w < maxBarCount-1 }); i >= 0 {
		width = barWidths[i]
	}
	starts := l.listBarStarts(first, end, width)
	n := len(starts)

	counts, waits, medians := make([]int64, n), make([][]int64, n), make([]int64, n)
	for _, c := range records {
		i := sort.Search(n, func(i int) bool { return starts[i].After(c.Time) }) - 1
		counts[i]++
		if c.AskDuration > 0 {
			waits[i] = append(waits[i], int64(c.AskDuration))
		}
	}
	for i := range waits {
		medians[i] = computeMedian(waits[i])
	}
	count := func(n int64) string { return l.formatCount(int(n)) }
	formatWait := func(d int64) string { return l.formatDuration(time.Duration(d)) }
	volume, waiting := l.buildPlot(counts, count, starts, width), l.buildPlot(medians, formatWait, starts, width)
	volume.Title, volume.Headline = l.translate("Closed delegations"), l.formatCount(len(records))
	waiting.Title, waiting.Headline = l.translate("Median wait for people"), formatWait(computeMedian(slices.Concat(waits...)))
	return []plot{volume, waiting}
}

// listBarStarts returns the start of each bar, in ascending order, such that the bars cover first to end.
func (l locale) listBarStarts(first, end time.Time, width time.Duration) []time.Time {
	starts := []time.Time{l.findBarStart(end, width)}
	for len(starts) < minBarCount || starts[0].After(first) {
		starts = slices.Insert(starts, 0, l.findBarStart(starts[0].Add(-time.Nanosecond), width))
	}
	return starts
}

// findBarStart returns the start of the bar that contains t. It is never after t.
// Bars of over an hour follow the organisation's wall clock, so a day's bar covers 23 or 25 hours at a daylight-saving change.
func (l locale) findBarStart(t time.Time, width time.Duration) time.Time {
	_, offsetSeconds := t.In(l.org.Location).Zone()
	offset := time.Duration(offsetSeconds) * time.Second
	wallClock := t.UTC().Add(offset).Truncate(width)
	start := wallClock.Add(-offset)
	switch {
	case width <= time.Hour:
	case wallClock.Hour() == 0:
		start = org.StartOfDay(wallClock, l.org.Location)
	default:
		start = time.Date(wallClock.Year(), wallClock.Month(), wallClock.Day(), wallClock.Hour(), 0, 0, 0, l.org.Location)
	}
	if start.After(t) {
		return wallClock.Add(-offset)
	}
	return start
}

func computeMedian(values []int64) int64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (l locale) buildPlot(values []int64, format func(int64) string, starts []time.Time, width time.Duration) plot {
	layout := "2 Jan 15:04"
	if width >= day {
		layout = "2 Jan 2006"
	} else if _, zoneEnd := starts[0].In(l.org.Location).ZoneBounds(); !zoneEnd.IsZero() && !zoneEnd.After(starts[len(starts)-1]) {
		// An hour can occur twice when the UTC offset changes.
		layout += " MST"
	}
	at := func(i int) string { return l.formatDate(starts[i], layout) }
	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	peak, slot := slices.Max(values), 1/float64(len(values))
	p := plot{Peak: format(peak), First: at(0), Last: at(len(values) - 1)}
	for i, value := range values {
		if value > 0 {
			height := max(0.015, float64(value)/float64(peak))
			p.Bars = append(p.Bars, bar{
				X: percent((float64(i) + 0.14) * slot), Width: percent(0.72 * slot), Y: percent(1 - height), Height: percent(height),
				Label: at(i), Value: format(value),
			})
		}
	}
	return p
}
