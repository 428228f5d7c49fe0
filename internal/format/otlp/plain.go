package otlp

import (
	"encoding/binary"

	"github.com/spanloom/spanloom/internal/span"
)

// This file reads the layouts that SDKs write, which are most of the bytes that Spanloom ever sees.
// It leaves all others to [Fields]. The tests compare the result with that of the generated types.

// scanHead reads the fields that begin a span, for as long as they are in the usual order, and returns the rest.
func (s *Span) scanHead(b []byte) []byte {
	if len(b) < 28 || !begins(b, SpanTraceID, 16) || !begins(b[18:], SpanID, 8) {
		return b
	}
	s.Trace, s.ID, b = span.TraceID(b[2:]), span.ID(b[20:]), b[28:]
	if begins(b, SpanTraceState, 0) { // some encoders write an empty one
		b = b[2:]
	}
	if len(b) >= 10 && begins(b, SpanParent, 8) {
		s.Parent, b = span.ID(b[2:]), b[10:]
	}
	if len(b) < 2 || b[0] != byte(SpanName) || b[1] >= 0x80 || int(b[1]) > len(b)-2 {
		return b
	}
	s.Name, b = b[2:2+b[1]], b[2+b[1]:]
	if len(b) >= 2 && b[0] == byte(SpanKind) && span.Kind(b[1]) <= span.Consumer {
		s.Kind, b = span.Kind(b[1]), b[2:]
	}
	if len(b) < 18 || b[0] != byte(SpanStart) || b[9] != byte(SpanEnd) {
		return b
	}
	s.Start, s.End = nanos(binary.LittleEndian.Uint64(b[1:])), nanos(binary.LittleEndian.Uint64(b[10:]))
	return b[18:]
}

// begins reports whether b starts with the tag and the length of a field.
func begins(b []byte, tag uint64, length byte) bool {
	return len(b) >= 2 && b[0] == byte(tag) && b[1] == length
}

// scanPlainRun adds the plain attributes of a span that stand at the start of fields, and returns the rest.
func (a *Attrs) scanPlainRun(fields []byte, room *int) []byte {
	free := (*a)[len(*a):cap(*a)]
	free = free[:max(min(len(free), *room), 0)]
	n := 0
	for ; n < len(free) && len(fields) > 2 && fields[0] == byte(SpanAttr); n++ {
		end := 2 + int(fields[1])
		if end > len(fields) || !free[n].scanPlain(fields[2:end]) {
			break
		}
		fields = fields[end:]
	}
	*a = (*a)[:len(*a)+n]
	*room -= n
	return fields
}

// scanPlain reads a KeyValue message that holds a short string or an integer.
func (a *Attr) scanPlain(msg []byte) bool {
	if len(msg) < 6 || len(msg) >= 0x80 || msg[0] != byte(AttrKey) {
		return false
	}
	keyEnd := 2 + int(msg[1])
	size := len(msg) - keyEnd - 4 // of what follows the heads of the value and of its one field
	if size < 0 {
		return false
	}
	const stringHead, intHead = uint32(AttrValue | ValueString<<16), uint32(AttrValue | ValueInt<<16)
	head := binary.LittleEndian.Uint32(msg[keyEnd:]) ^ uint32(size+2)<<8
	switch {
	case head == stringHead|uint32(size)<<24:
		a.Value.Tag, a.Value.Num, a.Value.Bytes = ValueString, 0, msg[keyEnd+4:]
	case head&0xffffff == intHead:
		n, width := binary.Uvarint(msg[keyEnd+3:])
		if width != size+1 {
			return false
		}
		a.Value.Tag, a.Value.Num, a.Value.Bytes = ValueInt, n, nil
	default:
		return false
	}
	a.Key, a.Plain = msg[2:keyEnd], msg
	return true
}
