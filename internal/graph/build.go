package graph

import (
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
)

// steps make a graph of spans. Each may rely on those before it.
var steps = []func(*Graph){
	dropCopies,
	markParts,
	adoptChildren,
	breakCycles,
	followLinks,
	followBridges,
	noteUnconsumed,
	noteDeclared,
	repairDurations,
	orderTraces,
	orderSpans,
	readSignals,
	findWaits,
	correctSkew,
	confineTimes,
	trimIdle,
	readPlans,
	orderSpans, // again, since spans have moved
	measureSelfTime,
	findModelCalls,
	markRepeats,
	readOutcomes,
	findCalls,
	markRetries,
	traceErrors,
	countTokens,
	walkCriticalPath,
	addContext,
	listResources,
}

// Build returns the graph of a flow, whose spans may come in any order and with copies. It does not change them.
func Build(f *span.Flow) *Graph {
	g := newGraph(f)
	for _, step := range steps {
		step(g)
	}
	return g
}

// Incomplete reports whether spans that may yet arrive would close a gap.
func (g *Graph) Incomplete() bool {
	rooted := slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Span.Trace == g.Flow.Origin && n.Parent == nil })
	return !rooted || g.parentElsewhere || g.Gaps.Has(evidence.GapMissingParent, evidence.GapMissingLinkTarget, evidence.GapUnconsumedMessage)
}
