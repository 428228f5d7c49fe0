package otlp

import (
	"errors"
	"fmt"
	"math"

	"github.com/spanloom/spanloom/internal/span"
)

// maxParts limits the attributes, events and links of one span, together.
// SDKs stop at 128 of each; a profiler may send tens of thousands of events.
const maxParts = 1 << 18

var (
	errNoTraceID = errors.New("span has no valid trace id")
	errNoSpanID  = errors.New("span has no valid span id")
	errTooWide   = fmt.Errorf("span has over %d attributes, events and links", maxParts)
)

// Span is a view of one span. It is valid until the next Scan.
type Span struct {
	Trace      span.TraceID
	ID, Parent span.ID
	Name       []byte
	Kind       span.Kind
	Status     span.Status
	Message    []byte
	Start, End int64
	TraceState []byte
	Flags      uint32
	Attrs      Attrs
	Keys       *span.KeyList // of Attrs, if the caller has set it from its [KeyLists]; whoever changes a key must clear it
	Events     []Event
	Links      []Link

	DroppedAttrs, DroppedEvents, DroppedLinks uint32

	// Log is set for a log record, which has the ids of its span, one event, and nothing else.
	Log bool
}

// Event is a view of a span event.
type Event struct {
	Name  []byte
	Time  int64
	Attrs Attrs
}

// Link is a view of a span link. An id of the wrong length reads as zero.
type Link struct {
	Trace span.TraceID
	Span  span.ID
	Flags uint32
	Attrs Attrs
}

// Scan reads a Span or a LogRecord message, reusing the storage of s.
func (s *Span) Scan(msg []byte) error {
	err := s.scanSpan(msg)
	if err != nil && IsLog(msg) {
		return s.scanLog(msg)
	}
	return err
}

func (s *Span) scanSpan(msg []byte) error {
	*s = Span{Attrs: s.Attrs[:0], Events: s.Events[:0], Links: s.Links[:0]}
	room := maxParts
	f := Walk(s.Attrs.scanPlainRun(s.scanHead(msg), &room))
	for f.Next() {
		var err error
		switch f.Tag {
		case SpanAttr:
			err = takePart(&room, &s.Attrs, f.Bytes)
			if err == nil {
				f.rest = s.Attrs.scanPlainRun(f.rest, &room)
			}
		case SpanEvent:
			err = extend(&s.Events).scan(f.Bytes, &room)
		case SpanLink:
			err = extend(&s.Links).scan(f.Bytes, &room)
		case SpanStatus:
			err = s.scanStatus(f.Bytes)
		default:
			s.setScalar(&f)
		}
		switch {
		case err != nil:
			return err
		case room < 0:
			return errTooWide
		}
	}
	switch {
	case f.bad:
		return ErrMalformed
	case s.Trace.IsZero():
		return errNoTraceID
	case s.ID.IsZero():
		return errNoSpanID
	}
	return nil
}

func (s *Span) setScalar(f *Fields) {
	switch f.Tag {
	case SpanTraceID:
		s.Trace = traceID(f.Bytes)
	case SpanID:
		s.ID = spanID(f.Bytes)
	case SpanParent:
		s.Parent = spanID(f.Bytes)
	case SpanName:
		s.Name = f.Bytes
	case SpanKind:
		if f.Num <= uint64(span.Consumer) {
			s.Kind = span.Kind(f.Num)
		}
	case SpanStart:
		s.Start = nanos(f.Num)
	case SpanEnd:
		s.End = nanos(f.Num)
	case SpanTraceState:
		s.TraceState = f.Bytes
	case SpanFlags:
		s.Flags = uint32(f.Num)
	case SpanDroppedAttrs:
		s.DroppedAttrs = uint32(f.Num)
	case SpanDroppedEvents:
		s.DroppedEvents = uint32(f.Num)
	case SpanDroppedLinks:
		s.DroppedLinks = uint32(f.Num)
	}
}

func (s *Span) scanStatus(msg []byte) error {
	f := Walk(msg)
	for f.Next() {
		switch {
		case f.Tag == StatusMessage:
			s.Message = f.Bytes
		case f.Tag == StatusCode && f.Num <= uint64(span.StatusError):
			s.Status = span.Status(f.Num)
		}
	}
	return f.Err()
}

func (e *Event) scan(msg []byte, room *int) error {
	*e = Event{Attrs: e.Attrs[:0]}
	*room--
	f := Walk(msg)
	for f.Next() {
		switch f.Tag {
		case EventName:
			e.Name = f.Bytes
		case EventTime:
			e.Time = nanos(f.Num)
		case EventAttr:
			if err := takePart(room, &e.Attrs, f.Bytes); err != nil {
				return err
			}
		}
	}
	return f.Err()
}

func (l *Link) scan(msg []byte, room *int) error {
	*l = Link{Attrs: l.Attrs[:0]}
	*room--
	f := Walk(msg)
	for f.Next() {
		switch f.Tag {
		case LinkTraceID:
			l.Trace = traceID(f.Bytes)
		case LinkSpanID:
			l.Span = spanID(f.Bytes)
		case LinkFlags:
			l.Flags = uint32(f.Num)
		case LinkAttr:
			if err := takePart(room, &l.Attrs, f.Bytes); err != nil {
				return err
			}
		}
	}
	return f.Err()
}

// takePart adds an attribute to attrs and counts it against room.
func takePart(room *int, attrs *Attrs, msg []byte) error {
	*room--
	if *room < 0 {
		return errTooWide
	}
	return extend(attrs).Scan(msg)
}

// traceID pads the 64-bit ids of older tracers on the left.
func traceID(b []byte) (id span.TraceID) {
	if len(b) == len(id) || len(b) == len(id)/2 {
		copy(id[len(id)-len(b):], b)
	}
	return id
}

func spanID(b []byte) (id span.ID) {
	if len(b) == len(id) {
		return span.ID(b)
	}
	return id
}

// nanos keeps a wild time positive, so that the difference of two cannot overflow.
func nanos(v uint64) int64 { return int64(min(v, math.MaxInt64)) }
