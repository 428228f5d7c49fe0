package detect

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/shardlog/wire"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

// Version 1 of the state is only read, and turned into today's types here.
//
//	state       header 'D' 1, now, incidents begun, map of operations, map of releasables, list of changes,
//	            list of fresh flows, list of odd flows, list of kept, list of incidents
//	operation   seen, flows, typical (text), a past for each measure, a list of slots for each watched one
//	slot        at, flows, list of bins
//	releasable  kind, name (text), seen, list of (version (text), count, missed)
//	change      kind, name, version, service, from (text), at
//	incident    id, state (text), revision, relapses, relapsed, detected, revised, flows, merged, estimated (1 byte each),
//	            digest (8 bytes), map of entrypoints to flows, list of calls, map of fingerprints to packets,
//	            list of changes, list of examples (text), list of alarms
//	alarm       operation, measure, bin, label, callee, service and operation after which it stops, calls,
//	            resolution (text), added, attached (1 byte each), usual, recovery (floats), median, weight, onset, seen, latest, two fractions, counts,
//	            map of places to fractions, list of candidates (text), history
//	place       callee (1 byte), kind, name (text)
//	history     normal (float), halving, list of (at, sum, count)
func (c codec) detector1(d *Detector) {
	c.Int(&d.now, &d.begun)
	d.began = d.now
	pointerMap(c, &d.operations, nil, c.operation1)
	pointerMap(c, (*map[normal.Releasable]*releasable)(&d.releases), nil, c.releasable1)
	var changes []change
	reading.List(c.Codec, &changes, c.change1)
	for _, ch := range changes {
		if thing := d.releases[releasableOf("", ch.Version)]; thing != nil && thing.index(ch.Number) >= 0 {
			thing.versions[thing.index(ch.Number)].arrival = ch.arrival
		}
	}
	var fresh, odd []*reading.Flow
	reading.Pointers(c.Codec, &fresh, c.Flow1)
	reading.Pointers(c.Codec, &odd, c.Flow1)
	for _, f := range slices.Concat(odd, fresh) {
		d.held.push(heldFlow{f, f.At})
		for _, call := range f.Calls {
			d.calls[call] = d.now
		}
	}
	d.held.described = len(odd)
	reading.List(c.Codec, &d.kept, c.Kept)
	var incidents []*incident
	reading.Pointers(c.Codec, &incidents, c.incident1)
	for _, in := range incidents {
		switch {
		case c.Err() != nil || in.merged:
		case in.active():
			d.incidents = append(d.incidents, in)
			for _, a := range in.alarms {
				d.attach(in, a)
			}
		case in.state != "":
			d.remember(in.id, faultOf(in.alarms[0]), 0)
		}
	}
}

func (c codec) operation1(op *reading.Operation, o *operation) {
	c.Operation1(op)
	c.Int(&o.seen, &o.flows)
	c.Text(&o.Typical)
	o.migrated = true
	for _, m := range reading.Measures1 {
		c.past(o.Writable(m))
	}
	type slot struct {
		at, flows int64
		values    []histogram.Bin
	}
	for _, m := range reading.Measures1[:reading.Watched1] {
		var slots []slot
		reading.List(c.Codec, &slots, func(s *slot) {
			c.Int(&s.at, &s.flows)
			reading.List(c.Codec, &s.values, c.bin)
		})
		for _, slot := range slots {
			s := o.seriesOf(m)
			s.began = 1 // long ago
			for _, value := range slot.values {
				s.recent = append(s.recent, observation{at: slot.at, value: value, weight: uint32(max(slot.flows/int64(len(slot.values)), 1))})
			}
		}
	}
}

func (c codec) releasable1(key *normal.Releasable, thing *releasable) {
	c.Text(&key.Kind, &key.Name)
	c.Int(&thing.seen)
	reading.List(c.Codec, &thing.versions, func(s *sighting) {
		c.Text(&s.version)
		c.Int(&s.count, &s.missed)
	})
	c.Require(len(thing.versions) > 0)
}

func (c codec) change1(ch *change) {
	c.Text(&ch.Kind, &ch.Name, &ch.Number, &ch.Service, &ch.from)
	c.Int(&ch.at)
	ch.met = fraction{handful, handful}
}

func (c codec) incident1(in *incident) {
	var relapses, relapsedAt int64
	var changes []change
	c.Text(&in.id, &in.state)
	c.Int(&in.revision, &relapses, &relapsedAt, &in.detectedAt, &in.revisedAt, &in.requests.whole)
	c.Bool(&in.merged)
	c.Bool(&in.requests.estimated)
	wire.Fixed(&c.Codec.Codec, &in.digest)
	reading.Map(c.Codec, &in.entrypoints, nil, func(op *reading.Operation, flows *int64) {
		c.Operation1(op)
		c.Int(flows)
	})
	reading.List(c.Codec, &in.calls, c.Call)
	reading.Map(c.Codec, &in.kept, cmp.Compare, c.namedNumber)
	reading.List(c.Codec, &changes, c.change1)
	c.Texts(&in.examples)
	reading.Pointers(c.Codec, &in.alarms, c.alarm1)
	c.Require(len(in.alarms) > 0)
	for _, a := range in.alarms {
		a.relapses = relapses
		in.startedAt = min(cmp.Or(in.startedAt, a.onset), a.onset)
		for _, ch := range changes {
			if ch.at >= a.earliest { // version 1 named any release of the last quarter of an hour
				a.changes = append(a.changes, ch)
			}
		}
		if a.Measure == reading.FlowFailure { // version 1 did not count them, but this alarm saw them
			in.requests.failed = max(in.requests.failed, min(a.during.shown*in.requests.whole/max(in.alarms[0].during.shown, 1), in.requests.whole))
			in.page = true
		}
	}
}

func (c codec) alarm1(a *alarm) {
	var calls string
	var added, attached bool
	c.Operation1(&a.Operation)
	c.Measure1(&a.Measure, reading.Watched1)
	c.bin(&a.From)
	c.Label(&a.Label)
	c.Text(&a.Callee, &a.After.Service, &a.After.Operation, &calls, &a.resolution)
	c.Bool(&added)
	c.Bool(&attached)
	c.floats(&a.usual, &a.recovery)
	c.Int(&a.median, &a.calls, &a.onset, &a.judgedAt, &a.latest)
	c.fraction(&a.during)
	c.fraction(&a.since)
	c.counts(&a.figures)
	c.places1(&a.contrast)
	var candidates []string
	c.Texts(&candidates)
	c.floats(&a.history.normal)
	c.Int(&a.history.halving)
	c.Require(a.history.halving < 32)
	reading.List(c.Codec, &a.history.points, func(p *point) { c.Int(&p.at, &p.sum, &p.count) })

	a.To, a.earliest, a.shownAt = histogram.Last, a.onset-interval, a.latest
	if added {
		a.added = calls
	} else {
		a.missing = calls
	}
	if a.Measure.Timed() {
		a.lost, a.doubled.all = float64(max(a.figures.Median()-a.median, 0))*float64(a.calls), 1
	}
	for _, id := range candidates {
		a.candidates = append(a.candidates, candidate{id, a.latest, true})
	}
}

func (c codec) places1(into *contrast) {
	type place struct {
		callee bool
		kind   int
		name   string
		fraction
	}
	keys := [...]string{podKey, hostKey, versionKey}
	var places []place
	reading.List(c.Codec, &places, func(p *place) {
		c.Bool(&p.callee)
		c.Count(&p.kind, int64(len(keys)-1))
		c.Text(&p.name)
		c.fraction(&p.fraction)
	})
	for _, p := range places {
		name := keys[p.kind]
		if p.callee {
			name = calleePrefix + name
		}
		key := into.key(name)
		key.during, key.values[p.name] = key.during.plus(p.fraction), &split{during: p.fraction}
		into.size++
	}
}

// adoptMigrated gives an operation the past and the alarms that version 1 had for it, which knew no environments.
func (d *Detector) adoptMigrated(op reading.Operation) {
	plain := op
	plain.Environment = ""
	o := d.operations[plain]
	if o == nil || !o.migrated {
		return
	}
	delete(d.operations, plain)
	d.operations[op] = o
	for _, in := range d.incidents {
		for _, a := range in.alarms {
			if a.Operation == plain {
				a.Environment, in.environment = op.Environment, op.Environment
			}
		}
		if flows, affected := in.entrypoints[plain]; affected {
			delete(in.entrypoints, plain)
			in.entrypoints[op] += flows
		}
	}
	old := normal.Releasable{Kind: evidence.VersionService, Name: op.Service}
	if thing := d.releases[old]; thing != nil {
		delete(d.releases, old)
		old.Environment = op.Environment
		d.releases[old] = thing
	}
}
