package detect

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// maxOpen is how many incidents are open at once. Further faults wait for room.
	maxOpen = 32
	// maxFollowed bounds the alarms of all incidents, open or waiting.
	maxFollowed = 512
	// together is how far apart the symptoms of one fault may begin, or end.
	together = minute

	maxEntrypoints   = 32
	maxIncidentCalls = 128
)

// incident is one episode of one fault: some alarms, or a silence.
type incident struct {
	id          string
	environment string
	follows     string

	alarms  []*alarm
	silence *silence
	merged  bool

	// service and peer are those of the first suspect, as last ranked.
	service, peer string
	startedAt     int64
	page          bool // users have suffered; it never goes back

	state      string // as last published; empty before that
	revision   int64
	detectedAt int64
	revisedAt  int64
	digest     uint64 // of what a revision says beyond its figures

	flows, failed int64
	unfinished    int64    // of the flows, those of which only a fragment has been read
	failures      fraction // among the flows of the sample, those with a failure that is not usual
	healthyRun    int64    // the flows in a row, up to now, that an alarm has judged and found healthy
	estimated     bool
	entrypoints   map[reading.Operation]int64
	calls         []evidence.ServiceCall
	kept          map[string]int64 // packets, by the fingerprints of its suspects
	rises         []rise
	examples      []string
}

func (in *incident) active() bool {
	if in.silence != nil {
		return in.silence.resolution == ""
	}
	return !in.merged && slices.ContainsFunc(in.alarms, (*alarm).active)
}

// last returns the alarm whose symptom was seen last.
func (in *incident) last() *alarm { return slices.MaxFunc(in.alarms, byLatest) }

// covers reports whether a flow has the symptom of one of the incident's alarms.
func (in *incident) covers(f *reading.Flow) bool {
	return slices.ContainsFunc(in.alarms, func(a *alarm) bool {
		step := f.Step(a.Operation)
		return step != nil && a.covers(step)
	})
}

// count notes a flow that suffered. Whole is its latest reading, which may be the flow itself.
func (d *Detector) count(in *incident, f, whole *reading.Flow) {
	in.flows += f.Weight
	in.estimated = in.estimated || f.Weight > 1
	for _, call := range f.Calls {
		if len(in.calls) < maxIncidentCalls && !slices.Contains(in.calls, call) {
			in.calls = append(in.calls, call)
		}
	}
	if whole.Fragment() {
		in.unfinished += f.Weight
		return
	}
	d.countOutcome(in, whole, f.Weight)
}

// countOutcome notes the entrypoint of some requests that suffered, and whether they failed.
func (d *Detector) countOutcome(in *incident, f *reading.Flow, requests int64) {
	in.failures.count(f.Failed() && !d.failsAnyway(f))
	if f.Failed() {
		in.failed += requests
	}
	if _, known := in.entrypoints[f.Entry()]; known || len(in.entrypoints) < maxEntrypoints {
		in.entrypoints[f.Entry()] += requests
	}
}

// countOnce counts a flow in the incidents that it suffered from, unless they have counted a fragment of it.
// Those learn from it how the request ended.
func (d *Detector) countOnce(f *reading.Flow, suffered []*alarm) {
	earlier := d.held.readings(f.ID)
	for _, in := range d.incidents {
		affected := slices.ContainsFunc(suffered, func(a *alarm) bool { return a.incident == in })
		if affected {
			in.healthyRun = 0
		}
		counted := slices.IndexFunc(earlier, in.covers)
		switch {
		case counted < 0 && affected:
			d.count(in, f, f)
		case counted >= 0 && in.unfinished > 0 && !f.Fragment() && earlier[len(earlier)-1].Fragment():
			requests := min(earlier[counted].Weight, in.unfinished)
			in.unfinished -= requests
			d.countOutcome(in, f, requests)
		}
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

// begin returns a new incident.
func (d *Detector) begin(op reading.Operation, onset int64) *incident {
	d.begun++
	in := &incident{
		id:          fmt.Sprintf("%016x", xxhash.Sum64String(fmt.Sprint(d.begun, onset, op))),
		environment: op.Environment, startedAt: onset,
		entrypoints: map[reading.Operation]int64{}, kept: map[string]int64{},
	}
	d.incidents = append(d.incidents, in)
	return in
}
