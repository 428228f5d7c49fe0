package window_test

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/spanloom/spanloom/internal/engine/enginetest"
	"github.com/spanloom/spanloom/internal/testing/otlpfixture"
	"github.com/spanloom/spanloom/tailsample"
	"github.com/spanloom/spanloom/window"
)

func TestAFlowThatIsRecalledInTimeDoesNotCountAsHeldBack(t *testing.T) {
	c, sampling := newCluster(t, 1), tailsample.DefaultConfig()
	sampling.MaxPerCause = 1
	c.restart(window.DefaultConfig(), sampling)
	for trace := 1; trace <= 3; trace++ {
		c.send(otlpfixture.Failed(enginetest.Span(trace, 1), ""))
		c.wait(time.Second)
	}
	c.ask(3, false)
	c.wait(time.Minute)

	if len(c.packets) != 2 {
		t.Errorf("%d packets, want the first flow and the recalled one", len(c.packets))
	}
	c.shards[0].Commit()
	const want = `# HELP spanloom_held_back_flows_total Flows that a policy kept and sampling.max_per_cause held back.
# TYPE spanloom_held_back_flows_total counter
spanloom_held_back_flows_total 1
`
	c.check(testutil.GatherAndCompare(c.metrics, strings.NewReader(want), "spanloom_held_back_flows_total"))
}
