package detect

import (
	"slices"
	"strings"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	maxSuspects = 8
	maxOnly     = 4
	// addressAttribute is the key under which the address of a call is named.
	addressAttribute = "server.address"
)

// ranked is an alarm, with the service that it is blamed on and its cause as packets name it.
type ranked struct {
	*alarm
	service string
	cause   evidence.Cause
}

// rank orders some alarms of an incident, the most telling first.
func (d *Detector) rank(in *incident, alarms []*alarm) (ranking []ranked) {
	list := departures(alarms)
	for _, blamed := range normal.Blame(list, d.recentCalls(in.calls)) {
		for _, i := range blamed.Members {
			r := ranked{alarm: alarms[i], cause: list[i].Cause(blamed.Service)}
			r.service = r.cause.Service
			switch {
			case r.Level.Pooled():
				r.service, r.cause = r.Service, r.commonestCause().Cause
			case r.mostlyUndone():
				r.cause.Fingerprint = r.commonestCause().Cause.Fingerprint
			case list[i].Unanswered() != "":
				r.service = list[i].Unanswered()
			}
			ranking = append(ranking, r)
		}
	}
	return ranking
}

// suspects returns an incident's, the likeliest first. While it is open, what is over comes after what goes on.
func (d *Detector) suspects(in *incident) (suspects []ranked) {
	ranking := d.rank(in, in.alarms)
	outlasts := func(r ranked) bool { return r.goesOn() && r.latest > ranking[0].latest+leastQuiet }
	if in.active() && len(ranking) > 0 && !ranking[0].goesOn() && slices.ContainsFunc(ranking, outlasts) {
		slices.SortStableFunc(ranking, func(a, b ranked) int { return reading.CompareBools(b.goesOn(), a.goesOn()) })
	}
	for _, r := range ranking {
		i := slices.IndexFunc(suspects, r.repeats)
		switch {
		case i < 0:
			suspects = append(suspects, r)
		case r.Level == reading.SpanLevel && r.Measure == reading.Failure && suspects[i].yieldsTo(r):
			suspects[i] = r
		}
	}
	return suspects[:min(len(suspects), maxSuspects)]
}

// repeats reports whether an alarm adds nothing to an earlier one. A failure is seen where it began, in its pools, and at each entrypoint.
func (r ranked) repeats(earlier ranked) bool {
	if r.Level.Pooled() {
		return r.service == earlier.service && r.Kind() == earlier.Kind()
	}
	return r.cause == earlier.cause && r.Measure.Fails() && earlier.Measure.Fails()
}

// yieldsTo reports whether the alarm of the operation that failed is to stand for this one. It knows the places, and the requests that reached it.
func (r ranked) yieldsTo(origin ranked) bool {
	wider := r.Measure == reading.FlowFailure || r.Level.Pooled()
	return wider && r.active() == origin.active() && 2*origin.during.shown >= r.during.shown
}

var measureNames = [reading.Watched]string{
	reading.Device: evidence.MeasureDevice, reading.FlowFailure: evidence.MeasureFailures, reading.Failure: evidence.MeasureFailures,
	reading.SelfTime: evidence.MeasureSelfTime, reading.FirstToken: evidence.MeasureFirstToken, reading.TokenTime: evidence.MeasureTimePerToken,
	reading.QueueWait: evidence.MeasureQueueWait, reading.Truncated: evidence.MeasureTruncated, reading.NoDocuments: evidence.MeasureDocuments,
	reading.CacheMiss: evidence.MeasureCacheHits, reading.InputTokens: evidence.MeasureInputTokens, reading.OutputTokens: evidence.MeasureOutputTokens,
	reading.Fanout: evidence.MeasureCalls, reading.Sites: evidence.MeasureLogSites, reading.Shape: evidence.MeasureShape,
}

func (a *alarm) measureName() string {
	switch {
	case a.Network():
		return evidence.MeasureNetwork
	case a.Measure == reading.TokenTime && !a.perToken: // an embedding writes no tokens
		return evidence.MeasureSelfTime
	}
	return measureNames[a.Measure]
}

// unit returns that of the alarm's figures, and how many of it a stored figure is.
func (a *alarm) unit() (string, float64) {
	switch {
	case a.Measure.Labelled():
		return evidence.UnitShare, 1
	case a.Measure.Timed():
		return evidence.UnitNanoseconds, float64(time.Microsecond) * float64(a.calls)
	case a.Measure.Tokens():
		return evidence.UnitTokens, 1
	}
	return evidence.UnitCalls, 1
}

// reported turns the share of the symptom into that of the measure: a cache is reported by its hits.
func (a *alarm) reported(share float64) float64 {
	if a.Measure == reading.CacheMiss {
		return 1 - share
	}
	return share
}

func (r ranked) suspect(kept int64) evidence.Suspect {
	unit, scale := r.unit()
	s := evidence.Suspect{
		Kind: r.Kind(), Service: r.service, Operation: r.cause.Operation, Peer: r.cause.Peer, ErrorType: r.cause.ErrorType,
		Fingerprint: r.cause.Fingerprint, Summary: r.phrase(), Measure: r.measureName(), Unit: unit, Share: r.share(), Kept: kept,
		Normal: r.reported(r.usual), Now: r.reported(r.share()), Latest: r.reported(r.latestShare()),
	}
	if !r.Measure.Labelled() {
		s.Normal, s.Now, s.Latest = float64(r.normalFigure())*scale, float64(r.figures.Median())*scale, float64(r.latestFigure())*scale
	}
	switch {
	case r.Network() && r.service != r.Service, r.After.Service != "":
		s.Caller = r.Service
	case r.cause.Service != r.service:
		s.Caller = r.cause.Service
	}
	r.narrow(&s)
	return s
}

// narrow says where the fault is, and what its requests share, if others are spared.
func (r ranked) narrow(s *evidence.Suspect) {
	if r.Level == reading.PlaceLevel {
		if pods := r.contrast.keys[podKey]; pods != nil {
			s.Pods = []string{r.Within}
		} else {
			s.Hosts = []string{r.Within}
		}
		return
	}
	if s.Share >= 1-leastShare { // any others came with the remedy
		return
	}
	side := ""
	if r.service != r.Service {
		side = calleePrefix
	}
	var address []string
	for _, found := range r.contrast.shared() {
		switch {
		case !strings.HasPrefix(found.key, " "):
			s.Only = append(s.Only, evidence.SharedAttribute{Key: found.key, Values: found.values})
		case r.Measure == reading.FlowFailure: // its places are those of the entrypoint
		case found.key == side+podKey:
			s.Pods = found.values
		case found.key == side+hostKey:
			s.Hosts = found.values
		case found.key == side+versionKey:
			s.Versions = found.values
		case found.key == addressKey:
			address = found.values
		}
	}
	if address != nil {
		s.Only = append(s.Only, evidence.SharedAttribute{Key: addressAttribute, Values: address})
	}
	s.Only = s.Only[:min(len(s.Only), maxOnly)]
}

func (a *alarm) plotted() evidence.History {
	unit, scale := a.unit()
	if a.isRatio() {
		scale *= float64(a.normalFigure()) / normal.RatioUnit
	}
	h := evidence.History{Unit: unit, Normal: a.reported(a.history.normal * scale), StepMS: a.history.width()}
	h.Points = make([]evidence.HistoryPoint, len(a.history.points))
	for i, p := range a.history.points {
		h.Points[i] = evidence.HistoryPoint{At: moment(p.at), Value: a.reported(float64(p.sum) / float64(max(p.count, 1)) * scale)}
	}
	return h
}
