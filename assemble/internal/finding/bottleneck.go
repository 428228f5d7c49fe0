package finding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/interpret"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// findBottleneck names the span with the most time on the critical path; of equals, the innermost.
func findBottleneck(g *graph.Graph) []evidence.Finding {
	var top *graph.Node
	for _, n := range g.Nodes {
		if n.OnPath > 0 && (top == nil || n.OnPath >= top.OnPath) {
			top = n
		}
	}
	if top == nil || top.IsHop() && isNetworkWait(g, top.OnPath) {
		return nil
	}
	summary := named(top) + " has the most time on the critical path: " + share(g, top.OnPath)
	switch {
	case len(top.Children) == 0 && len(top.Calls) == 0:
		summary += "."
	case top.OnPath > 2*top.Own:
		summary += ", most of it beside child spans that overlap others."
	case top.CallsModel() && !top.IsHop():
		summary += ", outside its requests: the answer was streamed, or the client paused between attempts."
	case top.Kind == span.Client:
		summary += ", outside the spans that it called. Look at the network, the connection pool and the server's queue."
	case slices.ContainsFunc(top.Children, func(c *graph.Node) bool { return c.Listens() && c.Duration() > top.OnPath/2 }):
		summary += ", in its own code, in work that is not traced, or waiting for a client or a message."
	default:
		summary += ", in its own code or in work that is not traced" + longestStretches(g, top) + "."
	}
	if other := beside(g, top); other != nil {
		summary += fmt.Sprintf(" %s ran beside it for %s: it may be waiting for that, or else both must get shorter.", other, prose.Duration(graph.Overlap(top, other)))
	}
	if mayLackChildren(g, top) {
		summary += " Some spans are missing, and the time may be theirs."
	}
	return []evidence.Finding{{
		Code: evidence.FindingBottleneck, Summary: summary, Cause: timeCause(evidence.FindingBottleneck, top), Spans: []string{top.ID}, ImpactNS: top.OnPath,
	}}
}

// beside returns a span that would take the place of n on the critical path, or nil.
// If n made calls, it looks only among those whose parent is missing.
func beside(g *graph.Graph, n *graph.Node) (other *graph.Node) {
	most := n.Duration() - n.Duration()/10
	for _, m := range g.Nodes {
		if m.Trace == n.Trace && (len(n.Calls) == 0 || m.Root != n.Root) && m.PathBelow == 0 && !m.Listens() && !m.Waits && m.Operation() != n.Operation() && graph.Overlap(n, m) > most {
			other, most = m, graph.Overlap(n, m)
		}
	}
	return other
}

// mayLackChildren reports whether a span that is not in the flow may have run below n.
func mayLackChildren(g *graph.Graph, n *graph.Node) bool {
	return g.Gaps.Has(evidence.GapLimit) || slices.ContainsFunc(n.Trace.Roots, func(orphan *graph.Node) bool {
		return orphan != n.Root && !orphan.Span.Parent.IsZero() && graph.Overlap(n, orphan) >= 0
	})
}

// longestStretches places the bulk of n's time among its children, so that the reader knows where a span is lacking.
func longestStretches(g *graph.Graph, n *graph.Node) string {
	var own []graph.Step
	unbroken := false // by anything but ASGI's messages
	for _, s := range g.Path {
		switch {
		case s.Node != n || s.Wait:
			unbroken = unbroken && interpret.IsASGIMessage(s.Node.Span)
		case unbroken:
			own[len(own)-1].End = s.End
		default:
			own, unbroken = append(own, s), true
		}
	}
	own = slices.DeleteFunc(own, func(s graph.Step) bool { return 5*(s.End-s.Start) < n.OnPath })
	calls := graph.Filter(n.Calls, func(c *graph.Node) bool { return !interpret.IsASGIMessage(c.Span) })
	var places []string
	for _, s := range own {
		next := slices.IndexFunc(calls, func(c *graph.Node) bool { return c.Start >= s.End })
		before := graph.Filter(calls, func(c *graph.Node) bool { return c.End <= s.Start })
		length := prose.Duration(s.End - s.Start)
		switch {
		case next >= 0 && calls[next].Kind == span.Consumer:
			places = append(places, length+" before "+prose.Quote(calls[next].Name)+", probably idle until a message came")
		case next >= 0 && calls[next].Retries != nil:
			places = append(places, length+" before "+prose.Quote(calls[next].Name)+" was retried")
		case len(before) > 0:
			previous := slices.MaxFunc(before, func(a, b *graph.Node) int { return cmp.Compare(a.End, b.End) })
			places = append(places, length+" after "+prose.Quote(previous.Name))
		case next >= 0:
			places = append(places, length+" before "+prose.Quote(calls[next].Name))
		}
	}
	if len(places) == 0 {
		return ""
	}
	return ": " + prose.Series(places)
}
