package route

import (
	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/window"
)

// pendingBytes is the most that is gathered before it is split by trace. The more it is, the
// fewer fragments a trace has. A caller with less memory calls [Router.Flush] sooner.
const pendingBytes = 4 << 20

// pending gathers redacted spans by trace. Its storage is reused.
type pending struct {
	bytes     []byte
	spans     []pendingSpan
	fragments []fragment
	byTrace   map[span.TraceID]int // the fragment that takes a trace's next span
	hops      []hop
	load      Load // of all since it was last taken

	item shardlog.Item
	out  []shardlog.Span
}

type pendingSpan struct {
	source     *shardlog.Source
	marks      span.Marks
	start, end int
	next       int // in the same fragment, or 0
}

// fragment is spans of one trace, as a list through pendingSpan.next.
type fragment struct {
	trace       span.TraceID
	time        int64
	summary     span.Summary
	first, last int
	count       int // with log records
	size        int // in a record, at most
}

// fragment returns the one that takes the trace's next span.
func (p *pending) fragment(trace span.TraceID, time int64) *fragment {
	i := len(p.fragments) - 1
	known := i >= 0 && p.fragments[i].trace == trace
	if !known {
		i, known = p.byTrace[trace]
	}
	if !known || p.fragments[i].size >= shardlog.ItemBytes {
		i = len(p.fragments)
		p.byTrace[trace] = i
		p.fragments = append(p.fragments, fragment{trace: trace})
		p.load.Memory += int64(window.Weigh(1, 0)) // at most, since the trace may be open already
	}
	f := &p.fragments[i]
	f.time = max(f.time, time)
	return f
}

// add puts in f the span whose redacted form runs from start to the end of p.bytes.
func (p *pending) add(f *fragment, s *otlp.Span, source *shardlog.Source, marks span.Marks, signature span.Signature, start int) {
	i, size := len(p.spans), len(p.bytes)-start
	p.spans = append(p.spans, pendingSpan{source: source, marks: marks, start: start, end: len(p.bytes)})

	if f.count == 0 {
		f.first = i
	} else {
		p.spans[f.last].next = i
	}
	if f.count == 0 || p.spans[f.last].source != source {
		f.size += source.Size()
	}
	f.last, f.count, f.size = i, f.count+1, f.size+size
	p.load.Disk += int64(size)
	shardlog.Summarize(&f.summary, s, size, marks, signature)
}

func (p *pending) full() bool { return len(p.bytes) >= pendingBytes }

// write hands everything to w, and starts afresh. Links go first, so that no shard sees a span without its links.
func (p *pending) write(w *shardlog.Writer) {
	it := &p.item
	p.load.Memory += int64(window.Weigh(0, len(p.hops)))
	for _, h := range p.hops {
		it.Time, it.Hop = shardlog.LogTime(h.time), h.ends
		it.Kind, it.To.Trace, it.From.Trace = h.kind, h.holder, h.target
		w.Add(it, nil)
		it.Kind, it.To.Trace, it.From.Trace = shardlog.Notice, h.target, h.holder
		w.Add(it, nil)
	}
	for i := range p.fragments {
		f := &p.fragments[i]
		p.out = p.out[:0]
		for at := f.first; len(p.out) < f.count; at = p.spans[at].next {
			s := &p.spans[at]
			p.out = append(p.out, shardlog.Span{Source: s.source, Marks: s.marks, Bytes: p.bytes[s.start:s.end]})
		}
		it.Kind, it.To.Trace, it.Time, it.Summary = shardlog.Fragment, f.trace, shardlog.LogTime(f.time), f.summary
		w.Add(it, p.out)
	}
	p.bytes, p.spans, p.fragments, p.hops = p.bytes[:0], p.spans[:0], p.fragments[:0], p.hops[:0]
	clear(p.byTrace)
}
