package detect

import (
	"cmp"
	"math"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

const (
	// One share or amount is small beside another if it is at most this part of it.
	smallPart = 0.25
	// handful is the fewest healthy requests that end a fault, however total it was.
	handful = 5
	// idleAfter ends an alarm that has had nothing to judge for so long.
	idleAfter = 10 * minute
	// A fault that nobody mends in lastingFault is taken as normal. A change is more often meant.
	lastingFault  = 6 * hour
	lastingChange = hour
)

// alarm follows a departure from its onset until it is over.
type alarm struct {
	normal.Departure
	incident       *incident
	missing, added string // the calls or log sites by which a set differs

	usual  float64 // the normal share of the symptom
	median int64   // and of a number, the normal value
	calls  int64   // that a value is the mean of

	// The symptom began at onset, and hardly before earliest. Latest is the best estimate of
	// its end: the last time that it showed while there was no evidence of recovery.
	earliest, onset, latest int64
	// judgedAt and shownAt are when the detector last got a value, and a symptom. A flow can be read long after it ran.
	judgedAt, shownAt int64
	// recovery is the evidence that it is over: a cumulative sum of log likelihood ratios.
	recovery   float64
	resolution string // empty while it is active
	// stillCalled says that the operation had requests after the last value that could be judged.
	stillCalled bool

	during fraction // up to latest
	since  fraction // after it
	// readEarly counts the healthy requests in during that ran after latest, but were read before the slow ones.
	readEarly int64
	// unheld is how many flows had the symptom but were no longer held when it was raised. It is not stored.
	unheld int64

	// follows is the last incident that had its fault, and relapses how often in a row that has soon returned.
	follows  string
	relapses int64

	details
	history history
}

// newAlarm returns the alarm for a run. It takes effect with [operation.activate].
func newAlarm(op reading.Operation, o *operation, m reading.Measure, r run, now int64) *alarm {
	recent, past := o.series[m].recent, o.before(m, r.first)
	a := &alarm{
		Departure: normal.Departure{Operation: op, Symptom: normal.Symptom{Measure: m, From: r.from, To: r.to, Site: r.site, Logged: r.logged}},
		usual:     float64(r.in(past)) / float64(max(past.Total(), 1)), median: past.Median(), calls: 1,
		onset: recent[r.first].at, judgedAt: now, shownAt: now,
	}
	a.earliest = r.earliest(recent, a.usual)
	a.history.normal = mean(&past.Counts)
	if m.Labelled() {
		a.Label, a.history.normal = past.LabelOf(r.from), a.usual
	}
	if m == reading.SelfTime && !a.isRatio() {
		a.calls = o.Calls()
	}
	for b := range past.All() {
		if m == reading.Failure && b >= normal.FirstLabel && b != r.from {
			a.Ordinary = append(a.Ordinary, past.LabelOf(b))
		}
	}
	for i, v := range recent {
		shown := r.has(v.value) || m == reading.Failure && v.value != normal.NoLabel && past.Count(v.value) == 0
		a.plot(v.at, v.value, shown)
		if i >= r.first {
			a.replay(v, shown)
		}
	}
	return a
}

// replay counts a value of the run that raised the alarm.
func (a *alarm) replay(v observation, shown bool) {
	a.since.count(shown)
	if shown {
		a.confirm(v.at)
		a.unheld += int64(v.weight)
	}
	if !a.isRatio() {
		a.note(v.at, shown, v.value.Middle())
	}
}

// activate gives a series to an alarm. What came before the onset is learned, and the rest never is.
func (o *operation) activate(a *alarm) {
	s := o.series[a.Measure]
	learn(o.Writable(a.Measure), a.Measure, s.recent[:s.from(a.onset)])
	s.recent, s.added, s.alarm = nil, nil, a
}

func mean(c *histogram.Counts) (sum float64) {
	for b, n := range c.All() {
		sum += float64(b.Middle()) * float64(n)
	}
	return sum / float64(max(c.Total(), 1))
}

func (a *alarm) active() bool  { return a.resolution == "" }
func (a *alarm) isRatio() bool { return normal.IsRatio(a.Level, a.Measure) }

// recovering reports that the symptom has most likely gone, though there is not yet enough to close on.
func (a *alarm) recovering() bool {
	if len(a.samples) >= leastLatest && a.latestShare() <= a.usual {
		return true
	}
	return a.recovery >= likely/2 || a.contrastSince() >= plausible
}

// covers reports whether a step shows the symptom at a time when the alarm applied.
func (a *alarm) covers(step *reading.Step) bool {
	at := step.TimeOf(a.Measure)
	return at >= a.onset && (a.active() || at <= a.latest) && a.Shown(step)
}

// observe takes a value while the alarm is active, and reports whether its flow suffered from the fault.
func (a *alarm) observe(f *reading.Flow, step *reading.Step, now int64) (suffered bool) {
	at, shown := step.TimeOf(a.Measure), a.Shown(step)
	if at < a.earliest || at < a.onset && !shown {
		return false
	}
	a.onset, a.judgedAt = min(a.onset, at), now
	a.since.count(shown)
	a.weigh(shown)
	a.plot(at, histogram.BinOf(step.Values[a.Measure]), shown)
	figure, _ := normal.Figures(step, a.Measure)
	a.note(at, shown, figure)
	a.contrast.count(f, step, shown)
	if !shown || a.recovery > 0 {
		return false
	}
	a.confirm(at)
	a.shownAt = now
	a.noteAffected(f, step)
	return true
}

// weigh adds a value to the evidence of recovery. The other hypothesis is that the fault goes on, perhaps much weaker.
func (a *alarm) weigh(shown bool) {
	healthy := min(max(a.usual, leastShare/10), 1-leastShare)
	faulty := max(alarmingShare(healthy), smallPart*a.during.share())
	if shown {
		a.recovery = max(min(a.recovery, 2*likely)+math.Log(healthy/faulty), 0)
	} else {
		a.recovery += math.Log((1 - healthy) / (1 - faulty))
	}
}

// confirm notes that the fault still went on at a time.
func (a *alarm) confirm(at int64) {
	a.latest = max(a.latest, at)
	a.during, a.since = a.during.plus(a.since), fraction{}
	a.contrast.commit()
	a.readEarly = 0
	for _, s := range a.samples {
		if !s.shown && s.at > a.latest {
			a.readEarly++
		}
	}
}

// share returns the affected part of the requests from the onset to the latest symptom.
func (a *alarm) share() float64 {
	return fraction{a.during.shown, max(a.during.all-a.readEarly, a.during.shown)}.share()
}

func (a *alarm) plot(at int64, value histogram.Bin, shown bool) {
	switch {
	case !a.Measure.Labelled():
		a.history.add(at, value.Middle())
	case shown:
		a.history.add(at, 1)
	default:
		a.history.add(at, 0)
	}
}

// contrastSince is the evidence that the requests since the last symptom are unlike those of the fault.
// After one that spared few, a handful of healthy ones is enough, however slowly they come.
func (a *alarm) contrastSince() float64 {
	if a.since.all < handful || a.since.share() > withDrift(a.usual) {
		return 0
	}
	return surprise(a.during, a.since)
}

// quiet returns for how long the alarm must have had no symptom before it ends.
func (a *alarm) quiet() int64 {
	quiet := min(max((a.latest-a.onset)/4, leastQuiet), usualQuiet)
	if a.Measure == reading.Device { // a GPU may be sampled only twice a minute
		quiet = usualQuiet
	}
	if len(a.changes) == 0 { // a release explains why a fault has returned
		quiet = min(quiet<<(2*min(a.relapses, 3)), mostQuiet)
	}
	return quiet
}

// outcome returns why the alarm should end, or "".
func (a *alarm) outcome(now int64) string {
	lasting := lastingFault
	if a.Kind() == evidence.SuspectChanged {
		lasting = lastingChange
	}
	switch {
	case isOver(max(a.recovery, a.contrastSince()), now-a.shownAt, a.quiet()):
		return evidence.ResolutionRecovered
	case now-a.judgedAt >= idleAfter:
		return evidence.ResolutionNoTraffic
	case a.latest-a.onset >= lasting:
		return evidence.ResolutionBecameNormal
	}
	return ""
}

// departure weighs what the alarm has seen.
func (a *alarm) departure() normal.Departure {
	d := a.Departure
	d.Weight, d.Outbound = float64(a.during.shown), a.outboundPart()
	d.TakesTime = a.Measure == reading.Fanout && a.lost > 0
	if d.Measure.Timed() || d.TakesTime {
		d.Weight *= a.lost / float64(max(a.doubled.all, 1))
	}
	if a.Level.Pooled() {
		d.Weight /= 2 // an operation that has most of the symptom says more
	}
	if len(a.causes) > 0 && a.Measure == reading.Failure && !a.Level.Pooled() {
		d.Label = a.commonestCause().Label
	}
	return d
}

// near reports whether two alarms may have begun together.
func (a *alarm) near(other *alarm) bool {
	return a.earliest <= other.onset+together && other.earliest <= a.onset+together
}

// ended returns a copy that has ended.
func (a *alarm) ended(resolution string) *alarm {
	c := *a
	c.resolution, c.details, c.history.points = resolution, a.clone(), slices.Clone(a.history.points)
	return &c
}

func byLatest(a, b *alarm) int { return cmp.Compare(a.latest, b.latest) }
