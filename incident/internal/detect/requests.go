package detect

import (
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// requests counts those that suffered from an incident.
//
// A request that is quiet for a while, as in a long model call, is read as a fragment before its root ends, and then again.
type requests struct {
	whole, failed int64
	// fragments counts the first readings, and unfinished those of them that have had no second.
	fragments, unfinished int64
	estimated             bool
}

// total counts each request once. A thinned sample picks first and second readings apart, so there they cannot be matched.
func (r requests) total() int64 {
	if r.estimated {
		return max(r.whole, r.fragments)
	}
	return r.whole + r.unfinished
}

// extrapolate adds some requests that were not read, taking them to be like those that were.
func (r *requests) extrapolate(more int64) {
	total := r.total()
	r.failed += more * r.failed / max(total, 1)
	r.whole, r.estimated = total+more, true
}

// count notes the first reading of a flow that suffered.
func (d *Detector) count(in *incident, f *reading.Flow) {
	for _, call := range f.Calls {
		if len(in.calls) < maxIncidentCalls && !slices.Contains(in.calls, call) {
			in.calls = append(in.calls, call)
		}
	}
	if !f.Fragment() {
		d.countWhole(in, f)
		return
	}
	in.requests.fragments += f.Weight
	in.requests.unfinished++
	in.requests.estimated = in.requests.estimated || f.Weight > 1
}

// countAgain notes a later reading of a flow whose fragment was counted.
func (d *Detector) countAgain(in *incident, f *reading.Flow) {
	if !f.Fragment() && in.requests.unfinished > 0 {
		in.requests.unfinished--
		d.countWhole(in, f)
	}
}

func (d *Detector) countWhole(in *incident, f *reading.Flow) {
	in.requests.whole += f.Weight
	in.requests.estimated = in.requests.estimated || f.Weight > 1
	if f.Failed() {
		in.requests.failed += f.Weight
	}
	in.failures.count(f.Failed() && !d.failsAnyway(f))
	if _, known := in.entrypoints[f.Entry()]; known || len(in.entrypoints) < maxEntrypoints {
		in.entrypoints[f.Entry()] += f.Weight
	}
}

// countNew counts a reading that has just come, in each incident that its flow has suffered from.
func (d *Detector) countNew(f *reading.Flow, suffered []*alarm) {
	earlier := d.held.readings(f.ID)
	for _, in := range d.incidents {
		affected := slices.ContainsFunc(suffered, func(a *alarm) bool { return a.incident == in })
		if affected {
			in.healthyRun = 0
		}
		counted := slices.ContainsFunc(earlier, in.covers)
		switch {
		case affected && !counted:
			d.count(in, f)
		case counted && earlier[len(earlier)-1].Fragment():
			d.countAgain(in, f)
		}
	}
}

// countHeld counts a held reading that shows a new alarm's symptom, unless the incident's other alarms have counted its flow.
func (d *Detector) countHeld(in *incident, f *reading.Flow) {
	readings := d.held.readings(f.ID)
	if slices.ContainsFunc(readings, in.covers) {
		return
	}
	d.count(in, f)
	if f.Fragment() {
		d.countAgain(in, readings[len(readings)-1])
	}
}

// failsAnyway reports whether a flow's failure is one that its entrypoint often has.
func (d *Detector) failsAnyway(f *reading.Flow) bool {
	o := d.lookup(f.Entry())
	if o == nil || o.alarmOf(reading.FlowFailure) != nil {
		return false
	}
	past := o.Past(reading.FlowFailure)
	if s := o.series[reading.FlowFailure]; s != nil && !past.Known() {
		past = o.before(reading.FlowFailure, min(normal.Enough, len(s.recent)))
	}
	b, known := past.BinOf(f.Steps[0].Label(reading.FlowFailure))
	return known && float64(past.Count(b)) > pagingShare*float64(past.Total())
}
