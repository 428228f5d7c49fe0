//go:build soak

package e2e

import (
	"testing"
	"time"

	"github.com/spanloom/spanloom/internal/testing/testkit"
	"github.com/spanloom/spanloom/internal/testing/traffic"
)

// The traffic ends in an outage, whose incident shows that the stage was at work.
func TestSoakSteadyWaitsInAQueueAreNoIncident(t *testing.T) {
	const healthy, outage = 30 * time.Minute, time.Minute
	for name, age := range map[string]time.Duration{"live": 0, "backlog": healthy + 10*time.Minute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := testkit.New(t, "window.settle=10s")
			o := traffic.Defaults(26, 0)
			o.Start, o.Length, o.Rate, o.HostedModel = time.Now().Add(-age), healthy+outage, 5, true
			o.LinkShare, o.QueueWait = 0.5, 2*time.Minute
			o.Outages = []traffic.Period{{From: healthy, To: healthy + outage}}
			var instance *testkit.Instance
			if age == 0 {
				instance = d.Run()
				d.Send(o)
			} else {
				d.Send(o)
				instance = d.Run()
			}
			instance.AwaitLog(t, "an incident is open")

			for _, revision := range d.Incidents() {
				t.Logf("%s: %s", revision.State, revision.Summary)
				if revision.DetectedAt.Before(o.Start.Add(healthy)) {
					t.Error("that was found before the outage")
				}
			}
		})
	}
}
