package tailsample

import (
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

// Sampler judges the flows of one shard, and belongs to that shard's goroutine.
type Sampler struct {
	policies   *Policies
	buckets    []bucket
	latencies  []latencies
	causes     *simplelru.LRU[string, *bucket] // by fingerprint
	precedents *simplelru.LRU[span.Signature, precedent]
	queues     *simplelru.LRU[span.Queue, int] // see [Sampler.lead]

	normal      *incident.Normal
	unusualDebt int // flows to be observed before the policy unusual has its whole burst again
}

// NewSampler returns a sampler with full rate limits and no latencies learnt.
func (p *Policies) NewSampler() *Sampler {
	s := &Sampler{
		policies: p, queues: newLRU[span.Queue, int](maxQueues),
		causes: newLRU[string, *bucket](maxCauses), precedents: newLRU[span.Signature, precedent](maxCauses),
	}
	for _, l := range p.limits {
		s.buckets = append(s.buckets, bucket{limit: l, tokens: l.burst})
	}
	for _, quantile := range p.quantiles {
		s.latencies = append(s.latencies, newLatencies(quantile))
	}
	return s
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	lru, _ := simplelru.NewLRU[K, V](size, nil) // only a size under 1 fails
	return lru
}

// Wants reports whether [Sampler.Decide] might keep a flow. It is cheap and changes nothing.
func (s *Sampler) Wants(origin span.TraceID, sum *span.Summary) bool {
	o := outline{s, origin, sum}
	for _, r := range s.policies.drop {
		if r.guess(o) == yes {
			return false
		}
	}
	for _, r := range s.policies.keep {
		if r.guess(o) != no {
			return true
		}
	}
	return false
}

// Observe learns what is usual. Call it once for each flow, kept or not, after judging it.
func (s *Sampler) Observe(sum *span.Summary) {
	s.unusualDebt = max(s.unusualDebt-1, 0)
	s.observeMessages(sum)
	for i := range s.latencies {
		s.latencies[i].observe(sum)
	}
}

// Decide returns why a flow is kept, with no reasons if it is not, and charges it to the rate limits that it passes.
// The graph's packet must have its GPU section.
func (s *Sampler) Decide(g *graph.Graph) (kept evidence.Sampling) {
	f := g.Flow
	t := &trial{outline: outline{s, f.Origin, &f.Summary}, now: f.Due, spans: f.Spans, graph: g}
	for _, r := range s.policies.drop {
		if r.judge(t).match {
			return kept
		}
	}
	var chance float64
	for _, r := range s.policies.keep {
		v := r.judge(t)
		if v.match {
			kept.Reasons = append(kept.Reasons, r.name)
			chance = max(chance, v.chance)
			t.kept = true
		}
	}
	if t.kept && s.policies.weighable {
		// Samplers that share their randomness nest, so the stricter one counts, not the product.
		kept.Probability = min(chance, t.upstreamChance())
	}
	return kept
}
