package detect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

func moment(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func (d *Detector) render(in *incident, suspects []ranked) *evidence.Incident {
	r := &evidence.Incident{
		Schema: evidence.IncidentSchema, ID: in.id, Revision: int(in.revision), State: in.state,
		Severity: evidence.SeverityNotice, Environment: in.environment, Follows: in.follows,
		StartedAt: moment(in.startedAt), DetectedAt: moment(in.detectedAt), UpdatedAt: moment(d.now),
		Flows: in.requests.total(), Failed: in.requests.failed, Estimated: in.requests.estimated,
		Entrypoints: in.affectedEntrypoints(), Changes: []evidence.Change{},
		Examples: append([]string{}, in.examples...), Calls: append([]evidence.ServiceCall{}, in.calls...),
	}
	if in.page {
		r.Severity = evidence.SeverityPage
	}
	if s := in.silence; s != nil {
		r.Suspects, r.History = []evidence.Suspect{s.suspect()}, s.history(cmp.Or(s.to, d.now))
		if !in.active() {
			r.EndedAt, r.Resolution = new(moment(s.to)), s.resolution
		}
		r.Summary = silenceSummary(r, d.environmentPhrase(in))
		return r
	}
	lead := suspects[0].alarm
	for _, s := range suspects {
		r.Suspects = append(r.Suspects, s.suspect(in.kept[s.cause.Fingerprint]))
	}
	r.History, r.Changes = lead.plotted(), in.namedChanges(lead)
	if !in.active() {
		final := lead
		if last := in.last(); last.latest > lead.latest+together {
			final = last
		}
		r.EndedAt, r.Resolution = new(moment(final.latest)), final.resolution
	}
	if in.merged {
		r.Resolution = evidence.ResolutionMerged
	}
	r.Summary = summary(r, lead, d.environmentPhrase(in))
	return r
}

func (in *incident) affectedEntrypoints() []evidence.AffectedEntrypoint {
	list := []evidence.AffectedEntrypoint{}
	for _, entry := range slices.SortedFunc(maps.Keys(in.entrypoints), func(a, b reading.Operation) int {
		return cmp.Or(cmp.Compare(in.entrypoints[b], in.entrypoints[a]), a.Compare(b))
	}) {
		list = append(list, evidence.AffectedEntrypoint{Service: entry.Service, Name: entry.Name, Flows: in.entrypoints[entry]})
	}
	return list
}
