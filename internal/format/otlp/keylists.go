package otlp

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/spanloom/spanloom/internal/span"
)

const (
	// maxListKeys is the length of the longest list. Spans with more attributes do without.
	maxListKeys = 64
	// maxListedKeys bounds all lists to about 1 MiB. Each counts as listOverhead keys more than it has.
	maxListedKeys, listOverhead = 8192, 8
	// maxMisses is how many spans find no room before the lists start afresh, which so costs each of them little.
	maxMisses = 1 << 16
)

// KeyLists finds the [span.KeyList] of a span's attributes. The zero value is ready to use.
type KeyLists struct {
	byHash map[uint64]*span.KeyList
	keys   int // in all lists
	misses int // since they became full
}

// Find returns the list of the keys of attrs, or nil.
func (l *KeyLists) Find(attrs Attrs) *span.KeyList {
	if len(attrs) > maxListKeys {
		return nil
	}
	hash := hashKeys(attrs)
	list := l.byHash[hash]
	if list == nil {
		return l.add(hash, attrs)
	}
	if len(list.Names) != len(attrs) {
		return nil
	}
	for i, name := range list.Names {
		if name != string(attrs[i].Key) {
			return nil
		}
	}
	return list
}

func (l *KeyLists) add(hash uint64, attrs Attrs) *span.KeyList {
	if l.keys >= maxListedKeys {
		l.misses++
		if l.misses == maxMisses {
			*l = KeyLists{}
		}
		return nil
	}
	isOdd := func(a Attr) bool { return len(a.Key) > maxKeyBytes || !utf8.Valid(a.Key) }
	if slices.ContainsFunc(attrs, isOdd) {
		return nil
	}
	list := &span.KeyList{Names: make([]string, len(attrs))}
	for i := range attrs {
		list.Names[i] = string(attrs[i].Key)
	}
	if l.byHash == nil {
		l.byHash = map[uint64]*span.KeyList{}
	}
	l.byHash[hash] = list
	l.keys += len(attrs) + listOverhead
	return list
}

// hashKeys reads only the length and the end of each key. Lists that it confuses are told apart by [KeyLists.Find].
func hashKeys(attrs Attrs) (hash uint64) {
	const prime = 0x9e3779b97f4a7c15
	for i := range attrs {
		key := attrs[i].Key
		hash += uint64(len(key))
		if len(key) >= 8 {
			hash ^= binary.LittleEndian.Uint64(key[len(key)-8:])
		}
		hash = (hash ^ hash>>32) * prime
	}
	return hash
}
