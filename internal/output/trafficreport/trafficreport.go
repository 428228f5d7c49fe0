// Package trafficreport answers what each service and model did in a period, from all traffic.
//
// It holds nothing between queries. Each is read from the topic and summed up as it comes,
// so its memory depends on the number of names, and not on the length of the period.
package trafficreport

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

// Timeout bounds a query, with its wait for those before it.
const Timeout = 20 * time.Second

// ErrTimeout reports that [Timeout] has passed.
var ErrTimeout = fmt.Errorf("the traffic figures were not read in %s; choose a shorter period", Timeout)

// Source is [trafficlog.Log].
type Source interface {
	Scan(ctx context.Context, p trafficlog.Period, wanted func(traffic.Key) bool, visit func(traffic.Key, *traffic.Figures)) (hasOlder bool, err error)
}

// Reporter answers one query at a time. It is safe for concurrent use.
type Reporter struct {
	source Source
	budget Budget
	turn   *semaphore.Weighted
}

// New returns a reporter of a source. With a nil budget, only the limits on names bound a query's memory.
func New(source Source, budget Budget) *Reporter {
	return &Reporter{source: source, budget: budget, turn: semaphore.NewWeighted(1)}
}

// run calls work once no other query is running. As work scans its source, the size of its sums is charged to the budget.
func (r *Reporter) run(ctx context.Context, size func() int, work func(context.Context, Source) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, Timeout, ErrTimeout)
	defer cancel()
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer r.turn.Release(1)
	source := r.source
	if r.budget != nil {
		metered := &meteredSource{source: r.source, budget: r.budget, size: size}
		defer metered.release()
		source = metered
	}
	if err := work(ctx, source); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
