// Package traffic makes seeded span traffic whose right outcome is known, and
// checks packets against it. The end-to-end tests and the benchmark share it.
//
// A request is a trace of 12 spans, of about 460 bytes each, over 6 services.
// Some go on behind a queue, in a second trace that links to the first. The
// package shares no logic with the processor, so it can judge it.
package traffic

import (
	"container/heap"
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// Options shapes the traffic. Start from [Defaults].
type Options struct {
	Seed   uint64        // also decides the ids: use another for each generator that feeds one deployment
	Spans  int           // at least this many, in whole requests
	Length time.Duration // and requests start for at least this long
	Start  time.Time     // of the first request
	Rate   float64       // requests a second, in the time of spans and records

	ErrorShare float64       // of requests; half of the linked ones fail only in their consumer
	SlowShare  float64       // of requests, which take a little over Slow
	LinkShare  float64       // of requests, which go on in a linked trace
	Slow       time.Duration // the threshold of the latency policy under test
	QueueWait  time.Duration // the longest wait before a linked trace starts

	// Linked makes every request several short traces: a chain, a cycle, a fan-out, or one of a batch. None is slow.
	Linked bool

	Release Release  // a bad one; the zero value is none
	Outages []Period // in which every request fails

	RootName    string // in place of one that is a path, and is renamed after its route
	HostedModel bool   // the model is someone else's: its caller describes it, and no span runs on a GPU

	RecordSpans int  // spans of mixed traces in a record, unless a second passes first
	ByService   bool // each service exports by itself, as SDKs do, so a trace lies in six records
	Keyed       bool // a record holds one trace's share of such a batch, and has its id as key
	PromptBytes int  // size of a prompt on one span of each trace; lower RecordSpans to stay under 1 MB
}

// Release is a stretch of the traffic in which [ReleasedService] runs [ReleasedVersion], and takes longer.
type Release struct {
	From, To time.Duration // after the start
	Delay    time.Duration
}

// Period is a stretch of the traffic, in time after its start.
type Period struct{ From, To time.Duration }

// Defaults returns the usual mix for the default policies, with all its records in the recent past.
func Defaults(seed uint64, spans int) Options {
	const rate = 500
	length := time.Duration(spans/spansPerTrace) * time.Second / rate
	return Options{
		Seed: seed, Spans: spans, Start: time.Now().Add(-length - 10*time.Second), Rate: rate,
		ErrorShare: 0.01, SlowShare: 0.01, LinkShare: 0.2, Slow: 5 * time.Second, QueueWait: 200 * time.Millisecond,
		RecordSpans: 256,
	}
}

// Record is an OTLP protobuf record.
type Record struct {
	Key, Value []byte
	Time       time.Time // when it was exported
	Spans      int
}

// Flow is a request that the policies must keep. Ids are in hex.
type Flow struct {
	Origin       string
	Traces       []string
	Spans        []string // each is TRACE/SPAN
	Failed, Slow bool
	ConsumerOnly bool // it failed, but not in the origin
}

// Generator makes one run of traffic. Its memory holds the requests in progress and the wanted flows.
type Generator struct {
	Options
	rand    *rand.Rand
	pending byEnd
	batched [][]exported // requests that wait for their batch
	made    int
	wanted  []Flow
	dropped []Flow
	late    time.Duration
}

// New returns a generator. The same options give the same bytes.
func New(o Options) *Generator {
	return &Generator{Options: o, rand: rand.New(rand.NewPCG(o.Seed, 0))}
}

// Wanted returns the failed and slow flows among the requests made so far.
func (g *Generator) Wanted() []Flow { return g.wanted }

// Dropped returns the first few flows that neither failed nor were slow.
func (g *Generator) Dropped() []Flow { return g.dropped }

// Made returns the number of spans made so far.
func (g *Generator) Made() int { return g.made }

// spans yields spans in the order of their ends.
func (g *Generator) spans(yield func(exported) bool) {
	request := g.request
	if g.Linked {
		request = g.linkedRequest
	}
	for n := 0; ; {
		next := g.Start.Add(time.Duration(float64(n) / g.Rate * float64(time.Second)))
		more := g.made < g.Spans || next.Sub(g.Start) < g.Length
		switch {
		case more && (len(g.pending) == 0 || next.Before(g.pending[0].end())):
			request(next)
			n++
		case len(g.pending) == 0:
			return
		default:
			first := heap.Pop(&g.pending).(exported)
			if !yield(first) {
				return
			}
		}
	}
}

// Lateness returns the longest that [Generator.Send] was behind a record's time.
func (g *Generator) Lateness() time.Duration { return g.late }

// Send writes the traffic to topic, each record under its own time, and waits for the broker.
// A record whose time lies ahead is held until then: with Start at now, the traffic is live.
func (g *Generator) Send(ctx context.Context, client *kgo.Client, topic string) error {
	var once sync.Once
	var first error
	for r := range g.Records() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(r.Time)):
		}
		g.late = max(g.late, time.Since(r.Time))
		client.Produce(ctx, &kgo.Record{Topic: topic, Key: r.Key, Value: r.Value, Timestamp: r.Time}, func(_ *kgo.Record, err error) {
			if err != nil {
				once.Do(func() { first = err })
			}
		})
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return first
}

// exported is a span and the service that recorded it.
type exported struct {
	*tracepb.Span
	service  int
	released bool
}

func (s exported) end() time.Time { return time.Unix(0, int64(s.EndTimeUnixNano)) }

// byEnd is a heap.
type byEnd []exported

func (h byEnd) Len() int           { return len(h) }
func (h byEnd) Less(i, j int) bool { return h[i].EndTimeUnixNano < h[j].EndTimeUnixNano }
func (h byEnd) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byEnd) Push(s any)        { *h = append(*h, s.(exported)) }

func (h *byEnd) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
