package reading

import (
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

// readFailures goes by the findings, which know where a failure began.
func (r *reader) readFailures() {
	for _, f := range r.graph.Packet.Findings {
		if f.Code != evidence.FindingErrorOrigin && f.Code != evidence.FindingTimeout || len(f.Spans) == 0 {
			continue
		}
		n := r.graph.Node(f.Spans[0])
		if n == nil {
			continue
		}
		n = n.Subject() // a failed HTTP request is a failure of the model call that it belongs to
		r.failed, r.spans[n.Index].failed = true, true
		label := Label{Cause: clipped(f.Cause)}
		if step := r.stepOf(n); step != nil && step.Label(Failure) == (Label{}) {
			step.SetLabel(Failure, label)
		}
		if !f.Handled && !f.Recovered && !r.flow.Failed() && !r.isFragment() {
			r.flow.Steps[0].SetLabel(FlowFailure, label)
		}
	}
}

func clipped(c evidence.Cause) evidence.Cause {
	for _, text := range []*string{&c.Service, &c.Operation, &c.Peer, &c.ErrorType, &c.Fingerprint} {
		*text = clip(*text)
	}
	return c
}

// lostTime returns what failures cost the flow: the failed calls, or the attempts with the pauses after them.
func (r *reader) lostTime() int64 {
	var failing, retrying int64
	for _, n := range r.graph.Nodes {
		if n.Origin == n {
			failing = graph.AddTime(failing, n.Duration())
		}
		if n.Retries != nil {
			retrying = graph.AddTime(retrying, max(n.Start-n.Retries.Start, 0))
		}
	}
	return max(failing, retrying)
}

// readMessages reads the waits in queues, who takes whose messages, and those that nobody has taken yet.
func (r *reader) readMessages() {
	for _, n := range r.graph.Nodes {
		if n.Async() {
			r.noteTaken(n.Parent, n)
		}
		if step := r.stepOf(n); step != nil && n.Unconsumed && !n.Failed() {
			step.remote().Message = true
			step.Remote.Waiting = max(r.graph.Flow.Due.UnixMilli()-r.logTime(n.End), 0) * 1000
		}
		for _, hop := range n.Hops {
			if hop.Crossing() {
				r.noteTaken(hop.From, n)
			}
		}
	}
	for _, wait := range graph.Waits(r.graph) {
		if step := r.stepOf(wait.Node); step != nil {
			step.Values[QueueWait] = max(step.Values[QueueWait], micros(wait.NS))
		}
	}
}

// readQueues reads which queues the flow sent to, and whether each message was taken.
func (r *reader) readQueues() {
	for sent, taken := range r.graph.Flow.Summary.Messages {
		if sent.Queue != 0 {
			r.flow.Messages = append(r.flow.Messages, Message{sent.Queue, taken})
		}
	}
}

func (r *reader) noteTaken(from, consumer *graph.Node) {
	if step := r.stepOf(consumer); step != nil {
		step.Values[QueueWait] = max(step.Values[QueueWait], 0)
	}
	if from.Kind != span.Producer && from.Parent != nil { // the context may come from a call below the send
		from = from.Parent
	}
	if sender := r.stepOf(from); sender != nil && from.Kind == span.Producer && consumer.Kind != span.Producer {
		op := r.spans[consumer.Index].op
		remote := sender.remote()
		remote.Message, remote.Service, remote.Name = true, op.Service, op.Name
	}
}

// readDevices leaves out a power cap, since a busy device sits at its cap all day.
func (r *reader) readDevices() {
	joined := r.graph.Packet.GPU.Spans
	for _, s := range joined {
		if step := r.stepOf(r.graph.Node(s.Span)); step != nil {
			step.Values[Device] = 0
			step.remote().Device = clip(s.Device)
		}
	}
	for _, f := range r.graph.Packet.Findings {
		fault := f.Code == evidence.FindingGPUFault
		throttled := f.Code == evidence.FindingGPUThrottled && f.Cause.ErrorType != "power_cap"
		if !fault && !throttled || len(f.Spans) == 0 {
			continue
		}
		i := slices.IndexFunc(joined, func(s evidence.GPUSpan) bool {
			return s.Span == f.Spans[0] && (fault && (s.XID != 0 || len(s.Faults) > 0) || throttled && slices.Contains(s.Throttled, f.Cause.ErrorType))
		})
		step := r.stepOf(r.graph.Node(f.Spans[0]))
		if i >= 0 && step != nil && step.Label(Device) == (Label{}) {
			step.SetLabel(Device, Label{Cause: clipped(f.Cause), Detail: clip(joined[i].Device), Fault: fault})
		}
	}
}
