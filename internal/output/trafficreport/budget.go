package trafficreport

import (
	"context"
	"errors"

	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

// What a query holds, in bytes. They are generous for traffic whose durations spread over four powers of ten.
const (
	fetchBytes     = 768 << 10 // one fetch, compressed and unpacked
	rowBytes       = 1 << 10   // its key and counts, and its part of the report
	histogramBytes = 2 << 10
	modelRowBytes  = rowBytes + 3*histogramBytes
	pointBytes     = 8 // of one series
)

// ErrMemory reports a query that outgrew its budget and could get no more.
var ErrMemory = errors.New("the traffic figures need more memory than is free now; choose one service, or raise limits.memory")

// Budget is what a query's memory is charged to. Bytes must be released whether or not Charge fails.
type Budget interface {
	Charge(ctx context.Context, bytes int64) error
	Release(bytes int64)
}

// meteredSource keeps a budget charged with the size of the sums that its rows are added to.
type meteredSource struct {
	source  Source
	budget  Budget
	size    func() int
	charged int64
}

func (m *meteredSource) Scan(ctx context.Context, p trafficlog.Period, wanted func(traffic.Key) bool, visit func(traffic.Key, *traffic.Figures)) (bool, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	refused := false
	hasOlder, err := m.source.Scan(ctx, p, wanted, func(key traffic.Key, f *traffic.Figures) {
		if refused {
			return // the rest of a fetch
		}
		visit(key, f)
		if err := m.chargeGrowth(ctx); err != nil {
			refused = true
			stop()
		}
	})
	if refused {
		return false, ErrMemory
	}
	return hasOlder, err
}

func (m *meteredSource) chargeGrowth(ctx context.Context) error {
	growth := int64(fetchBytes+m.size()) - m.charged
	if growth <= 0 {
		return nil
	}
	m.charged += growth
	return m.budget.Charge(ctx, growth)
}

func (m *meteredSource) release() { m.budget.Release(m.charged) }
