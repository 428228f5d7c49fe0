package detector

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// gauges show the open incidents, on the instance that runs the stage.
type gauges struct {
	open    *prometheus.GaugeVec
	waiting prometheus.Gauge
	ignored prometheus.Counter
	limits  *prometheus.CounterVec
	shown   map[[4]string]int
}

func newGauges(registry prometheus.Registerer) *gauges {
	with := promauto.With(registry)
	g := &gauges{
		open: with.NewGaugeVec(prometheus.GaugeOpts{Name: "spanloom_open_incidents", Help: "Incidents that are open, by their first suspect."},
			[]string{"kind", "service_name", "operation", "severity"}),
		waiting: with.NewGauge(prometheus.GaugeOpts{Name: "spanloom_waiting_faults", Help: "Faults that have no incident yet, because too many are open."}),
		ignored: with.NewCounter(prometheus.CounterOpts{Name: "spanloom_ignored_faults_total", Help: "Faults that opened no incident, because of incidents.ignore."}),
		limits: with.NewCounterVec(prometheus.CounterOpts{Name: "spanloom_incident_limits_total", Help: "Times that the incident stage saw less, because it reached a limit."},
			[]string{"limit"}),
	}
	for _, limit := range incident.Limits() {
		g.limits.WithLabelValues(string(limit)) // so that the first time is an increase
	}
	g.show(nil, 0)
	return g
}

func (g *gauges) show(open []*evidence.Incident, waiting int) {
	g.waiting.Set(float64(waiting))
	counts := map[[4]string]int{{}: 0} // so that a sum is 0, and not absent
	for _, i := range open {
		first := &i.Suspects[0]
		counts[[4]string{first.Kind, prose.Plain(first.Service), prose.Plain(first.Operation), i.Severity}]++
	}
	for labels, n := range counts {
		g.open.WithLabelValues(labels[:]...).Set(float64(n))
	}
	for labels := range g.shown {
		if _, still := counts[labels]; !still {
			g.open.DeleteLabelValues(labels[:]...)
		}
	}
	g.shown = counts
}
