// Package assemble reads the graph of a flow, and writes its evidence packet.
//
// [Describe] and [Compare] add what they conclude to the graph's packet, and [Rank] orders
// its findings. [Write] and [Encode] give the JSON, with the spans taken from the graph.
//
// The result does not depend on the order of the spans or on copies among them,
// and no step recurses or takes more than n log n time. The package does no I/O.
package assemble

import (
	"slices"

	"github.com/spanloom/spanloom/assemble/internal/fact"
	"github.com/spanloom/spanloom/assemble/internal/finding"
	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/profile"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// Flow is an origin trace and everything downstream of it.
type Flow = span.Flow

// maxSlowestSpans is the length of the summary's list.
const maxSlowestSpans = 8

// Packet returns the first revision of the evidence for a flow, with no GPU figures and no comparison.
func Packet(f Flow) *evidence.Packet {
	g := graph.Build(&f)
	defer g.Release()
	g.Packet.GPU = evidence.GPU{Status: evidence.GPUUnavailable, Reason: "no GPU samples were given"}
	Describe(g)
	Rank(g.Packet.Findings, g.Latency())
	return Export(g)
}

// Describe fills in all that the flow's own spans say. Call it once. The findings are not yet ranked.
func Describe(g *graph.Graph) {
	p := g.Packet
	fillProvenance(g)
	p.Gaps = g.Gaps.List()
	p.Health = health(g)
	p.Findings = finding.AppendAll(p.Findings, g)
	p.Facts = fact.AppendAll(p.Facts, g)
	summary := &p.Graph.Summary
	summary.Entrypoint, summary.TotalMS = p.Provenance.Entrypoint, prose.Milliseconds(g.Latency())
	summary.SlowestSpans = slowest(summary.SlowestSpans, g.Nodes)
	// A profile adds to the spans and takes events from them, so it needs them as a packet has them.
	if slices.ContainsFunc(g.Listed, func(n *graph.Node) bool { return profile.Shows(n.Span) }) {
		profile.Apply(Export(g))
	}
}

// slowest fills an empty list with the spans that have the most self time. Of equals the first comes first.
func slowest(list []evidence.SlowSpan, nodes []*graph.Node) []evidence.SlowSpan {
	top := make([]*graph.Node, 0, maxSlowestSpans+1)
	for _, n := range nodes {
		if n.Waits {
			continue
		}
		top = append(top, n)
		for i := len(top) - 1; i > 0 && top[i-1].Self < n.Self; i-- {
			top[i-1], top[i] = n, top[i-1]
		}
		top = top[:min(len(top), maxSlowestSpans)]
	}
	for _, n := range top {
		list = append(list, evidence.SlowSpan{ID: n.ID, Name: n.Name, SelfTimeNS: n.Self})
	}
	return list
}
