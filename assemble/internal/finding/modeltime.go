package finding

import (
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// findModelTime says what the calls to each model cost.
func findModelTime(g *graph.Graph) []evidence.Finding {
	calls := graph.Outermost(g.Nodes, func(n *graph.Node) bool {
		// Some frameworks run tools inside the span of a call, whose time is then theirs too.
		return n.CallsModel() && !slices.ContainsFunc(n.Children, func(c *graph.Node) bool { return c.Tool() != "" || c.Retrieves() })
	})
	calls = graph.Filter(calls, func(n *graph.Node) bool { return !n.Repeat })
	return perGroup(evidence.FindingModelTime, graph.GroupBy(calls, g.ServedModel), pathTime, func(nodes []*graph.Node) evidence.Finding {
		used, first := graph.NoTokens, int64(0)
		for _, n := range nodes {
			used.Add(n.Tokens)
			for _, inner := range g.Nodes[n.Index:n.After] {
				ns, _ := inner.Signals.Number(convention.FirstToken)
				first = max(first, ns)
			}
		}
		target := "a model"
		if name := g.ServedModel(nodes[0]); name != "" {
			target = prose.Plain(name)
		}
		summary := prose.Count(len(nodes), "call") + " to " + target + " from " + spansNamed(nodes) + " took " + cost(g, nodes)
		counts := make([]string, 0, 2)
		for kind, side := range [...]string{graph.In: "in", graph.Out: "out"} {
			if used[kind] >= 0 {
				counts = append(counts, prose.Count(int(used[kind]), "token")+" "+side)
			}
		}
		if len(counts) > 0 {
			summary += ", for " + prose.Series(counts)
		}
		if first > 0 && len(nodes) > 1 {
			summary += "; the slowest first token came after " + prose.Duration(first)
		} else if first > 0 {
			summary += "; the first token came after " + prose.Duration(first)
		}
		return evidence.Finding{Summary: summary + "." + serverStages(g, nodes)}
	})
}

// serverStages says where the time went inside the server, as far as it reports that.
func serverStages(g *graph.Graph, calls []*graph.Node) string {
	var spent []string
	for _, stage := range []struct {
		meaning convention.Meaning
		words   string
	}{{convention.QueueTime, " in its queue"}, {convention.PrefillTime, " on prefill"}, {convention.DecodeTime, " on decoding"}} {
		if ns := graph.Total(calls, func(n *graph.Node) int64 { return g.Stage(n, stage.meaning) }); ns > 0 {
			spent = append(spent, prose.Duration(ns)+stage.words)
		}
	}
	if len(spent) == 0 {
		return ""
	}
	return " The server spent " + prose.Series(spent) + "."
}

// spansNamed names the first of nodes, and says if the others differ.
func spansNamed(nodes []*graph.Node) string {
	if slices.ContainsFunc(nodes, func(n *graph.Node) bool { return n.Operation() != nodes[0].Operation() }) {
		return nodes[0].String() + " and others"
	}
	return nodes[0].String()
}
