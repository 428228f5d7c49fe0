package detect

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	maxServices = 1024
	// A service is steady once it has served in each of steadyMinutes.
	steadyMinutes = 10
	// missingRequests must have failed to come, and at the service's rate within steadyMinutes. One person at a keyboard is slower.
	missingRequests = 100
	// A silence must be pauseFactor times as long as any pause of the last day or two, since traffic comes in bursts.
	pauseFactor = 4
	day         = 24 * hour
	// leastSilence is on top of the time for which flows may be held back. A restart is over sooner.
	leastSilence = 30 * second
	// meantPause is the length from which a silence that ended is taken to have been meant, and so may come again.
	meantPause = hour
)

// service is one in one environment.
type service struct{ environment, name string }

func compareServices(a, b service) int {
	return cmp.Or(cmp.Compare(a.environment, b.environment), cmp.Compare(a.name, b.name))
}

// traffic is what a service takes from outside. When that stops nobody else fails, so no other measure sees it.
type traffic struct {
	last  int64  // when it last served, in any flow
	entry string // the operation that it last took from outside
	// minutes counts the requests of the minute of last, and of those before it.
	minutes [steadyMinutes + 1]int64
	// pauses has the longest of the day of last, and of the day with traffic before that.
	pauses [2]int64
}

// silence is the time in which a service has served nothing.
type silence struct {
	service
	entry      string
	from, to   int64   // to is 0 while it lasts
	usual      float64 // requests a second
	minutes    [steadyMinutes]int64
	resolution string
}

// noteTraffic counts a flow for the service that took it from outside, and as a sign of life for all that served in it.
func (d *Detector) noteTraffic(f *reading.Flow) {
	environment := f.Entry().Environment
	front := service{environment, f.Front}
	if f.Front != "" && d.traffic[front] == nil {
		d.admitService(front, f.At)
	}
	counted := false
	for i := range f.Steps {
		step := &f.Steps[i]
		s := service{environment, step.Service}
		t := d.traffic[s]
		if t == nil || !step.Serves {
			continue
		}
		d.serve(s, t, f.At)
		if age := t.last/minute - f.At/minute; s == front && !counted && age <= steadyMinutes {
			t.minutes[age] += f.Weight
			t.entry, counted = step.Name, true
		}
	}
}

func (d *Detector) admitService(s service, at int64) {
	forgot := normal.MakeRoom(d.traffic, maxServices, func(a, b service) int {
		return cmp.Or(cmp.Compare(d.traffic[a].last, d.traffic[b].last), compareServices(a, b))
	})
	d.noteLimit(LimitServices, forgot)
	t := &traffic{last: at}
	if absent := at - d.began; absent >= steadyMinutes*minute { // it came late, as a job does
		t.pauses[0] = absent
	}
	d.traffic[s] = t
}

// serve notes that a service was alive at a time.
func (d *Detector) serve(s service, t *traffic, at int64) {
	if at <= t.last {
		return
	}
	pause := at - max(t.last, d.resumed)
	if in := d.silenceOf(s); in != nil {
		in.silence.to, in.silence.resolution = at, evidence.ResolutionRecovered
		if pause < meantPause {
			pause = 0
		}
	}
	if at/day != t.last/day {
		t.pauses = [2]int64{0, t.pauses[0]}
	}
	t.pauses[0] = max(t.pauses[0], pause)
	passed := int(min(at/minute-t.last/minute, int64(len(t.minutes))))
	copy(t.minutes[passed:], t.minutes[:])
	clear(t.minutes[:passed])
	t.last = at
}

// silenceOf returns the incident of a service that is silent, or nil.
func (d *Detector) silenceOf(s service) *incident {
	for _, in := range d.incidents {
		if in.silence != nil && in.silence.service == s && in.active() {
			return in
		}
	}
	return nil
}

// isSilent reports whether a service that served steadily has stopped. Time in which Spanloom itself was stopped does not count.
func (d *Detector) isSilent(t *traffic) bool {
	length := d.now - max(t.last, d.resumed)
	if length < d.Patience+leastSilence || length < pauseFactor*max(t.pauses[0], t.pauses[1]) {
		return false
	}
	if d.resumed-t.last > steadyMinutes*minute || d.now-t.last >= lastingFault || t.last < d.Started && d.now >= d.Started {
		return false
	}
	whole := t.minutes[1:]
	perMinute := min(quantile(whole, 0.5), (whole[0]+whole[1])/2) // traffic that was ebbing has not stopped
	return slices.Min(whole) > 0 && perMinute*min(length, steadyMinutes*minute) >= missingRequests*minute
}

// findSilences opens an incident for each service that has fallen silent, unless its callers' failures have.
func (d *Detector) findSilences() {
	if d.now >= d.Started {
		d.incidents = slices.DeleteFunc(d.incidents, d.mayBeEndOfBacklog)
	}
	var silent []service
	for s, t := range d.traffic {
		blamed := func(in *incident) bool {
			return in.environment == s.environment && in.service == s.name && in.silence == nil && in.active() && in.last().latest > t.last+leastSilence
		}
		if d.isSilent(t) && d.silenceOf(s) == nil && !slices.ContainsFunc(d.incidents, blamed) {
			silent = append(silent, s)
		}
	}
	slices.SortFunc(silent, compareServices)
	for _, s := range silent {
		t := d.traffic[s]
		quiet := &silence{service: s, entry: t.entry, from: t.last, minutes: [steadyMinutes]int64(t.minutes[1:])}
		for _, requests := range quiet.minutes {
			quiet.usual += float64(requests) / (steadyMinutes * 60)
		}
		in := d.begin(quiet.fault().Operation, t.last)
		in.follows, _ = d.earlier(quiet.fault(), t.last)
		in.silence, in.service, in.page, in.detectedAt = quiet, s.name, true, d.now
	}
}

// mayBeEndOfBacklog reports a silence from before the stage started that nothing has ended. The input may simply stop there,
// so it is told only once the service is seen again.
func (d *Detector) mayBeEndOfBacklog(in *incident) bool {
	return in.silence != nil && in.state == "" && in.silence.from < d.Started && in.silence.resolution != evidence.ResolutionRecovered
}

// tellPastSilence returns the opening of a silence that was found in a backlog, now that it has ended.
func (d *Detector) tellPastSilence(in *incident) *evidence.Incident {
	ended := *in.silence
	in.silence.to, in.silence.resolution = 0, ""
	opening := d.revise(in, nil, true)
	*in.silence = ended
	return opening
}

func (s *silence) fault() fault {
	return fault{Operation: reading.Operation{Environment: s.environment, Service: s.name}, silent: true}
}

func (s *silence) suspect() evidence.Suspect {
	cause := evidence.NewCause(evidence.SuspectSilent, s.name, s.entry, "", "")
	return evidence.Suspect{
		Kind: evidence.SuspectSilent, Service: s.name, Operation: s.entry, Fingerprint: cause.Fingerprint, Summary: s.phrase(),
		Measure: evidence.MeasureTraffic, Unit: evidence.UnitRate, Normal: s.usual, Share: 1,
	}
}

// history has the minutes before the silence, and those of it up to a time.
func (s *silence) history(until int64) evidence.History {
	h := evidence.History{Unit: evidence.UnitRate, Normal: s.usual, StepMS: minute}
	first := s.from / minute * minute
	for age, requests := range slices.Backward(s.minutes[:]) {
		h.Points = append(h.Points, evidence.HistoryPoint{At: moment(first - int64(age+1)*minute), Value: float64(requests) / 60})
	}
	for at := first + minute; at <= until && len(h.Points) < maxPoints; at += minute {
		h.Points = append(h.Points, evidence.HistoryPoint{At: moment(at)})
	}
	return h
}
