package detect

import (
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// An incident has firstExamples at once, and gains one every exampleEvery.
	firstExamples = 5
	maxExamples   = 10
	exampleEvery  = 5 * minute
	// freshExample is half of the default hold, so that an example's spans are still there.
	freshExample = 5 * minute
	// rememberedExamples is enough for the first examples of as many incidents as can open at once.
	rememberedExamples = maxOpen * firstExamples
)

// candidate is a flow that could be an example.
type candidate struct {
	id    string
	at    int64
	alone bool // it suffered from no other incident
}

// offerExample keeps the latest flows with the symptom, and prefers those that show no other fault.
func (a *alarm) offerExample(f *reading.Flow, alone bool) {
	a.candidates = append(a.candidates, candidate{f.ID, f.At, alone})
	if len(a.candidates) > firstExamples {
		worst := max(slices.IndexFunc(a.candidates, func(c candidate) bool { return !c.alone || f.At-c.at > freshExample }), 0)
		a.candidates = slices.Delete(a.candidates, worst, worst+1)
	}
}

// pickExamples returns new examples of the first suspect. One that another incident has, or that shows
// another fault too, is taken only if there is no other.
func (d *Detector) pickExamples(in *incident, lead *alarm) []string {
	had, wanted := len(in.examples), min(firstExamples+int((d.now-in.detectedAt)/exampleEvery), maxExamples)
	taken := func(id string) bool {
		return slices.ContainsFunc(d.incidents, func(other *incident) bool { return slices.Contains(other.examples, id) })
	}
	shared := func(id string) bool {
		return slices.ContainsFunc(d.incidents, func(other *incident) bool {
			return other != in && slices.ContainsFunc(d.held.readings(id), other.covers)
		})
	}
	usable := slices.DeleteFunc(slices.Clone(lead.candidates), func(c candidate) bool { return d.now-c.at > freshExample || taken(c.id) })
	for _, c := range slices.Backward(usable) {
		if len(in.examples) < wanted && c.alone && !shared(c.id) {
			in.examples = append(in.examples, c.id)
		}
	}
	if len(in.examples) == 0 && len(usable) > 0 {
		in.examples = append(in.examples, usable[len(usable)-1].id)
	}
	for _, id := range in.examples[had:] {
		example := normal.Example{Flow: id, Operation: lead.Operation, Alarm: normal.Alarm{Symptom: lead.Symptom, Incident: in.id}}
		d.examples = append(d.examples[max(len(d.examples)+1-rememberedExamples, 0):], example)
	}
	return in.examples[had:]
}
