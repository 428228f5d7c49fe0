// Package detect holds sampled flows against normal, and follows each fault from its onset to its end.
//
// Each measure of each operation is a series. An alarm is raised when the series' latest values
// differ from all before them by Fisher's exact test, and by enough to matter. Alarms that one
// service explains make an incident, which closes when they have all ended.
//
// Moments are log time in Unix milliseconds.
package detect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// Settings are not a part of the state.
type Settings struct {
	// Patience is for how long the shards may hold a flow back after it has settled.
	Patience int64
	// Started is when the stage began to run. What it reads from before then is a backlog.
	Started int64
	// MemoryBytes bounds the tables. 0 gives them their full sizes.
	MemoryBytes int
	// Ignores, if set, reports whether a first suspect that was last seen at a time is to open no incident.
	Ignores func(environment string, s *evidence.Suspect, at int64) bool
}

// Detector turns tallies into incidents.
type Detector struct {
	Settings

	now     int64
	began   int64 // when it first saw a flow
	resumed int64 // the end of the last time in which Spanloom was stopped

	operations, pools map[reading.Operation]*operation
	directory         normal.Directory
	queues            normal.Queues
	sites             map[reading.Mark]string
	calls             map[evidence.ServiceCall]int64 // when each was last made
	environments      map[string]int64               // likewise
	releases          releases
	load              load
	traffic           map[service]*traffic

	held held
	kept []reading.Kept

	incidents []*incident // those that have yet to close, the oldest first
	closed    []closedFault
	examples  []normal.Example // the latest
	begun     int64            // how many ever

	reached []string // the limits, in this step
}

// New returns a detector that knows nothing.
func New() *Detector {
	return &Detector{
		operations: map[reading.Operation]*operation{}, pools: map[reading.Operation]*operation{},
		sites: map[reading.Mark]string{}, calls: map[evidence.ServiceCall]int64{}, environments: map[string]int64{},
		queues: normal.Queues{}, releases: releases{}, load: load{}, traffic: map[service]*traffic{},
	}
}

// Outcome is what a step has to publish.
type Outcome struct {
	Revisions []*evidence.Incident
	Examples  []string
	Ignored   []evidence.Suspect
	Waiting   int
	Limits    []string
}

// Step takes what the shards have read in the interval that ends now.
func (d *Detector) Step(now int64, t reading.Tally) Outcome {
	d.now = max(d.now, now)
	d.noteLimit(LimitFlowSpans, t.Oversized > 0)
	d.noteLimit(LimitFlowOperations, t.Cut > 0)
	slices.SortFunc(t.Flows, reading.ByTime)
	touched := map[reading.Operation]bool{}
	for _, f := range t.Flows {
		d.prepare(f)
		d.observe(f, touched)
	}
	d.examine(touched, certain)
	d.retire(touched)
	d.held.age(d.now, d.scaled(maxHeldSteps), d.describe)
	d.countKept(t.Kept)
	d.findSilences()
	d.resolve()
	return d.publish(false)
}

// Finish is the last step of input that has ended. What began just before the end need not have lasted.
func (d *Detector) Finish() Outcome {
	lately := map[reading.Operation]bool{}
	for op, o := range d.allOperations() {
		if d.now-o.seen <= lag {
			lately[op] = true
		}
	}
	d.examine(lately, threshold{certain.surprise, 1})
	return d.publish(true)
}

// Resume says that Spanloom was not running until a time, so that what did not come then is no silence.
func (d *Detector) Resume(at int64) { d.resumed = max(d.resumed, at) }

// prepare learns who and what a flow met, and completes its reading with what only the detector knows.
func (d *Detector) prepare(f *reading.Flow) {
	environment := f.Entry().Environment
	d.began = cmp.Or(d.began, f.At)
	noteSeen(d.environments, environment, d.now, maxEnvironments, cmp.Compare)
	for _, call := range f.Calls {
		noteSeen(d.calls, call, d.now, maxServiceCalls, compareCalls)
	}
	for _, site := range f.Sites {
		d.noteSite(site)
	}
	f.Sites = nil
	for _, v := range f.Versions {
		d.releases.observe(environment, v)
	}
	for _, use := range f.Uses {
		d.load.observe(f, use, d.scaled(maxUsers))
	}
	f.Uses = nil
	d.noteTraffic(f)
	forgot := d.directory.Learn(f, d.scaled(maxRoutes))
	d.queues.Learn(f)
	f.Messages = nil
	d.noteLimit(LimitRoutes, forgot)

	d.directory.Resolve(f, d.profile)
	d.held.dropRepeats(f)
	for i := range f.Steps {
		d.admit(f.Steps[i].Operation).RelateModelTime(&f.Steps[i])
	}
	d.addPools(f)
}

// noteSeen keeps the time in a table that forgets what was seen longest ago.
func noteSeen[K comparable](table map[K]int64, key K, now int64, limit int, order func(a, b K) int) {
	if _, known := table[key]; !known {
		normal.MakeRoom(table, limit, func(a, b K) int { return cmp.Or(cmp.Compare(table[a], table[b]), order(a, b)) })
	}
	table[key] = now
}

func compareCalls(a, b evidence.ServiceCall) int {
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), reading.CompareBools(a.Peer, b.Peer))
}

// noteSite keeps a site's name. One that is forgotten is still told apart, and gets its name back when it is next seen.
func (d *Detector) noteSite(site string) {
	mark := reading.MarkOf(site)
	if _, known := d.sites[mark]; !known {
		normal.MakeRoom(d.sites, maxSites, cmp.Compare)
		d.sites[mark] = site
	}
}

// observe gives each of a flow's values to its series, or to its active alarm.
func (d *Detector) observe(f *reading.Flow, touched map[reading.Operation]bool) {
	var suffered []*alarm
	var judged []*incident
	for i := range f.Steps {
		step := &f.Steps[i]
		o := d.admit(step.Operation)
		o.seen = d.now
		o.flows++
		touched[step.Operation] = true
		for m := range reading.Watched {
			if !o.judges(f, step, m) {
				continue
			}
			a := o.alarmOf(m)
			if a == nil {
				o.take(f, step, m)
				continue
			}
			if !slices.Contains(judged, a.incident) {
				judged = append(judged, a.incident)
				a.incident.healthyRun++
			}
			affected := a.observe(f, step, d.now)
			if affected {
				suffered = append(suffered, a)
			}
		}
	}
	d.countNew(f, suffered)
	for _, a := range suffered {
		alone := !slices.ContainsFunc(suffered, func(b *alarm) bool { return b.incident != a.incident })
		a.offerExample(f, alone)
		a.noteVersions(f, d.releases)
	}
	d.held.push(heldFlow{f, d.now})
}

// describe learns a flow's latency, total times, counts and tokens' cost, unless it has suffered from an incident.
func (d *Detector) describe(f *reading.Flow) {
	for _, in := range d.incidents {
		if in.covers(f) {
			return
		}
	}
	for i := range f.Steps {
		if o := d.lookup(f.Steps[i].Operation); o != nil {
			o.Learn(f, &f.Steps[i], reading.Watched)
			o.LearnModelTime(&f.Steps[i])
		}
	}
}

// recentCalls returns those between services that were made lately, and some others.
func (d *Detector) recentCalls(others []evidence.ServiceCall) (calls []evidence.ServiceCall) {
	for call, seen := range d.calls {
		if d.now-seen < idleAfter {
			calls = append(calls, call)
		}
	}
	for _, call := range others {
		if d.now-d.calls[call] >= idleAfter {
			calls = append(calls, call)
		}
	}
	return calls
}

func (d *Detector) countKept(kept []reading.Kept) {
	slices.SortFunc(kept, func(a, b reading.Kept) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Fingerprint, b.Fingerprint), cmp.Compare(a.Count, b.Count))
	})
	for _, in := range d.incidents {
		for _, k := range kept {
			if _, named := in.kept[k.Fingerprint]; named {
				in.kept[k.Fingerprint] += k.Count
			}
		}
	}
	d.kept = append(d.kept, kept...)
	d.kept = d.kept[max(len(d.kept)-maxKept, 0):]
}

// Normal returns a copy of what has been learned.
func (d *Detector) Normal() *normal.Normal {
	n := normal.New()
	n.Versions, n.Sites = d.releases.usual(), maps.Clone(d.sites)
	n.Directory.Routes, n.Queues = maps.Clone(d.directory.Routes), maps.Clone(d.queues)
	for op, o := range d.operations {
		profile := o.Clone()
		for m := range reading.Watched {
			if s := o.series[m]; s != nil {
				learn(profile.Writable(m), m, s.recent[:s.from(d.now-lag)])
			}
		}
		n.Profiles[op] = profile
	}
	for _, in := range d.incidents {
		for _, a := range in.alarms {
			if a.active() && in.state == evidence.IncidentOpen {
				n.Alarms[a.Operation] = append(n.Alarms[a.Operation], normal.Alarm{Symptom: a.Symptom, Incident: in.id})
			}
		}
	}
	for _, example := range d.examples {
		n.Examples[example.Flow] = &example
	}
	n.Index()
	return n
}
