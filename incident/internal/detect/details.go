package detect

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

const (
	// The latest figures are those of latestSpan, but of at least leastLatest requests.
	latestSpan  = minute
	leastLatest = 2 * handful
	maxLatest   = 256

	maxCauses = 8
	maxDelays = 32
)

// details are what an alarm knows of the affected requests, beyond how many they are.
type details struct {
	// figures are their numbers as people read them, and for a ratio expected is what those should have been.
	figures, expected histogram.Counts
	perToken          bool
	samples           []sample // the latest, affected or not

	// lost is the time that they lost, in all. Doubled counts them, and those that lost half their time or more.
	lost    float64
	doubled fraction
	failed  int64 // of them, those that failed for their user
	undone  int64 // of them, the messages that nothing had taken

	device string // the GPU that they ran on
	causes []cause
	// usualTotal is the operation's normal time with its calls, and usualOutbound its normal [reading.Remote.Outbound].
	usualTotal, usualOutbound int64
	knowsOutbound             bool
	delays                    []int64 // the latest growths of the outbound time

	contrast   contrast
	changes    []change
	candidates []candidate
}

type sample struct {
	at, figure int64
	shown      bool
}

// cause counts the affected requests with one failure, or in a pool from one operation.
type cause struct {
	reading.Label
	count int64
}

func (d *details) clone() details {
	c := *d
	c.figures, c.expected = d.figures.Clone(), d.expected.Clone()
	c.samples, c.causes, c.delays = slices.Clone(d.samples), slices.Clone(d.causes), slices.Clone(d.delays)
	c.contrast, c.changes, c.candidates = d.contrast.clone(), slices.Clone(d.changes), slices.Clone(d.candidates)
	return c
}

// examineHeld gives a new alarm the details of the flows that are still held.
func (d *Detector) examineHeld(a *alarm) {
	a.usualTotal = d.lookup(a.Operation).Past(reading.TotalTime).Median()
	var outbound []int64
	for _, step := range d.held.steps(a.Operation, a.Measure) {
		if a.Network() && step.TimeOf(a.Measure) < a.onset && !a.Shown(step) {
			outbound = append(outbound, step.Other().Outbound)
		}
	}
	if len(outbound) > 0 {
		a.usualOutbound, a.knowsOutbound = quantile(outbound, 0.5), true
	}
	first := true
	for f, step := range d.held.steps(a.Operation, a.Measure) {
		at, shown := step.TimeOf(a.Measure), a.Shown(step)
		if at < a.onset {
			continue
		}
		if a.isRatio() {
			figure, _ := normal.Figures(step, a.Measure)
			a.note(at, shown, figure)
		}
		a.contrast.count(f, step, shown)
		if !shown {
			continue
		}
		a.contrast.commit()
		a.noteAffected(f, step)
		a.unheld -= f.Weight
		if first { // a request can meet a release before it comes to the operation
			a.earliest -= max(at-f.Steps[0].At, 0) + second
			first = false
		}
		if a.Measure == reading.Shape && a.added == "" {
			a.After = d.lookup(a.Operation).StoppedAfter(step)
		}
	}
}

// note takes the figure of any request since the onset. A change in tokens is one of them all.
func (a *alarm) note(at int64, shown bool, figure int64) {
	if !a.Measure.Labelled() && (shown || a.Measure.Tokens()) && !a.recovering() {
		a.figures.Add(histogram.BinOf(figure), 1)
	}
	a.samples = append(a.samples, sample{at, figure, shown})
	old := 0
	for left := len(a.samples); left > maxLatest || left > leastLatest && at-a.samples[old].at > latestSpan; left-- {
		old++
	}
	a.samples = slices.Delete(a.samples, 0, old)
}

// noteAffected takes the details of a request that suffered.
func (a *alarm) noteAffected(f *reading.Flow, step *reading.Step) {
	other := step.Other()
	a.Callee, a.Server = cmp.Or(other.Name, a.Callee), cmp.Or(other.Server, a.Server)
	a.device = cmp.Or(other.Device, a.device)
	if _, expected := normal.Figures(step, a.Measure); expected != reading.Absent {
		a.expected.Add(histogram.BinOf(expected), 1)
		a.perToken = normal.PerToken(step, a.Measure)
	}
	lost := a.timeLost(f, step)
	a.lost += float64(lost)
	for _, r := range step.Ratios { // a model that is slow to begin is often slow to write too
		if r.Measure != a.Measure {
			lost += max(r.Actual-r.Expected, 0)
		}
	}
	a.doubled.count(lost > 0 && normal.Slack*lost >= f.Steps[0].Values[reading.FlowTime])
	if f.Failed() {
		a.failed++
	}
	if step.Undone {
		a.undone++
	}
	if a.knowsOutbound {
		a.delays = append(a.delays[max(len(a.delays)+1-maxDelays, 0):], other.Outbound-a.usualOutbound)
	}
	a.noteCause(f, step)
}

// timeLost returns how much sooner a request would have ended without the fault.
func (a *alarm) timeLost(f *reading.Flow, step *reading.Step) int64 {
	for _, r := range step.Ratios {
		if r.Measure == a.Measure {
			return max(r.Actual-r.Expected, 0)
		}
	}
	switch {
	case a.Measure.Fails():
		return max(f.Steps[0].Values[reading.LostTime], 0)
	case a.Measure == reading.SelfTime:
		return max(step.Values[a.Measure]-a.median, 0) * max(step.Values[reading.Calls], 1)
	case a.Measure.Timed():
		return max(step.Values[a.Measure]-a.median, 0)
	case a.Measure == reading.Fanout || a.Measure == reading.Shape || a.Measure == reading.Device:
		return max(step.Values[reading.TotalTime]-a.usualTotal, 0)
	}
	return 0
}

func (a *alarm) noteCause(f *reading.Flow, step *reading.Step) {
	if a.Level.Pooled() {
		step = origin(f, step, a.Measure)
	}
	var label reading.Label
	switch {
	case step == nil:
		return
	case a.Measure == reading.Failure:
		label = step.Label(a.Measure)
	case step.Undone:
		label = step.Label(reading.QueueWait)
	case a.Level.Pooled():
		label.Cause = evidence.NewCause(evidence.FindingRegression, step.Service, step.Name, step.Peer, "")
	default:
		return
	}
	i := slices.IndexFunc(a.causes, func(c cause) bool { return c.Label == label })
	if i < 0 && len(a.causes) < maxCauses {
		i, a.causes = len(a.causes), append(a.causes, cause{Label: label})
	}
	if i >= 0 {
		a.causes[i].count++
	}
}

// mostlyUndone reports whether most of the affected requests were messages that nothing had taken.
func (d *details) mostlyUndone() bool { return 2*d.undone > d.doubled.all }

func (d *details) commonestCause() cause {
	if len(d.causes) == 0 {
		return cause{}
	}
	return slices.MaxFunc(d.causes, func(a, b cause) int { return cmp.Compare(a.count, b.count) })
}

// outboundPart returns the part of the time lost on a call that is a steady delay on the way there.
// A queue or a starved callee is not steady. Both are growths, so a wrong clock cancels out.
func (a *alarm) outboundPart() float64 {
	if len(a.delays) < 2 {
		return 0
	}
	growth, spread := quantile(a.delays, 0.5), quantile(a.delays, 0.75)-quantile(a.delays, 0.25)
	if growth <= 0 || float64(spread) > smallPart*float64(growth) {
		return 0
	}
	return min(float64(growth)/float64(max(a.figures.Median()-a.median, 1)), 1)
}

func quantile(values []int64, q float64) int64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[int(q*float64(len(sorted)-1)+0.5)]
}

// latestShare returns the affected part of the latest requests.
func (a *alarm) latestShare() float64 {
	var r fraction
	for _, s := range a.samples {
		r.count(s.shown)
	}
	if r.all == 0 {
		return a.during.share()
	}
	return r.share()
}

// latestFigure returns the median among the latest requests: of the affected ones, while the fault goes on.
func (a *alarm) latestFigure() int64 {
	onlyShown := !a.Measure.Tokens() && a.active() && !a.recovering()
	var figures []int64
	for _, s := range a.samples {
		if s.shown || !onlyShown {
			figures = append(figures, s.figure)
		}
	}
	if len(figures) == 0 {
		return a.figures.Median()
	}
	return quantile(figures, 0.5)
}

// normalFigure returns what the affected requests' figure should have been.
func (a *alarm) normalFigure() int64 {
	if a.isRatio() {
		return a.expected.Median()
	}
	return a.median
}
