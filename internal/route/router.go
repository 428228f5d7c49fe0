// Package route turns input records into shard-log records: it scans spans in
// place, notes which policy conditions they match, redacts them, and groups
// them by trace. A [Pacer] gives the records their log time. There is no I/O.
package route

import (
	"errors"
	"fmt"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/route/redact"
	"github.com/spanloom/spanloom/internal/route/spanmetrics"
	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/tailsample"
)

// Options is what a router needs from outside.
type Options struct {
	Shards   int
	Policies *tailsample.Policies
	Rules    *redact.Rules
	Metrics  *spanmetrics.Metrics

	// MaxSpanBytes bounds a redacted span; a larger one loses its last events and attributes.
	MaxSpanBytes int
	// Emit takes each finished record, which is valid only during the call.
	Emit func(shard int32, record []byte)
	// Inspect, if set, sees each span before it is redacted.
	Inspect func(service string, s *otlp.Span)
}

// Router belongs to one goroutine. It allocates nothing for an ordinary span.
type Router struct {
	opts       Options
	matcher    *tailsample.Matcher
	signer     *tailsample.Signer // or nil
	redactor   *redact.Redactor
	metrics    *spanmetrics.Batch
	writer     *shardlog.Writer
	sources    sources
	pending    pending
	logLimiter logLimiter
	counter    Counter // or nil

	view     otlp.Span
	keyLists otlp.KeyLists
	name     []byte
	call     convention.ModelCall
	names    map[string]string     // of root spans, so that each is allocated once
	scanned  int                   // spans since the last commit
	logs     spanmetrics.LogCounts // likewise
}

// New returns a router.
func New(opts Options) *Router {
	return &Router{
		opts:     opts,
		matcher:  opts.Policies.NewMatcher(),
		signer:   opts.Policies.NewSigner(),
		redactor: opts.Rules.NewRedactor(),
		metrics:  opts.Metrics.NewBatch(),
		writer:   shardlog.NewWriter(opts.Shards, opts.Policies.Conditions(), opts.Emit),
		pending:  pending{byTrace: map[span.TraceID]int{}},
		names:    map[string]string{},
	}
}

// Request routes the spans or log records of an OTLP request that arrived at the
// given log time. Each part that cannot be read goes to report, and costs only itself.
func (r *Router) Request(request []byte, time int64, report func(error)) {
	n := 0
	err := otlp.EachGroup(request, func(g otlp.Group) {
		src, err := r.source(g.Resource, g.Scope)
		if err != nil {
			report(fmt.Errorf("resource of span %d: %w", n+1, err))
		}
		r.matcher.Enter(g)
		for msg := range g.Spans {
			n++
			if src == nil {
				continue
			}
			switch err := r.view.Scan(msg); {
			case err == nil && r.view.Log:
				r.log(src, time)
			case err == nil:
				r.span(src, time)
			case errors.Is(err, otlp.ErrUntraced):
				r.logs.Untraced++
			default:
				report(fmt.Errorf("span %d: %w", n, err))
			}
		}
	})
	if err != nil {
		report(err)
	}
}

func (r *Router) span(src *source, time int64) {
	s := &r.view
	s.Keys = r.keyLists.Find(s.Attrs)
	r.scanned++
	r.name = r.redactor.Name(r.name[:0], s)
	r.call = r.metrics.Span(src.service, r.name, s)
	if r.counter != nil {
		r.counter.Span(&src.origin, r.name, s, &r.call, time)
	}
	if r.opts.Inspect != nil {
		r.opts.Inspect(src.service, s)
	}
	marks := src.marks | r.matcher.Span(s)

	f := r.pending.fragment(s.Trace, time)
	if s.Parent.IsZero() && f.summary.Entry == (span.Entrypoint{}) {
		f.summary.Entry = span.Entrypoint{Service: src.service, Name: r.entryName()}
	}
	r.noteHops(time)
	r.add(f, src, marks)
}

// add puts the span in hand in f, redacted.
func (r *Router) add(f *fragment, src *source, marks span.Marks) {
	start := len(r.pending.bytes)
	r.pending.bytes = r.appendRedacted(r.pending.bytes)
	var signature span.Signature
	if r.signer != nil {
		signature = r.signer.Sign(src.service, r.name, &r.view, r.pending.bytes[start:])
	}
	r.pending.add(f, &r.view, src.Source, marks, signature, start)
	if r.pending.full() {
		r.pending.write(r.writer)
	}
}

const maxNames = 1024

func (r *Router) entryName() string {
	name := r.name[:min(len(r.name), shardlog.MaxEntryBytes)]
	known, ok := r.names[string(name)]
	if !ok {
		if len(r.names) >= maxNames {
			clear(r.names)
		}
		known = string(name)
		r.names[known] = known
	}
	return known
}

// Finish emits all that has been routed, and then tells every shard how far the inputs
// have come. Now is the wall clock, and slowest the clock of the slowest shard.
func (r *Router) Finish(inputs []shardlog.Input, now, slowest int64) {
	r.pending.write(r.writer)
	r.writer.Broadcast(&shardlog.Item{Kind: shardlog.Tick, Wall: shardlog.WallTime(now), Time: shardlog.LogTime(slowest), Inputs: inputs})
	r.writer.Flush()
}

// Flush emits all that has been routed, without the tick of [Router.Finish].
func (r *Router) Flush() {
	r.pending.write(r.writer)
	r.writer.Flush()
	if r.counter != nil {
		r.counter.Flush()
	}
}

// Commit counts what has been routed, once its transaction has committed, and
// returns the number of spans. After an abort, throw the router away.
func (r *Router) Commit() (spans int) {
	r.metrics.Commit()
	r.redactor.Flush()
	r.opts.Metrics.CountLogs(r.logs)
	spans, r.scanned, r.logs = r.scanned, 0, spanmetrics.LogCounts{}
	return spans
}
