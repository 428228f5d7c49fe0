// Package normal holds what each operation is normally like, and says how a
// flow, or a run of flows, departs from it.
package normal

import (
	"math"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/span/histogram"
)

const (
	// Enough is how many flows make a normal. With fewer, even a change in
	// every request cannot be told from chance.
	Enough = 20
	// memory is the count at which the past is halved. It leaves four flows above the 99.9th percentile.
	memory = 8192
	// tokenMemory is shorter, since what users ask drifts over a day. A few hundred flows fix a median.
	tokenMemory = 512
)

// Normal is the past of every operation. It never changes once it is in use.
type Normal struct {
	Profiles  map[reading.Operation]*Profile
	Directory Directory
	Queues    Queues
	// Sites names the log sites.
	Sites map[reading.Mark]string
	// Versions has the version that each service, model and index had in that past.
	Versions map[Releasable]string
	// Alarms has the departures of each operation that belong to open incidents.
	Alarms map[reading.Operation][]Alarm
	// Examples has the flows that incidents have named lately, by id. In a backlog, an incident closes before they are published.
	Examples map[string]*Example

	// entries has each entrypoint, without its environment, as it is in the busiest one.
	entries map[reading.Operation]*Profile
}

// New returns a normal that knows nothing.
func New() *Normal {
	return &Normal{
		Profiles: map[reading.Operation]*Profile{}, Queues: Queues{}, Sites: map[reading.Mark]string{},
		Versions: map[Releasable]string{}, Alarms: map[reading.Operation][]Alarm{}, Examples: map[string]*Example{},
	}
}

// Releasable is something that has versions.
type Releasable struct{ Environment, Kind, Name string }

// Alarm says which flows belong to an incident.
type Alarm struct {
	Symptom
	Incident string
}

// Example says which alarm a flow was chosen to show.
type Example struct {
	Flow      string
	Operation reading.Operation
	Alarm     Alarm
}

// Learn adds a flow that is known to be healthy. Call [Normal.Index] after the last.
func (n *Normal) Learn(f *reading.Flow) {
	n.Directory.Learn(f, math.MaxInt)
	n.Queues.Learn(f)
	for i := range f.Steps {
		step := &f.Steps[i]
		if n.Profiles[step.Operation] == nil {
			n.Profiles[step.Operation] = &Profile{}
		}
		profile := n.Profiles[step.Operation]
		profile.RelateModelTime(step)
		profile.LearnModelTime(step)
		profile.Learn(f, step, 0)
	}
	for _, site := range f.Sites {
		n.Sites[reading.MarkOf(site)] = site
	}
	for _, v := range f.Versions {
		n.Versions[Releasable{f.Entry().Environment, v.Kind, v.Name}] = v.Number
	}
}

// Profile is the past of one operation.
type Profile struct {
	// Measures is nil for those that the operation never had.
	Measures [reading.Measures]*Past
	// Pace is set for a model.
	Pace *Pace
	// Typical is the id of a recent flow with a middling latency, if the operation is an entrypoint.
	Typical string
}

var noPast = &Past{}

// Past returns that of a measure, to be read only.
func (p *Profile) Past(m reading.Measure) *Past {
	if p.Measures[m] == nil {
		return noPast
	}
	return p.Measures[m]
}

// Writable returns the past of a measure, to be added to.
func (p *Profile) Writable(m reading.Measure) *Past {
	if p.Measures[m] == nil {
		p.Measures[m] = &Past{}
	}
	return p.Measures[m]
}

// Learn counts a step's values of the measures from first on.
func (p *Profile) Learn(f *reading.Flow, s *reading.Step, first reading.Measure) {
	for m := first; m < reading.Measures; m++ {
		if s.Has(m) {
			past := p.Writable(m)
			past.Learn(m, past.Admit(s, m, nil))
		}
	}
	if s.Has(reading.Latency) && !f.Failed() {
		latency, b := p.Past(reading.Latency), histogram.BinOf(s.Values[reading.Latency])
		if latency.Quantile(0.25) <= b && b <= latency.Quantile(0.75) {
			p.Typical = f.ID
		}
	}
}

// Clone returns a copy that shares nothing with p.
func (p *Profile) Clone() *Profile {
	clone := &Profile{Typical: p.Typical, Pace: p.Pace.clone()}
	for m, past := range p.Measures {
		if past != nil {
			clone.Measures[m] = past.Clone()
		}
	}
	return clone
}

// Past is that of one measure. A labelled one has a bin for each label.
type Past struct {
	histogram.Counts
	Labels []reading.Label // from FirstLabel on
}

// The bins of a labelled measure.
const (
	NoLabel    histogram.Bin = iota
	OtherLabel               // those that there was no room for
	FirstLabel

	MaxLabels = 32
)

// Clone returns a copy that shares nothing with p.
func (p *Past) Clone() *Past { return &Past{p.Counts.Clone(), slices.Clone(p.Labels)} }

// Learn counts a value, and lets the distant past fade.
func (p *Past) Learn(m reading.Measure, b histogram.Bin) {
	p.Add(b, 1)
	if p.Total() >= memory || m.Tokens() && p.Total() >= tokenMemory {
		p.Halve()
	}
}

// Known reports whether there is enough of a past to go by.
func (p *Past) Known() bool { return p.Total() >= Enough }

// Count returns how many values lie in a bin.
func (p *Past) Count(b histogram.Bin) int { return p.Between(b, b) }

// BinOf returns the bin of a label, and whether it has one.
func (p *Past) BinOf(l reading.Label) (histogram.Bin, bool) {
	if l == (reading.Label{}) {
		return NoLabel, true
	}
	if i := slices.Index(p.Labels, l); i >= 0 {
		return FirstLabel + histogram.Bin(i), true
	}
	return OtherLabel, false
}

// LabelOf returns the label of a bin.
func (p *Past) LabelOf(b histogram.Bin) reading.Label {
	if b < FirstLabel || int(b-FirstLabel) >= len(p.Labels) {
		return reading.Label{}
	}
	return p.Labels[b-FirstLabel]
}

// Admit returns the bin of a step's value. A new label gets a bin of its own,
// if need be that of the rarest label that is not in use. InUse may be nil.
func (p *Past) Admit(s *reading.Step, m reading.Measure, inUse func(histogram.Bin) bool) histogram.Bin {
	if !m.Labelled() {
		return histogram.BinOf(s.Values[m])
	}
	label := s.Label(m)
	if b, known := p.BinOf(label); known {
		return b
	}
	if len(p.Labels) < MaxLabels {
		p.Labels = append(p.Labels, label)
		return FirstLabel + histogram.Bin(len(p.Labels)-1)
	}
	rarest, count := OtherLabel, 0
	for b := FirstLabel; b < FirstLabel+MaxLabels; b++ {
		if n := p.Count(b); (rarest == OtherLabel || n < count) && (inUse == nil || !inUse(b)) {
			rarest, count = b, n
		}
	}
	if rarest != OtherLabel {
		p.Add(rarest, -count)
		p.Add(OtherLabel, count)
		p.Labels[rarest-FirstLabel] = label
	}
	return rarest
}
