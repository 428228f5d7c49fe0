package assemble

import (
	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

// Export makes the graph's packet whole, as a subscriber would read it, and returns it.
// That takes several times the memory of the graph, so the stream does without it.
func Export(g *graph.Graph) *evidence.Packet {
	g.KeepPacket()
	p := g.Packet
	if !isExported(g) {
		p.Graph.Spans = make([]evidence.Span, len(g.Listed))
		for i, n := range g.Listed {
			p.Graph.Spans[i] = exportSpan(g, n)
			p.Graph.Edges = appendEdges(p.Graph.Edges, n)
		}
		p.Graph.CriticalPath = make([]evidence.Step, len(g.Path))
		for i, s := range g.Path {
			p.Graph.CriticalPath[i] = evidence.Step{Span: s.Node.ID, StartNS: s.Start - g.First, DurationNS: s.End - s.Start, Wait: s.Wait, Idle: s.Idle}
		}
		for i, process := range g.Processes {
			p.Provenance.Resources[i].Attributes = graph.Attributes(process.Attrs)
		}
	}
	for i, n := range g.Listed { // a profile is exported before it is set against normal
		if n.Normal != nil {
			p.Graph.Spans[i].Normal = n.Normal
		}
	}
	return p
}

func isExported(g *graph.Graph) bool { return g.Packet.Graph.Spans != nil }

func exportSpan(g *graph.Graph, n *graph.Node) evidence.Span {
	s := evidence.Span{
		ID: n.ID, TraceID: n.Trace.Name, SpanID: recordedID(n),
		Name: n.Name, Service: n.Service(), Kind: kindName(n.Kind), Status: n.StatusName(), StatusMessage: "",
		StartNS: n.Start - g.First, TotalTimeNS: n.Duration(), SelfTimeNS: n.Self, ClockOffsetNS: n.Offset, IdleNS: n.Idle,
		Waits: n.Waits, Context: n.IsContext, Resource: n.Resource, Scope: n.Source.Scope, Peer: n.Called,
		Attributes: graph.Attributes(n.Attrs), Events: make([]evidence.Event, len(n.Events)), Links: make([]evidence.Link, len(n.Links)),
	}
	if parent := n.ListedParent(); parent != nil {
		s.ParentID = new(parent.ID)
	}
	if n.Message.Type != span.Empty {
		s.StatusMessage = graph.Value(&n.Message)
	}
	for i, e := range n.Events {
		s.Events[i] = evidence.Event{Name: e.Name.Str, TimeNS: eventTime(g, n, e.Time), Attributes: graph.Attributes(e.Attrs)}
	}
	for i, link := range n.Links {
		s.Links[i] = evidence.Link{TraceID: link.Trace.String(), SpanID: link.Span.String(), Span: targetID(g, n, link), Attributes: graph.Attributes(link.Attrs)}
	}
	return s
}

// recordedID returns the id of n without the suffix that tells it from others with that id.
func recordedID(n *graph.Node) string { return n.ID[:2*len(n.Span.ID)] }

// eventTime places an event of n in the flow. One with no time, or a wild one, is put at the start of n.
func eventTime(g *graph.Graph, n *graph.Node, recorded int64) int64 {
	at := graph.ClampTime(recorded) + n.Offset - g.First
	if recorded <= 0 || at > graph.MaxExact {
		at = n.Start - g.First
	}
	return max(at, 0)
}

func targetID(g *graph.Graph, n *graph.Node, link span.Link) string {
	if target := g.Target(n, link); target != nil {
		return target.ID
	}
	return ""
}

// appendEdges adds the edges that lead to n.
func appendEdges(edges []evidence.Edge, n *graph.Node) []evidence.Edge {
	if parent := n.ListedParent(); parent != nil {
		call := evidence.Edge{From: parent.ID, To: n.ID, Kind: evidence.EdgeCall, DurationNS: n.Duration()}
		if n.Async() {
			call.Async, call.DurationNS = true, max(0, n.Start-parent.End)
		}
		edges = append(edges, call)
	}
	for _, h := range n.Hops {
		edges = append(edges, evidence.Edge{From: h.From.ID, To: n.ID, Kind: h.Kind, DurationNS: h.Wait()})
	}
	return edges
}

func kindName(kind span.Kind) string {
	switch kind {
	case span.Server:
		return evidence.KindServer
	case span.Client:
		return evidence.KindClient
	case span.Producer:
		return evidence.KindProducer
	case span.Consumer:
		return evidence.KindConsumer
	default:
		return evidence.KindInternal
	}
}
