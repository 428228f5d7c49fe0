package redact

import (
	"strconv"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// Redactor applies [Rules]. It belongs to one goroutine, and allocates only
// when it meets a new key, name or value.
type Redactor struct {
	rules *Rules
	keys  map[string]*key
	last  *key // the key looked up last

	tallies                    []*tally // those above zero
	eventNames, statusMessages tally

	safe    memo
	route   key // stands for every key that holds a route
	host    key // and this for the host in a URL
	scratch []byte
	name    []byte // of the span in hand
	renamed []byte // a span's name with its path replaced
	event   []byte // of a log record
}

// tally counts the values that were redacted under one label since the last flush.
type tally struct {
	label string
	n     uint64
}

// NewRedactor returns a redactor for one goroutine.
func (r *Rules) NewRedactor() *Redactor {
	return &Redactor{
		rules: r, keys: map[string]*key{}, last: &key{}, route: key{shape: convention.Phrase}, host: key{shape: convention.Identifier},
		eventNames: tally{label: countEventName}, statusMessages: tally{label: countStatusMessage},
	}
}

// Flush adds what was redacted since the last call to [Rules.Counts].
func (r *Redactor) Flush() {
	r.rules.add(r.tallies)
	r.Discard()
}

// Discard forgets the counts since the last flush, for spans that will be read again.
func (r *Redactor) Discard() {
	for _, t := range r.tallies {
		t.n = 0
	}
	clear(r.tallies)
	r.tallies = r.tallies[:0]
}

func (r *Redactor) count(t *tally) {
	t.n++
	if t.n == 1 {
		r.tallies = append(r.tallies, t)
	}
}

// Source returns a redacted Resource and InstrumentationScope message. The caller owns them.
func (r *Redactor) Source(s *otlp.Source) (resource, scope []byte) {
	return r.appendResource(nil, s), r.appendScope(nil, s)
}

func (r *Redactor) appendResource(dst []byte, s *otlp.Source) []byte {
	return r.appendAttrs(dst, otlp.ResourceAttr, s.Resource)
}

func (r *Redactor) appendScope(dst []byte, s *otlp.Source) []byte {
	dst = r.appendChecked(dst, otlp.ScopeName, s.Scope, convention.Identifier)
	dst = r.appendChecked(dst, otlp.ScopeVersion, s.ScopeVersion, convention.Identifier)
	return r.appendAttrs(dst, otlp.ScopeAttr, s.ScopeAttrs)
}

// appendChecked appends a text field: as it is if it has the shape, or else hidden.
func (r *Redactor) appendChecked(dst []byte, tag uint64, text []byte, want convention.Shape) []byte {
	if len(text) == 0 {
		return dst
	}
	if fits(want, text) {
		return appendBytes(dst, tag, text)
	}
	dst, start := begin(dst, tag)
	return end(r.rules.appendHidden(dst, text), start)
}

// AppendSpan appends s as a redacted Span or LogRecord message.
func (r *Redactor) AppendSpan(dst []byte, s *otlp.Span) []byte {
	r.name = r.Name(r.name[:0], s)
	return r.AppendNamed(dst, s, r.name)
}

// AppendNamed is [Redactor.AppendSpan] for a caller that already has the result of [Redactor.Name]. A log record needs none.
func (r *Redactor) AppendNamed(dst []byte, s *otlp.Span, name []byte) []byte {
	if s.Log {
		return r.appendLog(dst, s)
	}
	dst = appendBytes(dst, otlp.SpanTraceID, s.Trace[:])
	dst = appendBytes(dst, otlp.SpanID, s.ID[:])
	if sampling := otlp.ParseSampling(s.TraceState); sampling.Present() {
		var start int
		dst, start = begin(dst, otlp.SpanTraceState)
		dst = end(sampling.Append(dst), start)
	}
	if !s.Parent.IsZero() {
		dst = appendBytes(dst, otlp.SpanParent, s.Parent[:])
	}
	dst = appendBytes(dst, otlp.SpanName, name)
	dst = appendCount(dst, otlp.SpanKind, uint32(s.Kind))
	dst = appendTime(dst, otlp.SpanStart, s.Start)
	dst = appendTime(dst, otlp.SpanEnd, s.End)
	dst = r.appendSpanAttrs(dst, s)
	if s.Status == span.StatusError {
		dst = r.appendCause(dst, otlp.SpanAttr, s)
	}
	dst = appendCount(dst, otlp.SpanDroppedAttrs, s.DroppedAttrs)
	for i := range s.Events {
		dst = r.appendEvent(dst, &s.Events[i])
	}
	dst = appendCount(dst, otlp.SpanDroppedEvents, s.DroppedEvents)
	for i := range s.Links {
		dst = r.appendLink(dst, &s.Links[i])
	}
	dst = appendCount(dst, otlp.SpanDroppedLinks, s.DroppedLinks)
	if s.Status != span.StatusUnset || len(s.Message) > 0 {
		dst = r.appendStatus(dst, s)
	}
	return appendFlags(dst, otlp.SpanFlags, s.Flags)
}

func (r *Redactor) appendStatus(dst []byte, s *otlp.Span) []byte {
	dst, status := begin(dst, otlp.SpanStatus)
	if len(s.Message) > 0 {
		var text int
		dst, text = begin(dst, otlp.StatusMessage)
		if r.rules.errorMessages {
			dst = r.appendScrubbed(dst, s.Message, inMessage)
		} else {
			dst = r.rules.appendHidden(dst, s.Message)
			r.count(&r.statusMessages)
		}
		dst = end(dst, text)
	}
	return end(appendCount(dst, otlp.StatusCode, uint32(s.Status)), status)
}

func (r *Redactor) appendEvent(dst []byte, e *otlp.Event) []byte {
	dst, event := begin(dst, otlp.SpanEvent)
	dst = appendTime(dst, otlp.EventTime, e.Time)
	dst, name := begin(dst, otlp.EventName)
	if _, known := convention.Event(e.Name); known || len(e.Name) == 0 || r.rules.allowEvents.Match(e.Name) {
		dst = appendUTF8(dst, e.Name)
	} else {
		dst = r.rules.appendHidden(dst, e.Name)
		r.count(&r.eventNames)
	}
	dst = end(dst, name)
	if string(e.Name) == span.BridgeEvent {
		return end(r.appendBridgeAttrs(dst, e.Attrs), event)
	}
	return end(r.appendAttrs(dst, otlp.EventAttr, e.Attrs), event)
}

// appendBridgeAttrs keeps what joins the two sides of a bridge, but not the job id itself.
func (r *Redactor) appendBridgeAttrs(dst []byte, attrs otlp.Attrs) []byte {
	for i := range attrs {
		a := &attrs[i]
		text := a.Value.Text()
		switch key := string(a.Key); {
		case key == "id" && a.Value.Tag == otlp.ValueInt:
			dst = appendTextAttr(dst, otlp.EventAttr, a.Key, span.BridgeOf(strconv.FormatInt(int64(a.Value.Num), 10)).String())
		case key == "id" && len(text) > 0 && !IsPlaceholder(text):
			dst = appendTextAttr(dst, otlp.EventAttr, a.Key, span.BridgeOf(string(text)).String())
		case key == "role" && (string(text) == span.BridgeSend || string(text) == span.BridgeReceive):
			dst = appendTextAttr(dst, otlp.EventAttr, a.Key, string(text))
		default:
			dst = r.appendAttrs(dst, otlp.EventAttr, attrs[i:i+1])
		}
	}
	return dst
}

func appendTextAttr[T string | []byte](dst []byte, tag uint64, key []byte, text T) []byte {
	dst, attr := begin(dst, tag)
	dst, value := begin(appendBytes(dst, otlp.AttrKey, key), otlp.AttrValue)
	return end(end(appendBytes(dst, otlp.ValueString, []byte(text)), value), attr)
}

func (r *Redactor) appendLink(dst []byte, l *otlp.Link) []byte {
	dst, link := begin(dst, otlp.SpanLink)
	dst = appendBytes(dst, otlp.LinkTraceID, l.Trace[:])
	dst = appendBytes(dst, otlp.LinkSpanID, l.Span[:])
	dst = r.appendAttrs(dst, otlp.LinkAttr, l.Attrs)
	return end(appendFlags(dst, otlp.LinkFlags, l.Flags), link)
}
