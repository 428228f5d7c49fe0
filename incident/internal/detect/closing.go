package detect

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// An alarm must have no symptom for a quarter of the time that it lasted, within these bounds.
	leastQuiet = 20 * second
	usualQuiet = minute
	// longQuiet is the wait when the evidence is only plausible. That of a rare operation may never be more.
	longQuiet = 3 * minute
	// Each time that its fault returns within relapseWithin, the wait is four times as long, up to mostQuiet, so that it does not flap.
	relapseWithin = 5 * minute
	mostQuiet     = 5 * minute

	// remembered is for how long a closed incident is known, so that one with the same fault can follow it.
	remembered = day
	maxClosed  = 256
)

// fault is what two episodes have in common when it has returned.
type fault struct {
	reading.Operation
	measure   reading.Measure
	errorType string
	silent    bool
}

func faultOf(a *alarm) fault {
	measure := a.Measure
	if measure == reading.FirstToken { // a slow model may show either first
		measure = reading.TokenTime
	}
	return fault{Operation: a.Operation, measure: measure, errorType: a.Label.Cause.ErrorType}
}

// closedFault is the first suspect of an incident that has closed.
type closedFault struct {
	fault
	id           string
	at, relapses int64
}

// earlier returns the last incident that had a fault, or "", and how often in a row that has soon returned by now.
func (d *Detector) earlier(f fault, onset int64) (id string, relapses int64) {
	for _, c := range slices.Backward(d.closed) {
		switch {
		case c.fault != f || onset-c.at > remembered:
		case onset-c.at <= relapseWithin:
			return c.id, c.relapses + 1
		default:
			return c.id, 0
		}
	}
	return "", 0
}

func (d *Detector) remember(id string, f fault, relapses int64) {
	d.closed = append(d.closed[max(len(d.closed)+1-maxClosed, 0):], closedFault{f, id, d.now, relapses})
}

// resolve ends the alarms and silences that are over.
func (d *Detector) resolve() {
	for _, in := range d.incidents {
		switch {
		case !in.active():
		case in.silence == nil:
			d.resolveAlarms(in)
		case d.now-in.silence.from >= lastingFault:
			in.silence.to, in.silence.resolution = d.now, evidence.ResolutionBecameNormal
		}
	}
}

func (d *Detector) resolveAlarms(in *incident) {
	for _, a := range in.alarms {
		if a.active() {
			d.end(a, a.outcome(d.now))
		}
	}
	if in.healthyRun < handful && !slices.ContainsFunc(in.alarms, func(a *alarm) bool { return !a.active() }) {
		return
	}
	main := d.rank(in, in.alarms)[0].alarm
	if main.active() && in.hasRecovered(main, d.now) {
		d.end(main, evidence.ResolutionRecovered)
	}
	if main.active() {
		return
	}
	// Symptoms that have not been seen since the main one end with it, however rarely their operations are called.
	for _, a := range in.alarms {
		gone := d.now-a.shownAt >= leastQuiet && (a.latest <= main.latest+together || a.recovering())
		if a.active() && (gone || main.resolution == evidence.ResolutionBecameNormal && a.near(main)) {
			d.end(a, main.resolution)
		}
	}
	if main.Measure.Set() && main.resolution == evidence.ResolutionRecovered && len(main.changes) == 0 && !in.active() {
		d.acceptSets(in)
	}
}

// hasRecovered reports whether the requests to all of an incident's operations together show it to be over. Each may be too rare to tell.
func (in *incident) hasRecovered(main *alarm, now int64) bool {
	if in.healthyRun < handful || main.since.all == 0 || main.since.shown > 0 {
		return false
	}
	quiet := now - slices.MaxFunc(in.alarms, func(a, b *alarm) int { return cmp.Compare(a.shownAt, b.shownAt) }).shownAt
	return isOver(surprise(main.during, fraction{0, in.healthyRun}), quiet, max(main.quiet(), usualQuiet))
}

// isOver weighs the evidence that a fault has ended together with the time for which it has not been seen.
func isOver(proof float64, quiet, needed int64) bool {
	return proof >= likely && quiet >= needed || proof >= plausible && quiet >= max(needed, longQuiet)
}

// end gives an alarm's series back, unless the resolution is empty.
func (d *Detector) end(a *alarm, resolution string) {
	a.resolution = resolution
	o := d.lookup(a.Operation)
	if a.active() || o == nil || o.alarmOf(a.Measure) != a {
		return
	}
	s := o.series[a.Measure]
	s.alarm, s.settled = nil, a.latest
	a.stillCalled = o.seen > a.judgedAt
	if resolution != evidence.ResolutionBecameNormal {
		return
	}
	o.Measures[a.Measure], o.Measures[reading.TotalTime], s.began = nil, nil, 0
	if a.Measure.Timed() {
		o.Pace = nil
	}
	for entry := range a.incident.entrypoints {
		if o := d.lookup(entry); o != nil {
			o.Measures[reading.TotalTime], o.Measures[reading.Latency], o.Measures[reading.Spans] = nil, nil, nil
		}
	}
}

// acceptSets learns from an incident of calls or log sites that came and went with no release. Its operations work that way at times.
func (d *Detector) acceptSets(in *incident) {
	for _, a := range in.alarms {
		if o := d.lookup(a.Operation); o != nil && a.Measure.Set() {
			s := o.seriesOf(a.Measure)
			s.longestTransient = max(s.longestTransient, a.latest-a.onset)
		}
	}
}
