// Package graph connects the spans of a flow, repairs them and measures them.
// Every repair leaves a gap. The steps are listed, in order, in build.go.
package graph

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/interpret"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// Graph is the one model of a flow. Whatever judges, explains or writes a flow reads it.
type Graph struct {
	Flow *span.Flow
	// Packet gathers what is concluded about the flow. It lacks the spans, the edges and
	// the critical path, and the attributes of resources, which are written from the graph.
	Packet *evidence.Packet

	// Nodes are sorted by id until orderSpans. After it every node comes before
	// all that are below or downstream of it, so one pass in either direction
	// carries a value through the whole flow.
	Nodes []*Node
	// Listed are the nodes with the context above them, in the order of the packet. Context is indexed after the nodes.
	Listed []*Node
	Order  []*Trace // the origin first, and upstream before downstream
	Gaps   GapList

	First, Last int64 // the first start and the last end
	Path        []Step
	Tokens      Tokens
	Processes   []*Process // the packet's resources

	storage *storage
	byID    []*Node // sorted by span id, trace and start
	traces  map[span.TraceID]*Trace
	idle    int64 // of the time from First to Last, what nobody waited for

	parentElsewhere bool // a parent is missing from a segment
}

type spanKey struct {
	trace span.TraceID
	id    span.ID
}

// Trace is the part of a flow with one trace id.
type Trace struct {
	ID     span.TraceID
	Name   string // its id in hex
	start  int64  // as recorded
	Roots  []*Node
	rank   int  // index in Graph.Order
	shared bool // the flow has only parts of it
}

// Node is a span and what has been worked out about it. Its ids and times hide those that the span recorded.
type Node struct {
	*span.Span
	ID       string // unique in the packet
	Trace    *Trace
	Process  *Process
	Resource int // index in Graph.Processes

	Parent   *Node
	Above    *Node // its parent, where that is context
	Children []*Node
	Root     *Node // the top of its tree, which may be the node itself
	Index    int   // in Graph.Nodes
	After    int   // the index that follows its last descendant
	Hops     []Hop // that lead to it

	Start, End int64 // corrected Unix nanoseconds, in [0, maxTime]
	Offset     int64 // added to the recorded times
	Idle       int64 // cut from its start, since it had nothing to do for this flow yet
	due        int64 // when its sender planned it to start, or 0
	Self       int64
	OnPath     int64                // own time on the critical path
	PathBelow  int64                // the same, with its descendants
	Normal     *evidence.SpanNormal // of its operation, if that is known

	Signals Signals
	Called  string // the peer that its attributes name
	Tokens  Tokens // with its descendants

	Caller  *Node   // the span that waited for it: its parent, or a wrapper beside it
	Calls   []*Node // the spans that it waited for, by start
	follows *Node   // if it began after its caller had ended: the call before it that was still running then
	Own     int64   // its time outside its calls
	until   int64   // its end, or that of the work which it only started

	Origin  *Node // of a failed span: where its error began, which may be itself
	Retries *Node // the attempt that it repeats, if that is known
	Resends int64 // attempts before it, by its own account

	// The small fields stand together, so that none is padded.
	Outcome        interpret.Outcome
	IsContext      bool // it is an ancestor in a shared trace, and counts for nothing
	Waits          bool // it is held open until something happens, so its own time is no latency
	Unconsumed     bool // it sent a message that nothing took
	Lost           bool // and the policy lost_work found that such messages normally are taken
	Repeat         bool // another library has recorded the same call to a model
	Recovered      bool // a later attempt succeeded
	Handled        bool // the request or the job outlived a failure here
	heads          bool // it is the top of a part of a shared trace
	settles        bool // it is the top of an acknowledgement
	callsModel     bool
	reachesService bool // through its calls, it reached another process that is traced
	caught         bool // its caller went on after a failure here
	redirected     bool // it follows an HTTP redirect
}

// Hop is a link or a bridge, from upstream to downstream.
type Hop struct {
	From, To *Node
	Kind     string
	mutual   bool // the two traces link to each other
	settles  bool // To acknowledges the message of From
}

const (
	// maxTime, in the year 2116, leaves room to add any two times.
	maxTime = math.MaxInt64 / 2
	// MaxExact is the largest integer that JavaScript holds exactly: 104 days.
	MaxExact = 1<<53 - 1
	// ClockTolerance is how far clocks may differ without it being called skew.
	ClockTolerance = int64(2 * time.Millisecond)
	// UnknownService is what SDKs call a service that was given no name.
	UnknownService = "unknown_service"
)

// Latency is how long somebody waited for the flow. Like every time in the graph, it is in nanoseconds.
func (g *Graph) Latency() int64 { return g.Last - g.First - g.idle }

// Entry returns the span where the flow began, or nil if it has no spans.
func (g *Graph) Entry() *Node {
	if len(g.Order) == 0 {
		return nil
	}
	roots := g.Order[0].Roots
	for _, n := range roots {
		if n.Span.Parent.IsZero() {
			return n
		}
	}
	return roots[0]
}

// Duration is how long n ran.
func (n *Node) Duration() int64 { return n.End - n.Start }

// Service names the service that recorded n.
func (n *Node) Service() string { return n.Source.Service }

// ListedParent returns the parent that the packet gives n, which may be context, or nil.
func (n *Node) ListedParent() *Node { return cmp.Or(n.Parent, n.Above) }

// StatusName returns the status that the packet gives n.
func (n *Node) StatusName() string {
	switch {
	case n.Cancelled() || n.Outcome == interpret.Suspended && n.Status == span.StatusError:
		return evidence.StatusCancelled
	case n.Status == span.StatusError:
		return evidence.StatusError
	case n.Status == span.StatusOK:
		return evidence.StatusOK
	default:
		return evidence.StatusUnset
	}
}

// Async reports whether n's parent handed it over rather than waited for it.
func (n *Node) Async() bool {
	return n.Parent != nil && (n.Kind == span.Consumer || n.Start > n.Parent.End)
}

// Operation is what spans that do the same work have in common.
type Operation struct{ Service, Name string }

// Operation returns the work that n does.
func (n *Node) Operation() Operation { return Operation{n.Service(), n.Name} }

// Crossing reports whether h leads into another trace. A hop inside one trace
// says nothing about cause or time.
func (h Hop) Crossing() bool { return h.From.Trace != h.To.Trace }

// Wait is the time between the two spans of h.
func (h Hop) Wait() int64 { return max(0, h.To.Start-h.From.End) }

// Overlap is how long a and b both ran. It is negative if there is time between them.
func Overlap(a, b *Node) int64 { return min(a.End, b.End) - max(a.Start, b.Start) }

// ByStart orders nodes by start, the longer first.
func ByStart(a, b *Node) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), cmp.Compare(a.Index, b.Index))
}

// ClampTime brings a recorded time into the range of corrected ones.
func ClampTime(t int64) int64 { return min(max(t, 0), maxTime) }

// AddTime adds durations, stopping at MaxExact.
func AddTime(a, b int64) int64 { return min(a+b, MaxExact) }

// few is the room that a list starts with, which most never outgrow.
const few = 8

// GroupBy returns the items that share a key, in order of first appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	switch len(items) {
	case 0:
		return nil
	case 1:
		return [][]T{items[:1:1]}
	}
	var keys numbering[K]
	groupOf, sizes := make([]int, 0, 4*few), make([]int, 0, few)
	for _, item := range items {
		group := keys.number(key(item))
		if group == len(sizes) {
			sizes = append(sizes, 0)
		}
		sizes[group]++
		groupOf = append(groupOf, group)
	}
	groups, free := make([][]T, len(sizes)), make([]T, len(items))
	for i, size := range sizes {
		groups[i], free = free[:0:size], free[size:]
	}
	for i, item := range items {
		groups[groupOf[i]] = append(groups[groupOf[i]], item)
	}
	return groups
}

// numbering numbers distinct keys from 0. It needs no map for the first few.
type numbering[K comparable] struct {
	first [few]K
	rest  map[K]int
	count int
}

func (n *numbering[K]) number(key K) int {
	number := slices.Index(n.first[:min(n.count, few)], key)
	if number >= 0 {
		return number
	}
	number, known := n.rest[key]
	switch {
	case known:
		return number
	case n.count < few:
		n.first[n.count] = key
	case n.rest == nil:
		n.rest = map[K]int{key: n.count}
	default:
		n.rest[key] = n.count
	}
	n.count++
	return n.count - 1
}

// Filter returns the nodes for which keep is true, in a new slice.
func Filter(nodes []*Node, keep func(*Node) bool) []*Node {
	var kept []*Node
	for i, n := range nodes {
		if !keep(n) {
			continue
		}
		if kept == nil {
			kept = make([]*Node, 0, min(len(nodes)-i, few))
		}
		kept = append(kept, n)
	}
	return kept
}

// Total adds up a duration over nodes.
func Total(nodes []*Node, of func(*Node) int64) (sum int64) {
	for _, n := range nodes {
		sum = AddTime(sum, of(n))
	}
	return sum
}

// Outermost returns the matching nodes that have no matching ancestor. The nodes are in depth-first order.
func Outermost(nodes []*Node, match func(*Node) bool) []*Node {
	after := 0
	return Filter(nodes, func(n *Node) bool {
		if n.Index < after || !match(n) {
			return false
		}
		after = n.After
		return true
	})
}

// String names the span in a sentence.
func (n *Node) String() string { return n.Operation().String() }

func (o Operation) String() string {
	if o.Service == "" || o.Service == UnknownService {
		return prose.Quote(o.Name)
	}
	return prose.Quote(o.Name) + " in " + prose.Plain(o.Service)
}
