// Package candlegraph projects a packet onto candle-graph/viewer/4, the payload of
// candle-graph's HTML viewer. README.md lists where the two differ.
package candlegraph

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/profile"
)

const slowestSpans = 8

type payload struct {
	Schema      string     `json:"schema"`
	DefaultView string     `json:"default_view"`
	Summary     summary    `json:"summary"`
	Views       views      `json:"views"`
	SpanTree    []treeItem `json:"span_tree"`
	Gradients   []gradient `json:"gradients"`
}

type summary struct {
	Entrypoint    string                 `json:"entrypoint"`
	TotalMS       float64                `json:"total_ms"`
	Phase         string                 `json:"phase"`
	SlowestSpans  []evidence.SlowSpan    `json:"slowest_spans"`
	HeaviestSpans []evidence.HeavySpan   `json:"heaviest_spans"`
	Memory        evidence.MemorySummary `json:"memory"`
	PeakBreakdown []evidence.Allocation  `json:"peak_breakdown"`
}

type views struct {
	Evidence  evidenceView `json:"evidence"`
	Trace     traceView    `json:"trace"`
	SpanCosts costsView    `json:"span_costs"`
	Memory    memoryView   `json:"memory"`
	GPU       gpuView      `json:"gpu"`
}

// Payload returns the payload for p, ready for encoding/json.
func Payload(p *evidence.Packet) any {
	nodes := nodesOf(p)
	memory := memoryOf(&p.Graph.Memory)
	measured := profile.Measured(p.Graph.Spans)
	head := summary{
		Entrypoint: p.Provenance.Entrypoint, TotalMS: totalMS(p), Phase: runOf(p).Phase,
		SlowestSpans: slowest(p.Graph.Spans, measured), HeaviestSpans: list(profile.Heaviest(p.Graph.Spans, measured)),
		Memory: memory.Summary, PeakBreakdown: memory.PeakBreakdown,
	}
	details := evidenceOf(p, &head)
	return payload{
		Schema: "candle-graph/viewer/4", DefaultView: "evidence", Summary: head,
		Views: views{
			Evidence: details, Trace: traceView{nodes, edgesOf(p)}, SpanCosts: costsOf(nodes), Memory: memory, GPU: gpuOf(p.GPU),
		},
		SpanTree: treeOf(nodes), Gradients: details.Gradients,
	}
}

// totalMS is the time of the measured span, or of the flow if none is marked.
func totalMS(p *evidence.Packet) float64 {
	if p.Health.Coverage.MeasuredSpans > 0 {
		return ms(runOf(p).MeasuredNS)
	}
	return p.Graph.Summary.TotalMS
}

// runOf describes a flow that no profiler recorded as an inference run, timed on the host.
func runOf(p *evidence.Packet) evidence.ProfileRun {
	run := *cmp.Or(p.Provenance.Profile, &evidence.ProfileRun{})
	run.RunID, run.CorrelationID = cmp.Or(run.RunID, p.ID), cmp.Or(run.CorrelationID, p.ID)
	run.Phase, run.TimingMode = cmp.Or(run.Phase, "infer"), cmp.Or(run.TimingMode, "host")
	run.CaptureStep, run.Tags = max(run.CaptureStep, 1), object(run.Tags)
	return run
}

func slowest(spans []evidence.Span, measured []bool) []evidence.SlowSpan {
	slow := []evidence.SlowSpan{}
	for i := range spans {
		if s := &spans[i]; measured[i] && kindOf(s) != kindOp && !profile.IsCarrier(s) {
			slow = append(slow, evidence.SlowSpan{ID: s.ID, Name: s.Name, SelfTimeNS: s.SelfTimeNS})
		}
	}
	slices.SortStableFunc(slow, func(a, b evidence.SlowSpan) int { return cmp.Compare(b.SelfTimeNS, a.SelfTimeNS) })
	return slow[:min(len(slow), slowestSpans)]
}

type memoryView struct {
	Summary       evidence.MemorySummary  `json:"summary"`
	Timeline      []memoryPoint           `json:"timeline"`
	PeakBreakdown []evidence.Allocation   `json:"peak_breakdown"`
	ByDevice      []evidence.DeviceMemory `json:"by_device"`
}

type memoryPoint struct {
	evidence.MemoryPoint
	HeapBytes int64 `json:"heap_bytes"`
	FreeBytes int64 `json:"free_bytes"`
}

func memoryOf(m *evidence.Memory) memoryView {
	capacity := map[string]int64{}
	for _, d := range m.ByDevice {
		capacity[d.Device] = d.CapacityBytes
	}
	view := memoryView{Summary: m.Summary, PeakBreakdown: list(m.PeakBreakdown), ByDevice: list(m.ByDevice)}
	view.Summary.PeakByCategory = object(m.Summary.PeakByCategory)
	view.Timeline = each(m.Timeline, func(p evidence.MemoryPoint) memoryPoint {
		return memoryPoint{MemoryPoint: p, HeapBytes: p.LiveBytes, FreeBytes: max(0, capacity[p.Device]-p.LiveBytes)}
	})
	return view
}

// gpuView is the Nsight evidence, which is all that viewer/4 knows, and the packet's samples beside it.
type gpuView struct {
	evidence.Nsight
	Devices []evidence.GPUDevice `json:"devices,omitempty"`
	Spans   []evidence.GPUSpan   `json:"spans,omitempty"`
}

func gpuOf(g evidence.GPU) gpuView {
	n := *cmp.Or(g.Nsight, &evidence.Nsight{
		Status: evidence.GPUUnavailable, Reason: "no Nsight Systems reports were given",
		Correlation: evidence.NsightCorrelation{Mode: "none", Reason: "there are no NVTX ranges"}, SummaryScope: "global",
	})
	n.SourceCSV, n.Diagnostics, n.Limits = list(n.SourceCSV), list(n.Diagnostics), object(n.Limits)
	n.Kernels, n.RuntimeCalls, n.MemoryOperations = list(n.Kernels), list(n.RuntimeCalls), list(n.MemoryOperations)
	n.GPUTimeline, n.NVTXRanges = list(n.GPUTimeline), list(n.NVTXRanges)
	return gpuView{Nsight: n, Devices: g.Devices, Spans: g.Spans}
}

func ms(ns int64) float64 { return float64(ns) / 1e6 }

func ratio(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// list, object and each never return nil, which JSON would write as null.

func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func object[V any](members map[string]V) map[string]V {
	if members == nil {
		return map[string]V{}
	}
	return members
}

func each[From, To any](items []From, convert func(From) To) []To {
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}
