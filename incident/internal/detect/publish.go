package detect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// An open incident is revised this often for news, such as another suspect, and that often for its figures alone.
	newsEvery    = 10 * second
	figuresEvery = minute

	// pagingShare of the affected requests must fail for users to suffer. Retries let a few through in any fault.
	pagingShare = 0.1
)

// publish returns the revisions that are due, or with all set one of each open incident. It lets go of those that have closed.
func (d *Detector) publish(all bool) (out Outcome) {
	open := 0
	suspects := map[*incident][]ranked{}
	for _, in := range d.incidents {
		if in.state == evidence.IncidentOpen && in.sounds() {
			open++
		}
		if all || in.state == "" || !in.sounds() || d.now-in.revisedAt >= newsEvery {
			suspects[in] = d.review(in)
		}
	}
	for _, in := range d.incidents {
		ranking, due := suspects[in]
		opening := in.state == ""
		switch {
		case !due, d.mayBeEndOfBacklog(in):
			continue
		case opening && in.silence != nil && !in.sounds() && in.silence.from < d.Started && !d.ignores(in, nil):
			out.Revisions = append(out.Revisions, d.tellPastSilence(in))
		case opening && (!in.sounds() || !all && in.isSlight() || d.ignores(in, ranking)):
			continue
		case opening && open >= maxOpen:
			out.Waiting++
			continue
		case opening:
			open++
			in.detectedAt = cmp.Or(in.detectedAt, d.now)
		}
		if in.silence == nil {
			d.disownChanges(in, ranking[0].alarm)
			out.Examples = append(out.Examples, d.pickExamples(in, ranking[0].alarm)...)
		}
		revision := d.revise(in, ranking, all)
		if revision != nil {
			out.Revisions = append(out.Revisions, revision)
		}
	}
	d.incidents = slices.DeleteFunc(d.incidents, func(in *incident) bool { return !in.sounds() })
	out.Limits, d.reached = d.reached, nil
	return out
}

// review ranks an incident's suspects, and brings up to date all that follows from the first. A silence has no ranking.
func (d *Detector) review(in *incident) []ranked {
	if in.silence != nil {
		return nil
	}
	suspects := d.suspects(in)
	lead := suspects[0]
	in.service, in.peer, in.follows = lead.service, lead.cause.Peer, lead.follows
	if lead.onset < in.startedAt+together {
		in.startedAt = lead.onset
	}
	in.page = in.page || in.hurtsUsers()
	d.noteKept(in, suspects)
	d.noteRises(in, lead.alarm)
	return suspects
}

// hurtsUsers reports whether requests fail, take over twice as long, or go undone.
func (in *incident) hurtsUsers() bool {
	enough := int64(certain.intervals)
	if in.failures.shown >= min(enough, in.failures.all) && in.failures.share() >= pagingShare {
		return true
	}
	return slices.ContainsFunc(in.alarms, func(a *alarm) bool {
		return a.undone >= enough || a.doubled.shown >= enough && 2*a.doubled.shown >= a.doubled.all
	})
}

// isSlight reports a fault that no user has felt, and that has touched few requests for under a minute,
// as a restart behind a failover does. A device's fault is told at once.
func (in *incident) isSlight() bool {
	if in.page || in.flows >= normal.Enough {
		return false
	}
	return !slices.ContainsFunc(in.alarms, func(a *alarm) bool { return a.Measure == reading.Device || a.latest-a.onset >= minute })
}

func (d *Detector) ignores(in *incident, suspects []ranked) bool {
	return d.Ignores != nil && d.Ignores(in.environment, &d.render(in, suspects).Suspects[0], d.now)
}

// revise returns the incident's next revision, or nil if it has nothing new to say yet.
func (d *Detector) revise(in *incident, suspects []ranked, always bool) *evidence.Incident {
	before := in.state
	in.state = evidence.IncidentOpen
	if !in.sounds() {
		in.state = evidence.IncidentClosed
	}
	revision := d.render(in, suspects)
	gist := gistOf(revision, suspects)
	if in.state == before && !always && gist == in.gist && d.now-in.revisedAt < figuresEvery {
		return nil
	}
	in.revision++
	in.revisedAt, in.gist = d.now, gist
	revision.Revision, revision.Transition = int(in.revision), in.state != before
	switch {
	case in.sounds() || in.merged:
	case in.silence != nil:
		d.remember(in.id, in.silence.fault(), 0)
	default:
		d.remember(in.id, faultOf(suspects[0].alarm), suspects[0].relapses)
	}
	return revision
}

func gistOf(r *evidence.Incident, suspects []ranked) uint64 {
	first, recovering := r.Suspects[0], len(suspects) > 0 && suspects[0].recovering()
	return xxhash.Sum64String(fmt.Sprint(r.Severity, recovering, first.Fingerprint, first.Service, first.Measure,
		first.Pods, first.Hosts, first.Versions, first.Only, len(r.Suspects), len(r.Changes), len(r.Examples)))
}

// Open returns the open incidents as they stand, under the numbers of their last revisions.
func (d *Detector) Open() (open []*evidence.Incident) {
	for _, in := range d.incidents {
		if in.state == evidence.IncidentOpen {
			open = append(open, d.render(in, d.suspects(in)))
		}
	}
	return open
}

// noteKept begins to count the packets of each new suspect, from the onset.
func (d *Detector) noteKept(in *incident, suspects []ranked) {
	for _, s := range suspects {
		if _, counting := in.kept[s.cause.Fingerprint]; counting {
			continue
		}
		in.kept[s.cause.Fingerprint] = 0
		for _, k := range d.kept {
			if k.Fingerprint == s.cause.Fingerprint && k.At >= s.onset {
				in.kept[k.Fingerprint] += k.Count
			}
		}
	}
}

func moment(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

func (d *Detector) render(in *incident, suspects []ranked) *evidence.Incident {
	r := &evidence.Incident{
		Schema: evidence.IncidentSchema, ID: in.id, Revision: int(in.revision), State: in.state,
		Severity: evidence.SeverityNotice, Environment: in.environment, Follows: in.follows,
		StartedAt: moment(in.startedAt), DetectedAt: moment(in.detectedAt), UpdatedAt: moment(d.now),
		Flows: in.flows, Failed: in.failed, Estimated: in.estimated, Entrypoints: in.affectedEntrypoints(), Changes: []evidence.Change{},
		Examples: append([]string{}, in.examples...), Calls: append([]evidence.ServiceCall{}, in.calls...),
	}
	if in.page {
		r.Severity = evidence.SeverityPage
	}
	if s := in.silence; s != nil {
		r.Suspects, r.History = []evidence.Suspect{s.suspect()}, s.history(cmp.Or(s.to, d.now))
		if !in.sounds() {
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
	if !in.sounds() {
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
