package jsonwriter

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func writesAsEncodingJSON[T any](t *testing.T, write func(*Writer, T), value T) {
	t.Helper()
	var got strings.Builder
	w := New(&got)
	write(w, value)
	want, wantErr := json.Marshal(value)
	err := w.Close()
	if got.String() != string(want) || (err == nil) != (wantErr == nil) {
		t.Errorf("wrote %s (%v), want %s (%v)", got.String(), err, want, wantErr)
	}
}

func TestTextIsWrittenAsEncodingJSONWritesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pieces := []string{"word", "µ", "…", "\u2028", "\u2029", "\xff", "\xe2\x80", "😀"}
	for range 5000 {
		var text strings.Builder
		for range random.IntN(6) {
			text.WriteByte(byte(random.IntN(128)))
			text.WriteString(pieces[random.IntN(1+random.IntN(len(pieces)))])
		}
		writesAsEncodingJSON(t, (*Writer).String, text.String())
	}
}

func TestTimesAreWrittenAsEncodingJSONWritesThem(t *testing.T) {
	now := time.Unix(1_700_000_000, 120_000).UTC()
	for _, at := range []time.Time{{}, now, now.Truncate(time.Second), now.In(time.FixedZone("", 3600)), now.AddDate(9000, 0, 0)} {
		writesAsEncodingJSON(t, (*Writer).Time, at)
	}
}

func TestIntegersAreWrittenAsEncodingJSONWritesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for n := range int64(10_000) { // every value of each half of eight digits
		writesAsEncodingJSON(t, (*Writer).Int, n)
		writesAsEncodingJSON(t, (*Writer).Int, n*10_001)
		writesAsEncodingJSON(t, (*Writer).Int, int64(random.Uint64())>>random.IntN(64))
	}
	for power := int64(1); power <= 1e18 && power > 0; power *= 10 {
		writesAsEncodingJSON(t, (*Writer).Int, power)
		writesAsEncodingJSON(t, (*Writer).Int, power-1)
	}
}
