package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

// Interval is the grain of log time. Flows of one interval can share a passing cause, such as a pause of the garbage collector.
const Interval = 5 * time.Second

const (
	second   = int64(time.Second / time.Millisecond)
	minute   = 60 * second
	hour     = 60 * minute
	interval = int64(Interval / time.Millisecond)

	// A value is tested until it is recentIntervals busy intervals or maxAge old. Then it joins the past.
	recentIntervals = 32
	maxAge          = 30 * minute
	// leastIntervals is enough to raise the alarm of a gross fault.
	leastIntervals = 8
	// maxRecent bounds a series when many flows claim the same few intervals.
	maxRecent = 4096
)

// operation is what the detector knows of one.
type operation struct {
	normal.Profile
	series [reading.Watched]*series // nil for a measure that it never had
	seen   int64                    // when, last
	flows  int64

	// migrated says that it was learned before environments were told apart, and belongs to the first that has it.
	migrated bool
	// place is where a service ran so far, until it has run in several.
	place   string
	several bool

	usualOwn, usualOwnAt int64 // caches [operation.usualOwnTime] for one step
}

// series has the recent values of one measure, which are not yet a part of its past.
//
// They are in the order in which things happened, not in which they were read. Slow flows
// are read last, and in that order any steady traffic would seem to grow slower at first.
type series struct {
	recent []observation
	began  int64 // the time of its first value
	// settled is the end of its last fault. Values from before that arrive too late to matter.
	settled int64
	// longestTransient is the length of the longest change in a set that ended by itself. A new one must outlast that.
	longestTransient int64
	// alarm takes the values while it is active, so that a fault is not learned.
	alarm *alarm

	added []histogram.Bin // since it was last examined
}

// observation is one flow's value.
type observation struct {
	at     int64
	value  histogram.Bin
	source uint16 // in a pool: a hash of the operation that it came from
	weight uint32
}

func (o *operation) seriesOf(m reading.Measure) *series {
	if o.series[m] == nil {
		o.series[m] = &series{}
	}
	return o.series[m]
}

// alarmOf returns the active alarm of a measure, or nil.
func (o *operation) alarmOf(m reading.Measure) *alarm {
	if o.series[m] == nil {
		return nil
	}
	return o.series[m].alarm
}

func (o *operation) add(f *reading.Flow, step *reading.Step, m reading.Measure) {
	s, at := o.seriesOf(m), step.TimeOf(m)
	if at <= s.settled {
		return
	}
	value := o.Writable(m).Admit(step, m, s.holds)
	added := observation{at: at, value: value, source: sourceOf(f, step, m), weight: uint32(min(f.Weight, 1<<31))}
	if n := len(s.recent); n == cap(s.recent) { // doubling would leave most series half empty
		s.recent = append(make([]observation, 0, n+n/8+2), s.recent...)
	}
	s.recent = slices.Insert(s.recent, s.from(at+1), added)
	s.added = append(s.added, value)
	s.began = min(cmp.Or(s.began, at), at)
}

// retire moves the values that are no longer recent to the past. Where memory is crowded, a busy series keeps fewer intervals.
func (o *operation) retire(m reading.Measure, crowded bool) {
	s := o.series[m]
	if len(s.recent) == 0 {
		return
	}
	first := s.firstOf(recentIntervals + int(min(s.longestTransient, maxAge)/interval)) // so that a run can be seen to outlast it
	if crowded {
		first = max(first, min(s.firstOf(leastIntervals), len(s.recent)-normal.Enough))
	}
	learn(o.Writable(m), m, s.recent[:first])
	s.recent = slices.Delete(s.recent, 0, first)
	if cap(s.recent) > 2*len(s.recent) {
		s.recent = slices.Clone(s.recent)
	}
}

// firstOf returns the index at which the last so many busy intervals begin, within maxAge and maxRecent.
func (s *series) firstOf(most int) int {
	first, intervals := len(s.recent)-1, 1
	for newest := s.recent[first].at; first > 0 && len(s.recent)-first < maxRecent; first-- {
		earlier := s.recent[first-1].at
		if earlier/interval != s.recent[first].at/interval {
			intervals++
		}
		if intervals > most || newest-earlier > maxAge {
			break
		}
	}
	return first
}

func learn(past *normal.Past, m reading.Measure, values []observation) {
	for _, v := range values {
		past.Learn(m, v.value)
	}
}

func (s *series) holds(b histogram.Bin) bool {
	return slices.ContainsFunc(s.recent, func(v observation) bool { return v.value == b })
}

// from returns the index of the first value at or after a time.
func (s *series) from(at int64) int {
	i, _ := slices.BinarySearchFunc(s.recent, at, func(v observation, at int64) int { return cmp.Compare(v.at, at) })
	return i
}

// newest returns the values that have just come, or else those of the last interval. Only their symptoms are worth testing.
func (s *series) newest() []histogram.Bin {
	if len(s.added) > 0 || len(s.recent) == 0 {
		return s.added
	}
	var values []histogram.Bin
	for _, v := range s.recent[s.from(s.recent[len(s.recent)-1].at-interval):] {
		values = append(values, v.value)
	}
	return values
}

// before returns the past of a measure together with its recent values up to an index.
func (o *operation) before(m reading.Measure, index int) *normal.Past {
	past := &normal.Past{Counts: o.Past(m).Counts.Clone(), Labels: o.Past(m).Labels}
	for _, v := range o.series[m].recent[:index] {
		past.Add(v.value, 1)
	}
	return past
}

// usual returns the median of a number, from its values before a time if the past is too short, and whether that is known.
func (o *operation) usual(m reading.Measure, until int64) (median int64, known bool) {
	past := o.Past(m)
	if s := o.series[m]; !past.Known() && s != nil && past.Total()+len(s.recent) >= normal.Enough {
		past = o.before(m, s.from(until))
	}
	return past.Median(), past.Known()
}

// usualOwnTime returns the median self time, or [reading.Absent].
func (o *operation) usualOwnTime(now int64) int64 {
	if o.usualOwnAt != now {
		median, known := o.usual(reading.SelfTime, now-lag)
		if !known {
			median = reading.Absent
		}
		o.usualOwn, o.usualOwnAt = median, now
	}
	return o.usualOwn
}

// quick reports whether a step took under half its usual time, or lacks the symptom of an alarm.
func (o *operation) quick(step *reading.Step, m reading.Measure) bool {
	if a := o.alarmOf(m); a != nil {
		return !a.Shown(step)
	}
	median, _ := o.usual(m, step.At)
	return 2*step.Values[m] < median
}

// judges reports whether a step's value counts. A request that failed was cut short,
// so where it is quick that is not normal, nor a return to it.
func (o *operation) judges(f *reading.Flow, step *reading.Step, m reading.Measure) bool {
	return step.Has(m) && (!m.Timed() || !f.Failed() || !o.quick(step, m))
}

// take adds a value to its series. A model's raw time only describes normal, since the model's own step judges it.
func (o *operation) take(f *reading.Flow, step *reading.Step, m reading.Measure) {
	if step.InModel && (m == reading.SelfTime || m == reading.FirstToken) {
		past := o.Writable(m)
		past.Learn(m, past.Admit(step, m, nil))
		return
	}
	o.add(f, step, m)
}
