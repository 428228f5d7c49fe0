package normal

import (
	"cmp"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

// Departure is one measure of one operation that is not as it normally is.
type Departure struct {
	reading.Operation
	Symptom
	// Callee is the operation on the other side of a traced call.
	Callee string
	// Server is the model's server, database or host that the operation calls, if that is not traced.
	Server string
	// After is the callee after which a shape stops early, if any.
	After evidence.Cause

	// Weight is the time that it costs, or else how often it is seen.
	Weight float64
	// TakesTime says that more calls than usual have been weighed by their time.
	TakesTime bool
	// Minor says that it is a failure which no user felt, in too few requests to explain the other symptoms.
	Minor bool
	// Outbound is the part of the time lost between two services that is a steady delay on the way there.
	Outbound float64
}

// Kind returns one of the kinds of [evidence.Suspect].
func (d *Departure) Kind() string {
	switch {
	case d.Measure == reading.Device:
		return evidence.SuspectDevice
	case d.Measure.Fails():
		return evidence.SuspectErrors
	case d.Measure.Timed():
		return evidence.SuspectSlow
	}
	return evidence.SuspectChanged
}

// gravity has causes before their effects: a hot GPU makes calls slow, and a failure changes what is called. The gravest is 0.
func (d *Departure) gravity() reading.Measure {
	switch {
	case d.Minor:
		return reading.Watched
	case d.Measure.Fails():
		return reading.Failure
	case d.Measure.Timed() || d.TakesTime:
		return reading.SelfTime
	}
	return d.Measure
}

func (d *Departure) compare(other *Departure) int {
	return cmp.Or(cmp.Compare(d.gravity(), other.gravity()), cmp.Compare(other.Weight, d.Weight), cmp.Compare(d.Measure, other.Measure))
}

// Network reports whether the time was lost between two services, so that either may be to blame.
func (d *Departure) Network() bool { return d.Traced && d.Measure == reading.SelfTime }

// Unanswered returns the service that sent no span for a call which failed, or "".
func (d *Departure) Unanswered() string {
	if d.Measure.Fails() {
		return d.Label.Detail
	}
	return ""
}

// Cause returns the place to look as a packet's finding names it, given the service that is blamed.
func (d *Departure) Cause(blamed string) evidence.Cause {
	code, peer := evidence.FindingRegression, d.Peer
	if d.Kind() == evidence.SuspectChanged {
		code = evidence.FindingChangedCalls
	}
	switch {
	case d.Label.Cause != evidence.Cause{}:
		return d.Label.Cause
	case d.After != evidence.Cause{}:
		return evidence.NewCause(code, d.After.Service, d.After.Operation, "", "")
	case d.Network() && blamed != d.Service:
		return evidence.NewCause(code, d.Peer, d.Callee, "", "")
	case d.Traced:
		peer = ""
	}
	return evidence.NewCause(code, d.Service, d.Name, peer, "")
}

// Owner returns the service in which it happened. For time between two services that is the caller.
func (d *Departure) Owner() string {
	return cmp.Or(d.Unanswered(), d.Label.Cause.Service, d.After.Service, d.Service)
}

// Untraced returns what the operation called, if the trouble may lie in a peer that sends no spans.
func (d *Departure) Untraced() string {
	if d.Unanswered() != "" {
		return ""
	}
	return d.Cause(d.Service).Peer
}

// SharesPeer reports whether two departures are calls to one untraced database, model or server.
func (d *Departure) SharesPeer(other *Departure) bool {
	if d.Untraced() == "" || other.Untraced() == "" {
		return false
	}
	return d.Untraced() == other.Untraced() || d.Server != "" && d.Server == other.Server && d.Kind() == other.Kind()
}
