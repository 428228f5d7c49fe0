// Package otlp reads OTLP protobuf in place, without building span objects.
//
// Every span passes through here and nearly all are dropped later, so the
// views in this package point into the caller's bytes and are reused: scanning
// allocates nothing. [Decoder] builds real spans for the flows that are kept.
package otlp

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed reports bytes that are not valid protobuf.
var ErrMalformed = errors.New("malformed protobuf")

// Wire types, for building the tags that [Fields] reports.
const (
	Varint  = uint64(protowire.VarintType)
	Fixed64 = uint64(protowire.Fixed64Type)
	Length  = uint64(protowire.BytesType)
	Fixed32 = uint64(protowire.Fixed32Type)
)

// Fields walks the fields of one message.
type Fields struct {
	Tag   uint64 // field number<<3 | wire type, so a field of the wrong type matches no case
	Num   uint64 // the value of a varint or fixed field
	Bytes []byte // the value of a length-delimited field

	rest []byte
	bad  bool
}

// Walk returns a cursor before the first field of msg.
func Walk(msg []byte) Fields { return Fields{rest: msg} }

// Next moves to the next field, and reports whether there is one.
func (f *Fields) Next() bool {
	// Most fields have a one-byte tag and a one-byte length.
	if b := f.rest; len(b) >= 2 && b[0]&0x87 == byte(Length) && b[1] < 0x80 {
		if end := 2 + int(b[1]); end <= len(b) {
			f.Tag, f.Bytes, f.rest = uint64(b[0]), b[2:end], b[end:]
			return true
		}
	}
	return len(f.rest) > 0 && f.nextSlow()
}

func (f *Fields) nextSlow() bool {
	// Next most often come times and small numbers.
	switch b := f.rest; {
	case len(b) >= 9 && b[0]&0x87 == byte(Fixed64) && b[0] >= 1<<3:
		f.Tag, f.Num, f.rest = uint64(b[0]), binary.LittleEndian.Uint64(b[1:]), b[9:]
		return true
	case len(b) >= 2 && b[0]&0x87 == byte(Varint) && b[0] >= 1<<3 && b[1] < 0x80:
		f.Tag, f.Num, f.rest = uint64(b[0]), uint64(b[1]), b[2:]
		return true
	}
	tag, n := binary.Uvarint(f.rest)
	if n <= 0 || tag>>3 == 0 {
		return f.fail()
	}
	b := f.rest[n:]
	switch tag & 7 {
	case Varint:
		f.Num, n = protowire.ConsumeVarint(b)
	case Fixed64:
		f.Num, n = protowire.ConsumeFixed64(b)
	case Length:
		f.Bytes, n = protowire.ConsumeBytes(b)
	case Fixed32:
		var v uint32
		v, n = protowire.ConsumeFixed32(b)
		f.Num = uint64(v)
	default:
		return f.fail()
	}
	if n < 0 {
		return f.fail()
	}
	f.Tag, f.rest = tag, b[n:]
	return true
}

func (f *Fields) fail() bool {
	f.rest, f.bad = nil, true
	return false
}

// Rest returns what follows the current field.
func (f *Fields) Rest() []byte { return f.rest }

// Err returns [ErrMalformed] if the walk ended before the message did.
func (f *Fields) Err() error {
	if f.bad {
		return ErrMalformed
	}
	return nil
}

// IsMessage reports whether data is protobuf from end to end. JSON is not, even if a line break, which is also a tag, comes first.
func IsMessage(data []byte) bool {
	return check(data) == nil && !json.Valid(data)
}

// AppendBytes appends a length-delimited field.
func AppendBytes(dst []byte, tag uint64, value []byte) []byte {
	dst = binary.AppendUvarint(dst, tag)
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}
