package schemas

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time that is encoded as text, such as "90m" or "2 days". It is never negative. A day is 24 hours.
type Duration time.Duration

const day = 24 * time.Hour

// durationUnits lists each unit's spellings: its symbol, its names in English, then in Turkish.
var durationUnits = []struct {
	size  time.Duration
	names []string
}{
	{7 * day, []string{"w", "week", "weeks", "hafta"}},
	{day, []string{"d", "day", "days", "gün"}},
	{time.Hour, []string{"h", "hour", "hours", "hr", "hrs", "saat", "sa"}},
	{time.Minute, []string{"m", "minute", "minutes", "min", "mins", "dakika", "dk"}},
	{time.Second, []string{"s", "second", "seconds", "sec", "secs", "saniye", "sn"}},
	{time.Millisecond, []string{"ms", "millisecond", "milliseconds", "milisaniye"}},
	{time.Microsecond, []string{"us", "microsecond", "microseconds", "µs", "μs", "mikrosaniye"}},
	{time.Nanosecond, []string{"ns", "nanosecond", "nanoseconds", "nanosaniye"}},
}

// maxDurationText is the length of the longest text that ParseDuration accepts, in bytes.
const maxDurationText = 100

var (
	durationTermPattern = regexp.MustCompile(`^(\d+(?:_\d+)*(?:\.\d+)?)\s*(\pL+)\s*`)
	// ambiguousThousandsPattern matches a number such as 1.500, which is 1500 in much of the world.
	ambiguousThousandsPattern = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

	errDurationSyntax = errors.New(`a duration is written like "500ms", "1h30m", "10 minutes" or "2 days"`)
)

// LookupDurationUnit returns the length of the unit with this name, in any letter case.
func LookupDurationUnit(name string) (time.Duration, bool) {
	name = strings.ReplaceAll(strings.ToLower(name), "ı", "i")
	for _, unit := range durationUnits {
		if slices.Contains(unit.names, name) {
			return unit.size, true
		}
	}
	return 0, false
}

// ParseDuration parses one or more numbers, each with a unit. Its errors never quote text.
func ParseDuration(text string) (Duration, error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "0":
		return 0, nil
	case strings.HasPrefix(text, "-"):
		return 0, errors.New("a duration cannot be negative")
	case text == "" || len(text) > maxDurationText:
		return 0, errDurationSyntax
	}
	if d, ok := parseSimpleDuration(text); ok {
		return d, nil
	}
	sum := new(big.Rat)
	for text != "" {
		part := durationTermPattern.FindStringSubmatch(text)
		if part == nil {
			return 0, errDurationSyntax
		}
		size, ok := LookupDurationUnit(part[2])
		if !ok {
			return 0, errDurationSyntax
		}
		// Go and most other languages print short durations like 1.234s.
		if size > time.Second && ambiguousThousandsPattern.MatchString(part[1]) {
			return 0, errors.New("three digits after a point are ambiguous in a duration: drop the point, or add a zero")
		}
		count, _ := new(big.Rat).SetString(strings.ReplaceAll(part[1], "_", ""))
		sum.Add(sum, count.Mul(count, big.NewRat(int64(size), 1)))
		text = text[len(part[0]):]
	}
	switch {
	case !sum.IsInt():
		return 0, errors.New("a duration cannot be finer than a nanosecond")
	case !sum.Num().IsInt64():
		return 0, errors.New("a duration cannot be longer than 292 years")
	}
	return Duration(sum.Num().Int64()), nil
}

// parseSimpleDuration parses the most common form, an integer below 8192 and one unit, without big.Rat.
func parseSimpleDuration(text string) (Duration, bool) {
	name := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseUint(text[:len(text)-len(name)], 10, 13)
	size, ok := LookupDurationUnit(strings.TrimPrefix(name, " "))
	return Duration(count) * Duration(size), ok && err == nil
}

// String formats whole days as "2 days", and any other value like "1h30m". ParseDuration inverts it exactly.
func (d Duration) String() string {
	rest := time.Duration(d)
	switch {
	case rest <= 0:
		return rest.String()
	case rest == day:
		return "1 day"
	case rest%day == 0:
		return fmt.Sprintf("%d days", rest/day)
	}
	var text []byte
	for _, unit := range durationUnits[2:] {
		if rest >= unit.size {
			text = append(strconv.AppendInt(text, int64(rest/unit.size), 10), unit.names[0]...)
			rest %= unit.size
		}
	}
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) {
	if d < 0 {
		return nil, errors.New("a duration cannot be negative")
	}
	return []byte(d.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	if err == nil {
		*d = parsed
	}
	return err
}
