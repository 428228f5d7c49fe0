package detect

import (
	"iter"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/reading"
)

// lag is how long a flow waits before it describes normal: long enough for a gross fault to raise its alarm.
const lag = 30 * second

// held has the latest flows in the order that they came, since an incident is counted from its onset.
type held struct {
	flows     []heldFlow
	described int                        // how many of the first have described normal
	size      int                        // steps in all
	byID      map[string][]*reading.Flow // one whose root comes late is read again
}

type heldFlow struct {
	*reading.Flow
	since int64
}

func (h *held) push(f heldFlow) {
	if h.byID == nil {
		h.byID = map[string][]*reading.Flow{}
	}
	h.flows = append(h.flows, f)
	h.size += len(f.Steps)
	h.byID[f.ID] = append(h.byID[f.ID], f.Flow)
}

// readings returns those of a flow, the earliest first.
func (h *held) readings(id string) []*reading.Flow { return h.byID[id] }

// age passes each flow to describe once it has waited for the lag, and lets the oldest go.
func (h *held) age(now int64, maxSteps int, describe func(*reading.Flow)) {
	for h.described < len(h.flows) && h.flows[h.described].since <= now-lag {
		describe(h.flows[h.described].Flow)
		h.described++
	}
	for len(h.flows) > 0 && (h.size > maxSteps || h.flows[0].since < now-maxAge) {
		oldest := h.flows[0].Flow
		if h.described == 0 {
			describe(oldest)
		}
		h.byID[oldest.ID] = slices.Delete(h.byID[oldest.ID], 0, 1)
		if len(h.byID[oldest.ID]) == 0 {
			delete(h.byID, oldest.ID)
		}
		h.flows[0] = heldFlow{}
		h.flows = h.flows[1:]
		h.size -= len(oldest.Steps)
		h.described = max(h.described-1, 0)
	}
}

// steps yields those of an operation that have a measure, with their flows.
func (h *held) steps(op reading.Operation, m reading.Measure) iter.Seq2[*reading.Flow, *reading.Step] {
	return func(yield func(*reading.Flow, *reading.Step) bool) {
		for _, f := range h.flows {
			if step := f.Step(op); step != nil && step.Has(m) && !yield(f.Flow, step) {
				return
			}
		}
	}
}

// dropRepeats takes from a flow the values that an earlier reading of it had.
func (h *held) dropRepeats(f *reading.Flow) {
	for _, earlier := range h.readings(f.ID) {
		dropValues(f, earlier)
	}
}

func dropValues(f, earlier *reading.Flow) {
	for i := range f.Steps {
		step := &f.Steps[i]
		old := earlier.Step(step.Operation)
		if old == nil || step.At-old.At > interval || old.At-step.At > interval {
			continue
		}
		step.Usage = nil
		for m := range reading.Watched {
			if old.Has(m) {
				step.Values[m] = reading.Absent
			}
		}
	}
}
