package tailsample

import (
	"slices"
	"testing"

	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

func TestANewSamplerKnowsFromNormalWhichQueuesAreConsumed(t *testing.T) {
	const consumed = 3
	sent := span.Handoff{Producer: span.ID{1}, Queue: span.QueueNamed([]byte("jobs"))}
	healthy := graph.Build(&span.Flow{
		Spans:   []span.Span{{ID: sent.Producer, Source: &span.Source{Service: "app"}}},
		Summary: span.Summary{Handoffs: []span.Handoff{sent, {Producer: sent.Producer, Taken: true}}},
	})
	policies, err := New(DefaultConfig(), 1)
	if err != nil {
		t.Fatal(err)
	}
	s := policies.NewSampler()
	s.Follow(incident.Learn(slices.Values(slices.Repeat([]*graph.Graph{healthy}, consumed))))

	undone, lost := &span.Summary{Handoffs: []span.Handoff{sent}}, 0
	for range 10 {
		lost += len(s.lostMessages(undone))
		s.Observe(undone)
	}
	if lost != consumed {
		t.Errorf("%d messages count as lost, want as many as were consumed before: %d", lost, consumed)
	}
}
