//go:build !race

// The race detector empties pools at random.

package engine_test

import (
	"testing"

	"github.com/spanloom/spanloom/tailsample"
)

// The ceilings are a tenth above what was measured. Lower them when a change allows it.
func TestAnOutageAllocatesLittle(t *testing.T) {
	const spans = 24_000
	records := benchRecords(spans, 1)
	for _, c := range []struct {
		name     string
		sampling tailsample.Config
		ceiling  float64 // objects a span
	}{
		{"every flow is published", tailsample.DefaultConfig(), 15.8},
		{"max_per_cause", limitedByCause(), 5.8},
	} {
		e := benchEngine(t, c.sampling)
		learnNormal(t, e)
		logs, packets := shardLogs(t, e, records), 0
		objects := testing.AllocsPerRun(1, func() { packets = publishAll(t, e, logs) }) / spans
		if objects > c.ceiling || packets == 0 {
			t.Errorf("%s: %.2f objects a span for %d packets, and the ceiling is %.2f", c.name, objects, packets, c.ceiling)
		}
	}
}
