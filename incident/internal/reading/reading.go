// Package reading reduces a flow to the few figures that are held against
// normal: for each operation in it, a value of each [Measure]. A [Tally]
// carries such readings from a shard to the detector.
//
// Moments are log time in Unix milliseconds, and durations are microseconds.
package reading

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
)

// Flow is the reading of one flow.
type Flow struct {
	ID string
	// At is when its last span arrived.
	At int64
	// Weight is how many flows of its entrypoint it stands for.
	Weight int64
	// Steps has the root's first, and is never empty.
	Steps []Step
	// Front is the service that took the request from outside, or "" for a job that nobody asked for.
	Front string

	Versions   []Version
	Attributes []Attribute
	Uses       []Use
	Messages   []Message
	// Calls are those between services, and to peers.
	Calls []evidence.ServiceCall
	// Sites are the names of the log sites in its steps.
	Sites []string

	// Partial says that spans are missing from the middle of the flow. It is not stored.
	Partial bool
	// Cut says that the flow had more operations than a reading holds. It is not stored.
	Cut bool
}

// Entry returns the flow's entrypoint.
func (f *Flow) Entry() Operation { return f.Steps[0].Operation }

// Fragment reports whether these are only some calls of a request whose root is still running, or was lost.
// Its entrypoint and its outcome are then unknown.
func (f *Flow) Fragment() bool { return !f.Steps[0].Has(Spans) }

// Failed reports whether the request failed for its user.
func (f *Flow) Failed() bool { return f.Steps[0].Label(FlowFailure) != Label{} }

// Step returns the step of an operation, or nil.
func (f *Flow) Step(op Operation) *Step {
	for i := range f.Steps {
		if f.Steps[i].Operation == op {
			return &f.Steps[i]
		}
	}
	return nil
}

// ByTime orders flows by their time and id, so that the order of tallies does not matter.
func ByTime(a, b *Flow) int { return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.ID, b.ID)) }

// Step is one operation in one flow. However often it was called it has one
// value of each measure, since the calls of one request are not independent.
//
// Its main call is the one that failed, or else the slowest.
type Step struct {
	Operation
	// At is when its main call began.
	At int64
	// Values has 0 for a labelled measure that is present.
	Values [Measures]int64
	// Labels are those that are not zero.
	Labels []Labelled

	// Place is where its main call ran.
	Place Place
	// Parts has its calls by place, if they ran in several.
	Parts []Part
	// Remote is nil for work that stayed in its process.
	Remote *Remote
	// Usage is set at [ModelLevel].
	Usage *Usage
	// Ratios has the figures behind the values that are ratios.
	Ratios []Ratio

	// Serves says that it took a request or a message.
	Serves bool
	// InModel says that its time is that of a model, and so is judged by its tokens in another step.
	InModel bool
	// Undone says that no consumer was seen to take the message. Its queue wait is then only
	// a lower bound, and is labelled with the cause that the packet gives for the lost work.
	Undone bool

	// Nodes are the indexes of its spans in the graph, the main call first. They are not stored.
	Nodes []int
}

// NewStep returns a step with no values.
func NewStep(op Operation, at int64) Step {
	s := Step{Operation: op, At: at}
	for m := range s.Values {
		s.Values[m] = Absent
	}
	return s
}

// Has reports whether the step has a value of a measure.
func (s *Step) Has(m Measure) bool { return s.Values[m] != Absent }

// TimeOf returns the moment that a value speaks of. A wait belongs to the moment when it began.
func (s *Step) TimeOf(m Measure) int64 {
	if m == QueueWait && s.Has(m) {
		return max(s.At-s.Values[m]/1000, 0)
	}
	return s.At
}

// Label returns the value of a labelled measure.
func (s *Step) Label(m Measure) Label {
	for _, l := range s.Labels {
		if l.Measure == m {
			return l.Label
		}
	}
	return Label{}
}

// SetLabel makes a labelled measure present, and replaces its value.
func (s *Step) SetLabel(m Measure, l Label) {
	s.Values[m] = 0
	s.Labels = slices.DeleteFunc(s.Labels, func(old Labelled) bool { return old.Measure == m })
	if l != (Label{}) {
		s.Labels = append(s.Labels, Labelled{m, l})
	}
}

// Other returns the other side of the step's main call, or the zero value.
func (s *Step) Other() Remote {
	if s.Remote == nil {
		return Remote{}
	}
	return *s.Remote
}

// Labelled is the label of one measure.
type Labelled struct {
	Measure Measure
	Label
}

// Place is the process that ran a span.
type Place struct{ Pod, Host, Version string }

// Name returns the pod, or else the host.
func (p Place) Name() string { return cmp.Or(p.Pod, p.Host) }

// Part is the calls of a step that ran in one place.
type Part struct {
	Place  Place
	Calls  int64
	Own    int64 // their mean self time, or [Absent]
	Failed bool
}

// Remote is the other side of a call or a message.
type Remote struct {
	// Service, Name and Place are those of the span that answered the call or took the message, if there is one.
	Service, Name string
	Place         Place
	// Outbound is the time from the call's start to that of its answer, by two clocks that may differ.
	Outbound int64

	Address string
	// Server is what it shares with other callers: a model's server, a database or a host.
	Server string
	Device string // the GPU that it ran on

	// Message says that it sent one. Waiting is how long that had lain unconsumed when the flow was read, or 0.
	Message bool
	Waiting int64
}

// Usage is the sum of a flow's calls to one model. A figure that they do not give is [Absent].
type Usage struct {
	Calls         int64
	Input, Output int64 // tokens; the input is without those from a cache
	Time          int64
	First         int64 // the part of the time before the answers began
}

// Ratio is a time, and what was to be expected of it.
type Ratio struct {
	Measure          Measure
	Actual, Expected int64
}

// Version is that of a service, model or index.
type Version struct {
	Kind, Name, Number string
	Service            string // that runs or uses it
	At                 int64  // when the flow first met it
}

// Attribute is something that sets a request apart from others, such as its tenant or a flag's variant.
type Attribute struct{ Key, Value string }

// Use counts a flow's calls to one server on behalf of one entrypoint.
type Use struct {
	Server        string
	Service, Name string // of the entrypoint, or of the consumer if the calls were part of a job
	Calls         int64
	From, To      int64 // when the first and the last began
}

// Message is one that the flow sent to a named queue.
type Message struct {
	Queue span.Queue
	Taken bool
}
