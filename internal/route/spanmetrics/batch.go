package spanmetrics

import (
	"time"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/route/redact"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// The Collector's spellings.
var (
	kindLabels = [...]string{
		span.Unspecified: "SPAN_KIND_UNSPECIFIED", span.Internal: "SPAN_KIND_INTERNAL", span.Server: "SPAN_KIND_SERVER",
		span.Client: "SPAN_KIND_CLIENT", span.Producer: "SPAN_KIND_PRODUCER", span.Consumer: "SPAN_KIND_CONSUMER",
	}
	statusLabels = [...]string{
		span.StatusUnset: "STATUS_CODE_UNSET", span.StatusOK: "STATUS_CODE_OK", span.StatusError: "STATUS_CODE_ERROR",
	}
)

// Batch collects what one transaction would add. It belongs to one goroutine,
// and allocates only for a series that it has not seen.
type Batch struct {
	metrics    *Metrics
	byKey      map[string]*pending
	bySeries   map[*series]*pending
	changed    []*pending
	key        key
	operations *recentOperations // nil until it is needed, since there may be hundreds of shards
	calls      *recentCalls      // nil until it counts a span, as only a router does
	heldBack   int
}

// pending is what a batch will add to one series.
type pending struct {
	series *series
	histogram
	exemplars *[buckets]exemplar
	listed    bool // in Batch.changed
}

// NewBatch returns an empty batch. It can be used again after each Commit or Discard.
func (m *Metrics) NewBatch() *Batch {
	return &Batch{metrics: m, byKey: map[string]*pending{}, bySeries: map[*series]*pending{}, key: make(key, 0, maxKeyBytes)}
}

// Span counts one span, and returns its account of a model call, in which a call that another span has given is none.
// The service and the name must be scrubbed; s need not be.
func (b *Batch) Span(service string, name []byte, s *otlp.Span) convention.ModelCall {
	durations(b, service, name, s.Kind, s.Status).observe(seconds(s.End - s.Start))

	call := convention.ReadModelCall(s)
	if call.FirstToken < 0 && call.Input < 0 && call.Output < 0 {
		return call
	}
	k := withModel(with(with(newKey(b.key, firstToken), service), name), call.Model)
	if call.FirstToken >= 0 {
		b.pending(k).observe(call.FirstToken)
	}
	if b.calls == nil {
		b.calls = new(recentCalls)
	}
	if call.Input < 0 && call.Output < 0 {
		return call
	}
	if b.calls.repeats(service, s, &call) {
		call.IsCall = false
		return call
	}
	k[0] = byte(tokens)
	if call.Input >= 0 {
		b.pending(with(k, "input")).observe(call.Input)
	}
	if call.Output >= 0 {
		b.pending(with(k, "output")).observe(call.Output)
	}
	return call
}

func withModel(k key, model []byte) key {
	model = redact.WithoutHomeOwner(model)
	if len(model) > 0 && !redact.IsIdentifier(model) {
		return with(k, other)
	}
	return with(k, model)
}

// Flow counts one flow. Call it once for each, kept or not.
func (b *Batch) Flow(sum *span.Summary) {
	b.pending(b.flowKey(sum.Entry, sum.Failed)).observe(seconds(sum.End - sum.Start))
	for wait := range sum.QueueWaits {
		b.pending(b.entryKey(queueWait, sum.Entry)).observe(seconds(wait))
	}
}

func (b *Batch) entryKey(f family, entry span.Entrypoint) key {
	return with(with(newKey(b.key, f), entry.Service), entry.Name)
}

func (b *Batch) flowKey(entry span.Entrypoint, failed bool) key {
	status := span.StatusUnset
	if failed {
		status = span.StatusError
	}
	return with(b.entryKey(flowDuration, entry), statusLabels[status])
}

func seconds(nanos int64) float64 { return float64(max(nanos, 0)) / float64(time.Second) }

func (b *Batch) pending(k key) *pending {
	p := b.byKey[string(k)]
	if p == nil {
		p = b.resolve(k)
	}
	return b.list(p)
}

// list notes that p is about to change.
func (b *Batch) list(p *pending) *pending {
	if !p.listed {
		p.listed, b.changed = true, append(b.changed, p)
	}
	return p
}

func (b *Batch) resolve(k key) *pending {
	k = k.valid()
	s, own := b.metrics.resolve(k)
	p := b.bySeries[s]
	if p == nil {
		p = &pending{series: s}
		b.bySeries[s] = p
	}
	// Keys that overflowed are not remembered: there is no end to them.
	if own {
		b.byKey[string(k)] = p
	}
	return p
}

func (h *histogram) observe(value float64) {
	h.counts[bucketOf(value)]++
	h.total++
	h.sum += value
}

// Commit adds the batch to the metrics and empties it.
func (b *Batch) Commit() {
	now := time.Now()
	b.metrics.mu.Lock()
	for _, p := range b.changed {
		p.series.add(p, now)
	}
	b.metrics.mu.Unlock()
	b.metrics.heldBack.Add(float64(b.heldBack))
	b.Discard()
}

func (s *series) add(p *pending, now time.Time) {
	for i, n := range &p.counts {
		s.counts[i] += n
	}
	s.total += p.total
	s.sum += p.sum
	if p.exemplars == nil {
		return
	}
	if s.exemplars == nil {
		s.exemplars = new([buckets]exemplar)
	}
	for i, e := range p.exemplars {
		if e.packet != "" {
			e.at = now
			s.exemplars[i] = e
		}
	}
}

// HeldBack counts a flow that only a quota kept from being published.
func (b *Batch) HeldBack() { b.heldBack++ }

// Discard empties the batch.
func (b *Batch) Discard() {
	for _, p := range b.changed {
		if p.exemplars != nil {
			clear(p.exemplars[:])
		}
		*p = pending{series: p.series, exemplars: p.exemplars}
	}
	b.changed, b.heldBack = b.changed[:0], 0
}
