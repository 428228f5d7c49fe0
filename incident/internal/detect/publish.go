package detect

import (
	"cmp"
	"fmt"
	"math"
	"slices"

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
		if in.state == evidence.IncidentOpen && in.active() {
			open++
		}
		if all || in.state == "" || !in.active() || d.now-in.revisedAt >= newsEvery {
			suspects[in] = d.review(in)
		}
	}
	for _, in := range d.incidents {
		ranking, due := suspects[in]
		opening := in.state == ""
		pastSilence := in.silence != nil && !in.active() && in.silence.from < d.Started
		switch {
		case !due, d.mayBeEndOfBacklog(in):
			continue
		case opening && !pastSilence && (!in.active() || !all && in.isSlight()):
			continue
		case opening && d.ignores(in, ranking):
			if !in.ignored {
				in.ignored = true
				out.Ignored = append(out.Ignored, d.render(in, ranking).Suspects[0])
			}
			continue
		case opening && pastSilence:
			out.Revisions = append(out.Revisions, d.tellPastSilence(in))
		case opening && open >= maxOpen:
			out.Waiting++
			continue
		case opening:
			open++
			in.detectedAt = cmp.Or(in.detectedAt, d.now)
		}
		if in.silence == nil {
			for _, a := range in.alarms { // any of them may come to be the first suspect
				d.markClaimedChanges(in, a)
			}
			out.Examples = append(out.Examples, d.pickExamples(in, ranking[0].alarm)...)
		}
		revision := d.revise(in, ranking, all)
		if revision != nil {
			out.Revisions = append(out.Revisions, revision)
		}
	}
	d.incidents = slices.DeleteFunc(d.incidents, func(in *incident) bool { return !in.active() })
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
	if lead.onset < min(in.startedAt+together, cmp.Or(in.detectedAt, math.MaxInt64)) {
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
	if in.page || in.requests.total() >= normal.Enough {
		return false
	}
	return !slices.ContainsFunc(in.alarms, func(a *alarm) bool { return a.Measure == reading.Device || a.latest-a.onset >= minute })
}

// ignores goes by when the fault was last seen, so that one which ends just before its rule does opens nothing.
func (d *Detector) ignores(in *incident, suspects []ranked) bool {
	if d.Ignores == nil {
		return false
	}
	var lastSeen int64
	if in.silence != nil {
		lastSeen = cmp.Or(in.silence.to, d.now)
	} else {
		lastSeen = in.last().latest
	}
	return d.Ignores(in.environment, &d.render(in, suspects).Suspects[0], lastSeen)
}

// revise returns the incident's next revision, or nil if it has nothing new to say yet.
func (d *Detector) revise(in *incident, suspects []ranked, always bool) *evidence.Incident {
	before := in.state
	in.state = evidence.IncidentOpen
	if !in.active() {
		in.state = evidence.IncidentClosed
	}
	revision := d.render(in, suspects)
	digest := digestOf(revision, suspects)
	if in.state == before && !always && digest == in.digest && d.now-in.revisedAt < figuresEvery {
		return nil
	}
	in.revision++
	in.revisedAt, in.digest = d.now, digest
	revision.Revision, revision.Transition = int(in.revision), in.state != before
	switch {
	case in.active() || in.merged:
	case in.silence != nil:
		d.remember(in.id, in.silence.fault(), 0)
	default:
		d.remember(in.id, faultOf(suspects[0].alarm), suspects[0].relapses)
	}
	return revision
}

func digestOf(r *evidence.Incident, suspects []ranked) uint64 {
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
