package normal

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

const (
	// falsePart is the most healthy flows, as one in so many, that may get a finding.
	// A flow's operations share that allowance, since each is a chance to be wrong.
	falsePart   = 20
	maxFindings = 3
)

// explanation is one flow set against normal.
type explanation struct {
	*Normal
	graph    *graph.Graph
	flow     *reading.Flow
	profiles []*Profile // as flow.Steps; nil for an operation that has none
	example  *Example   // if an incident has named the flow

	departures []Departure
	steps      []*reading.Step // as departures
	sentences  []string        // the same
}

// Explain sets a flow's packet against normal, and reports whether enough is known of its entrypoint for that.
func (n *Normal) Explain(g *graph.Graph) (known bool) {
	p := g.Packet
	example := n.Examples[p.ID]
	if n.Entry(p.Provenance.Service, p.Provenance.Entrypoint).Profile == nil && len(n.Alarms) == 0 && example == nil {
		return false
	}
	if g.Entry() == nil {
		return false
	}
	// No moment in the reading matters here.
	reading.Borrow(g, g.Flow.Due, func(f *reading.Flow) {
		e := explanation{Normal: n, graph: g, flow: f, example: example}
		known = e.explain()
	})
	return known
}

func (e *explanation) explain() (known bool) {
	p := e.graph.Packet
	e.relate()
	p.Incident = e.incident()
	entry := e.profiles[0]
	if entry == nil || !entry.Past(reading.Latency).Known() {
		return false
	}
	e.annotate()
	p.Comparison = e.compare(entry)
	for i := range e.flow.Steps {
		e.examine(&e.flow.Steps[i], e.profiles[i])
	}
	p.Findings = append(p.Findings, e.findings()...)
	return true
}

func (e *explanation) relate() {
	for i := range e.flow.Steps {
		if other := e.flow.Steps[i].Remote; other != nil {
			other.Waiting = 0 // the finding of lost work speaks for such a message
		}
	}
	e.Directory.Resolve(e.flow, func(op reading.Operation) *Profile { return e.Profiles[op] })
	e.profiles = make([]*Profile, len(e.flow.Steps))
	for i := range e.flow.Steps {
		e.profiles[i] = e.Profiles[e.flow.Steps[i].Operation]
		if e.profiles[i] != nil {
			e.profiles[i].SetModelRatios(&e.flow.Steps[i])
		}
	}
}

// alarmsOf returns the alarms of an operation that apply to the flow.
func (e *explanation) alarmsOf(op reading.Operation) []Alarm {
	open := e.Alarms[op]
	if e.example == nil || e.example.Operation != op {
		return open
	}
	others := slices.DeleteFunc(slices.Clone(open), func(a Alarm) bool { return a.Measure == e.example.Alarm.Measure })
	return append(others, e.example.Alarm)
}

// incident returns the id of the incident whose gravest symptom the flow shows, or "".
func (e *explanation) incident() (id string) {
	gravest := reading.Measures
	for i := range e.flow.Steps {
		step := &e.flow.Steps[i]
		for _, alarm := range e.alarmsOf(step.Operation) {
			if alarm.Measure < gravest && alarm.Shown(step) {
				id, gravest = alarm.Incident, alarm.Measure
			}
		}
		if failure := step.Label(reading.Failure); failure != (reading.Label{}) && gravest > reading.Failure {
			for _, alarm := range e.alarmsOf(ServiceOf(step)) {
				if alarm.Measure == reading.Failure && !slices.Contains(alarm.Ordinary, Pooled(failure)) {
					id, gravest = alarm.Incident, alarm.Measure
				}
			}
		}
	}
	return id
}

// ServiceOf returns the pool that a step's failure belongs to: its own service, or the one that did not answer it.
func ServiceOf(step *reading.Step) reading.Operation {
	op := reading.Operation{Environment: step.Environment, Service: step.Service, Level: reading.ServiceLevel}
	if unanswered := step.Label(reading.Failure).Detail; unanswered != "" {
		op.Service = unanswered
	}
	return op
}

// Pooled returns what is left of a failure where operations are not told apart: its error type.
func Pooled(failure reading.Label) reading.Label {
	return reading.Label{Cause: evidence.Cause{ErrorType: failure.Cause.ErrorType}, Fault: true}
}

func nanos(micros int64) int64 { return micros * int64(time.Microsecond) }

func (e *explanation) examine(step *reading.Step, profile *Profile) {
	if profile == nil {
		return
	}
	for m := reading.SelfTime; m < reading.Watched; m++ {
		switch {
		case !step.Has(m) || !profile.Past(m).Known():
		case step.InModel && (m == reading.SelfTime || m == reading.FirstToken): // the model's own step judges it
		case m == reading.Sites:
			e.examineSites(step)
		case m == reading.Shape:
			e.examineShape(step, profile)
		case m.Labelled():
			e.examineFlag(step, profile, m)
		default:
			e.examineNumber(step, profile, m)
		}
	}
}

// alarmed reports whether a step shows the symptom of an incident.
func (e *explanation) alarmed(step *reading.Step, m reading.Measure) bool {
	return slices.ContainsFunc(e.alarmsOf(step.Operation), func(a Alarm) bool { return a.Measure == m && a.Shown(step) })
}

func (e *explanation) note(step *reading.Step, s Symptom, weight int64, predicate string, args ...any) {
	other := step.Other()
	d := Departure{Operation: step.Operation, Symptom: s, Callee: other.Name, Server: other.Server, Weight: float64(weight)}
	if s.Measure == reading.Shape && weight == 0 {
		d.After, d.Weight = e.Profiles[step.Operation].StoppedAfter(step), 1
	}
	subject := d.Subject()
	e.departures = append(e.departures, d)
	e.steps = append(e.steps, step)
	e.sentences = append(e.sentences, strings.ToUpper(subject[:1])+subject[1:]+" "+fmt.Sprintf(predicate, args...)+".")
}

// examineNumber finds fault with a count of tokens only in an incident: one long prompt or answer is no news.
func (e *explanation) examineNumber(step *reading.Step, profile *Profile, m reading.Measure) {
	if !e.alarmed(step, m) && (m.Tokens() || !e.beyond(step, profile, m)) {
		return
	}
	value, usual := Figures(step, m)
	if usual == reading.Absent {
		usual = profile.Past(m).Median()
	}
	each := ""
	if calls := step.Values[reading.Calls]; m == reading.SelfTime && calls > 1 {
		value, usual, each = value*calls, usual*calls, fmt.Sprintf(" in %d calls", calls)
	}
	weight := value - usual
	if i := slices.IndexFunc(step.Ratios, func(r reading.Ratio) bool { return r.Measure == m }); i >= 0 {
		weight = step.Ratios[i].Actual - step.Ratios[i].Expected
	} else if !m.Timed() {
		weight = value
	}
	e.note(step, Symptom{Measure: m}, weight, numberPredicate(step, m), Amount(m, value), each, Amount(m, usual))
}

// numberPredicate returns a format for the value, the number of calls, and the usual value.
func numberPredicate(step *reading.Step, m reading.Measure) string {
	switch {
	case m == reading.Fanout:
		return "made %s%s, and normally makes %s"
	case m == reading.InputTokens:
		return "was given %s%s, and is normally given %s"
	case m == reading.OutputTokens:
		return "wrote %s%s, and normally writes %s"
	case m == reading.QueueWait:
		return "waited %s in its queue%s, and normally waits %s"
	case m == reading.FirstToken:
		return "took %s to its first token%s, and normally takes %s for such a prompt"
	case PerToken(step, m):
		return "took %s a token%s, and normally takes %s"
	case m == reading.TokenTime:
		return "took %s%s, and normally takes %s for such an input"
	case step.Traced:
		return "spent %s on the network or waiting to be served%s, and normally spends %s"
	}
	return "took %s of its own%s, and normally takes %s"
}

// beyond reports whether healthy flows hardly ever come near a number.
func (e *explanation) beyond(step *reading.Step, profile *Profile, m reading.Measure) bool {
	past := profile.Past(m)
	near := profile.Discount(step.Level, m, histogram.BinOf(step.Values[m]))
	return past.Between(near, histogram.Last)*falsePart*len(e.flow.Steps) <= past.Total()
}

// examineFlag leaves out what a finding says without any normal.
func (e *explanation) examineFlag(step *reading.Step, profile *Profile, m reading.Measure) {
	past, label := profile.Past(m), step.Label(m)
	said := slices.ContainsFunc(e.graph.Packet.Findings, func(f evidence.Finding) bool { return f.Cause == label.Cause })
	if label == (reading.Label{}) || said {
		return
	}
	symptom := Symptom{Measure: m, Label: label}
	switch {
	case m == reading.NoDocuments && (e.alarmed(step, m) || past.Count(NoLabel)*2 > past.Total()):
		e.note(step, symptom, 1, "returned no documents, and normally returns some")
	case m == reading.CacheMiss && e.alarmed(step, m):
		e.note(step, symptom, 1, "missed its cache, as far more requests do than normally")
	}
}

func (e *explanation) examineShape(step *reading.Step, profile *Profile) {
	const m = reading.Shape
	past, set := profile.Past(m), step.Label(m)
	count := past.Count(OtherLabel)
	if b, known := past.BinOf(set); known {
		count += past.Count(b)
	}
	if !Rare(count, past.Total()) && !e.alarmed(step, m) {
		return
	}
	change, found := past.Change(m, set)
	symptom := Symptom{Measure: m, Label: set}
	switch {
	case !found:
	case len(change.Missing) > 0:
		e.note(step, symptom, 0, "did not call %s, as it normally does", CallNames(change.Missing, maps.Keys(e.Profiles)))
	default:
		e.noteAddedCalls(step, profile, symptom, change.Added)
	}
}

// examineSites speaks only in an incident, since one flow's log records may merely be late.
func (e *explanation) examineSites(step *reading.Step) {
	for _, a := range e.alarmsOf(step.Operation) {
		switch {
		case a.Measure != reading.Sites || !a.Shown(step):
		case a.Logged:
			e.note(step, a.Symptom, 1, "logged at %s, which it normally does not", SiteName(a.Site, e.Sites))
		default:
			e.note(step, a.Symptom, 1, "did not log at %s, as it normally does", SiteName(a.Site, e.Sites))
		}
	}
}

func (e *explanation) noteAddedCalls(step *reading.Step, profile *Profile, symptom Symptom, marks []reading.Mark) {
	var added []reading.Operation
	var cost int64
	for i := range e.flow.Steps {
		if s := &e.flow.Steps[i]; s.Has(reading.TotalTime) && slices.Contains(marks, s.Mark()) {
			added = append(added, s.Operation)
			cost += s.Values[reading.TotalTime]
		}
	}
	// A rare call is no fault in itself. Outside an incident it must explain a tenth of the flow, or it would hide the real cause.
	matters := e.alarmed(step, reading.Shape) || cost*10 >= step.Values[reading.FlowTime]
	if matters && profile.Costly(cost) {
		e.note(step, symptom, cost, "spent %s calling %s, which it normally does not",
			Amount(reading.SelfTime, cost), CallNames(marks, slices.Values(added)))
	}
}

// findings tells each fault by its most telling departure, and leaves out those that cost under half as much as the first.
func (e *explanation) findings() (findings []evidence.Finding) {
	for _, fault := range Blame(e.departures, e.flow.Calls) {
		f := e.finding(fault)
		if len(findings) > 0 && f.Code == evidence.FindingRegression {
			f.ImpactNS = min(f.ImpactNS, findings[len(findings)-1].ImpactNS) // so that ranking keeps this order
			if f.ImpactNS < findings[0].ImpactNS/2 {
				continue
			}
		}
		findings = append(findings, f)
		if len(findings) == maxFindings {
			break
		}
	}
	return findings
}

func (e *explanation) finding(fault Fault) evidence.Finding {
	i := fault.Members[0]
	d := &e.departures[i]
	f := evidence.Finding{Code: evidence.FindingChangedCalls, Summary: e.sentences[i], Cause: d.Cause(fault.Service)}
	for _, index := range e.steps[i].Nodes {
		f.Spans = append(f.Spans, e.graph.Nodes[index].ID)
	}
	switch {
	case d.Measure.Timed():
		f.Code, f.ImpactNS = evidence.FindingRegression, min(nanos(max(int64(d.Weight), 0)), e.graph.Latency())
	case d.Measure == reading.NoDocuments:
		f.Code = evidence.FindingNoDocuments
	}
	return f
}
