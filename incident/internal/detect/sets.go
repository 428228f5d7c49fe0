package detect

import (
	"maps"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// The calls that an operation makes, and the sites that it logs from, are sets. These are the rules for a change in one.

// streak is for how long a shape that has come and gone before must stay. It is most of the time for which values are recent.
const streak = 2 * minute

// outlastsStreaks reports whether a run of calls or of log sites is more than a streak. Both follow the data, which comes in streaks.
func (o *operation) outlastsStreaks(m reading.Measure, r run, released bool) bool {
	s := o.series[m]
	var lasted, requests int64
	for _, v := range s.recent[r.first:] {
		if r.has(v.value) {
			lasted = v.at - s.recent[r.first].at
			requests += int64(v.weight)
		}
	}
	rare := normal.Rare(int(r.before.shown), int(r.before.all))
	mostRequests := 2*r.now.shown > r.now.all
	newWarning := r.logged && r.before.shown == 0 // as telling as a failure; [Detector.nameSite] leaves out the sites that do not warn
	switch {
	case newWarning && mostRequests: // news each time that it comes
		return true
	case !released && s.longestTransient > 0 && lasted <= s.longestTransient+together:
		return false
	case !released && m == reading.Shape && r.before.shown > 0 && lasted < streak:
		return false
	case newWarning, requests >= normal.Enough && rare:
		return true
	case m == reading.Sites: // a branch that most requests have taken for a while
		return mostRequests && r.before.share() <= smallPart && lasted >= together
	}
	return r.now.shown >= normal.Enough && o.displacesCommonest(m, r)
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

// displacesCommonest reports whether an uncommon set has taken the place of the commonest. That must have all
// but gone while the traffic stayed: when it stops, what is left, such as health checks, is no news.
func (o *operation) displacesCommonest(m reading.Measure, r run) bool {
	before, recent := o.before(m, r.first), o.series[m].recent
	commonest, count := normal.NoLabel, 0
	for b, n := range before.All() {
		if n > count {
			commonest, count = b, n
		}
	}
	var left fraction
	for _, v := range recent[r.first:] {
		left.count(v.value == commonest)
	}
	gone := fraction{int64(smallPart * float64(count)), int64(before.Total())}
	return r.before.share() < smallPart && r.first > 0 && surprise(gone, left) >= likely && rate(recent[r.first:]) >= rate(recent[:r.first])/2
}

// rate returns the flows that some values stand for, for each millisecond.
func rate(values []observation) float64 {
	var flows float64
	for _, v := range values {
		flows += float64(v.weight)
	}
	return flows / float64(values[len(values)-1].at-values[0].at+interval)
}
