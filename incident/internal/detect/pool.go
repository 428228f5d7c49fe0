package detect

import (
	"encoding/binary"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// A pool is a service as a whole, or one pod or host of it. It shows a fault that is
// spread too thinly over operations, or that touches too few of an operation's flows.

// leastSources is over how many operations a service's slowness must be spread. Fewer may be new endpoints, or have alarms of their own.
const leastSources = 4

// pool gathers one flow's work in one.
type pool struct {
	op      reading.Operation
	at      int64
	place   reading.Place
	failure reading.Label
	// own is the time of the operations whose normal is known, and expected their normal. The others' is unknown.
	own, expected, unknown int64
	timed                  bool
}

// pools are those of one flow, in the order of their first step.
type pools struct {
	list  []*pool
	index map[reading.Operation]*pool
}

func (p *pools) get(op reading.Operation, at int64, place reading.Place) *pool {
	if p.index[op] == nil {
		p.index[op] = &pool{op: op, at: at, place: place}
		p.list = append(p.list, p.index[op])
	}
	return p.index[op]
}

// addPools gives a flow a step for each of its services, and for each of their places if they have several.
func (d *Detector) addPools(f *reading.Flow) {
	gathered := pools{index: map[reading.Operation]*pool{}}
	for i := range f.Steps {
		if step := &f.Steps[i]; step.Level == reading.SpanLevel && step.Has(reading.Failure) {
			d.gather(&gathered, step)
		}
	}
	// The flow is held for a while, so its steps get no spare room.
	f.Steps = append(make([]reading.Step, 0, len(f.Steps)+len(gathered.list)), f.Steps...)
	for _, p := range gathered.list {
		step := reading.NewStep(p.op, p.at)
		step.Place, step.Values[reading.FlowTime] = p.place, f.Steps[0].Values[reading.FlowTime]
		step.SetLabel(reading.Failure, p.failure)
		if p.timed && !f.Failed() {
			d.relatePool(&step, p)
		}
		f.Steps = append(f.Steps, step)
	}
}

func (d *Detector) gather(gathered *pools, step *reading.Step) {
	failure, service := step.Label(reading.Failure), normal.ServiceOf(step)
	parts := step.Parts
	switch {
	case service.Service != step.Service:
		parts = []reading.Part{{Place: step.Other().Place, Own: reading.Absent, Failed: true}}
	case len(parts) == 0:
		parts = []reading.Part{{Place: step.Place, Calls: step.Values[reading.Calls], Own: step.Values[reading.SelfTime], Failed: true}}
	}
	usual := int64(reading.Absent)
	if o := d.lookup(step.Operation); o != nil {
		usual = o.usualOwnTime(d.now)
	}
	whole := d.admit(service)
	for _, part := range parts {
		if step.Traced || step.InModel {
			part.Own = reading.Absent
		}
		gathered.get(service, step.At, part.Place).add(step.At, part, failure, usual)
		if whole.ranElsewhereThan(part.Place.Name()) {
			place := service
			place.Level, place.Within = reading.PlaceLevel, part.Place.Name()
			gathered.get(place, step.At, part.Place).add(step.At, part, failure, usual)
		}
	}
}

// ranElsewhereThan notes a place of a service, and reports whether that has had another.
func (o *operation) ranElsewhereThan(place string) bool {
	if place == "" {
		return false
	}
	o.several = o.several || o.place != "" && o.place != place
	o.place = place
	return o.several
}

func (p *pool) add(at int64, part reading.Part, failure reading.Label, usual int64) {
	if part.Failed && failure != (reading.Label{}) && p.failure == (reading.Label{}) {
		p.failure, p.at, p.place = normal.Pooled(failure), at, part.Place
	}
	switch {
	case part.Own == reading.Absent:
		return
	case usual == reading.Absent:
		p.unknown += part.Own * part.Calls
	default:
		p.own += part.Own * part.Calls
		p.expected += max(usual, 1) * part.Calls
	}
	p.timed = true
}

// relatePool sets a pool's time against the normal of its operations. Where none has one, that of the service must do.
func (d *Detector) relatePool(step *reading.Step, p *pool) {
	o := d.admit(p.op)
	step.Values[reading.TotalTime] = p.own + p.unknown
	switch whole := o.Past(reading.TotalTime); {
	case p.expected > 0:
		o.SetRatio(step, reading.SelfTime, p.own, p.expected)
	case p.op.Level == reading.ServiceLevel && whole.Known():
		o.SetRatio(step, reading.SelfTime, p.unknown, whole.Median())
	}
}

// origin returns the step of an operation that stands behind a pool's value: the one that failed, or the slowest. It may be nil.
func origin(f *reading.Flow, pooled *reading.Step, m reading.Measure) (found *reading.Step) {
	time := func(s *reading.Step) int64 { return s.Values[reading.SelfTime] * s.Values[reading.Calls] }
	for i := range f.Steps {
		step := &f.Steps[i]
		switch {
		case step.Level != reading.SpanLevel || normal.ServiceOf(step).Service != pooled.Service:
		case m == reading.Failure && step.Label(m) != reading.Label{}:
			return step
		case m.Timed() && step.Has(m) && !step.Traced && !step.InModel && (found == nil || time(step) > time(found)):
			found = step
		}
	}
	return found
}

func sourceOf(f *reading.Flow, step *reading.Step, m reading.Measure) uint16 {
	if step.Level != reading.ServiceLevel || !m.Timed() {
		return 0
	}
	if from := origin(f, step, m); from != nil {
		return binary.BigEndian.Uint16([]byte(from.Mark()))
	}
	return 0
}

// isWidespread reports whether a run's symptom comes from many operations.
func isWidespread(r run, values []observation) bool {
	sources := map[uint16]bool{}
	for _, v := range values {
		if r.has(v.value) {
			sources[v.source] = true
		}
	}
	return len(sources) >= leastSources
}

// standsOut reports whether a place has a symptom that its service as a whole has far less.
func (d *Detector) standsOut(place reading.Operation, m reading.Measure, r run, onset int64) bool {
	o := d.lookup(reading.Operation{Environment: place.Environment, Service: place.Service, Level: reading.ServiceLevel})
	if o == nil || o.series[m] == nil || o.series[m].alarm != nil || o.series[m].settled >= onset {
		return false
	}
	s := o.series[m]
	var whole fraction
	for _, v := range s.recent[s.from(onset):] {
		whole.count(m.Labelled() && v.value != normal.NoLabel || !m.Labelled() && r.has(v.value))
	}
	return whole.share() <= smallPart*r.now.share()
}
