// Package fact lists the measurements and settings of a flow, named the same whichever library recorded them.
package fact

import (
	"cmp"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// maxFactsPerCode bounds the facts of a long agent run. The totals cover every span.
const maxFactsPerCode = 50

// factList leaves out text that it already has.
type factList struct {
	facts  []evidence.Fact
	counts map[string]int
	said   map[[2]string]bool
}

// AppendAll appends the facts of a flow to an empty list.
func AppendAll(facts []evidence.Fact, g *graph.Graph) []evidence.Fact {
	l := factList{facts: facts, counts: map[string]int{}, said: map[[2]string]bool{}}
	for kind, fact := range [...]struct{ code, label string }{
		graph.In:        {evidence.FactInputTokens, "Input tokens"},
		graph.Out:       {evidence.FactOutputTokens, "Output tokens"},
		graph.Cached:    {evidence.FactCachedTokens, "Input tokens read from the prompt cache"},
		graph.Reasoning: {evidence.FactReasoningTokens, "Reasoning tokens"},
	} {
		if total := g.Tokens[kind]; total >= 0 {
			l.facts = append(l.facts, evidence.Fact{Code: fact.code, Label: fact.label, Value: float64(total), Unit: "tokens", Source: evidence.SourceFlow})
		}
	}
	for _, n := range graph.Outermost(g.Nodes, func(n *graph.Node) bool { _, ok := n.Signals.Number(convention.FirstToken); return ok }) {
		ns, _ := n.Signals.Number(convention.FirstToken)
		l.number(evidence.FactTimeToFirstToken, "Time to first token of", n, prose.Milliseconds(ns), "ms")
	}
	for _, w := range graph.Waits(g) {
		if !w.Presumed() {
			l.number(evidence.FactQueueTime, "Queue time of", w.Node, prose.Milliseconds(w.NS), "ms")
		}
	}
	for _, n := range graph.Outermost(g.Nodes, isRequest) {
		l.stages(g, n)
	}
	for _, n := range g.Nodes {
		if n.Signals.Any() || n.Retries != nil {
			l.describe(n)
		}
	}
	return l.facts
}

// isRequest reports whether n is a request to a model's server, as its client or the server saw it.
func isRequest(n *graph.Node) bool {
	return n.Signals.Has(convention.PrefillTime) || n.Signals.Has(convention.DecodeTime) || n.Signals.Has(convention.InferenceTime) || n.CallsModel()
}

func (l *factList) stages(g *graph.Graph, n *graph.Node) {
	prefill, decode := g.Stage(n, convention.PrefillTime), g.Stage(n, convention.DecodeTime)
	if prefill > 0 {
		l.number(evidence.FactPrefillTime, "Prefill time of", n, prose.Milliseconds(prefill), "ms")
	}
	if decode > 0 {
		l.number(evidence.FactDecodeTime, "Decode time of", n, prose.Milliseconds(decode), "ms")
	}
	if whole := g.Stage(n, convention.InferenceTime); whole > 0 && prefill+decode == 0 {
		l.number(evidence.FactInferenceTime, "Inference time of", n, prose.Milliseconds(whole), "ms")
	}
}

func (l *factList) describe(n *graph.Node) {
	l.text(evidence.FactModel, "Model", n, n.Model())
	l.text(evidence.FactModelRevision, "Model revision", n, n.Revision())
	l.text(evidence.FactFinishReason, "Finish reason", n, n.Signals.Text(convention.FinishReason))
	l.text(evidence.FactIndexVersion, "Index version", n, n.Signals.Text(convention.IndexVersion))
	l.text(evidence.FactBatchID, "Batch", n, n.Signals.Text(convention.BatchID))
	l.text(evidence.FactTool, "Tool", n, n.Tool())
	l.text(evidence.FactCacheOutcome, "Cache", n, n.CacheResult())
	if cached := n.Tokens[graph.Cached]; cached >= 0 && (n.Signals.Has(convention.CachedTokens) || n.Signals.Has(convention.TokenUsage)) {
		l.text(evidence.FactCacheOutcome, "Prompt cache", n, hitOrMiss(cached > 0))
	}
	if n.Retries != nil {
		l.text(evidence.FactRetryCause, "Retried after", n, cmp.Or(graph.FailureCause(n.Retries), "error"))
	}
	if size, ok := n.Signals.Number(convention.BatchSize); ok {
		l.number(evidence.FactBatchSize, "Batch size of", n, float64(size), "items")
	}
	if asked, ok := n.Signals.Number(convention.DocumentsAsked); ok {
		l.number(evidence.FactRetrievalRequested, "Documents asked for by", n, float64(asked), "documents")
	}
	if found, ok := n.Signals.Number(convention.Documents); ok {
		l.number(evidence.FactRetrievalCandidates, "Documents returned by", n, float64(found), "documents")
	}
}

func (l *factList) number(code, label string, n *graph.Node, value float64, unit string) {
	l.counts[code]++
	if l.counts[code] <= maxFactsPerCode {
		l.facts = append(l.facts, evidence.Fact{Code: code, Label: label + " " + cmp.Or(prose.Plain(n.Name), n.ID), Value: value, Unit: unit, Source: n.ID})
	}
}

func (l *factList) text(code, label string, n *graph.Node, value string) {
	if value == "" {
		return
	}
	key := [2]string{label, value}
	if l.counts[code] == maxFactsPerCode || l.said[key] {
		return
	}
	l.counts[code]++
	l.said[key] = true
	l.facts = append(l.facts, evidence.Fact{Code: code, Label: label, Value: value, Source: n.ID})
}

func hitOrMiss(hit bool) string {
	if hit {
		return graph.CacheHit
	}
	return graph.CacheMiss
}
