package condition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/ast"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/org/keyword"
	"github.com/devir-dev/devir/internal/org/source"
	"github.com/devir-dev/devir/internal/policy/value"
)

func (c *compiler) compileDuring(args []ast.Expr) (term, error) {
	operand, errOperand := c.compileDateOrTime(args[0])
	text, _ := asStringLiteral(args[1])
	s, errSchedule := parseSchedule(text)
	s.calendar = c.Hierarchy.Calendar
	followsClock := c.getClockRate(args[0]) != 0
	isInSchedule := func(e *Env, t time.Time) value.Value {
		if followsClock {
			e.noteClockTime(t, dayLength, time.Duration(s.startMinute)*time.Minute)
			e.noteClockTime(t, dayLength, time.Duration(s.endMinute)*time.Minute)
		}
		return value.Value{Bool: s.containsTime(t)}
	}
	return newTimeFunctionTerm(boolType, operand, c.orgLocation(), isInSchedule), errors.Join(errOperand, errSchedule)
}

// schedule is a set of days and the interval [startMinute, endMinute), in minutes after midnight,
// on each. If endMinute < startMinute, the interval ends on the next day.
type schedule struct {
	days                   [7]bool
	startMinute, endMinute int
	// dayClasses holds any of keyword.BusinessDays, WorkingDays, Holidays and Weekend, which calendar defines.
	dayClasses []*keyword.Word
	calendar   *org.Calendar
}

const minutesPerDay = 24 * 60

func (s schedule) containsTime(t time.Time) bool {
	date, minute := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC), t.Hour()*60+t.Minute()
	if s.startMinute < s.endMinute {
		return minute >= s.startMinute && minute < s.endMinute && s.containsDate(date)
	}
	return (minute >= s.startMinute && s.containsDate(date)) || (minute < s.endMinute && s.containsDate(date.AddDate(0, 0, -1)))
}

func (s schedule) containsDate(date time.Time) bool {
	return s.days[date.Weekday()] || slices.ContainsFunc(s.dayClasses, func(class *keyword.Word) bool {
		switch class {
		case keyword.Holidays:
			return s.calendar.IsHoliday(date)
		case keyword.Weekend:
			return s.calendar.Weekend[date.Weekday()]
		}
		return s.calendar.IsBusinessDay(date)
	})
}

// findDayClass returns the entry for schedule.dayClasses that text spells, in the singular or the plural, or nil.
func findDayClass(text string) *keyword.Word {
	text = strings.TrimSpace(text)
	for _, spelling := range []string{text, text + "s", text + "ler", strings.TrimSuffix(text, "s"), strings.ReplaceAll(text, " ", "_")} {
		if class := keyword.Find(spelling, keyword.BusinessDays, keyword.WorkingDays, keyword.Holidays, keyword.Weekend); class != nil {
			return class
		}
	}
	return nil
}

var hoursPattern = regexp.MustCompile(`(?:^| )(\d\d?):([0-5]\d) ?- ?(\d\d?):([0-5]\d)$`)

func parseSchedule(text string) (schedule, error) {
	diagnostic := source.NewDiagnostic(`write days, hours or both in quotes, on the 24-hour clock, like "Mon-Fri 09:00-17:00", "business days 09:00-17:00" or "Sat, Sun, holidays"`, "%s is not a schedule", source.QuoteText(text))
	s := schedule{endMinute: minutesPerDay}
	text = strings.TrimSpace(strings.ReplaceAll(text, "–", "-"))
	if hours := hoursPattern.FindStringSubmatch(text); hours != nil {
		s.startMinute, s.endMinute = parseMinuteOfDay(hours[1], hours[2]), parseMinuteOfDay(hours[3], hours[4])
		if s.startMinute >= minutesPerDay || s.endMinute > minutesPerDay || s.startMinute == s.endMinute {
			return s, diagnostic
		}
		if err := s.checkTwelveHourAmbiguity(strings.TrimSpace(hours[0]), hours[3]); err != nil {
			return s, err
		}
		text = strings.TrimSuffix(text, hours[0])
		if text == "" {
			text = "Mon-Sun"
		}
	}
	for dayRange := range strings.SplitSeq(text, ",") {
		days, class := org.ParseWeekdays(dayRange), findDayClass(dayRange)
		if class != nil {
			s.dayClasses = append(s.dayClasses, class)
		} else if days == nil {
			return s, diagnostic
		}
		for _, day := range days {
			s.days[day] = true
		}
	}
	return s, nil
}

// checkTwelveHourAmbiguity rejects hours whose end a reader could take as afternoon, such as 9:00-5:00 or 1:00-5:00.
// written is the range, and endHour the hour of its end, as they appear in the schedule.
func (s schedule) checkTwelveHourAmbiguity(written, endHour string) error {
	const hour, noon = 60, 12 * 60
	format := func(minute int) string { return fmt.Sprintf("%02d:%02d", minute/hour, minute%hour) }
	switch {
	case s.endMinute < hour || s.endMinute >= noon || s.startMinute >= noon+hour:
		return nil
	case s.endMinute < s.startMinute:
		fix := fmt.Sprintf(`write "%s-%s" for the afternoon; for the next morning, join "%[1]s-24:00" and "00:00-%[3]s" with `+"`or`",
			format(s.startMinute), format(s.endMinute+noon), format(s.endMinute))
		return source.NewDiagnostic(fix, "the hours %s are ambiguous: on the 24-hour clock they end the next morning", source.QuoteText(written))
	case len(endHour) == 1 && s.startMinute >= hour:
		fix := fmt.Sprintf(`write "%s-%s" for the morning, or "%s-%s" for the afternoon`, format(s.startMinute), format(s.endMinute), format(s.startMinute+noon), format(s.endMinute+noon))
		return source.NewDiagnostic(fix, "the hours %s are ambiguous: on the 24-hour clock they are in the morning", source.QuoteText(written))
	}
	return nil
}

func parseMinuteOfDay(hour, minute string) int {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return h*60 + m
}
