package detect

import (
	"cmp"
	"math"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/shardlog/wire"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

// stateFormat is all that a detector knows. After the header 'D' 2 come the fields that [codec.detector] names,
// in its order: each function here both writes and reads its part, and so is that part's layout.
// [reading.Codec] has the small parts, and [reading.Tally] those of flows. Version 1 is read in version1.go.
var stateFormat = reading.Format{Name: "the detector's state", Letter: 'D', Version: 2}

// Encode returns the detector's state. Equal states have equal bytes.
func (d *Detector) Encode() []byte {
	return stateFormat.Write(func(c *reading.Codec) { codec{c}.detector(d) })
}

// Decode returns the detector that [Detector.Encode] wrote, in this release or an earlier one.
func Decode(data []byte) (*Detector, error) {
	d := New()
	err := stateFormat.Read(data, func(c *reading.Codec) {
		if c.Version == 1 {
			codec{c}.detector1(d)
		} else {
			codec{c}.detector(d)
		}
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

type codec struct{ *reading.Codec }

func (c codec) signed(n *int64) { wire.Delta(&c.Codec.Codec, n, 0) }

func (c codec) fraction(r *fraction) {
	c.Int(&r.shown, &r.all)
	c.Require(r.shown <= r.all)
}

// optional codes whether a pointer is set, and then what it points to.
func optional[T any](c codec, p **T, code func(*T)) {
	set := *p != nil
	c.Bool(&set)
	if set && c.Reading() {
		*p = new(T)
	}
	if set {
		code(*p)
	}
}

// pointerMap codes a map whose values are pointers, none of them nil.
func pointerMap[K comparable, V any](c codec, m *map[K]*V, order func(a, b K) int, code func(*K, *V)) {
	reading.Map(c.Codec, m, order, func(key *K, value **V) {
		if c.Reading() {
			*value = new(V)
		}
		code(key, *value)
	})
}

func (c codec) detector(d *Detector) {
	c.Int(&d.now, &d.began, &d.resumed, &d.begun)
	for _, table := range []*map[reading.Operation]*operation{&d.operations, &d.pools} {
		pointerMap(c, table, reading.Operation.Compare, c.operation)
	}
	reading.Map(c.Codec, &d.directory.Routes, normal.Route.Compare, c.route)
	reading.Map(c.Codec, (*map[span.Queue]int64)(&d.queues), cmp.Compare, func(queue *span.Queue, lead *int64) {
		wire.Int(&c.Codec.Codec, queue)
		c.Int(lead)
	})
	reading.Map(c.Codec, &d.sites, cmp.Compare, func(mark *reading.Mark, site *string) {
		c.Text(site)
		*mark = reading.MarkOf(*site)
	})
	reading.Map(c.Codec, &d.calls, compareCalls, func(call *evidence.ServiceCall, seen *int64) {
		c.Call(call)
		c.Int(seen)
	})
	reading.Map(c.Codec, &d.environments, cmp.Compare, c.namedNumber)
	pointerMap(c, (*map[normal.Releasable]*releasable)(&d.releases), compareReleasables, c.releasable)
	reading.Map(c.Codec, (*map[user][]point)(&d.load), compareUsers, func(u *user, points *[]point) {
		c.user(u)
		c.points(points)
		c.Require(len(*points) > 0)
	})
	pointerMap(c, &d.traffic, compareServices, c.traffic)
	c.held(&d.held, d.now)
	reading.List(c.Codec, &d.kept, c.Kept)
	reading.Pointers(c.Codec, &d.incidents, func(in *incident) { c.incident(d, in) })
	reading.List(c.Codec, &d.closed, func(f *closedFault) {
		c.Operation(&f.Operation)
		c.Measure(&f.measure, reading.Watched)
		c.Text(&f.errorType, &f.id)
		c.Bool(&f.silent)
		c.Int(&f.at, &f.relapses)
	})
	reading.List(c.Codec, &d.examples, func(e *normal.Example) {
		c.Text(&e.Flow, &e.Alarm.Incident)
		c.Operation(&e.Operation)
		c.symptom(&e.Alarm.Symptom)
	})
}

func (c codec) namedNumber(name *string, n *int64) {
	c.Text(name)
	c.Int(n)
}

func (c codec) operation(op *reading.Operation, o *operation) {
	c.Operation(op)
	c.Int(&o.seen, &o.flows)
	c.Text(&o.Typical, &o.place)
	c.Flags(&o.migrated, &o.several)
	for m := range o.Measures {
		optional(c, &o.Measures[m], c.past)
	}
	for m := range o.series {
		optional(c, &o.series[m], c.series)
	}
	optional(c, &o.Pace, func(pace *normal.Pace) {
		for i := range pace {
			c.fit(&pace[i])
		}
	})
}

func (c codec) past(p *normal.Past) {
	c.counts(&p.Counts)
	reading.List(c.Codec, &p.Labels, c.Label)
	c.Require(len(p.Labels) <= normal.MaxLabels)
}

func (c codec) series(s *series) {
	c.Int(&s.began, &s.settled, &s.longestTransient)
	last := s.began
	reading.List(c.Codec, &s.recent, func(v *observation) {
		c.Moment(&v.at, last)
		c.bin(&v.value)
		wire.Int(&c.Codec.Codec, &v.source)
		wire.Int(&c.Codec.Codec, &v.weight)
		last = v.at
	})
}

func (c codec) bin(b *histogram.Bin) {
	n := int(*b)
	c.Count(&n, int64(histogram.Last))
	*b = histogram.Bin(n)
}

// counts is a list of (bin less the one before, count).
func (c codec) counts(counts *histogram.Counts) {
	type entry struct {
		gap   histogram.Bin
		count int
	}
	var entries []entry
	var last histogram.Bin
	for b, n := range counts.All() {
		entries, last = append(entries, entry{b - last, n}), b
	}
	reading.List(c.Codec, &entries, func(e *entry) {
		c.bin(&e.gap)
		c.Count(&e.count, math.MaxInt32)
		if c.Reading() {
			last += e.gap
			c.Require(last <= histogram.Last)
			counts.Add(min(last, histogram.Last), e.count)
		}
	})
}

// floats codes numbers that are finite.
func (c codec) floats(numbers ...*float64) {
	for _, n := range numbers {
		c.Float(n)
		c.Require(!math.IsNaN(*n) && !math.IsInf(*n, 0))
	}
}

func (c codec) vector(v *normal.Vector) { c.floats(&v[0], &v[1], &v[2]) }

func (c codec) fit(f *normal.Fit) {
	c.Int(&f.Count)
	for i := range f.XX {
		c.vector(&f.XX[i])
	}
	c.vector(&f.XY)
	c.vector(&f.Coefficients)
	reading.List(c.Codec, &f.Early, func(p *normal.Point) {
		c.vector(&p.X)
		c.floats(&p.Time)
	})
}

func (c codec) route(route *normal.Route, r *normal.Responder) {
	c.Text(&route.Environment, &route.Service, &route.Sender, &route.To, &r.Service, &r.Name)
	c.Place(&r.Place)
	c.Int(&r.Seen, &r.Unconfirmed)
}

func (c codec) releasable(key *normal.Releasable, thing *releasable) {
	c.Text(&key.Environment, &key.Kind, &key.Name)
	c.Int(&thing.seen)
	reading.List(c.Codec, &thing.versions, func(s *sighting) {
		c.Text(&s.version)
		c.Int(&s.count, &s.missed, &s.seen)
		c.arrival(&s.arrival)
	})
	c.Require(len(thing.versions) > 0)
}

func (c codec) arrival(a *arrival) {
	c.Text(&a.from)
	c.Int(&a.at, &a.seenBefore)
}

func (c codec) user(u *user) { c.Text(&u.environment, &u.server, &u.service, &u.name) }

func (c codec) points(points *[]point) {
	var last int64
	reading.List(c.Codec, points, func(p *point) {
		c.Moment(&p.at, last)
		c.Int(&p.sum, &p.count)
		last = p.at
	})
}

func (c codec) traffic(s *service, t *traffic) {
	c.Text(&s.environment, &s.name, &t.entry)
	c.Int(&t.last, &t.pauses[0], &t.pauses[1])
	for i := range t.minutes {
		c.Int(&t.minutes[i])
	}
}

func (c codec) held(h *held, now int64) {
	flows := h.flows
	reading.List(c.Codec, &flows, func(f *heldFlow) {
		if c.Reading() {
			f.Flow = &reading.Flow{}
		}
		c.Flow(f.Flow)
		c.Moment(&f.since, now)
		if c.Reading() {
			h.push(*f)
		}
	})
	c.Count(&h.described, int64(len(flows)))
}
