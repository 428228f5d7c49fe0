//go:build soak

package incident_test

import (
	"math"
	"testing"
	"time"

	"github.com/spanloom/spanloom/internal/span"
)

func TestAHealthyDayHasNoIncident(t *testing.T) {
	w := healthyDay(t, 2, 24*time.Hour, 10)
	for _, in := range w.incidents() {
		t.Log(in.Summary)
	}
	state := w.stage.Encode()
	t.Logf("%d requests, %d spans sampled, state of %d bytes", w.requests, w.sampled, len(state))
	within(t, "incidents", len(w.incidents()), 0, 0)
}

// The day begins at ten. It has a quiet night, bursts, a job at two in the morning, prompts that drift, and 50 tenants.
func TestAHealthyDayOfAnAIServiceHasNoIncident(t *testing.T) {
	w := newWorld(t, 4, 3)
	for w.now.Sub(epoch) < 24*time.Hour {
		hour := float64(w.now.Hour()) + float64(w.now.Minute())/60
		rate := 0.002 + max(math.Cos((hour-14)/24*2*math.Pi)+0.5, 0)
		if w.oneIn(60) {
			rate *= 6
		}
		longShare := 0.4 + 0.3*math.Sin(hour/6*2*math.Pi)
		users := w.chat(func(m *model, root *call) {
			root.attrs = span.Attrs{attr("tenant", word(int(50*math.Pow(w.rng.Float64(), 2))))}
			m.perToken += time.Duration(min(rate, 3) * float64(ms))
			if w.rng.Float64() < longShare {
				m.input, m.output = 4*m.input, 2*m.output
			}
			if w.oneIn(200) {
				root.find("rank").fails = "Overloaded"
			}
		})
		jobs := 0.0
		if 2 <= hour && hour < 2.5 {
			jobs = 2
		}
		w.run(time.Minute, rate+jobs, func() *call {
			if w.rng.Float64()*(rate+jobs) < rate {
				return users()
			}
			summary := model{served: "llama", input: w.about(6000, 0.3), output: w.about(300, 0.3), limit: 4096, first: 50 * ms, perToken: 14 * ms}
			return &call{service: "batch", name: "summarize", own: ms, calls: []*call{summary.call()}}
		})
	}
	t.Logf("%d requests, state of %d bytes", w.requests, len(w.stage.Encode()))
	w.expect()
}

func TestMemoryIsFlatWithAHundredThousandNames(t *testing.T) {
	heap := flood(t, 100_000)
	within(t, "heap at the end, against half way", heap[9], 0, heap[4]*5/4)
}

func TestTheStageKeepsToTheDefaultShareOfMemory(t *testing.T) {
	fillsItsMemory(t, 26<<20, 20*time.Minute)
}
