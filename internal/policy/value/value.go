package value

import (
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/devir-dev/devir/internal/org"
	"github.com/devir-dev/devir/internal/truncate"
	"github.com/devir-dev/devir/schemas"
)

// Limits on types and values.
const (
	MaxFieldDepth = 8
	maxChoices    = 500
	MaxJSONBytes  = 512 << 10
	maxJSONDepth  = 32
	maxTextBytes  = 256 << 10
	maxListItems  = 10_000
	// maxDigits applies on each side of the decimal point.
	maxDigits = 38
)

// State indicates whether a member has a valid value.
type State uint8

// The values of State.
const (
	Present State = iota
	// Absent is an optional member that was left out.
	Absent
	// Invalid is a member that is mistyped, or required and missing.
	Invalid
)

// Value is immutable. Its Type, which is stored separately, determines which fields are set.
type Value struct {
	// Number is the amount of a Number or Money, the seconds of a Duration, or the Unix seconds of a Time.
	// A Date is stored as midnight UTC.
	Number *apd.Decimal
	// Text is in NFC. For a Duration, Date or Time that was read from JSON, it is the spelling that was sent.
	// For JSON it is the compact encoding, and for an Object the encoding of its undeclared members, without braces.
	Text string
	// Items holds a List's items, or an Object's members in the order of Type.Members.
	Items []Value
	// originalText is the original of a Text that was not in NFC.
	originalText *string
	Bool         bool
	State        State
}

// NewInt returns n as a Number.
func NewInt(n int) Value { return Value{Number: apd.New(int64(n), 0)} }

// NewDuration returns d as a Duration.
func NewDuration(d time.Duration) Value {
	if d%time.Second == 0 {
		return Value{Number: apd.New(int64(d/time.Second), 0)}
	}
	return Value{Number: apd.New(int64(d), -9)}
}

// NewTime returns t as a Time.
func NewTime(t time.Time) Value {
	seconds := apd.New(t.Unix(), 0)
	if t.Nanosecond() != 0 {
		Accumulate(seconds, apd.New(int64(t.Nanosecond()), -9))
	}
	return Value{Number: seconds}
}

// NewDate returns the Date on which t falls in its own zone.
func NewDate(t time.Time) Value {
	return NewTime(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC))
}

// splitSeconds returns v as seconds and nanoseconds. ok is false beyond about 30,000 years.
func (v Value) splitSeconds() (seconds, nanos int64, ok bool) {
	var whole, fraction apd.Decimal
	v.Number.Modf(&whole, &fraction)
	seconds, err := whole.Int64()
	fraction.Exponent += 9
	fraction.Modf(&whole, nil)
	nanos, _ = whole.Int64()
	return seconds, nanos, err == nil && max(seconds, -seconds) < 1e12
}

// ToTime returns a Time in zone, or the instant at which a Date starts in zone. It returns false if v is out of range.
func (v Value) ToTime(kind Kind, zone *time.Location) (time.Time, bool) {
	seconds, nanos, ok := v.splitSeconds()
	t := time.Unix(seconds, nanos).UTC()
	switch {
	case kind != Date:
		return t.In(zone), ok
	case t.Equal(t.Truncate(24 * time.Hour)):
		return org.StartOfDay(t, zone), ok
	}
	// A duration has been added to the date.
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone), ok
}

// ToDuration returns a Duration, and false if it is outside the range of time.Duration.
func (v Value) ToDuration() (time.Duration, bool) {
	seconds, nanos, ok := v.splitSeconds()
	return time.Duration(seconds)*time.Second + time.Duration(nanos), ok && max(seconds, -seconds) < 9e9
}

const maxDisplayBytes = 200

// FormatValue formats v for display. It truncates text, lists and objects at maxDisplayBytes.
func FormatValue(v Value, t *Type, zone *time.Location) string {
	switch {
	case v.State == Absent:
		return "not given"
	case v.State == Invalid:
		return "unreadable"
	case t.Kind == Text:
		return strconv.Quote(truncate.BytesWithEllipsis(v.Text, maxDisplayBytes))
	case t.Kind == Bool && v.Bool:
		return "yes"
	case t.Kind == Bool:
		return "no"
	case t.Kind == Number || t.Kind == Money:
		return strings.TrimSpace(v.Number.Text('f') + " " + t.Currency)
	case t.Kind == List || t.Kind == Object:
		return formatComposite(v, t, zone)
	case v.Text != "" || v.Number == nil:
		return truncate.BytesWithEllipsis(v.Text, maxDisplayBytes)
	}
	return formatTemporal(v, t.Kind, zone)
}

func formatTemporal(v Value, kind Kind, zone *time.Location) string {
	if d, ok := v.ToDuration(); ok && kind == Duration {
		return schemas.Duration(d).String()
	}
	switch at, ok := v.ToTime(kind, zone); {
	case ok && kind == Date:
		return at.Format(time.DateOnly)
	case ok && kind == Time:
		return at.Format(time.RFC3339)
	}
	return v.Number.Text('f') + "s"
}

func formatComposite(v Value, t *Type, zone *time.Location) string {
	var parts []string
	for i, size := 0, 0; i < len(v.Items) && size <= maxDisplayBytes; i++ {
		var part string
		switch {
		case t.Kind == List:
			part = FormatValue(v.Items[i], t.Elem, zone)
		case t.Kind == Object && v.Items[i].State != Absent:
			part = t.Members[i].Name + ": " + FormatValue(v.Items[i], t.Members[i].Type, zone)
		default:
			continue
		}
		parts, size = append(parts, part), size+len(part)+2
	}
	text := truncate.BytesWithEllipsis(strings.Join(parts, ", "), maxDisplayBytes)
	if t.Kind == List {
		return "[" + text + "]"
	}
	return "{" + text + "}"
}

// VisitPeople calls visit with every person id in v, at any depth.
func VisitPeople(v Value, t *Type, visit func(id string)) {
	switch leaf := t.LeafType().Kind; {
	case v.State != Present || (leaf != Person && leaf != Object):
	case t.Kind == Person:
		visit(v.Text)
	case t.Kind == List:
		for _, item := range v.Items {
			VisitPeople(item, t.Elem, visit)
		}
	default:
		for i, item := range v.Items {
			VisitPeople(item, t.Members[i].Type, visit)
		}
	}
}
