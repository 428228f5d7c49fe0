package detect

import (
	"fmt"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// goesOn reports whether the alarm is to be spoken of in the present.
func (a *alarm) goesOn() bool { return a.active() && !a.recovering() }

func (a *alarm) tense(present, past string) string {
	if a.goesOn() {
		return present
	}
	return past
}

// phrase says what differs.
func (r ranked) phrase() string {
	d := r.departure()
	subject := d.Subject()
	if r.Level.Pooled() && r.cause.Service != r.service {
		subject = "the call to " + subject
	}
	return subject + " " + r.predicate()
}

// predicate says what the alarm's subject does, or did.
func (a *alarm) predicate() string {
	errorType := prose.Plain(a.Label.Cause.ErrorType)
	switch a.Measure {
	case reading.Device:
		state := "throttled"
		if a.Label.Fault {
			state = "faulted"
		}
		return fmt.Sprintf("%s on the %s GPU %s%s", a.tense("runs", "ran"), state, prose.Plain(a.Label.Detail), prose.Aside(errorType))
	case reading.Failure, reading.FlowFailure:
		return a.failurePredicate()
	case reading.Truncated:
		return a.tense("has", "had") + " its answer cut at the length limit"
	case reading.NoDocuments:
		return a.tense("returns", "returned") + " no documents"
	case reading.CacheMiss:
		return a.tense("misses", "missed") + " its cache"
	case reading.Sites:
		return a.sitesPredicate()
	case reading.Shape:
		if a.missing == "" {
			return a.tense("spends", "spent") + " long on new calls to " + a.added
		}
		return a.tense("does not call ", "did not call ") + a.missing
	default:
		return a.numberPredicate()
	}
}

func (a *alarm) failurePredicate() string {
	fails, errorType := a.tense("fails", "failed"), a.Label.Cause.ErrorType
	if len(a.causes) > 0 {
		errorType = a.commonestCause().Cause.ErrorType
	}
	var same fraction
	for _, c := range a.causes {
		same.all += c.count
		if c.Cause.ErrorType == errorType {
			same.shown += c.count
		}
	}
	switch {
	case errorType == "":
		return fails
	case same.shown < same.all:
		return fails + prose.Aside("most often with "+prose.Plain(errorType))
	}
	return fails + " with " + prose.Plain(errorType)
}

func (a *alarm) sitesPredicate() string {
	if a.Logged {
		return a.tense("logs at ", "logged at ") + a.added
	}
	return a.tense("does not log at ", "did not log at ") + a.missing
}

func (a *alarm) numberPredicate() string {
	figure := a.figures.Median()
	if a.goesOn() {
		figure = a.latestFigure()
	}
	now, usual := normal.Amount(a.Measure, figure*a.calls), normal.Amount(a.Measure, a.normalFigure()*a.calls)
	if a.calls > 1 {
		usual += fmt.Sprintf(" for its %d calls", a.calls)
	}
	says := func(present, past, what string) string {
		return fmt.Sprintf("%s %s%s instead of %s", a.tense(present, past), now, what, usual)
	}
	switch {
	case a.Measure == reading.InputTokens:
		return says("is given", "was given", " a call")
	case a.Measure == reading.OutputTokens:
		return says("writes", "wrote", " an answer")
	case a.Measure == reading.Fanout:
		return says("makes", "made", "")
	case a.mostlyUndone():
		return says("leaves messages undone (half of them for", "left messages undone (half of them for", " or more") + ")"
	case a.undone > 0: // their waits are only lower bounds
		return says("waits", "waited", " or more in its queue")
	case a.Measure == reading.QueueWait:
		return says("waits", "waited", " in its queue")
	case a.Measure == reading.FirstToken:
		return says("takes", "took", " to begin its answer")
	case a.perToken:
		return says("takes", "took", " a token")
	case a.Network():
		return says("spends", "spent", " on the network or waiting to be served")
	case a.Level.Pooled() || a.usualTotal > normal.Slack*a.median && a.Level == reading.SpanLevel: // most of its time is in its calls
		return says("takes", "took", " of its own")
	}
	return says("takes", "took", "")
}

func (s *silence) phrase() string {
	verb := " has served"
	if s.resolution != "" {
		verb = " served"
	}
	return prose.Plain(s.name) + verb + " no requests; it normally serves " + rateText(s.usual) + " a second"
}
