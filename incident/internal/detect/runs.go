package detect

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

// A threshold is what it takes to raise an alarm.
type threshold struct {
	surprise  float64
	intervals int // that show the symptom
}

var (
	// certain is one chance in 160,000, and with the slack of a normal far less.
	// A pause or a restart is over in fewer intervals.
	certain = threshold{12, 4}
	// corroborating is enough next to an alarm, where there are few series to be wrong about.
	corroborating = threshold{plausible, 2}
)

const (
	// likely is the evidence for a lesser claim than an incident, one chance in a thousand, and plausible is one in a hundred.
	likely    = 7
	plausible = 4.6
	// The odds of a symptom drift by this factor in a healthy system, since its flows are not independent.
	drift = 4
	// leastShare of the flows must show a symptom on top of that.
	leastShare = 0.05
	// tokenStep sets the symptom of a count of tokens: so many times the median, or that much less.
	// It is about half way, in ratio, to the doubling that matters.
	tokenStep = 1.5
)

// withDrift returns the share that a healthy system may reach, given the normal one.
func withDrift(usual float64) float64 { return drift * usual / (1 + (drift-1)*usual) }

// alarmingShare returns the least share of flows that is worth an alarm, given the normal one.
func alarmingShare(usual float64) float64 { return leastShare + (1-leastShare)*withDrift(usual) }

// bins is a range of them, or a choice among those of a labelled measure.
type bins struct {
	from, to histogram.Bin
	labels   uint64 // if set, a bit for each bin
}

func (b bins) has(value histogram.Bin) bool {
	if b.labels != 0 {
		return value < 64 && b.labels&(1<<value) != 0
	}
	return b.from <= value && value <= b.to
}

// in returns how many values of a past lie in the bins.
func (b bins) in(past *normal.Past) (count int) {
	if b.labels == 0 {
		return past.Between(b.from, b.to)
	}
	for value, n := range past.All() {
		if b.has(value) {
			count += n
		}
	}
	return count
}

func upFrom(b histogram.Bin) bins { return bins{from: b, to: histogram.Last} }

// band is the bins that show a symptom, and those of the past that count against it.
type band struct {
	bins
	near bins
	// site and logged are as in [normal.Symptom].
	site   reading.Mark
	logged bool
}

// run is a stretch of recent values, up to the newest, that departs from all before it.
type run struct {
	band
	first       int // index among the recent values
	now, before fraction
	surprise    float64
}

// examine returns the runs of a measure that are worth an alarm, the most surprising first.
func (o *operation) examine(level reading.Level, m reading.Measure, p threshold) (runs []run) {
	if o.series[m] == nil || o.Past(m).Total()+len(o.series[m].recent) <= normal.Enough {
		return nil
	}
	newest := o.series[m].newest()
	for _, b := range o.bands(level, m, newest) {
		if !slices.ContainsFunc(newest, b.has) {
			continue
		}
		if r, found := o.test(m, b, p); found {
			runs = append(runs, r)
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(math.Round(b.surprise), math.Round(a.surprise)) })
	return runs
}

// bands returns the symptoms that the newest values may have. Those of a number come lowest first.
func (o *operation) bands(level reading.Level, m reading.Measure, newest []histogram.Bin) (bands []band) {
	past := o.Past(m)
	exactly := func(b bins) { bands = append(bands, band{bins: b, near: b}) }
	switch {
	case len(newest) == 0:
	case m == reading.Sites:
		return siteBands(past)
	case m.Labelled():
		if m == reading.Shape {
			exactly(bins{from: normal.NoLabel, to: normal.NoLabel})
		}
		for i := range past.Labels {
			b := normal.FirstLabel + histogram.Bin(i)
			exactly(bins{from: b, to: b})
		}
	case m.Tokens():
		// Counts of tokens spread so widely that only their middle can show a change.
		if !past.Known() {
			past = o.before(m, normal.Enough-past.Total())
		}
		median := float64(past.Median())
		exactly(upFrom(histogram.BinOf(int64(median*tokenStep)) + 1))
		exactly(bins{to: histogram.BinOf(int64(median / tokenStep))})
	default:
		const step = histogram.Octave / 4
		for from := slices.Max(newest) / step * step; from > 0; from -= step {
			near := o.Discount(level, m, from)
			if near == 0 || past.Known() && past.Between(near, histogram.Last) == past.Total() {
				break
			}
			bands = append(bands, band{bins: upFrom(from), near: upFrom(near)})
		}
		slices.Reverse(bands)
	}
	return bands
}

// siteBands tests each log site by itself, for being used and for being left out, whatever else was logged.
func siteBands(past *normal.Past) (bands []band) {
	holders := map[reading.Mark]uint64{}
	all := uint64(1) << normal.NoLabel
	for i, set := range past.Labels {
		bit := uint64(1) << (normal.FirstLabel + histogram.Bin(i))
		all |= bit
		for _, site := range set.Marks() {
			holders[site] |= bit
		}
	}
	for _, logged := range [...]bool{true, false} {
		for _, site := range slices.Sorted(maps.Keys(holders)) {
			b := bins{labels: holders[site]}
			if !logged {
				b.labels = all &^ b.labels
			}
			if b.in(past) <= int(smallPart*float64(past.Total())) {
				bands = append(bands, band{bins: b, near: b, site: site, logged: logged})
			}
		}
	}
	return bands
}

// widen lowers a number's symptom to take in the affected values that were too near to normal to prove anything.
// Else a fault in every request would be reported for only the slowest of them.
func (o *operation) widen(m reading.Measure, r run, p threshold) run {
	past, values := o.before(m, r.first), o.series[m].recent[r.first:]
	best, bestGain := r.from, math.Inf(-1)
	for from := r.from; from > r.near.from; from-- {
		usual := past.Between(from, histogram.Last)
		if !normal.Rare(usual, past.Total()) && from < r.from {
			break
		}
		var now fraction
		for _, v := range values {
			now.count(v.value >= from)
		}
		if gain := now.share() - float64(usual)/float64(past.Total()); gain > bestGain {
			best, bestGain = from, gain
		}
	}
	if best == r.from {
		return r
	}
	if wider, found := o.test(m, band{bins: upFrom(best), near: upFrom(best)}, p); found {
		return wider
	}
	return r
}

// test tries each recent value as the onset, and returns the most surprising run if that is worth an alarm.
func (o *operation) test(m reading.Measure, b band, p threshold) (best run, found bool) {
	recent, past := o.series[m].recent, o.Past(m)
	isNear := func(value histogram.Bin) bool { return b.near.has(value) || m.Labelled() && value == normal.OtherLabel }
	before := fraction{int64(b.near.in(past)), int64(past.Total())}
	if m.Labelled() {
		before.shown += int64(past.Count(normal.OtherLabel))
	}
	var now fraction
	for _, v := range recent {
		now.count(b.has(v.value))
	}
	if m == reading.Device && before.shown == 0 && past.LabelOf(b.from).Fault {
		// A device that reports an error which it never did before needs no statistics.
		first := slices.IndexFunc(recent, func(v observation) bool { return b.has(v.value) })
		return run{band: b, first: first, now: fraction{now.shown, now.all - int64(first)}}, first >= 0
	}
	for i := 0; now.shown >= int64(p.intervals); i++ {
		shown := b.has(recent[i].value)
		if shown && before.all >= normal.Enough && now.share() >= alarmingShare(before.share()) {
			if s := surprise(now, withBenefitOfDoubt(m, before, now)); s > best.surprise {
				best = run{b, i, now, before, s}
			}
		}
		now.uncount(shown)
		before.count(isNear(recent[i].value))
	}
	return best, best.surprise >= p.surprise && best.intervals(recent) >= p.intervals
}

// withBenefitOfDoubt returns the past as it might have been by drift. Tokens need none, since their median must double.
func withBenefitOfDoubt(m reading.Measure, before, now fraction) fraction {
	usual := before.share()
	switch {
	case m.Tokens():
		return before
		// A short past may have missed an occasional failure by luck, and drift would leave a share of zero at zero.
	case m.Fails() && now.share() < smallPart:
		usual = max(usual, 0.5/float64(before.all))
	}
	return fraction{int64(math.Round(withDrift(usual) * float64(before.all))), before.all}
}

// intervals counts those in which the run's symptom was common enough to worry about.
func (r *run) intervals(recent []observation) (n int) {
	var current fraction
	for i := r.first; i < len(recent); i++ {
		current.count(r.has(recent[i].value))
		if i+1 < len(recent) && recent[i+1].at/interval == recent[i].at/interval {
			continue
		}
		if current.share() >= alarmingShare(r.before.share()) {
			n++
		}
		current = fraction{}
	}
	return n
}

// earliest returns the time before which the fault can hardly have begun, since too many healthy values follow it.
func (r *run) earliest(recent []observation, usual float64) int64 {
	const mostShare = 0.97 // even a total fault may have spared a request that was under way
	faulty, healthy := min(r.now.share(), mostShare), min(max(usual, leastShare/10), 1-leastShare)
	if usual >= leastShare { // the run was picked for having much of a symptom that is common anyway
		faulty = min(faulty, alarmingShare(healthy))
	}
	against := 0.0
	for _, v := range slices.Backward(recent[:r.first]) {
		if r.has(v.value) {
			against = max(against+math.Log(healthy/faulty), 0)
		} else {
			against += math.Log((1 - healthy) / (1 - faulty))
		}
		if against >= likely {
			return v.at
		}
	}
	return recent[0].at
}
