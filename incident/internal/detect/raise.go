package detect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

// examine raises the alarms that are due among some operations, and gives each to an incident.
func (d *Detector) examine(ops map[reading.Operation]bool, p proof) {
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
func (d *Detector) raise(op reading.Operation, m reading.Measure, p proof) *alarm {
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
		d.recall(a)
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
		return o.isNewWay(m, r, d.releases.since(op.Environment, op.Service, values[0].at))
	}
	return true
}

// streak is for how long a shape that has come and gone before must stay. It is most of the time for which values are recent.
const streak = 2 * minute

// isNewWay reports whether a run of calls or of log sites is more than a streak. Both follow the data, which comes in streaks.
func (o *operation) isNewWay(m reading.Measure, r run, released bool) bool {
	s := o.series[m]
	var lasted, requests int64
	for _, v := range s.recent[r.first:] {
		if r.has(v.value) {
			lasted = v.at - s.recent[r.first].at
			requests += int64(v.weight)
		}
	}
	rare := normal.Rare(int(r.before.shown), int(r.before.all))
	switch {
	case !released && s.passing > 0 && lasted <= s.passing+together:
		return false
	case !released && m == reading.Shape && r.before.shown > 0 && lasted < streak:
		return false
	case requests >= normal.Enough && rare:
		return true
	case r.logged && r.before.shown == 0: // a warning that was never seen is as telling as a failure
		return true
	case m == reading.Sites: // a branch that most requests have taken for a while
		return 2*r.now.shown > r.now.all && r.before.share() <= waning && lasted >= together
	}
	return r.now.shown >= normal.Enough && o.displaces(m, r)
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

// nameChange says what an alarm's set lacks or adds, and reports whether that matters. Any other alarm does.
func (d *Detector) nameChange(a *alarm, o *operation, r run) bool {
	switch a.Measure {
	case reading.Shape:
		return d.nameCalls(a, o, r)
	case reading.Sites:
		return d.nameSite(a, o, r)
	default:
		return true
	}
}

// nameSite names an alarm's log site, and reports whether it shows another branch: it is left out, or it warns.
func (d *Detector) nameSite(a *alarm, o *operation, r run) bool {
	if a.Logged {
		a.added = normal.SiteName(a.Site, d.sites)
	} else {
		a.missing = normal.SiteName(a.Site, d.sites)
	}
	before := o.before(a.Measure, r.first)
	change, found := before.Change(a.Measure, before.LabelOf(o.series[a.Measure].recent[r.first].value))
	moved := found && change.Moved(d.sites) && d.releases.since(a.Environment, a.Service, a.earliest)
	return !moved && (!a.Logged || reading.IsWarning(d.sites[a.Site]))
}

// nameCalls says how an alarm's shape differs from a usual one, and reports whether that matters: a call is missing, or a new one takes long.
func (d *Detector) nameCalls(a *alarm, o *operation, r run) bool {
	change, found := o.before(a.Measure, r.first).Change(a.Measure, a.Label)
	if !found {
		return false
	}
	a.missing, a.added = normal.CallNames(change.Missing, maps.Keys(d.operations)), normal.CallNames(change.Added, maps.Keys(d.operations))
	var cost int64
	for op, added := range d.operations {
		if len(change.Added) > 0 && op.Environment == a.Environment && slices.Contains(change.Added, op.Mark()) {
			cost += added.Past(reading.TotalTime).Median()
		}
	}
	return len(change.Missing) > 0 || o.Costly(cost)
}

// displaces reports whether an uncommon set has taken the place of the commonest. That must have all
// but gone while the traffic stayed: when it stops, what is left, such as health checks, is no news.
func (o *operation) displaces(m reading.Measure, r run) bool {
	before, recent := o.before(m, r.first), o.series[m].recent
	commonest, count := normal.NoLabel, 0
	for b, n := range before.All() {
		if n > count {
			commonest, count = b, n
		}
	}
	var left ratio
	for _, v := range recent[r.first:] {
		left.count(v.value == commonest)
	}
	gone := ratio{int64(waning * float64(count)), int64(before.Total())}
	return r.before.share() < waning && r.first > 0 && surprise(gone, left) >= likely && rate(recent[r.first:]) >= rate(recent[:r.first])/2
}

// rate returns the flows that some values stand for, for each millisecond.
func rate(values []observation) float64 {
	var flows float64
	for _, v := range values {
		flows += float64(v.weight)
	}
	return flows / float64(values[len(values)-1].at-values[0].at+interval)
}
