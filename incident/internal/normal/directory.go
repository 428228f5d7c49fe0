package normal

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// confirmingAnswers is how many answers in a row show that an address has passed to another service, and is no proxy for several.
	confirmingAnswers = Enough
	// leastWaiting is the age below which a message's consumer may only be late with its spans.
	leastWaiting = int64(10 * time.Second / time.Microsecond)
)

// Directory remembers who answers at each address and who takes each sender's messages.
// When they fall silent, they are still the suspect.
type Directory struct {
	Routes map[Route]Responder
}

// Route is a caller with the address that it calls, or a sender with its queue.
type Route struct {
	Environment, Service string
	Sender               string // the operation; "" for a call
	To                   string
}

// Compare orders routes.
func (r Route) Compare(other Route) int {
	return cmp.Or(cmp.Compare(r.Environment, other.Environment), cmp.Compare(r.Service, other.Service),
		cmp.Compare(r.Sender, other.Sender), cmp.Compare(r.To, other.To))
}

// Responder is who was last found at the end of a route.
type Responder struct {
	Service, Name string
	Place         reading.Place
	Seen          int64
	// Unconfirmed counts down the answers that are needed after another service has answered there.
	Unconfirmed int64
}

func routeOf(step *reading.Step) (route Route, exists bool) {
	route = Route{Environment: step.Environment, Service: step.Service}
	other := step.Other()
	if other.Message {
		route.Sender, route.To = step.Name, step.Peer
		return route, true
	}
	route.To = other.Address
	return route, other.Address != "" && step.Level == reading.SpanLevel
}

// Learn notes who answered a flow's calls, and reports whether routes were forgotten to stay within the limit.
func (d *Directory) Learn(f *reading.Flow, limit int) (forgot bool) {
	for i := range f.Steps {
		other := f.Steps[i].Other()
		route, exists := routeOf(&f.Steps[i])
		if !exists || other.Service == "" {
			continue
		}
		responder := Responder{Service: other.Service, Name: other.Name, Place: other.Place, Seen: f.At}
		old, known := d.Routes[route]
		switch {
		case !known:
			forgot = d.makeRoom(limit) || forgot
		case old.Service != responder.Service && !other.Message: // a topic may well have several consumers
			responder.Unconfirmed = confirmingAnswers
		default:
			responder.Unconfirmed = max(old.Unconfirmed-1, 0)
		}
		d.Routes[route] = responder
	}
	return forgot
}

func (d *Directory) makeRoom(limit int) (forgot bool) {
	if d.Routes == nil {
		d.Routes = map[Route]Responder{}
	}
	return MakeRoom(d.Routes, limit, func(a, b Route) int {
		return cmp.Or(cmp.Compare(d.Routes[a].Seen, d.Routes[b].Seen), a.Compare(b))
	})
}

// Resolve gives the calls that nobody answered, and the messages that nobody took, to whoever is normally there.
// An operation is then the same whether or not its callee sent a span. Profile returns nil for an operation that it does not know.
func (d *Directory) Resolve(f *reading.Flow, profile func(reading.Operation) *Profile) {
	for i := len(f.Steps) - 1; i >= 0; i-- {
		step := &f.Steps[i]
		route, exists := routeOf(step)
		responder, known := d.Routes[route]
		switch {
		case !exists || !known || responder.Unconfirmed > 0:
		case step.Remote.Waiting > 0:
			resolveMessage(f, step, responder, profile)
		case !step.Traced && !step.Remote.Message && step.Label(reading.Failure) != reading.Label{}:
			resolveCall(f, i, responder, profile)
		}
	}
}

func resolveCall(f *reading.Flow, i int, responder Responder, profile func(reading.Operation) *Profile) {
	step := &f.Steps[i]
	failure := step.Label(reading.Failure)
	unanswered := failure
	unanswered.Detail = responder.Service
	step.SetLabel(reading.Failure, unanswered)
	step.Remote.Service, step.Remote.Place = responder.Service, responder.Place
	if f.Steps[0].Label(reading.FlowFailure) == failure {
		f.Steps[0].SetLabel(reading.FlowFailure, unanswered)
	}

	op := step.Operation
	op.Peer, op.Traced = responder.Service, true
	if profile(op) == nil {
		return
	}
	if answered := f.Step(op); answered != nil { // it failed over to another instance
		answered.SetLabel(reading.Failure, unanswered)
		answered.At, answered.Remote, answered.Nodes = step.At, step.Remote, slices.Concat(step.Nodes, answered.Nodes)
		f.Steps = slices.Delete(f.Steps, i, i+1)
		return
	}
	step.Operation = op
	step.Values[reading.SelfTime], step.Values[reading.TotalTime] = reading.Absent, reading.Absent
}

// resolveMessage counts a message's age as a wait, less the time for which its consumer may have been at work unseen.
func resolveMessage(f *reading.Flow, sender *reading.Step, responder Responder, profile func(reading.Operation) *Profile) {
	op := reading.Operation{Environment: sender.Environment, Service: responder.Service, Name: responder.Name}
	consumer := profile(op)
	if consumer == nil || consumer.Past(reading.TotalTime).Total() == 0 || f.Step(op) != nil {
		return
	}
	wait := sender.Remote.Waiting - Slack*consumer.Past(reading.TotalTime).Quantile(0.99).Middle()
	if wait < leastWaiting {
		return
	}
	step := reading.NewStep(op, sender.At+wait/1000)
	const code = evidence.FindingUnconsumedMessage
	step.SetLabel(reading.QueueWait, reading.Label{Cause: evidence.NewCause(code, sender.Service, sender.Name, sender.Peer, code)})
	step.Values[reading.QueueWait], step.Undone = wait, true
	f.Steps = append(f.Steps, step)
}
