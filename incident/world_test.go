package incident_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spanloom/spanloom/assemble"
	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

const ms = time.Millisecond

var epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

var settings = incident.Settings{Patience: time.Minute}

type queuedFlow struct {
	flow    *span.Flow
	name    string
	service string
	arrived time.Time
}

// call is a span of a request, with the calls that it makes one after another.
type call struct {
	service, name string
	own           time.Duration // the median
	spread        float64       // the deviation of its logarithm; 0 is 0.2
	network       time.Duration // on the way to it from another service; 0 is 1 ms
	delay         time.Duration // a steady one on the way there
	queue         time.Duration // if set, it takes a message after waiting so long
	fails         string        // an error type
	address       string        // at which its caller calls it
	down          bool          // it does not answer, so its caller fails
	handled       bool          // its caller goes on if it fails
	pod, version  string
	environment   string   // of the whole request, if this is its root
	logs          []string // the line of each record, with a ! before one that is an error
	events        []span.Event
	attrs         span.Attrs
	calls         []*call
}

func attr(key, value string) span.Attr {
	return span.Attr{Key: key, Value: span.Value{Type: span.String, Str: value}}
}

func number(key string, value int) span.Attr {
	return span.Attr{Key: key, Value: span.Value{Type: span.Int, Int: int64(value)}}
}

// find returns the first call with a name.
func (c *call) find(name string) *call {
	if c.name == name {
		return c
	}
	for _, child := range c.calls {
		if found := child.find(name); found != nil {
			return found
		}
	}
	return nil
}

// ask is a request to a small retrieval service.
func ask() *call {
	return &call{service: "gateway", name: "POST /ask", own: 5 * ms, calls: []*call{
		{service: "retriever", name: "GET /search", own: 8 * ms, calls: []*call{
			{service: "retriever", name: "SELECT", own: 20 * ms, attrs: span.Attrs{attr("db.system", "postgresql")}},
			{service: "ranker", name: "rank", own: 30 * ms},
		}},
		{service: "llm", name: "chat", own: 300 * ms, spread: 0.5},
		{service: "auditor", name: "audit", own: 3 * ms, queue: 10 * ms},
	}}
}

// world is shards, and a detector that takes their tallies.
type world struct {
	tb     testing.TB
	rng    *rand.Rand
	now    time.Time
	shards []*incident.Collector
	stage  *incident.Stage
	// amend is shown each sampled flow before it is tallied.
	amend func(*graph.Graph)
	// beforeStep may replace the stage or reorder the tallies.
	beforeStep func(tallies [][]byte)

	// queued are the flows that have yet to be read.
	queued []queuedFlow

	limits    []incident.Limit
	revisions []*evidence.Incident
	examples  []string
	ignored   []evidence.Suspect
	waiting   int
	requests  int
	sampled   int // spans
}

func newWorld(tb testing.TB, shards int, seed uint64) *world {
	w := &world{tb: tb, rng: rand.New(rand.NewPCG(seed, 1)), now: epoch, stage: incident.NewStage(settings)}
	for range shards {
		w.shards = append(w.shards, incident.NewCollector(shards))
	}
	return w
}

// run sends requests at random moments, at a mean rate a second.
func (w *world) run(length time.Duration, rate float64, request func() *call) {
	for end := w.now.Add(length); w.now.Before(end); w.step() {
		next := w.now.Add(incident.Interval)
		for rate > 0 {
			if w.now = w.now.Add(time.Duration(w.rng.ExpFloat64() / rate * float64(time.Second))); !w.now.Before(next) {
				break
			}
			w.send(request())
		}
		w.now = next
	}
}

// send makes a request that begins now, and is read once it has ended. If its message waits for longer than the patience, that is without its consumer.
func (w *world) send(root *call) {
	w.requests++
	id := w.newTrace()
	spans := w.spans(id, root)
	answered := time.Unix(0, spans[len(spans)-1].End)
	ended := time.Unix(0, slices.MaxFunc(spans, func(a, b span.Span) int { return cmp.Compare(a.End, b.End) }).End)
	q := queuedFlow{&span.Flow{Origin: id, Spans: spans, Due: ended}, root.name, root.service, ended}
	if ended.Sub(answered) > settings.Patience {
		q.flow.Spans = slices.DeleteFunc(spans, func(s span.Span) bool { return s.Start > answered.UnixNano() })
		q.flow.Due, q.arrived = answered.Add(settings.Patience), answered
	}
	w.queued = append(w.queued, q)
}

func (w *world) read(q queuedFlow) {
	shard := w.shards[w.rng.IntN(len(w.shards))]
	if !shard.Wants(q.flow.Origin, q.service, q.name, len(q.flow.Spans), q.flow.Due) {
		return
	}
	g := described(q.flow)
	defer g.Release()
	if w.amend != nil {
		w.amend(g)
	}
	w.sampled += len(q.flow.Spans)
	shard.Add(g, q.arrived)
}

func described(f *span.Flow) *graph.Graph {
	g := graph.Build(f)
	assemble.Describe(g)
	return g
}

func (w *world) step() {
	var waiting []queuedFlow
	slices.SortStableFunc(w.queued, func(a, b queuedFlow) int { return a.flow.Due.Compare(b.flow.Due) })
	for _, q := range w.queued {
		if q.flow.Due.After(w.now) {
			waiting = append(waiting, q)
		} else {
			w.read(q)
		}
	}
	w.queued = waiting
	var tallies [][]byte
	for _, shard := range w.shards {
		if tally := shard.Flush(); tally != nil {
			tallies = append(tallies, tally)
		}
	}
	if w.beforeStep != nil {
		w.beforeStep(tallies)
	}
	out, err := advance(w.stage, w.now, tallies...)
	if err != nil {
		w.tb.Fatal(err)
	}
	w.revisions = append(w.revisions, out.Revisions...)
	w.examples = append(w.examples, out.Examples...)
	w.limits = append(w.limits, out.Limits...)
	w.ignored = append(w.ignored, out.Ignored...)
	w.waiting = out.Waiting
}

// advance gives a stage some tallies that were due at a time, and takes it there.
func advance(stage *incident.Stage, now time.Time, tallies ...[]byte) (incident.Outcome, error) {
	for _, tally := range tallies {
		if err := stage.Add(stage.Next, incident.TallyKey(now.UnixMilli()), tally); err != nil {
			return incident.Outcome{}, err
		}
	}
	return stage.Advance(now.UnixMilli())
}

func (w *world) newTrace() (id span.TraceID) {
	binary.BigEndian.PutUint64(id[:], w.rng.Uint64())
	return id
}

func (w *world) flow(root *call) *graph.Graph {
	id := w.newTrace()
	return described(&span.Flow{Origin: id, Spans: w.spans(id, root)})
}

func (w *world) spans(trace span.TraceID, root *call) []span.Span {
	r := recorder{world: w, trace: trace, environment: root.environment}
	r.record(root, span.ID{}, span.Server, w.now.UnixNano())
	return r.spans
}

type recorder struct {
	*world
	trace       span.TraceID
	environment string
	spans       []span.Span
}

func (r *recorder) vary(median time.Duration, spread float64) int64 {
	if spread == 0 {
		spread = 0.2
	}
	return int64(float64(median) * math.Exp(spread*r.rng.NormFloat64()))
}

func (r *recorder) begin(c *call, name string, parent span.ID, kind span.Kind, start int64) span.Span {
	s := span.Span{Trace: r.trace, Parent: parent, Name: name, Kind: kind, Start: start, Digest: r.rng.Uint64()}
	binary.BigEndian.PutUint64(s.ID[:], s.Digest)
	s.Source = &span.Source{Service: c.service, Resource: span.Attrs{
		attr("service.version", "1"+c.version), attr("k8s.pod.name", c.service+c.pod), attr("deployment.environment.name", r.environment),
	}}
	return s
}

func (r *recorder) end(s span.Span, end int64, failed bool) (int64, bool) {
	if s.End = end; failed {
		s.Status = span.StatusError
	}
	r.spans = append(r.spans, s)
	return end, failed
}

// record returns when the call ended, and whether it failed. A failure ends its callers too.
func (r *recorder) record(c *call, parent span.ID, kind span.Kind, start int64) (now int64, failed bool) {
	s := r.begin(c, c.name, parent, kind, start)
	s.Attrs, now = c.attrs, start+r.vary(c.own, c.spread)
	s.Events = slices.Clone(c.events)
	for _, line := range c.logs {
		line, isError := strings.CutPrefix(line, "!")
		n, _ := strconv.Atoi(line)
		severity := map[bool]string{false: "INFO", true: "ERROR"}[isError]
		s.Events = append(s.Events, span.Event{Time: start, Logger: c.service, Attrs: span.Attrs{attr(span.SeverityKey, severity), number("code.line.number", n)}})
	}
	failed = c.fails != ""
	if failed {
		s.Attrs = append(slices.Clone(s.Attrs), attr("error.type", c.fails))
	}
	for i := 0; i < len(c.calls) && !failed; i++ {
		switch child := c.calls[i]; {
		case child.queue > 0:
			send := r.begin(c, "send", s.ID, span.Producer, now)
			now, _ = r.end(send, now+int64(ms), false)
			r.record(child, send.ID, span.Consumer, now+r.vary(child.queue, 0))
		case child.service != c.service:
			client, oneWay := r.begin(c, "call", s.ID, span.Client, now), r.vary(max(child.network, ms), 0)/2
			oneWay, back := oneWay+int64(child.delay), oneWay
			if child.address != "" {
				client.Attrs = span.Attrs{attr("server.address", child.address)}
			}
			if child.down {
				client.Attrs, failed = append(client.Attrs, attr("error.type", "ConnectionRefused")), true
			} else {
				now, failed = r.record(child, client.ID, span.Server, now+oneWay)
			}
			now, _ = r.end(client, now+back, failed)
		default:
			now, failed = r.record(child, s.ID, span.Client, now)
		}
		failed = failed && !c.calls[i].handled
	}
	return r.end(s, now+int64(10*time.Microsecond), failed)
}

// incidents returns the last revision of each.
func (w *world) incidents() (last []*evidence.Incident) {
	for _, r := range w.revisions {
		i := slices.IndexFunc(last, func(in *evidence.Incident) bool { return in.ID == r.ID })
		if i < 0 {
			i, last = len(last), append(last, &evidence.Incident{})
		}
		if r.Revision != last[i].Revision+1 || r.Transition != (r.State != last[i].State) || r.Revision == 1 && r.State != evidence.IncidentOpen || last[i].State == evidence.IncidentClosed {
			w.tb.Errorf("revision %d (%s, transition %t) follows %d (%s)", r.Revision, r.State, r.Transition, last[i].Revision, last[i].State)
		}
		last[i] = r
	}
	return last
}

// expect checks the state and the first suspect of each incident, in any order, and returns the first.
func (w *world) expect(want ...string) *evidence.Incident {
	w.tb.Helper()
	incidents := w.incidents()
	var got, summaries []string
	for _, in := range incidents {
		s := in.Suspects[0]
		got, summaries = append(got, fmt.Sprintf("%s %s %s %s %s", in.State, s.Kind, s.Measure, s.Service, s.Operation)), append(summaries, in.Summary)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		w.tb.Fatalf("got %q, want %q\n%q", got, want, summaries)
	}
	if len(incidents) == 0 {
		return nil
	}
	return incidents[0]
}

// with returns requests that have been changed.
func with(change func(*call)) func() *call {
	return func() *call {
		root := ask()
		change(root)
		return root
	}
}

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func same[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func within[T int | int64 | float64 | time.Duration](tb testing.TB, what string, got, least, most T) {
	tb.Helper()
	if got < least || got > most {
		tb.Errorf("%s: got %v, want from %v to %v", what, got, least, most)
	}
}

func says(tb testing.TB, in *evidence.Incident, phrases ...string) {
	tb.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(in.Summary, phrase) {
			tb.Errorf("%q lacks %q", in.Summary, phrase)
		}
	}
}
