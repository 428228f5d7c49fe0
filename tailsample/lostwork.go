package tailsample

import (
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

const (
	maxQueues = 1024 // that a shard remembers
	// maxLead is for how many lost messages in a row a queue can still count as consumed.
	maxLead = 10_000
)

// lead returns by how many the messages that were consumed from a queue lead those that were not, and whether any was consumed.
// A shard that has just started has seen none, and goes by what the incident stage has learned.
func (s *Sampler) lead(queue span.Queue) (lead int, known bool) {
	lead, known = s.queues.Peek(queue)
	if known {
		return lead, true
	}
	lead = s.normal.ConsumedLead(queue)
	return lead, lead > 0
}

func (s *Sampler) observeMessages(sum *span.Summary) {
	for sent, taken := range sum.Messages {
		lead, known := s.lead(sent.Queue)
		switch {
		case sent.Queue == 0:
		case taken:
			s.queues.Add(sent.Queue, min(lead+1, maxLead))
		case known:
			s.queues.Add(sent.Queue, max(lead-1, -maxLead))
		}
	}
}

// lostMessages returns the producers of the messages that nothing took from a queue whose messages normally are taken.
func (s *Sampler) lostMessages(sum *span.Summary) (producers []span.ID) {
	for sent, taken := range sum.Messages {
		if lead, _ := s.lead(sent.Queue); !taken && lead > 0 {
			producers = append(producers, sent.Producer)
		}
	}
	return producers
}

// lostWork matches a flow with a message that was never consumed, on a queue whose messages normally are.
type lostWork struct{}

func (lostWork) guess(o outline) certainty {
	return possibly(len(o.sampler.lostMessages(o.summary)) > 0)
}

// judge marks the messages in the graph too, so that a finding can name them.
func (lostWork) judge(t *trial) verdict {
	producers := t.sampler.lostMessages(t.summary)
	if len(producers) == 0 || t.graph.Gaps.Has(evidence.GapLimit) { // a limit may have cut the consumer off
		return plainly(false)
	}
	found := false
	for _, n := range t.graph.Nodes {
		n.Lost = n.Unconsumed && !n.Failed() && !isPutOff(n) && slices.Contains(producers, n.Span.ID)
		found = found || n.Lost
	}
	return plainly(found)
}

// isPutOff reports whether a producer asked for its job to run later.
func isPutOff(producer *graph.Node) bool {
	delay, _ := producer.Signals.Number(convention.PlannedDelay)
	return delay > 0 || producer.Signals.Text(convention.PlannedAt) != ""
}
