package detect

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/spanloom/spanloom/evidence"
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

	ignored bool // and that has been told; it is not stored

	state      string // as last published; empty before that
	revision   int64
	detectedAt int64
	revisedAt  int64
	digest     uint64 // of what a revision says beyond its figures

	requests    requests
	failures    fraction // among the flows of the sample, those with a failure that is not usual
	healthyRun  int64    // the flows in a row, up to now, that an alarm has judged and found healthy
	entrypoints map[reading.Operation]int64
	calls       []evidence.ServiceCall
	kept        map[string]int64 // packets, by the fingerprints of its suspects
	rises       []rise
	examples    []string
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
