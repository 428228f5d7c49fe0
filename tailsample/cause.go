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

// maxCauses is how many fingerprints, and how many precedents, a shard remembers.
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

// likeness is shared by flows with the same spans and errors that took about as long. One that goes on
// for long after an error may have handled it, and failed for another cause.
type likeness struct {
	signature span.Signature
	octave    int // of the duration
}

func likenessOf(sum *span.Summary) likeness {
	return likeness{sum.Signature, bits.Len64(uint64(sum.End - sum.Start))}
}

// precedent is what the flows of one likeness have turned out to be.
type precedent struct {
	fingerprint string // "" once any has had another, or one that its likeness does not settle
	flows       int
}

// minPrecedents is how many flows must have had one cause before their likeness stands for it.
const minPrecedents = 4

// LearnCause notes the cause of a flow whose findings are ranked. Where a GPU took part, its samples may yet name another.
func (s *Sampler) LearnCause(g *graph.Graph, usesGPU bool) {
	like := likenessOf(&g.Flow.Summary)
	if like.signature == 0 {
		return
	}
	fingerprint := g.Packet.Fingerprint()
	p, known := s.precedents.Get(like)
	if usesGPU || !failsPlainly(g) || known && p.fingerprint != fingerprint {
		fingerprint = ""
	}
	s.precedents.Add(like, precedent{fingerprint, p.flows + 1})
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
	p, _ := s.precedents.Get(likenessOf(sum))
	if p.fingerprint == "" || p.flows < minPrecedents || s.bucketOf(p.fingerprint).allows(1, now) {
		return false
	}
	o := outline{s, origin, sum}
	mayDrop := slices.ContainsFunc(s.policies.drop, func(r namedRule) bool { return r.guess(o) != no })
	return !mayDrop && slices.ContainsFunc(s.policies.keep, func(r namedRule) bool { return r.guess(o) == yes })
}
