package detect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// assign gives each new alarm to the incident of its fault, or to a new one. Hints join only such a fault.
func (d *Detector) assign(raised, hints []*alarm) {
	room := maxFollowed
	for _, in := range d.incidents {
		room -= len(in.alarms)
	}
	d.noteLimit(LimitDepartures, len(raised) > room)
	news := slices.Concat(raised, hints)
	if len(news) > room {
		// Pools come first then, since each speaks for many operations.
		slices.SortStableFunc(news, func(a, b *alarm) int {
			return reading.CompareBools(b.Level == reading.ServiceLevel, a.Level == reading.ServiceLevel)
		})
		news = news[:max(room, 0)]
	}
	for len(news) > 0 {
		environment := news[0].Environment
		elsewhere := func(a *alarm) bool { return a.Environment != environment }
		d.assignIn(slices.DeleteFunc(slices.Clone(news), elsewhere), raised)
		news = slices.DeleteFunc(news, func(a *alarm) bool { return !elsewhere(a) })
	}
}

// assignIn divides the new alarms of one environment into faults.
// Of the old ones only those that are still seen take part, so an old incident cannot swallow a new fault.
func (d *Detector) assignIn(news, raised []*alarm) {
	onset := slices.MinFunc(news, func(a, b *alarm) int { return cmp.Compare(a.onset, b.onset) }).onset
	var alarms []*alarm
	for _, in := range d.incidents {
		for _, a := range in.alarms {
			if a.active() && a.Environment == news[0].Environment && a.latest >= onset {
				alarms = append(alarms, a)
			}
		}
	}
	alarms = append(alarms, news...)
	for _, blamed := range normal.Blame(departures(alarms), d.recentCalls(nil)) {
		var old, fresh []*alarm
		for _, i := range blamed.Members {
			if alarms[i].incident == nil {
				fresh = append(fresh, alarms[i])
			} else {
				old = append(old, alarms[i])
			}
		}
		if slices.ContainsFunc(fresh, func(a *alarm) bool { return slices.Contains(raised, a) }) {
			d.place(old, fresh)
		}
	}
}

func departures(alarms []*alarm) []normal.Departure {
	list := make([]normal.Departure, len(alarms))
	var most int64
	for _, a := range alarms {
		most = max(most, a.during.shown)
	}
	for i, a := range alarms {
		list[i] = a.departure()
		list[i].Minor = a.Measure == reading.Failure && a.failed == 0 && normal.Slack*a.during.shown < most
	}
	return list
}

// continues reports whether a new alarm is more of an old one's fault, given that one service explains both.
func (a *alarm) continues(old *alarm) bool {
	x, y := a.departure(), old.departure()
	switch {
	case old.latest < a.earliest:
		return false
	case a.near(old), a.Measure == reading.QueueWait: // a queue takes time to fill
		return true
	case x.Kind() == evidence.SuspectChanged || y.Kind() == evidence.SuspectChanged:
		return false
	}
	// A fault in one place can grow: what was slow begins to time out.
	return x.SharesPeer(&y) || a.Level.Pooled() || old.Level.Pooled() || x.Untraced() == "" && y.Untraced() == ""
}

// place puts the new alarms of one fault into the oldest incident that they continue, or into a new one.
func (d *Detector) place(old, fresh []*alarm) {
	continued := func(in *incident) bool {
		return slices.ContainsFunc(old, func(b *alarm) bool { return b.incident == in && fresh[0].continues(b) })
	}
	var in *incident
	for _, other := range d.incidents {
		whollyExplained := !slices.ContainsFunc(other.alarms, func(a *alarm) bool { return a.active() && !slices.Contains(old, a) })
		switch {
		case !continued(other):
		case in == nil:
			in = other
		case whollyExplained:
			in.absorb(other)
		}
	}
	if in == nil {
		in = d.begin(fresh[0].Operation, fresh[0].onset)
	}
	for _, a := range fresh {
		d.join(in, a)
	}
}

// absorb takes over the alarms of an incident that proved to be a part of this one. That keeps copies, for its last revision.
func (in *incident) absorb(other *incident) {
	other.merged = true
	if other.requests.total() > in.requests.total() {
		in.requests, in.entrypoints = other.requests, maps.Clone(other.entrypoints)
	}
	in.requests.estimated = true // the two may have had requests in common
	for i, a := range other.alarms {
		other.alarms[i] = a.ended(evidence.ResolutionMerged)
		a.incident = in
		in.alarms = append(in.alarms, a)
	}
}

// join adds a new alarm to an incident, and counts the held flows that the incident has not.
func (d *Detector) join(in *incident, a *alarm) {
	a.incident, in.healthyRun = in, 0
	a.follows, a.relapses = d.earlier(faultOf(a), a.onset)
	for f, step := range d.held.steps(a.Operation, a.Measure) {
		if !a.covers(step) {
			continue
		}
		d.countHeld(in, f)
		alone := !slices.ContainsFunc(d.incidents, func(other *incident) bool { return other != in && other.covers(f) })
		a.offerExample(f, alone)
		a.noteVersions(f, d.releases)
	}
	if a.unheld > 0 && len(in.alarms) == 0 {
		in.requests.extrapolate(a.unheld)
	}
	in.alarms = slices.DeleteFunc(in.alarms, func(b *alarm) bool { return b.Operation == a.Operation && b.Measure == a.Measure })
	in.alarms = append(in.alarms, a)
	d.lookup(a.Operation).activate(a)
}
