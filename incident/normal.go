package incident

import (
	"iter"
	"time"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

// Normal is what each operation is normally like, and which incidents are open.
// It never changes, so goroutines may share it. A nil *Normal knows nothing.
type Normal struct{ learned *normal.Normal }

// Learn returns the normal of flows that are taken to be healthy.
func Learn(flows iter.Seq[*graph.Graph]) *Normal {
	n := normal.New()
	for g := range flows {
		if f := reading.Of(g, g.Flow.Due); f != nil {
			n.Learn(f)
		}
	}
	n.Index()
	return &Normal{n}
}

// Explain sets a flow against normal: its packet gains a comparison, findings on what differs, the normal time of
// each span, and the id of its incident. Call it once, and rank the findings afterwards.
// The result is false if too little is known of its entrypoint for a comparison.
func (n *Normal) Explain(g *graph.Graph) bool { return n != nil && n.learned.Explain(g) }

// Above reports whether a latency is above a quantile of an entrypoint's, and whether enough flows are known to say.
func (n *Normal) Above(service, name string, latency time.Duration, quantile float64) (above, known bool) {
	if n == nil {
		return false, false
	}
	return n.learned.Entry(service, name).Above(latency.Microseconds(), quantile)
}

// ConsumedLead returns by how many the sampled messages that were consumed from a queue lead those that were not, or 0.
func (n *Normal) ConsumedLead(queue span.Queue) int {
	if n == nil {
		return 0
	}
	return int(n.learned.Queues[queue])
}

// Unusual reports whether a flow is far from normal for its entrypoint, in its latency or its number of spans.
func (n *Normal) Unusual(service, name string, latency time.Duration, spans int) bool {
	return n != nil && n.learned.Entry(service, name).Unusual(latency.Microseconds(), int64(spans))
}
