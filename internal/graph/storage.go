package graph

import (
	"slices"
	"sync"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
)

// maxPooledNodes keeps the storage of a rare large flow from staying in memory.
const maxPooledNodes = 1024

// storage is the bulk of a graph's memory. In an outage every flow is assembled, so it is reused.
type storage struct {
	spans     []*span.Span
	nodes     []Node
	lists     []*Node // Graph.Nodes, Graph.byID, every node's children, and the calls on the critical path
	readings  []reading
	path      []Step
	packet    *evidence.Packet // nil once it is kept
	processes []*Process
}

var storages = sync.Pool{New: func() any { return new(storage) }}

func newGraph(f *span.Flow) *Graph {
	s := storages.Get().(*storage)
	if s.packet == nil {
		s.packet = new(evidence.Packet)
	}
	emptyPacket(s.packet, f.Origin.String())
	return &Graph{Flow: f, Packet: s.packet, storage: s, Path: s.path[:0], Processes: s.processes[:0]}
}

// emptyPacket makes p the start of a flow's packet. Its lists keep their memory, for those who fill them to append to.
func emptyPacket(p *evidence.Packet, id string) {
	old := &p.Provenance
	*p = evidence.Packet{
		Schema: evidence.Schema, ID: id, Revision: 1, Findings: p.Findings[:0], Facts: p.Facts[:0],
		Provenance: evidence.Provenance{TraceIDs: old.TraceIDs[:0], Services: old.Services[:0], Resources: old.Resources[:0], Versions: old.Versions[:0]},
		Graph:      evidence.Graph{Summary: evidence.Summary{SlowestSpans: p.Graph.Summary.SlowestSpans[:0]}},
	}
}

// Keep makes [Graph.Release] do nothing, and keeps the spans from being reused, for a caller that holds on to a graph.
func (g *Graph) Keep() { g.storage, g.Flow.Kept = nil, true }

// KeepPacket lets the packet outlive [Graph.Release].
func (g *Graph) KeepPacket() {
	if g.storage != nil {
		g.storage.packet = nil
	}
}

// Release gives the graph's memory to a later one, with that of its packet. Only their strings stay valid.
func (g *Graph) Release() {
	s := g.storage
	if s == nil {
		return
	}
	if cap(s.nodes) <= maxPooledNodes {
		s.path, s.processes = g.Path, g.Processes
		storages.Put(s)
	}
	*g = Graph{}
}

// sized gives a list a length, and returns it. Its items are whatever they were.
func sized[S ~[]T, T any](list *S, n int) S {
	*list = slices.Grow((*list)[:0], n)[:n]
	return *list
}
