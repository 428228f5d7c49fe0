package detect

import (
	"cmp"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/shardlog/wire"
)

func (c codec) incident(d *Detector, in *incident) {
	c.Text(&in.id, &in.environment, &in.follows, &in.service, &in.peer, &in.state)
	c.Int(&in.startedAt, &in.revision, &in.detectedAt, &in.revisedAt, &in.healthyRun)
	c.Int(&in.requests.whole, &in.requests.failed, &in.requests.fragments, &in.requests.unfinished)
	c.Flags(&in.page, &in.requests.estimated)
	wire.Fixed(&c.Codec.Codec, &in.digest)
	c.fraction(&in.failures)
	reading.Map(c.Codec, &in.entrypoints, reading.Operation.Compare, func(op *reading.Operation, flows *int64) {
		c.Operation(op)
		c.Int(flows)
	})
	reading.List(c.Codec, &in.calls, c.Call)
	reading.Map(c.Codec, &in.kept, cmp.Compare, c.namedNumber)
	reading.List(c.Codec, &in.rises, func(r *rise) {
		c.user(&r.user)
		c.floats(&r.before, &r.after)
		c.Int(&r.at)
	})
	c.Texts(&in.examples)
	optional(c, &in.silence, c.silence)
	reading.Pointers(c.Codec, &in.alarms, func(a *alarm) {
		c.alarm(a)
		if c.Reading() {
			d.attach(in, a)
		}
	})
	c.Require((in.silence == nil) == (len(in.alarms) > 0))
}

// attach restores the pointers to an alarm that has been read.
func (d *Detector) attach(in *incident, a *alarm) {
	a.incident = in
	if o := d.lookup(a.Operation); o != nil && a.active() {
		o.seriesOf(a.Measure).alarm = a
	}
}

func (c codec) silence(s *silence) {
	c.Text(&s.environment, &s.name, &s.entry)
	c.Int(&s.from)
	c.floats(&s.usual)
	for i := range s.minutes {
		c.Int(&s.minutes[i])
	}
}

func (c codec) symptom(s *normal.Symptom) {
	c.Measure(&s.Measure, reading.Watched)
	c.bin(&s.From)
	c.bin(&s.To)
	c.Label(&s.Label)
	reading.List(c.Codec, &s.Ordinary, c.Label)
	c.Text((*string)(&s.Site))
	c.Bool(&s.Logged)
}

func (c codec) alarm(a *alarm) {
	c.Operation(&a.Operation)
	c.symptom(&a.Symptom)
	c.Text(&a.Callee, &a.Server, &a.After.Service, &a.After.Operation, &a.missing, &a.added, &a.resolution, &a.follows)
	c.Bool(&a.stillCalled)
	c.floats(&a.usual, &a.recovery)
	c.Int(&a.relapses, &a.readEarly, &a.median, &a.calls, &a.onset, &a.latest, &a.judgedAt, &a.shownAt)
	c.signed(&a.earliest)
	c.fraction(&a.during)
	c.fraction(&a.since)
	c.details(&a.details)
	c.floats(&a.history.normal)
	c.Int(&a.history.halving)
	c.Require(a.history.halving < 32)
	c.points(&a.history.points)
}

func (c codec) details(d *details) {
	c.counts(&d.figures)
	c.counts(&d.expected)
	c.Flags(&d.perToken, &d.knowsOutbound)
	var last int64
	reading.List(c.Codec, &d.samples, func(s *sample) {
		c.Moment(&s.at, last)
		c.Int(&s.figure)
		c.Bool(&s.shown)
		last = s.at
	})
	c.floats(&d.lost)
	c.fraction(&d.doubled)
	c.Int(&d.failed, &d.undone, &d.usualTotal)
	c.Text(&d.device)
	reading.List(c.Codec, &d.causes, func(k *cause) {
		c.Label(&k.Label)
		c.Int(&k.count)
	})
	c.signed(&d.usualOutbound)
	reading.List(c.Codec, &d.delays, c.signed)
	c.contrast(&d.contrast)
	reading.List(c.Codec, &d.changes, func(ch *change) {
		c.Text(&ch.Kind, &ch.Name, &ch.Number, &ch.Service)
		c.arrival(&ch.arrival)
		c.fraction(&ch.met)
		c.Bool(&ch.claimed)
	})
	reading.List(c.Codec, &d.candidates, func(k *candidate) {
		c.Text(&k.id)
		c.Int(&k.at)
		c.Bool(&k.alone)
	})
}

func (c codec) contrast(k *contrast) {
	code := func(name *string, s *split) {
		c.Text(name)
		c.fraction(&s.during)
		c.fraction(&s.since)
	}
	pointerMap(c, &k.keys, cmp.Compare, func(name *string, key *keyCounts) {
		code(name, &key.split)
		pointerMap(c, &key.values, cmp.Compare, code)
		if c.Reading() {
			k.size += len(key.values)
		}
	})
}
