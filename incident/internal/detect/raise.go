package detect

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

// examine raises the alarms that are due among some operations, and gives each to an incident.
func (d *Detector) examine(ops map[reading.Operation]bool, p threshold) {
	var raised []*alarm
	for op := range ops {
		for m := range reading.Watched {
			if a := d.raise(op, m, p); a != nil {
				raised = append(raised, a)
			}
		}
	}
	if len(raised) == 0 {
		return
	}
	order := func(a, b *alarm) int { return cmp.Or(a.Compare(b.Operation), cmp.Compare(a.Measure, b.Measure)) }
	hints := d.corroborate(raised)
	slices.SortFunc(raised, order)
	slices.SortFunc(hints, order)
	d.assign(raised, hints)
}

// corroborate looks for lesser signs at both ends of each slow call. They tell which end is at fault.
func (d *Detector) corroborate(raised []*alarm) (hints []*alarm) {
	ends, taken := map[service]bool{}, map[reading.Operation]bool{}
	for _, a := range raised {
		if a.Measure == reading.SelfTime {
			taken[a.Operation] = true
		}
		if a.Network() {
			ends[service{a.Environment, a.Service}], ends[service{a.Environment, a.Peer}] = true, true
		}
	}
	for op, o := range d.operations {
		atAnEnd := ends[service{op.Environment, op.Service}] || op.Traced && ends[service{op.Environment, op.Peer}]
		if !atAnEnd || taken[op] || d.now-o.seen > idleAfter {
			continue
		}
		if a := d.raise(op, reading.SelfTime, corroborating); a != nil {
			hints = append(hints, a)
		}
	}
	return hints
}

// raise returns the alarm that a series is due, or nil.
func (d *Detector) raise(op reading.Operation, m reading.Measure, p threshold) *alarm {
	o := d.lookup(op)
	if o == nil {
		return nil
	}
	for _, r := range o.examine(op.Level, m, p) {
		if !d.matters(op, o, m, r) {
			continue
		}
		if m.Timed() || m == reading.Fanout {
			r = o.widen(m, r, p)
		}
		a := newAlarm(op, o, m, r, d.now)
		matters := d.nameChange(a, o, r)
		if !matters {
			continue
		}
		d.examineHeld(a)
		if a.figures.Total() > 0 || m.Labelled() {
			return a
		}
	}
	return nil
}

// matters holds a run to what its kind of measure asks beyond the test.
func (d *Detector) matters(op reading.Operation, o *operation, m reading.Measure, r run) bool {
	s := o.series[m]
	values := s.recent[r.first:]
	switch {
	case op.Level == reading.PlaceLevel:
		return d.standsOut(op, m, r, values[0].at)
	case op.Level == reading.ServiceLevel && m.Timed():
		return isWidespread(r, values)
	case m == reading.QueueWait:
		// Messages in a queue wait together, so only a wait that is all but unheard of counts, and only after watching for as long.
		wait := medianOf(values, r.bins) / 1000
		return r.before.share() <= leastShare && values[0].at-s.began >= wait
	case m.Tokens():
		now, usual := medianOf(values, upFrom(0)), o.before(m, r.first).Median()
		return r.now.shown >= normal.Enough && max(now, usual) >= normal.Slack*min(now, usual)+o.Margin(m)
	case m.Set():
		return o.outlastsStreaks(m, r, d.releases.since(op.Environment, op.Service, values[0].at))
	}
	return true
}

func medianOf(values []observation, among bins) int64 {
	var counts histogram.Counts
	for _, v := range values {
		if among.has(v.value) {
			counts.Add(v.value, 1)
		}
	}
	return counts.Median()
}
