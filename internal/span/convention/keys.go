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
	all      meaningSet
	recorded []Known // in the order of the attributes
	known    []Known // the most trusted first
	// The attributes with the meaning m are among known[from[m]:to[m]]. A list has few enough keys for a byte.
	from, to [math.MaxUint8 + 1]uint8
}

// KnownAttrs returns the attributes of s that have a meaning, the most trusted first. The caller must not change them.
func KnownAttrs(s *span.Span) []Known {
	if s.Keys != nil {
		return meaningsOf(s.Keys).known
	}
	var known []Known
	for i := range s.Attrs {
		known = appendIfKnown(known, s.Attrs[i].Key, i)
	}
	return byTrust(known)
}

// Among returns a stretch of [KnownAttrs] that holds all with the meaning m, and seldom any other. The span must have its Keys.
func Among(s *span.Span, m Meaning) []Known {
	found := meaningsOf(s.Keys)
	return found.known[found.from[m]:found.to[m]]
}

// MayHave is false if no attribute of s has the meaning m, where that can be told without a search.
func MayHave(s *span.Span, m Meaning) bool { return s.Keys == nil || meaningsOf(s.Keys).all.has(m) }

func meaningsOf(keys *span.KeyList) *meanings {
	found, ok := keys.Meanings.Load().(*meanings)
	if ok {
		return found
	}
	return learnMeanings(keys)
}

func learnMeanings(keys *span.KeyList) *meanings {
	found := new(meanings)
	for i, name := range keys.Names {
		found.recorded = appendIfKnown(found.recorded, name, i)
	}
	found.known = byTrust(slices.Clone(found.recorded))
	for i, k := range found.known {
		if !found.all.has(k.Meaning) {
			found.all.add(k.Meaning)
			found.from[k.Meaning] = uint8(i)
		}
		found.to[k.Meaning] = uint8(i + 1)
	}
	keys.Meanings.Store(found)
	return found
}

func appendIfKnown(known []Known, key string, index int) []Known {
	e := Lookup(key)
	if e.Meaning == None {
		return known
	}
	return append(known, Known{e, index})
}

func byTrust(known []Known) []Known {
	slices.SortStableFunc(known, func(a, b Known) int { return cmp.Compare(a.Rank, b.Rank) })
	return known
}
