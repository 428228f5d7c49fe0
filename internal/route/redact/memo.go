package redact

import (
	"github.com/cespare/xxhash/v2"

	"github.com/spanloom/spanloom/internal/span/convention"
)

// memo remembers text that was checked. Names, routes and errors repeat, and
// finding one here costs a fraction of checking it again. Each text has one
// slot, so the memo stays small whatever is sent.
type memo [512]slot

type slot struct {
	shape    convention.Shape
	text     []byte
	scrubbed []byte // what becomes of a span's name

	causeKey, code string // what an error's text says
}

// These file span names and the texts of errors in a memo, apart from the values of any key.
const (
	spanName = convention.Allowed + 1 + iota
	errorText
)

// slotOf keeps shapes apart, since one text, such as POST, is often both a name and a value.
func (m *memo) slotOf(sh convention.Shape, text []byte) *slot {
	return &m[(xxhash.Sum64(text)+uint64(sh))%uint64(len(m))]
}

func (s *slot) holds(sh convention.Shape, text []byte) bool {
	return s.shape == sh && string(s.text) == string(text)
}

func (s *slot) set(sh convention.Shape, text []byte) {
	s.shape, s.text = sh, append(s.text[:0], text...)
}

// fits reports whether text has the shape of k.
func (m *memo) fits(k *key, text []byte) bool {
	if k.shape == convention.Content || len(text) > maxShapeBytes {
		return false
	}
	if k.slot != nil && k.slot.holds(k.shape, text) {
		return true
	}
	k.slot = m.slotOf(k.shape, text)
	if k.slot.holds(k.shape, text) {
		return true
	}
	stays := fits(k.shape, text)
	if stays {
		k.slot.set(k.shape, text)
	}
	return stays
}
