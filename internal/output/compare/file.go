package compare

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/route/traffic"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// File counts the spans of a file as a router counts live traffic. A file has whole traces,
// so it also knows which request made each call. That takes about 100 bytes for each span.
type File struct {
	counter *traffic.Counter
	table   traffic.Table
	starts  []int64 // of requests and model calls
	timings map[rowKey][]timing

	spans  map[spanKey]*spanNote
	rows   map[rowKey]*rowKey // so that each is held once
	models map[modelKey]*usage
}

// A spanKey is a hash of a span's ids and its service. Zipkin gives both sides of a call one id.
type spanKey uint64

// A spanNote is what a span adds to the request that it is part of.
type spanNote struct {
	parent               spanKey
	entrypoint           *rowKey // set for a request
	calls, input, output int64
}

type modelKey struct {
	name string
	kind traffic.Kind
}

type usage struct{ calls, input, output moments }

var spanSeed = maphash.MakeSeed()

func keyOf(service string, trace span.TraceID, id span.ID) spanKey {
	type name struct {
		service string
		trace   span.TraceID
		id      span.ID
	}
	return spanKey(maphash.Comparable(spanSeed, name{service, trace, id}))
}

// NewFile returns one with no spans.
func NewFile() *File {
	f := &File{timings: map[rowKey][]timing{}, spans: map[spanKey]*spanNote{}, rows: map[rowKey]*rowKey{}, models: map[modelKey]*usage{}}
	f.counter = traffic.NewCounter(func(counted *traffic.Table) {
		// The two files differ in just these, and their rows must still meet.
		for key, figures := range counted.All() {
			key.Time, key.Environment, key.Version = 0, "", ""
			f.table.Row(key).Add(figures)
		}
	})
	return f
}

// Span implements route.Counter. A span that the file repeats counts once.
func (f *File) Span(origin *traffic.Origin, name []byte, s *otlp.Span, call *convention.ModelCall, logTime int64) {
	key := keyOf(origin.Service, s.Trace, s.ID)
	if f.spans[key] != nil {
		return
	}
	f.counter.Span(origin, name, s, call, logTime)
	note := &spanNote{parent: keyOf(origin.Service, s.Trace, s.Parent)}
	f.spans[key] = note
	if traffic.IsRequest(s) {
		note.entrypoint = f.intern(rowKey{KindEntrypoint, origin.Service, traffic.EntrypointName(name)})
		f.noteTiming(*note.entrypoint, s)
		f.noteTiming(rowKey{KindService, origin.Service, ""}, s)
	}
	if traffic.IsCall(s) {
		note.calls = 1
	}
	if call.IsCall && (call.Input >= 0 || call.Output >= 0) {
		note.input, note.output = traffic.Tokens(call)
		model := modelKey{traffic.ModelLabel(traffic.Key{Origin: *origin, Name: traffic.ModelName(call.Model)}), traffic.ModelKind(s)}
		usageIn(f.models, model).add(note)
		f.noteTiming(rowKey{KindModel, "", model.name}, s)
	}
	if note.entrypoint != nil || call.IsCall {
		f.starts = append(f.starts, s.Start)
	}
}

func (f *File) noteTiming(row rowKey, s *otlp.Span) {
	f.timings[row] = append(f.timings[row], timing{start: s.Start, duration: s.End - s.Start})
}

// Flush implements route.Counter.
func (f *File) Flush() { f.counter.Flush() }

// Spans returns how many have been counted.
func (f *File) Spans() int { return len(f.spans) }

// Length estimates for how long requests were arriving, or returns 0 if that cannot be told.
// It goes by the middle 90% of them, since a straggler or a wrong clock would stretch it, and lower every rate.
func (f *File) Length() time.Duration {
	slices.Sort(f.starts)
	n := len(f.starts)
	if n < 2 {
		return 0
	}
	first, last := n/20, n-1-n/20
	return time.Duration(float64(f.starts[last]-f.starts[first]) * float64(n) / float64(last-first))
}

func (f *File) intern(key rowKey) *rowKey {
	if f.rows[key] == nil {
		f.rows[key] = &key
	}
	return f.rows[key]
}

func usageIn[K comparable](usages map[K]*usage, key K) *usage {
	if usages[key] == nil {
		usages[key] = new(usage)
	}
	return usages[key]
}

func (u *usage) add(note *spanNote) {
	u.calls.add(float64(note.calls))
	u.input.add(float64(note.input))
	u.output.add(float64(note.output))
}

// Files compares two files. They must have been flushed, and cannot be used again.
func Files(before, after *File) Result { return compareSides(before.side(), after.side()) }

func (f *File) side() side {
	s := sideOf(&f.table)
	s.seconds = f.Length().Seconds()
	for key, row := range s.rows {
		row.designEffect = designEffect(f.timings[key])
	}
	for key, u := range f.usageByRequest() {
		if row := s.rows[key]; row != nil { // else it is counted under traffic.Other
			row.calls, row.input, row.output = u.calls, u.input, u.output
		}
	}
	for model, u := range f.models {
		// Of a model's two sides, take the one whose tokens its row has.
		row := s.rows[rowKey{KindModel, "", model.name}]
		if row != nil && u.input.sum+u.output.sum == float64(row.InputTokens+row.OutputTokens) {
			row.input, row.output = u.input, u.output
		}
	}
	return s
}

// usageByRequest adds each span to the request of its service that it lies under, and sums up the requests of each entrypoint and service.
func (f *File) usageByRequest() map[rowKey]*usage {
	for key, note := range f.spans {
		if note.entrypoint != nil || note.calls+note.input+note.output == 0 {
			continue
		}
		if request := f.requestOf(key); request != nil {
			request.calls += note.calls
			request.input += note.input
			request.output += note.output
		}
	}
	usages := map[rowKey]*usage{}
	for _, note := range f.spans {
		if note.entrypoint != nil {
			usageIn(usages, *note.entrypoint).add(note)
			usageIn(usages, rowKey{KindService, note.entrypoint.service, ""}).add(note)
		}
	}
	return usages
}

// requestOf returns the nearest request above a span, or nil. It points the spans on
// the way straight at that request, so that a deep trace is climbed only once.
func (f *File) requestOf(key spanKey) *spanNote {
	const nowhere = spanKey(0)
	var path []*spanNote
	note := f.spans[key]
	for note != nil && note.entrypoint == nil {
		path = append(path, note)
		key, note.parent = note.parent, nowhere // which also ends a cycle
		note = f.spans[key]
	}
	if note != nil {
		for _, passed := range path {
			passed.parent = key
		}
	}
	return note
}
