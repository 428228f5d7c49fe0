package incident_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/span"
)

// word spells a number, since digits in a name would be taken for an id.
func word(n int) string {
	if n < 26 {
		return string(rune('a' + n))
	}
	return word(n/26) + word(n%26)
}

// healthyDay squeezes a day into so long. It has 200 operations under 40 entrypoints, some of them rare. Load swings
// fivefold and times by half with it. Model calls have a heavy tail, caches miss, and one request in 100 fails or stalls.
func healthyDay(tb testing.TB, seed uint64, length time.Duration, peak float64) *world {
	w := newWorld(tb, 16, seed)
	for w.now.Sub(epoch) < length {
		load := 0.6 - 0.4*math.Cos(2*math.Pi*float64(w.now.Sub(epoch))/float64(length))
		w.run(time.Minute, peak*load, func() *call {
			n := int(40 * math.Pow(w.rng.Float64(), 3))
			service := "service-" + word(n%8)
			busy := func(d time.Duration) time.Duration { return time.Duration(float64(d) * (0.875 + 0.625*load)) }
			query := &call{service: service, name: "query " + word(n), own: busy(15 * ms), spread: 0.6}
			tail := math.Pow(1-w.rng.Float64(), -1/1.5) // Pareto, with no finite variance
			model := &call{service: "llm", name: "chat " + word(n), own: busy(time.Duration(tail * float64(400*ms))), spread: 0.8}
			lookup := &call{service: service, name: "lookup " + word(n), own: 2 * ms, attrs: span.Attrs{attr("db.system", "redis")}}
			handler := &call{service: service, name: "handle " + word(n), own: busy(5 * ms), calls: []*call{lookup}}
			if w.oneIn(2 + n%10) {
				handler.calls = append(handler.calls, query)
			}
			if w.oneIn(100) {
				lookup.own = 6 * time.Second
			}
			if w.oneIn(100) {
				model.fails = "Overloaded"
			}
			return &call{service: "gateway", name: "POST /" + word(n), own: busy(3 * ms), calls: []*call{handler, model}}
		})
	}
	return w
}

func TestAHealthyDayInAnHourHasNoIncident(t *testing.T) { healthyDay(t, 1, time.Hour, 5).expect() }

func TestTheSampleIsBoundedAndHasEveryRareRequest(t *testing.T) {
	for _, entrypoints := range []int{1, 100} {
		shards, w, sampled, rare := make([]*incident.Collector, 16), newWorld(t, 1, 1), 0, 0
		for i := range shards {
			shards[i] = incident.NewCollector(len(shards))
		}
		const seconds, perSecond, spans = 300, 1000, 12
		for i := range seconds * perSecond {
			name, now := word(w.rng.IntN(entrypoints)), epoch.Add(time.Duration(i)*time.Second/perSecond)
			isRare := i > 150*perSecond && i%(15*perSecond) == 0
			if isRare {
				name = "rare"
			}
			wanted := shards[w.rng.IntN(len(shards))].Wants(w.newTrace(), "api", name, spans, now)
			if wanted && i >= 60*perSecond {
				sampled++
			}
			if isRare && !wanted {
				rare++
			}
		}
		within(t, "flows a second", float64(sampled)/(seconds-60), 3.5, min(4.5*float64(entrypoints), 210.0/spans))
		within(t, "rare flows missed", rare, 0, 0)
	}
}

func heapBytes() int {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// flood sends distinct names, half of them entrypoints, that no rule can tell to be ids. It returns the growth of the heap after each tenth.
func flood(t *testing.T, names int) (heap []int) {
	w, n, empty := newWorld(t, 16, 1), 0, heapBytes()
	named := func(change func(*call)) func() *call {
		return func() *call {
			if n++; n%2 == 0 {
				return &call{service: "gateway", name: "GET /" + word(n), own: ms}
			}
			c := with(change)()
			c.find("rank").calls = []*call{{service: "ranker", name: "key " + word(n), own: ms}}
			return c
		}
	}
	for i := range 10 {
		for n < (i+1)*names/10 {
			w.run(incident.Interval, 8, named(func(*call) {}))
		}
		heap = append(heap, heapBytes()-empty)
	}
	w.run(time.Minute, 8, named(slowRanker))
	w.expect("open slow self_time ranker rank")
	state := w.stage.Encode()
	t.Log(fmt.Sprint(names, " names: heap ", heap, ", state ", len(state)))
	return heap
}

func TestAFloodOfNamesCrowdsOutOnlyItself(t *testing.T) { flood(t, 6000) }

// fillsItsMemory runs a deployment with more operations and pods than the stage has room for.
func fillsItsMemory(t *testing.T, share int, length time.Duration) {
	w := newWorld(t, 1, 1)
	w.run(time.Minute, 1, ask) // the packages make their tables
	empty := heapBytes()
	w.stage = incident.NewStage(incident.Settings{MemoryBytes: share})
	w.run(length, 10, func() *call {
		root := &call{service: "gateway", name: "GET /" + word(w.rng.IntN(5)), own: ms}
		for range 10 {
			n := w.rng.IntN(share / (60 << 10))
			root.calls = append(root.calls, &call{service: "shop-" + word(n), name: "GET /" + word(w.rng.IntN(6)), own: 10 * ms, address: word(n), pod: word(w.rng.IntN(6))})
		}
		return root
	})
	stage, normal, saved := w.stage, w.stage.Normal(), w.stage.Encode()
	same(t, "the limit is reported", slices.Contains(w.limits, "operations"), true)
	t.Log("heap:", heapBytes()-empty)
	within(t, "bytes", heapBytes()-empty, share/2, share)
	runtime.KeepAlive([]any{stage, normal, saved})
}

func TestTheStageKeepsToASmallShareOfMemory(t *testing.T) { fillsItsMemory(t, 4<<20, 3*time.Minute) }
