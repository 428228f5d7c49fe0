package jsonwriter

import (
	"encoding/binary"
	"math/bits"
	"strconv"
)

// Int writes an integer. A span has a dozen, of lengths that no loop can predict, so it works on eight digits at once.
func (w *Writer) Int(n int64) {
	const eight = 100_000_000
	switch {
	case n < 0 || n >= eight*eight:
		w.buf = strconv.AppendInt(w.buf, n, 10)
	case n < eight:
		w.trimmed(digitsOf(uint64(n)))
	default:
		w.trimmed(digitsOf(uint64(n) / eight))
		w.buf = binary.LittleEndian.AppendUint64(w.buf, digitsOf(uint64(n)%eight)|zeros)
	}
}

// zeros turns eight digits into their characters.
const zeros = 0x3030_3030_3030_3030

// trimmed writes digits without their leading zeros, but at least the last.
func (w *Writer) trimmed(digits uint64) {
	leading := min(bits.TrailingZeros64(digits)/8, 7)
	w.buf = binary.LittleEndian.AppendUint64(w.buf, digits>>(8*leading)|zeros)
	w.buf = w.buf[:len(w.buf)-leading]
}

// digitsOf returns the eight digits of a number, one to a byte, with the first in the lowest.
// It halves all lanes together, and divides each by multiplying and shifting.
func digitsOf(n uint64) uint64 {
	fours := n/10_000 | n%10_000<<32
	hundreds := fours * 10486 >> 20 & 0x0000_007f_0000_007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000f_000f_000f_000f
	return tens | (twos-10*tens)<<8
}
