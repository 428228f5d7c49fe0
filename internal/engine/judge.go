package engine

import (
	"time"

	"github.com/spanloom/spanloom/assemble"
	"github.com/spanloom/spanloom/gpu"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/route/spanmetrics"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/text/glob"
	"github.com/spanloom/spanloom/tailsample"
	"github.com/spanloom/spanloom/window"
)

// judge is the [window.Judge] of one shard.
type judge struct {
	*Engine
	write     func(*graph.Graph)
	sampler   *tailsample.Sampler
	metrics   *spanmetrics.Batch
	dropped   int
	collector *incident.Collector // nil with incidents switched off
	tallyDue  int64               // of the latest flow in the collector
	tallies   []Tally

	gpuServices glob.Set
	samplesAsOf func(time.Time) gpu.Source // nil unless samples are still arriving
}

func (j *judge) Wants(origin span.TraceID, sum *span.Summary) bool {
	j.sampler.Follow(j.normal())
	return j.sampler.Wants(origin, sum)
}

func (j *judge) HoldsBack(origin span.TraceID, sum *span.Summary, due time.Time) bool {
	heldBack := j.sampler.HoldsBackUnseen(origin, sum, due)
	if heldBack {
		j.metrics.HeldBack()
	}
	return heldBack
}

func (j *judge) Observe(sum *span.Summary, kept bool) {
	j.sampler.Observe(sum)
	j.metrics.Flow(sum)
	if !kept {
		j.dropped++
	}
}

// Decide is all that happens to a flow that may be kept, from its spans to its JSON.
func (j *judge) Decide(c *window.Candidate) window.Decision {
	g := graph.Build(c.Flow)
	defer g.Release()
	p := g.Packet

	// Wait for the spans and the GPU samples that may yet come.
	jobs := gpu.JobsOf(g, j.GPU.Host, j.gpuServices)
	forSamples := j.waitForSamples(jobs, c.Settled)
	wait := forSamples
	if g.Incomplete() {
		wait = max(wait, j.Window.Patience)
	}
	if wait > c.Waited {
		return window.Decision{Wait: wait}
	}

	// The policies need no more than the graph and its GPUs.
	section, gpuFindings := jobs.Join(j.samples(jobs, c.Settled.Add(forSamples)))
	p.GPU = section
	sampling := j.sampler.Decide(g)
	byPolicy := len(sampling.Reasons) > 0
	if !byPolicy && !c.MustKeep() {
		return window.Decision{}
	}

	// Explain the flow by itself, and against what is normal.
	assemble.Describe(g)
	p.Findings = append(p.Findings, gpuFindings...)
	j.compare(g)
	assemble.Rank(p.Findings, g.Latency())

	// The first finding is its cause, which may have had its share of packets.
	j.sampler.LearnCause(g, jobs.Any())
	heldBack := byPolicy && c.Revision == 1 && j.sampler.HoldsBack(p.Fingerprint(), c.Due)
	if heldBack {
		sampling.Reasons = nil
	}
	if heldBack && !c.HeldBack && !c.MustKeep() {
		j.metrics.HeldBack()
	}
	d := c.Decide(sampling)
	d.HeldBack = heldBack
	if !d.Keep {
		return d
	}

	p.Segment, p.Revision, p.Sampling = c.Segment, c.Revision, d.Sampling
	for _, id := range c.Supersedes {
		p.Supersedes = append(p.Supersedes, id.String())
	}
	j.write(g)
	j.count(g)
	return d
}

// compare sets a flow against normal. Where that knows too little, or a profiler's figures are compared, one other flow stands in.
func (j *judge) compare(g *graph.Graph) {
	p := g.Packet
	j.normal().Explain(g)
	if p.Comparison != nil && p.Provenance.Profile == nil {
		return
	}
	if baseline := j.Baselines.For(p); baseline != nil {
		assemble.Compare(g, baseline)
	}
}

// count shows a published flow to the metrics and the tallies.
func (j *judge) count(g *graph.Graph) {
	j.metrics.Published(g)
	if j.collector != nil {
		j.tallyAt(g.Flow.Due)
		j.collector.Count(g.Packet, g.Flow.Due)
	}
}
