package convention

import (
	"cmp"
	"math"
	"slices"

	"github.com/spanloom/spanloom/internal/span"
)

// Known is an attribute that has a meaning.
type Known struct {
	*Entry
	Index int // among the span's attributes
}

// meanings is what the table makes of a [span.KeyList].
type meanings struct {
	known []Known
	// The attributes with the meaning m are among known[from[m]:to[m]]. A list has few enough keys for a byte.
	from, to [math.MaxUint8 + 1]uint8
}

// KnownAttrs returns the attributes of s that have a meaning, the most trusted first. The caller must not change them.
func KnownAttrs(s *span.Span) []Known {
	if s.Keys == nil {
		return findKnown(s.Attrs)
	}
	return meaningsOf(s).known
}

// Among returns a stretch of [KnownAttrs] that holds all with the meaning m, and seldom any other. The span must have its Keys.
func Among(s *span.Span, m Meaning) []Known {
	found := meaningsOf(s)
	return found.known[found.from[m]:found.to[m]]
}

// MayHave is false if no attribute of s has the meaning m, where that can be told without a search.
func MayHave(s *span.Span, m Meaning) bool { return s.Keys == nil || meaningsOf(s).to[m] > 0 }

func meaningsOf(s *span.Span) *meanings {
	found, ok := s.Keys.Meanings.Load().(*meanings)
	if ok {
		return found
	}
	return learnMeanings(s)
}

func learnMeanings(s *span.Span) *meanings {
	found := &meanings{known: findKnown(s.Attrs)}
	for i, k := range found.known {
		if found.to[k.Meaning] == 0 {
			found.from[k.Meaning] = uint8(i)
		}
		found.to[k.Meaning] = uint8(i + 1)
	}
	s.Keys.Meanings.Store(found)
	return found
}

func findKnown(attrs span.Attrs) (known []Known) {
	for i := range attrs {
		e := Lookup(attrs[i].Key)
		if e.Meaning != None {
			known = append(known, Known{e, i})
		}
	}
	slices.SortStableFunc(known, func(a, b Known) int { return cmp.Compare(a.Rank, b.Rank) })
	return known
}
