// Package finding reads a graph for what went wrong and where the time went.
// A finding is a function in a file of its own, and a line in [finders].
package finding

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// finders are in the order that ranking keeps among findings of equal weight.
var finders = []func(*graph.Graph) []evidence.Finding{
	findTimeouts,
	findErrorOrigins,
	findLostWork,
	findCancellations,
	findTruncations,
	findEmptyRetrievals,
	findLoops,
	findNetworkWaits,
	findBottleneck,
	findQueueWaits,
	findSerialCalls,
	findRetries,
	findModelTime,
	findRetrievalTime,
	findTimeBreakdown,
}

// AppendAll appends the findings about a flow, not yet ranked.
func AppendAll(findings []evidence.Finding, g *graph.Graph) []evidence.Finding {
	for _, find := range finders {
		findings = append(findings, find(g)...)
	}
	return findings
}

// maxFindingsPerCode is how many findings of one code get a sentence of their own.
const maxFindingsPerCode = 5

// perGroup makes a finding of each group of spans, the greatest impact first.
// Those past the limit share one finding, so that every span is still named.
func perGroup(code string, groups [][]*graph.Node, impact func([]*graph.Node) int64, describe func([]*graph.Node) evidence.Finding) []evidence.Finding {
	type weighed struct {
		nodes  []*graph.Node
		impact int64
	}
	if len(groups) == 0 {
		return nil
	}
	ranked := make([]weighed, 0, maxFindingsPerCode) // on the stack, unless there are more
	for _, nodes := range groups {
		ranked = append(ranked, weighed{nodes, impact(nodes)})
	}
	slices.SortStableFunc(ranked, func(a, b weighed) int { return cmp.Compare(b.impact, a.impact) })

	var findings []evidence.Finding
	var rest []*graph.Node
	for i, group := range ranked {
		if i >= maxFindingsPerCode {
			rest = append(rest, group.nodes...)
			continue
		}
		f := describe(group.nodes)
		f.Code, f.ImpactNS = code, group.impact
		if f.Spans == nil {
			f.Spans = ids(group.nodes)
		}
		if f.Cause == (evidence.Cause{}) {
			f.Cause = timeCause(code, heaviest(group.nodes))
		}
		findings = append(findings, f)
	}
	if len(rest) > 0 {
		findings = append(findings, evidence.Finding{
			Code: code, Cause: causeAt(code, rest[0], ""), Spans: ids(rest), Recovered: allRecovered(rest), Handled: allHandled(rest),
			Summary: fmt.Sprintf("The same goes for %s, such as %s.", prose.Count(len(rest), "more span"), rest[0]),
		})
	}
	return findings
}

// pathTime is the time that spans and their descendants have on the critical path.
func pathTime(nodes []*graph.Node) int64 {
	var ns int64
	after := 0
	for _, n := range nodes {
		if n.Index >= after {
			ns, after = graph.AddTime(ns, n.PathBelow), n.After
		}
	}
	return ns
}

// cost says how long spans took, and how much of that held up the flow.
func cost(g *graph.Graph, nodes []*graph.Node) string {
	all, onPath := graph.Total(nodes, (*graph.Node).Duration), pathTime(nodes)
	switch {
	case onPath == 0:
		return prose.Duration(all) + ", off the critical path"
	case all-onPath > all/100:
		return fmt.Sprintf("%s, with %s on the critical path", prose.Duration(all), share(g, onPath))
	default:
		return share(g, onPath)
	}
}

func allRecovered(nodes []*graph.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *graph.Node) bool { return !n.Recovered })
}

func allHandled(nodes []*graph.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *graph.Node) bool { return !n.Failed() || !n.Handled })
}

func ids(nodes []*graph.Node) []string {
	list := make([]string, len(nodes))
	for i, n := range nodes {
		list[i] = n.ID
	}
	return list
}

// share writes a duration with its part of the latency.
func share(g *graph.Graph, ns int64) string {
	return prose.Duration(ns) + " (" + prose.Percent(ns, g.Latency()) + " of the flow)"
}

// times is " 3 times", or nothing for once.
func times(n int) string {
	if n == 1 {
		return ""
	}
	return " " + prose.Count(n, "time")
}
