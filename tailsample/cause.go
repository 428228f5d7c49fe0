package tailsample

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/interpret"
)

// maxCauses is how many fingerprints, and how many signatures, a shard remembers.
const maxCauses = 2048

// causeLimit returns one shard's part of sampling.max_per_cause, or the zero value if that is off.
func (c *compiler) causeLimit(perMinute int) limit {
	if perMinute < 0 {
		c.fault("sampling.max_per_cause", "%d is negative; 0 is no limit", perMinute)
	}
	if perMinute <= 0 {
		return limit{}
	}
	c.weighable = false
	share := float64(perMinute) / float64(c.shards)
	return limit{perSecond: share / time.Minute.Seconds(), burst: share, largest: math.Inf(1)}
}

// HoldsBack charges a kept flow to sampling.max_per_cause, and reports whether its cause is over that limit.
func (s *Sampler) HoldsBack(fingerprint string, now time.Time) bool {
	if s.policies.perCause == (limit{}) {
		return false
	}
	b := s.bucketOf(fingerprint)
	if !b.allows(1, now) {
		return true
	}
	b.tokens--
	return false
}

func (s *Sampler) bucketOf(fingerprint string) *bucket {
	b, known := s.causes.Get(fingerprint)
	if !known {
		b = &bucket{limit: s.policies.perCause, tokens: s.policies.perCause.burst}
		s.causes.Add(fingerprint, b)
	}
	return b
}

// precedent is what the flows with one signature have turned out to be.
type precedent struct {
	fingerprint string // "" once any has had another, or one that its signature does not settle
	flows       int
	// octaves has a bit for each that their durations lay in. A flow that goes on
	// for far longer after the same error may have handled it, and failed for another cause.
	octaves uint64
}

func octaveOf(sum *span.Summary) uint64 { return 1 << bits.Len64(uint64(sum.End-sum.Start)) }

// minPrecedents is how many flows must have had one cause before their signature stands for it.
const minPrecedents = 4

// LearnCause notes the cause of a flow whose findings are ranked. Where a GPU took part, its samples may yet name another.
func (s *Sampler) LearnCause(g *graph.Graph, usesGPU bool) {
	signature := g.Flow.Summary.Signature
	if signature == 0 {
		return
	}
	fingerprint := g.Packet.Fingerprint()
	p, known := s.precedents.Get(signature)
	if usesGPU || !failsPlainly(g) || known && p.fingerprint != fingerprint {
		fingerprint = ""
	}
	s.precedents.Add(signature, precedent{fingerprint, p.flows + 1, p.octaves | octaveOf(&g.Flow.Summary)})
}

// failsPlainly reports whether a flow's first finding is its only failure, and owes nothing to how long its spans took.
func failsPlainly(g *graph.Graph) bool {
	findings := g.Packet.Findings
	isFailure := func(f evidence.Finding) bool { return f.Code == evidence.FindingErrorOrigin }
	if len(findings) == 0 || !isFailure(findings[0]) || findings[0].Handled || findings[0].Recovered ||
		slices.ContainsFunc(findings[1:], isFailure) || g.Incomplete() {
		return false
	}
	return !slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool {
		timedOut := n.Outcome == interpret.TimedOut
		mayHaveGivenUp := n.Origin == n && len(n.Calls) > 0 && (timedOut || n.Kind == span.Client)
		return n.Cancelled() || mayHaveGivenUp || timedOut && n.Origin.Outcome != interpret.TimedOut
	})
}

// HoldsBackUnseen reports whether a summary is enough to tell that a policy keeps
// a flow and that [Sampler.HoldsBack] would hold it back. It charges nothing.
func (s *Sampler) HoldsBackUnseen(origin span.TraceID, sum *span.Summary, now time.Time) bool {
	if sum.Signature == 0 {
		return false
	}
	p, _ := s.precedents.Get(sum.Signature)
	if p.fingerprint == "" || p.flows < minPrecedents || p.octaves&octaveOf(sum) == 0 || s.bucketOf(p.fingerprint).allows(1, now) {
		return false
	}
	o := outline{s, origin, sum}
	mayDrop := slices.ContainsFunc(s.policies.drop, func(r namedRule) bool { return r.guess(o) != no })
	return !mayDrop && slices.ContainsFunc(s.policies.keep, func(r namedRule) bool { return r.guess(o) == yes })
}
