package moment

import (
	"testing"
	"time"
)

func TestParse(t *testing.T) {
	now := time.Date(2026, 3, 8, 12, 0, 0, 0, time.UTC)
	want := now.AddDate(0, 0, -7)
	for _, text := range []string{"7d", "168h", "-168h", "2026-03-01T12:00:00Z", "2026-03-01T13:00:00 01:00"} {
		if got, err := Parse("since", text, now); err != nil || !got.Equal(want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"7", "d", "noon", "99999999d"} {
		if got, err := Parse("since", text, now); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}
