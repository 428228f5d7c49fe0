package convention

import (
	"iter"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
)

// Index finds the keys of a few meanings without hashing, for code that sees every span.
type Index struct {
	meanings meaningSet
	byLength [64]struct {
		ends    uint64 // a bit for the first and last byte of each key, which rules out most others
		entries []*Entry
	}
}

func endsOf(key string) uint64 { return 1 << ((key[0]*5 + key[len(key)-1]) % 64) }

// NewIndex returns the index of the keys of some meanings.
func NewIndex(meanings ...Meaning) *Index {
	var x Index
	for _, m := range meanings {
		x.meanings.add(m)
		for _, key := range m.Keys() {
			bucket := &x.byLength[len(key)%len(x.byLength)]
			bucket.ends, bucket.entries = bucket.ends|endsOf(key), append(bucket.entries, keys[key])
		}
	}
	return &x
}

// Find returns the entry of key, or nil.
func (x *Index) Find(key []byte) *Entry { return x.FindText(view(key)) }

// FindText is [Index.Find] for a key that is a string.
func (x *Index) FindText(key string) *Entry {
	if bucket := &x.byLength[len(key)%len(x.byLength)]; len(key) > 0 && bucket.ends&endsOf(key) != 0 {
		for _, e := range bucket.entries {
			if e.Name == key {
				return e
			}
		}
	}
	return nil
}

// MayBeIn is false if the list has none of the index's keys. A nil list may have any.
func (x *Index) MayBeIn(keys *span.KeyList) bool {
	return keys == nil || x.meanings.meets(&meaningsOf(keys).all)
}

// In yields the attributes of s that have one of the index's keys, in their order.
func (x *Index) In(s *otlp.Span) iter.Seq2[*Entry, *otlp.Attr] {
	return func(yield func(*Entry, *otlp.Attr) bool) {
		if s.Keys == nil {
			for i := range s.Attrs {
				if e := x.Find(s.Attrs[i].Key); e != nil && !yield(e, &s.Attrs[i]) {
					return
				}
			}
			return
		}
		for _, k := range meaningsOf(s.Keys).recorded {
			if x.meanings.has(k.Meaning) && !yield(k.Entry, &s.Attrs[k.Index]) {
				return
			}
		}
	}
}

// meaningSet has a bit for each meaning.
type meaningSet [4]uint64

func (s *meaningSet) add(m Meaning)      { s[m/64] |= 1 << (m % 64) }
func (s *meaningSet) has(m Meaning) bool { return s[m/64]&(1<<(m%64)) != 0 }

func (s *meaningSet) meets(o *meaningSet) bool { return s[0]&o[0]|s[1]&o[1]|s[2]&o[2]|s[3]&o[3] != 0 }
