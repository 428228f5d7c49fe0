// Package wire has the primitives of Spanloom's own binary formats.
//
// A format is described once, as a function that passes each field to a
// [Codec]; the same function then writes the format and reads it, so the two
// cannot drift apart.
package wire

import (
	"encoding/binary"
	"errors"
	"math"
)

// ErrCorrupt reports bytes that end early or hold an impossible length.
var ErrCorrupt = errors.New("truncated or corrupt data")

// Codec writes fields to Buf, or reads them from it. After a failed read every
// later field reads as zero, so a format checks [Codec.Err] once, at its end.
type Codec struct {
	Buf     []byte // what was written, or what is left to read
	reading bool
	failed  bool
}

// Writer returns a codec that appends to dst.
func Writer(dst []byte) Codec { return Codec{Buf: dst} }

// Reader returns a codec that reads src.
func Reader(src []byte) Codec { return Codec{Buf: src, reading: true} }

// Reading reports whether fields are read rather than written.
func (c *Codec) Reading() bool { return c.reading }

// Err returns [ErrCorrupt] if a read failed.
func (c *Codec) Err() error {
	if c.failed {
		return ErrCorrupt
	}
	return nil
}

// Fail ends a read whose bytes make no sense.
func (c *Codec) Fail() { c.Buf, c.failed = nil, true }

func (c *Codec) take(n uint64) []byte {
	if n > uint64(len(c.Buf)) {
		c.Fail()
		return nil
	}
	taken := c.Buf[:n:n]
	c.Buf = c.Buf[n:]
	return taken
}

// Integer is any integer type. A negative value takes ten bytes.
type Integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Int codes an integer as a varint.
func Int[T Integer](c *Codec, v *T) {
	if !c.reading {
		c.Buf = binary.AppendUvarint(c.Buf, uint64(*v))
		return
	}
	if len(c.Buf) > 0 && c.Buf[0] < 0x80 { // as most are
		*v, c.Buf = T(c.Buf[0]), c.Buf[1:]
		return
	}
	value, n := binary.Uvarint(c.Buf)
	if n <= 0 {
		c.Fail()
		*v = 0
		return
	}
	*v, c.Buf = T(value), c.Buf[n:]
}

// Delta codes an integer as a signed varint, counted from one that is near it.
func Delta[T ~int64](c *Codec, v *T, from T) {
	delta := int64(*v - from)
	zigzag := uint64(delta<<1 ^ delta>>63)
	Int(c, &zigzag)
	*v = from + T(int64(zigzag>>1)^-int64(zigzag&1))
}

// Count codes a size or an index as a varint. A read fails unless it is from 0 to most.
func (c *Codec) Count(v *int, most int64) {
	Int(c, v)
	if c.reading && (*v < 0 || int64(*v) > most) {
		c.Fail()
		*v = 0
	}
}

// Fixed codes an integer as eight little-endian bytes.
func Fixed[T ~int64 | ~uint64](c *Codec, v *T) {
	if !c.reading {
		c.Buf = binary.LittleEndian.AppendUint64(c.Buf, uint64(*v))
	} else if b := c.take(8); b != nil {
		*v = T(binary.LittleEndian.Uint64(b))
	} else {
		*v = 0
	}
}

// Bool codes a truth value as one byte.
func (c *Codec) Bool(v *bool) {
	var b uint8
	if *v {
		b = 1
	}
	Int(c, &b)
	*v = b != 0
}

// Flags codes truth values as the bits of one varint, the first lowest.
func (c *Codec) Flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	Int(c, &bits)
	for i, flag := range flags {
		*flag = bits>>i&1 != 0
	}
}

// Float codes the eight bytes of a float.
func (c *Codec) Float(v *float64) {
	bits := math.Float64bits(*v)
	Fixed(c, &bits)
	*v = math.Float64frombits(bits)
}

// Array codes bytes whose number both sides know, such as an id.
func (c *Codec) Array(v []byte) {
	if c.reading {
		clear(v[copy(v, c.take(uint64(len(v)))):])
	} else {
		c.Buf = append(c.Buf, v...)
	}
}

// Bytes codes a length and that many bytes. What is read points into the source.
func (c *Codec) Bytes(v *[]byte) {
	n := uint64(len(*v))
	Int(c, &n)
	if c.reading {
		*v = c.take(n)
	} else {
		c.Buf = append(c.Buf, *v...)
	}
}

// String codes a length and that many bytes of text.
func (c *Codec) String(v *string) {
	n := uint64(len(*v))
	Int(c, &n)
	if c.reading {
		*v = string(c.take(n))
	} else {
		c.Buf = append(c.Buf, *v...)
	}
}

// List codes the length of a list and returns the list, for the caller to code
// each item in turn. Reading reuses the list's storage, with its items zeroed.
func List[S ~[]T, T any](c *Codec, list *S) S {
	n := uint64(len(*list))
	Int(c, &n)
	if !c.reading {
		return *list
	}
	if n > uint64(len(c.Buf)) { // no item is shorter than a byte
		c.Fail()
		n = 0
	}
	*list = append((*list)[:0], make(S, n)...)
	return *list
}

// Pointers is [List] for a list of pointers. Reading points each at a zero value.
func Pointers[T any](c *Codec, list *[]*T) []*T {
	List(c, list)
	if c.reading {
		values := make([]T, len(*list))
		for i := range values {
			(*list)[i] = &values[i]
		}
	}
	return *list
}
