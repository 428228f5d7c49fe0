package trafficreport

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

type testBudget struct{ limit, used, peak int64 }

func (b *testBudget) Charge(_ context.Context, bytes int64) error {
	b.used += bytes
	b.peak = max(b.peak, b.used)
	if b.used > b.limit {
		return errors.New("over the limit")
	}
	return nil
}

func (b *testBudget) Release(bytes int64) { b.used -= bytes }

// manyNames has 100 services with 10 entrypoints and 5 models each, and durations from 1 ms to 10 s.
func manyNames() (all rows) {
	f := traffic.Figures{Count: 1}
	for d := time.Millisecond; d < 10*time.Second; d += d / 50 {
		f.Latency.Add(d, 1)
	}
	model := f
	model.FirstToken, model.PerToken = f.Latency, f.Latency
	for _, ago := range []time.Duration{2 * time.Hour, time.Minute} {
		add := func(key traffic.Key, f traffic.Figures) {
			key.Time = now.Add(-ago).UnixMilli()
			all = append(all, row{key, f})
		}
		for n := range 1000 {
			name := fmt.Sprint("service-", n/10)
			add(service(name, "1"), f)
			add(named(traffic.Entrypoint, name, fmt.Sprint("GET /", n)), f)
			add(named(traffic.ModelClient, name, fmt.Sprint("model-", n%5)), model)
		}
	}
	return all
}

// heapAfterScan notes the live heap at the end of each scan, when the sums are largest.
type heapAfterScan struct {
	rows
	bytes int64
}

func (h *heapAfterScan) Scan(ctx context.Context, p trafficlog.Period, wanted func(traffic.Key) bool, visit func(traffic.Key, *traffic.Figures)) (bool, error) {
	hasOlder, err := h.rows.Scan(ctx, p, wanted, visit)
	h.bytes = liveHeap()
	return hasOlder, err
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAQueryIsChargedForWhatItHolds(t *testing.T) {
	source := &heapAfterScan{rows: manyNames()}
	for name, ask := range map[string]func(*Reporter) (any, error){
		"services": func(r *Reporter) (any, error) { return r.Services(t.Context(), Query{}, true, now) },
		"models":   func(r *Reporter) (any, error) { return r.Models(t.Context(), Query{}, now) },
	} {
		budget, idle := &testBudget{limit: 1 << 30}, liveHeap()
		_, err := ask(New(source, budget))
		held, charged := source.bytes-idle, budget.peak-fetchBytes
		t.Logf("%s holds %d KiB, and is charged %d", name, held>>10, charged>>10)
		if err != nil || held > charged || held < charged/2 || budget.used != 0 {
			t.Errorf("%s holds %d bytes, is charged %d and leaves %d charged; error %v", name, held, charged, budget.used, err)
		}

		budget = &testBudget{limit: 2 << 20}
		_, err = ask(New(source, budget))
		if !errors.Is(err, ErrMemory) || budget.used != 0 || budget.peak > budget.limit+64<<10 {
			t.Errorf("%s over its budget gives %v, with %+v", name, err, budget)
		}
	}
}
