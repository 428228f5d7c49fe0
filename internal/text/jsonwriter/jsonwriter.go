// Package jsonwriter writes the bytes that encoding/json would, without reflection: in an outage
// every span passes through it. What is rare, such as text that is not UTF-8, it leaves to that package.
package jsonwriter

import (
	"encoding/json"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// flushBytes is the most JSON that is held in memory, but for one item of a list.
const flushBytes = 128 << 10

// Writer buffers JSON. It remembers its first error, which [Writer.Close] returns.
type Writer struct {
	buf []byte
	out io.Writer
	err error
}

var writers = sync.Pool{New: func() any { return new(Writer) }}

// New returns a writer to out.
func New(out io.Writer) *Writer {
	w := writers.Get().(*Writer)
	w.out = out
	return w
}

// Over returns a writer that buffers in the memory of buf. End it with [Writer.Rest].
func Over(buf []byte, out io.Writer) *Writer { return &Writer{buf: buf[:0], out: out} }

// Rest is [Writer.Close], but returns what is buffered and does not write it. Of most packets that is all, so they are never copied.
func (w *Writer) Rest() ([]byte, error) { return w.buf, w.err }

// Close writes what is buffered. The writer must not be used again.
func (w *Writer) Close() error {
	w.flush()
	err := w.err
	if cap(w.buf) <= 2*flushBytes {
		w.out, w.err = nil, nil
		writers.Put(w)
	}
	return err
}

func (w *Writer) flush() {
	if w.err == nil {
		_, w.err = w.out.Write(w.buf)
	}
	w.buf = w.buf[:0]
}

// Raw writes text that is JSON already.
func (w *Writer) Raw(text string) { w.buf = append(w.buf, text...) }

// Item begins the i-th item of a list or an object.
func (w *Writer) Item(i int) {
	if len(w.buf) > flushBytes {
		w.flush()
	}
	if i > 0 {
		w.Raw(",")
	}
}

// Marshal writes any value.
func (w *Writer) Marshal(v any) {
	data, err := json.Marshal(v)
	w.buf = append(w.buf, data...)
	if w.err == nil {
		w.err = err
	}
}

// escapes has what JSON holds in place of an ASCII character, or "" if it holds the character.
var escapes = func() (table [utf8.RuneSelf]string) {
	for c := range table {
		quoted := Quote(string(rune(c)))
		if len(quoted) > len(`"c"`) {
			table[c] = quoted[1 : len(quoted)-1]
		}
	}
	return table
}()

// special is 1 for each byte that needs a closer look.
var special = func() (table [256]uint8) {
	for c := range table {
		if c >= utf8.RuneSelf || escapes[c] != "" {
			table[c] = 1
		}
	}
	return table
}()

// Quote returns text as JSON.
func Quote(text string) string {
	data, _ := json.Marshal(text) // no text can fail
	return string(data)
}

// String writes text in quotes.
func (w *Writer) String(text string) {
	var found uint8
	rest := text
	for ; len(rest) >= 4; rest = rest[4:] {
		found |= special[rest[0]] | special[rest[1]] | special[rest[2]] | special[rest[3]]
	}
	for i := range len(rest) {
		found |= special[rest[i]]
	}
	if found == 0 {
		w.Plain(text)
	} else {
		w.escape(text)
	}
}

// Plain writes in quotes text that is known to need no escapes.
func (w *Writer) Plain(text string) {
	w.buf = append(w.buf, '"')
	w.buf = append(w.buf, text...)
	w.buf = append(w.buf, '"')
}

func (w *Writer) escape(text string) {
	if !utf8.ValidString(text) || strings.Contains(text, "\u2028") || strings.Contains(text, "\u2029") {
		w.Marshal(text)
		return
	}
	w.Raw(`"`)
	written := 0
	for i := range len(text) {
		c := text[i]
		if special[c] != 0 && c < utf8.RuneSelf {
			w.Raw(text[written:i])
			w.Raw(escapes[c])
			written = i + 1
		}
	}
	w.Raw(text[written:])
	w.Raw(`"`)
}

// StringIfSet writes a label, which is JSON already, and text, unless that is empty.
func (w *Writer) StringIfSet(label, text string) {
	if text != "" {
		w.Raw(label)
		w.String(text)
	}
}

// Time writes a time of the Unix era in UTC, and leaves any other to encoding/json.
func (w *Writer) Time(t time.Time) {
	if t.Location() != time.UTC || t.Unix() < 0 || t.Unix() > math.MaxUint32 {
		w.Marshal(t)
		return
	}
	w.Raw(`"`)
	w.buf = t.AppendFormat(w.buf, time.RFC3339Nano)
	w.Raw(`"`)
}

// Bool writes true or false.
func (w *Writer) Bool(b bool) { w.buf = strconv.AppendBool(w.buf, b) }

// Float writes a number. NaN and infinity are errors.
func (w *Writer) Float(x float64) {
	if size := math.Abs(x); size == 0 || 1e-6 <= size && size < 1e21 {
		w.buf = strconv.AppendFloat(w.buf, x, 'f', -1, 64)
	} else {
		w.Marshal(x)
	}
}
