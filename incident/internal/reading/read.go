package reading

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/interpret"
)

// The limits of one reading. What lies beyond them is not read.
const (
	maxSteps      = 256
	maxSetMarks   = 32
	maxParts      = 16 // of a step
	maxVersions   = 64
	maxCalls      = 64
	maxUses       = 32
	maxAttributes = 24
	maxSites      = 256
	maxTextBytes  = 128

	// maxSpanAge is how far before its flow's last arrival a span is dated. Further back, a clock is more likely wrong.
	maxSpanAge = 30 * time.Minute
)

// reader is a flow while it is being read.
type reader struct {
	graph *graph.Graph
	flow  *Flow
	root  *graph.Node
	spans []spanState // as Graph.Nodes
	sums  []sums      // as flow.Steps, for those at SpanLevel

	numbers map[Operation]int // of the steps
	nodes   []int             // the memory of the steps' lists
	remotes []Remote          // as sums

	// orphans lack their parent, so the spans around them lack children.
	orphans []*graph.Node
	// failed says that the flow has a failure, which would explain any call that is left out.
	failed bool
}

// spanState is what the reader has worked out about a span.
type spanState struct {
	op      Operation
	step    int // or -1 if it has none
	own     int64
	inModel bool
	failed  bool // a failure began in it
}

// sums are what a step's values are made from.
type sums struct {
	main, any *graph.Node
	calls     []Mark
	spans     int
}

// Of reads a flow whose packet has its findings and GPU figures. Arrived is the log time of its last span.
// The result is nil if it has no spans.
func Of(g *graph.Graph, arrived time.Time) *Flow {
	if g.Entry() == nil {
		return nil
	}
	r := &reader{flow: new(Flow)}
	r.read(g, arrived)
	r.readUses()
	r.readAttributes()
	r.readQueues()
	return r.flow
}

// maxReusedSpans keeps the memory of a rare large flow from being held.
const maxReusedSpans = 256

var readers = sync.Pool{New: func() any { return &reader{flow: new(Flow), numbers: map[Operation]int{}} }}

// Borrow calls use with a reading that lacks uses, attributes and messages, and is valid only during the call.
// In an outage every flow is read so, and the memory is reused. The flow must have spans.
func Borrow(g *graph.Graph, arrived time.Time, use func(*Flow)) {
	r := readers.Get().(*reader)
	r.read(g, arrived)
	use(r.flow)
	if len(r.spans) <= maxReusedSpans {
		clear(r.sums) // so as not to hold on to the graph
		r.graph, r.root, r.orphans = nil, nil, nil
		readers.Put(r)
	}
}

func (r *reader) read(g *graph.Graph, arrived time.Time) {
	f := r.flow
	*f = Flow{ID: g.Packet.ID, At: max(arrived.UnixMilli(), 0), Weight: 1, Steps: f.Steps[:0], Calls: f.Calls[:0], Versions: f.Versions[:0]}
	r.graph, r.root, r.failed = g, g.Entry(), false
	r.groupSpans()
	r.findModelTime()
	r.readFailures()
	r.readSteps()
	r.readRoot()
	r.readMessages()
	r.readDevices()
	r.readRetrieval()
	r.readSites()
	r.readModels()
	r.readVersions()
}

// zeroed returns a list of n zero values, in the memory of old if there is room.
func zeroed[T any](old []T, n int) []T { return append(old[:0], make([]T, n)...) }

// Entry returns the operation of a root span, in no environment.
func Entry(service, name string) Operation {
	return Operation{Service: clip(service), Name: clip(interpret.Operation(name))}
}

func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes], "")
}

func micros(ns int64) int64 { return max(ns, 0) / int64(time.Microsecond) }

// logTime converts a span's time. Only differences within the flow are trusted.
func (r *reader) logTime(ns int64) int64 {
	age := min(time.Duration(r.graph.Last-ns), maxSpanAge)
	return max(r.flow.At-age.Milliseconds(), 0)
}

// stepOf returns the step of a span, or nil. It is valid until a step is added.
func (r *reader) stepOf(n *graph.Node) *Step {
	if n == nil || r.spans[n.Index].step < 0 {
		return nil
	}
	return &r.flow.Steps[r.spans[n.Index].step]
}

// remote returns the step's other side, which it gains if it has none.
func (s *Step) remote() *Remote {
	if s.Remote == nil {
		s.Remote = &Remote{}
	}
	return s.Remote
}

// groupSpans gives each operation a step, the root's first.
func (r *reader) groupSpans() {
	environment := r.environment()
	r.spans, r.sums = zeroed(r.spans, len(r.graph.Nodes)), r.sums[:0]
	if r.numbers == nil {
		r.numbers = make(map[Operation]int, min(len(r.spans), maxSteps))
	}
	steps := r.numbers
	clear(steps)
	place := func(n *graph.Node) {
		op := Entry(n.Service(), n.Name)
		op.Environment = environment
		if n != r.root {
			op.Peer, op.Traced = peerOf(n)
		}
		step, known := steps[op]
		switch {
		case known:
		case len(steps) == maxSteps:
			step, r.flow.Cut = -1, true
		default:
			step = len(steps)
			steps[op] = step
			r.sums = append(r.sums, sums{})
		}
		r.spans[n.Index] = spanState{op: op, step: step, own: n.Own}
		if step >= 0 {
			r.sums[step].spans++
		}
	}
	place(r.root)
	for _, n := range r.graph.Nodes {
		if n == r.root {
			continue
		}
		place(n)
		if n.Parent == nil && n.Above == nil && n.Trace == r.root.Trace {
			r.orphans = append(r.orphans, n)
		}
	}
	r.makeSteps()
	r.flow.Partial = len(r.orphans) > 0 || r.graph.Gaps.Has(evidence.GapLimit)
	for _, n := range r.graph.Nodes {
		r.excuseBystanders(n)
	}
}

// makeSteps makes the steps that groupSpans has numbered, each with its spans.
func (r *reader) makeSteps() {
	const modelSteps = 2 // which readModels may add
	steps := slices.Grow(r.flow.Steps, len(r.sums)+modelSteps)
	r.nodes, r.remotes = zeroed(r.nodes, len(r.spans)), zeroed(r.remotes, len(r.sums))
	free := r.nodes
	add := func(n *graph.Node) {
		state := &r.spans[n.Index]
		if state.step == len(steps) {
			count := r.sums[state.step].spans
			steps = append(steps, NewStep(state.op, 0))
			steps[state.step].Nodes, free = free[:0:count], free[count:]
		}
		if state.step >= 0 {
			steps[state.step].Nodes = append(steps[state.step].Nodes, n.Index)
		}
	}
	add(r.root)
	for _, n := range r.graph.Nodes {
		if n != r.root {
			add(n)
		}
	}
	r.flow.Steps = steps
}

// environment returns that of the root, or else of the first span that has one.
func (r *reader) environment() string {
	for _, n := range r.graph.Nodes[r.root.Index:] {
		if n.Process.Environment != "" {
			return clip(n.Process.Environment)
		}
	}
	return ""
}

// peerOf goes by the shape of the call, since many tracers record no span kinds.
func peerOf(n *graph.Node) (peer string, traced bool) {
	calls := n.Kind == span.Client || n.Kind <= span.Internal && len(n.Children) == 1
	if callee := calleeOf(n); calls && callee != nil {
		return clip(callee.Service()), true
	}
	return clip(n.Called), false
}

// calleeOf returns the last span of another service that n waited for, or nil.
func calleeOf(n *graph.Node) *graph.Node {
	for _, child := range slices.Backward(n.Children) {
		if child.Service() != n.Service() && !child.Async() {
			return child
		}
	}
	return nil
}

// excuseBystanders takes from each childless internal span below n the time in which n
// was waiting for a real call, or had ended. A wrapper that runs beside a call grows with it.
func (r *reader) excuseBystanders(n *graph.Node) {
	idle := func(c *graph.Node) bool { return c.Kind <= span.Internal && len(c.Children) == 0 }
	if !slices.ContainsFunc(n.Children, idle) {
		return
	}
	type stretch struct{ from, to, before int64 } // before is the length of those before it
	var busy []stretch
	for _, c := range n.Children { // by start
		last := len(busy) - 1
		switch {
		case idle(c) || c.Async():
		case last < 0:
			busy = append(busy, stretch{c.Start, c.End, 0})
		case c.Start <= busy[last].to:
			busy[last].to = max(busy[last].to, c.End)
		default:
			busy = append(busy, stretch{c.Start, c.End, busy[last].before + busy[last].to - busy[last].from})
		}
	}
	busyUntil := func(t int64) int64 {
		i, _ := slices.BinarySearchFunc(busy, t, func(s stretch, t int64) int { return cmp.Compare(s.from, t) })
		if i == 0 {
			return 0
		}
		return busy[i-1].before + min(t, busy[i-1].to) - busy[i-1].from
	}
	for _, c := range n.Children {
		if idle(c) && !c.Async() && c.Service() == n.Service() {
			end := max(min(c.End, n.End), c.Start)
			r.spans[c.Index].own = min(c.Own, end-c.Start-(busyUntil(end)-busyUntil(c.Start)))
		}
	}
}

// readRoot reads what is true of the flow as a whole.
func (r *reader) readRoot() {
	if r.isFragment() {
		return
	}
	root := &r.flow.Steps[0]
	root.Values[FlowFailure] = 0
	root.Values[Spans] = int64(len(r.spans))
	root.Values[LostTime] = micros(r.lostTime())
	if !r.root.Waits {
		root.Values[Latency] = micros(r.graph.Latency())
	}
	for _, n := range r.graph.Nodes {
		if n.Kind == span.Server || n.Kind == span.Consumer && n == r.root {
			r.flow.Front = clip(n.Service())
			return
		}
	}
}

// isFragment reports whether these are only some calls of a request whose root is still running, or was lost.
func (r *reader) isFragment() bool {
	return !r.root.Span.Parent.IsZero() && r.root.Above == nil && (len(r.orphans) > 0 || r.root.Kind == span.Client)
}
