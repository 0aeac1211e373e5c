package schemas

import (
	"math"
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	for text, expected := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "1h30m": 90 * time.Minute, "1.5 hours": 90 * time.Minute, "1.234s": 1234 * time.Millisecond,
		"10 Minutes": 10 * time.Minute, "2 days 1h": 49 * time.Hour, "2 GÜN": 48 * time.Hour, "3 DAKİKA": 3 * time.Minute, "1 hafta": 168 * time.Hour,
	} {
		if got, err := ParseDuration(text); err != nil || time.Duration(got) != expected {
			t.Errorf("%q: got %v, %v; expected %v", text, got, err, expected)
		}
	}
	for _, text := range []string{"", "10", "-1s", "1 month", "2,5h", "1.500 days", "300000 days", "0.5ns", "h", "1e3s"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("1h30m", int64(math.MaxInt64))
	f.Add("2 gün", int64(48*time.Hour))
	f.Add("0s", int64(0))
	f.Fuzz(func(t *testing.T, text string, nanos int64) {
		parsed, _ := ParseDuration(text)
		for _, d := range []Duration{parsed, Duration(nanos & math.MaxInt64)} {
			if again, err := ParseDuration(d.String()); err != nil || again != d {
				t.Fatalf("%d prints as %q, which reads as %d, %v", d, d, again, err)
			}
		}
	})
}
