package candlegraph

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spanloom/spanloom/evidence"
)

type evidenceView struct {
	Provenance provenance        `json:"provenance"`
	Health     health            `json:"health"`
	Findings   []string          `json:"findings"`
	Facts      []evidence.Fact   `json:"facts"`
	Gaps       []string          `json:"gaps"`
	Comparison *comparison       `json:"comparison"`
	Tensors    []evidence.Tensor `json:"tensors"`
	Gradients  []gradient        `json:"gradients"`
}

type provenance struct {
	evidence.ProfileRun
	Entrypoint string    `json:"entrypoint"`
	Timestamp  time.Time `json:"timestamp"`
}

type health struct {
	Trusted  bool             `json:"trusted"`
	Issues   []evidence.Issue `json:"issues"`
	Coverage map[string]int   `json:"coverage"`
}

type gradient struct {
	Root  string   `json:"root"`
	Key   string   `json:"key"`
	State string   `json:"state"`
	Norm  *float64 `json:"norm"`
}

func evidenceOf(p *evidence.Packet, head *summary) evidenceView {
	view := evidenceView{
		Provenance: provenance{runOf(p), p.Provenance.Entrypoint, p.Provenance.Timestamp},
		Health:     health{p.Health.Trusted, list(p.Health.Issues), coverageOf(p.Health.Coverage)},
		Findings:   each(p.Findings, func(f evidence.Finding) string { return f.Summary }),
		Gaps:       gapsOf(p),
		Comparison: comparisonOf(p),
		Tensors:    list(p.Graph.Tensors),
		Gradients: each(p.Graph.Gradients, func(g evidence.Gradient) gradient {
			return gradient{g.Root, g.Key, strings.ReplaceAll(g.State, "_", ""), g.Norm} // viewer/4 spells it nonfinite
		}),
		Facts: []evidence.Fact{
			{Code: evidence.FactMeasuredTotal, Label: "Measured total", Value: head.TotalMS, Unit: "ms", Source: "measured_span"},
		},
	}
	for _, s := range head.SlowestSpans {
		view.Facts = append(view.Facts, evidence.Fact{Code: "span_self_time", Label: s.Name, Value: s.SelfTimeNS, Unit: "ns", Source: s.ID})
	}
	for _, f := range p.Facts {
		if text, isText := f.Value.(string); isText { // a fact of viewer/4 is always a number
			view.Findings = append(view.Findings, f.Label+": "+text)
		} else if f.Code != evidence.FactMeasuredTotal {
			view.Facts = append(view.Facts, f)
		}
	}
	return view
}

func coverageOf(c evidence.Coverage) map[string]int {
	spans := c.Spans - c.Operations
	return map[string]int{
		"spans": spans, "closed_spans": spans, "root_spans": c.RootSpans, "measured_spans": c.MeasuredSpans,
		"operations": c.Operations, "tensors": c.Tensors, "gradients": c.Gradients, "edges": c.Edges,
		"memory_events": c.MemoryEvents, "device_memory_samples": c.DeviceMemorySamples,
		"forward_spans": c.ForwardSpans, "backward_spans": c.BackwardSpans, "optimizer_spans": c.OptimizerSpans,
	}
}

func gapsOf(p *evidence.Packet) []string {
	gaps := each(p.Gaps, func(g evidence.Gap) string { return fmt.Sprintf("%s: %s", g.Kind, g.Detail) })
	for _, issue := range p.Health.Issues {
		if issue.Severity == evidence.SeverityWarning {
			gaps = append(gaps, issue.Message)
		}
	}
	if gpu := gpuOf(p.GPU); gpu.Status != evidence.GPUAvailable {
		gaps = append(gaps, gpu.Reason)
	}
	return gaps
}

type comparison struct {
	Schema             string                   `json:"schema"`
	BaselineRunID      string                   `json:"baseline_run_id"`
	CandidateRunID     string                   `json:"candidate_run_id"`
	Comparable         bool                     `json:"comparable"`
	Warnings           []string                 `json:"warnings"`
	TotalDeltaNS       int64                    `json:"total_delta_ns"`
	TotalDeltaPercent  *float64                 `json:"total_delta_percent"`
	BaselinePeakBytes  int64                    `json:"baseline_peak_bytes"`
	CandidatePeakBytes int64                    `json:"candidate_peak_bytes"`
	PeakDeltaBytes     int64                    `json:"peak_delta_bytes"`
	Spans              []spanDelta              `json:"spans"`
	Gradients          []evidence.GradientDelta `json:"gradients"`
}

type spanDelta struct {
	Name             string   `json:"name"`
	BaselineCount    int      `json:"baseline_count"`
	CandidateCount   int      `json:"candidate_count"`
	BaselineTotalNS  int64    `json:"baseline_total_ns"`
	CandidateTotalNS int64    `json:"candidate_total_ns"`
	BaselineMeanNS   int64    `json:"baseline_mean_ns"`
	CandidateMeanNS  int64    `json:"candidate_mean_ns"`
	DeltaNS          int64    `json:"delta_ns"`
	DeltaPercent     *float64 `json:"delta_percent"`
}

func comparisonOf(p *evidence.Packet) *comparison {
	c := p.Comparison
	if c == nil {
		return nil
	}
	run, profiled := runOf(p), cmp.Or(c.Profile, &evidence.ProfileComparison{})
	before, delta := c.BaselineTotalNS, c.TotalDeltaNS
	if run.MeasuredNS > 0 && profiled.BaselineMeasuredNS > 0 {
		before, delta = profiled.BaselineMeasuredNS, run.MeasuredNS-profiled.BaselineMeasuredNS
	}
	peak := p.Graph.Memory.Summary.PeakBytes
	return &comparison{
		Schema: "candle-graph/comparison/1", BaselineRunID: cmp.Or(profiled.BaselineRunID, c.BaselineID), CandidateRunID: run.RunID,
		Comparable: c.Comparable, Warnings: list(c.Warnings), TotalDeltaNS: delta, TotalDeltaPercent: percent(delta, before),
		BaselinePeakBytes: profiled.BaselinePeakBytes, CandidatePeakBytes: peak, PeakDeltaBytes: peak - profiled.BaselinePeakBytes,
		Gradients: list(profiled.Gradients),
		Spans: each(c.Spans, func(d evidence.SpanDelta) spanDelta {
			return spanDelta{
				Name: d.Name, BaselineCount: d.BaselineCount, CandidateCount: d.Count,
				BaselineTotalNS: d.BaselineSelfNS, BaselineMeanNS: d.BaselineSelfNS / int64(max(d.BaselineCount, 1)),
				CandidateTotalNS: d.SelfNS, CandidateMeanNS: d.SelfNS / int64(max(d.Count, 1)),
				DeltaNS: d.DeltaNS, DeltaPercent: percent(d.DeltaNS, d.BaselineSelfNS),
			}
		}),
	}
}

func percent(delta, base int64) *float64 {
	if base == 0 {
		return nil
	}
	return new(100 * ratio(delta, base))
}
