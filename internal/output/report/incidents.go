package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// Counts are the requests that were read, those in which a span failed, and the faults that a rule ignored.
type Counts struct{ Flows, Failed, Ignored int }

// Incidents writes, as plain text, the incidents that were found. Errors are left to w.
func Incidents(w io.Writer, incidents []*evidence.Incident, counts Counts) {
	requests := prose.Count(counts.Flows, "request")
	switch {
	case counts.Ignored > 0:
		fmt.Fprintf(w, "%s in %s, and %s.\n", prose.Count(len(incidents), "incident"), requests, prose.Count(counts.Ignored, "ignored fault"))
	case len(incidents) > 0:
		fmt.Fprintf(w, "%s in %s.\n", prose.Count(len(incidents), "incident"), requests)
	default:
		fmt.Fprintf(w, "No incident in %s. A change is found only after 20 healthy requests to the operation.\n", requests)
		if counts.Failed > 0 {
			fmt.Fprintf(w, "But %s had a span that failed. Failures are no incident if they are few, or there from the start.\n"+
				"To see their causes: spanloom assemble FILE... | spanloom view --format markdown -\n", prose.Count(counts.Failed, "request"))
		}
	}
	for _, in := range incidents {
		fmt.Fprintf(w, "\n%s\n\n", prose.OneLine(in.Summary))
		row := func(name, format string, args ...any) {
			fmt.Fprintf(w, "  %-10s  %s\n", name, prose.OneLine(fmt.Sprintf(format, args...)))
		}
		row("incident", "%s, %s%s", in.ID, in.State, prose.Aside(in.Severity, in.Environment))
		row("started", "%s, detected %s later", in.StartedAt.Format(time.RFC3339), in.DetectedAt.Sub(in.StartedAt).Round(time.Second))
		if in.EndedAt != nil {
			row("ended", "%s (%s)", in.EndedAt.Format(time.RFC3339), in.Resolution)
		}
		for i, s := range in.Suspects {
			row(fmt.Sprint("suspect ", i+1), "%s: %s in %.0f%% of its requests%s", s.Service, s.Summary, 100*s.Share,
				prose.Aside(only("pods", s.Pods), only("hosts", s.Hosts), only("versions", s.Versions)))
		}
		for _, c := range in.Changes {
			row("change", "%s %s from %s to %s at %s", c.Kind, c.Name, c.From, c.To, c.At.Format(time.RFC3339))
		}
		for _, e := range in.Entrypoints {
			row("entrypoint", "%s in %s: %s", prose.Quote(e.Name), e.Service, prose.Count(int(e.Flows), "request"))
		}
		for _, id := range in.Examples {
			row("example", "%s", id)
		}
	}
}

func only(places string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return "only on the " + places + " " + strings.Join(names, ", ")
}
