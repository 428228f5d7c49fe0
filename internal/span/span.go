// Package span is the decoded form of a span. Only flows that may be kept, or that are
// sampled for incidents, are decoded; all others stay in their wire form.
package span

import (
	"encoding/hex"
	"sync/atomic"
)

// TraceID names a trace.
type TraceID [16]byte

// IsZero reports whether id is the invalid, all-zero id.
func (id TraceID) IsZero() bool { return id == TraceID{} }

func (id TraceID) String() string { return hex.EncodeToString(id[:]) }

// ID names a span within its trace.
type ID [8]byte

// IsZero reports whether id is the invalid, all-zero id.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Kind is OTLP's span kind.
type Kind uint8

// The span kinds, numbered as in OTLP.
const (
	Unspecified Kind = iota
	Internal
	Server
	Client
	Producer
	Consumer
)

// Status is OTLP's status code.
type Status uint8

// The status codes, numbered as in OTLP.
const (
	StatusUnset Status = iota
	StatusOK
	StatusError
)

// Marks has a bit for each policy condition that matched before redaction.
type Marks uint64

// Span is one redacted span. Times are Unix nanoseconds, as recorded.
type Span struct {
	Trace      TraceID
	ID, Parent ID
	Name       string
	Kind       Kind
	Status     Status
	Log        bool // it is a log record, with the ids of its span and one event, until [FoldLogs]
	Flags      uint32
	Message    Value // of the status
	Start, End int64
	TraceState string
	Attrs      Attrs
	Keys       *KeyList // of Attrs, or nil; whoever changes a key must clear it
	Events     []Event
	Links      []Link
	Source     *Source // shared between spans; never nil
	Marks      Marks

	DroppedAttrs, DroppedEvents, DroppedLinks uint32
	// DroppedLogs counts the records that [FoldLogs] left out. The others count what the SDK did.
	DroppedLogs uint32

	// Digest is equal for copies of a span, and differs for spans that only share an id.
	Digest uint64
}

// Source is the resource and instrumentation scope that recorded a span.
type Source struct {
	Service      string // service.name, or "unknown_service"
	Resource     Attrs
	Scope        string
	ScopeVersion string
	ScopeAttrs   Attrs

	// Process holds what the graph makes of the source, since many flows share that.
	Process atomic.Value
}

// KeyList is the keys of a span's attributes, in order. The spans that one line of a program
// records share it, so that what follows from the keys alone is worked out once.
type KeyList struct {
	Names []string

	// What is made of the keys by the table of conventions, by redaction, and by the JSON writer.
	Meanings, Redaction, Labels atomic.Value
}

// Event is something that happened during a span.
type Event struct {
	Name  Value // a string, or redacted
	Time  int64
	Attrs Attrs
	// Logger is the scope of a log record that has been folded into its span.
	Logger string
}

// Link points at a span upstream.
type Link struct {
	Trace TraceID
	Span  ID
	Attrs Attrs
}
