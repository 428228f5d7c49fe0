package spanmetrics

import (
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// Published makes a flow the exemplar of each bucket that it fell into. Like all
// else in a batch, that takes effect when the packet's transaction has committed.
func (b *Batch) Published(g *graph.Graph) {
	var entry span.Entrypoint
	if root := g.Entry(); root != nil {
		entry = span.Entrypoint{Service: root.Service(), Name: root.Name}
	}
	packet, failed := g.Packet.ID, false
	for _, n := range g.Nodes {
		failed = failed || n.Status == span.StatusError
		durations(b, n.Service(), n.Name, n.Kind, n.Status).exemplify(packet, n, n.Duration())

		if ns, ok := n.Signals.Number(convention.FirstToken); ok {
			operation := span.Entrypoint{Service: n.Service(), Name: n.Name}
			b.pending(withModel(b.entryKey(firstToken, operation), []byte(n.Model()))).exemplify(packet, n, ns)
		}
		waitedFor := func(sender *graph.Node) {
			if sender != nil && sender.Kind == span.Producer {
				b.pending(b.entryKey(queueWait, entry)).exemplify(packet, n, n.Start-sender.End)
			}
		}
		waitedFor(n.Parent)
		for _, h := range n.Hops {
			waitedFor(h.From)
		}
	}
	b.pending(b.flowKey(entry, failed)).exemplify(packet, nil, g.Last-g.First)
}

// exemplify takes a span of a packet, or nil for the whole flow.
func (p *pending) exemplify(packet string, n *graph.Node, ns int64) {
	if p.exemplars == nil {
		p.exemplars = new([buckets]exemplar)
	}
	e := exemplar{packet: packet, value: seconds(ns)}
	if n != nil {
		e.span = n.Span.ID
	}
	p.exemplars[bucketOf(e.value)] = e
}
