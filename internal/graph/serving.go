package graph

import (
	"slices"
	"strings"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// The parts of a span's time that it may report.
var parts = []convention.Meaning{convention.FirstToken, convention.QueueTime, convention.PrefillTime, convention.DecodeTime, convention.InferenceTime}

// readStages takes the times of a server's stages from the spans and events that stand for them,
// and drops the durations that cannot be true.
func (n *Node) readStages() {
	switch {
	case n.IsQueue():
		n.Signals.derive(convention.QueueTime, float64(n.Duration()))
	case n.Name == "prefill_forward": // SGLang
		n.Signals.derive(convention.PrefillTime, float64(n.Duration()))
	case n.Name == "decode_forward":
		n.Signals.derive(convention.DecodeTime, float64(n.Duration()))
	}
	// Triton queues on the model's span, and computes on a child of it.
	if queued := n.eventTime(convention.QueueStart); queued > 0 {
		for _, m := range slices.Concat([]*Node{n}, n.Children) {
			if began := m.eventTime(convention.ComputeStart); began > 0 {
				n.Signals.derive(convention.QueueTime, float64(began-queued))
				n.Signals.derive(convention.InferenceTime, float64(m.eventTime(convention.ComputeEnd)-began))
				break
			}
		}
	}
	if !slices.ContainsFunc(parts, n.Signals.mayHave) {
		return
	}
	n.Signals.list = slices.DeleteFunc(n.Signals.list, func(r reading) bool {
		if !slices.Contains(parts, r.Meaning) {
			return false
		}
		ns, ok := r.number()
		return !ok || !convention.Within(float64(ns), float64(n.Duration()))
	})
}

// eventTime returns the time of the first event with a meaning, or 0.
func (n *Node) eventTime(meaning convention.Meaning) (first int64) {
	for i := range n.Events {
		if m, _ := convention.Event(n.Events[i].Name.Text()); m == meaning && (first == 0 || n.Events[i].Time < first) {
			first = n.Events[i].Time
		}
	}
	return ClampTime(first)
}

// IsQueue reports whether the whole span is a wait. The names are common words,
// so each counts only beside a mark of the software that uses it.
func (n *Node) IsQueue() bool {
	switch n.Name {
	case "prefill_waiting", "decode_waiting":
		return true
	case "queued": // TGI; the request span above it usually states the same wait
		return strings.Contains(n.Service()+n.Source.Scope, "text-generation") || n.Parent != nil && n.Parent.Signals.Has(convention.QueueTime)
	case "in queue":
		return tracedByEBPF(n.Source)
	}
	return false
}

func tracedByEBPF(source *span.Source) bool {
	reporter := text(source.Resource, convention.Reporter)
	return text(source.Resource, convention.Distro) == "opentelemetry-ebpf-instrumentation" ||
		text(source.Resource, convention.SDK) == "beyla" ||
		reporter == "go.opentelemetry.io/obi" || strings.HasSuffix(reporter, "/beyla")
}

// Stage returns how long a stage of the request n took in its server, or 0. The spans below n
// are trusted before n: the prefill that SGLang states on a request includes its queue.
// Of several the longest counts, since each rank of a parallel model records the same stage.
func (g *Graph) Stage(n *Node, stage convention.Meaning) (ns int64) {
	next := n.After // the index of the next span with the stage
	for _, m := range slices.Backward(g.Nodes[n.Index:n.After]) {
		if own, ok := m.Signals.Number(stage); ok {
			if m.After <= next { // it is not below m
				ns = max(ns, own)
			}
			next = m.Index
		}
	}
	return ns
}
