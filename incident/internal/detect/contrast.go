package detect

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// maxContrasted bounds the values that an alarm follows, and maxValues those of one key.
	maxContrasted = 256
	maxValues     = 64
	// maxShared is the most values of one key that are named. More are no group.
	maxShared = 8
	// coverage is the part of the affected requests that must have a value for it to be said that only they are.
	coverage = 0.9
)

// The keys of places. No attribute's key begins with a space.
const (
	podKey     = " pod"
	hostKey    = " host"
	versionKey = " version"
	addressKey = " address"
	// calleePrefix comes before one of those for the other side of a call.
	calleePrefix = " callee"
)

// contrast holds the affected requests against the others of the same time, by their places and attributes.
type contrast struct {
	keys map[string]*keyCounts
	size int // values in all
}

type keyCounts struct {
	split  // of all requests that have the key
	values map[string]*split
}

// split counts requests up to the latest symptom, and after it. The later ones may be of a time when the fault was over.
type split struct{ during, since fraction }

func (s *split) commit() { s.during, s.since = s.during.plus(s.since), fraction{} }

func (c *contrast) count(f *reading.Flow, step *reading.Step, shown bool) {
	other := step.Other()
	for _, a := range [...]reading.Attribute{
		{Key: podKey, Value: step.Place.Pod},
		{Key: hostKey, Value: step.Place.Host},
		{Key: versionKey, Value: step.Place.Version},
		{Key: calleePrefix + podKey, Value: other.Place.Pod},
		{Key: calleePrefix + hostKey, Value: other.Place.Host},
		{Key: calleePrefix + versionKey, Value: other.Place.Version},
		{Key: addressKey, Value: other.Address},
	} {
		c.countValue(a, shown)
	}
	for _, a := range f.Attributes {
		c.countValue(a, shown)
	}
}

func (c *contrast) countValue(a reading.Attribute, shown bool) {
	if a.Value == "" || c.keys[a.Key] == nil && len(c.keys) >= maxValues {
		return
	}
	key := c.key(a.Key)
	key.since.count(shown)
	if key.values[a.Value] == nil && len(key.values) < maxValues && c.size < maxContrasted {
		key.values[a.Value] = &split{}
		c.size++
	}
	if value := key.values[a.Value]; value != nil {
		value.since.count(shown)
	} else if shown {
		key.replaceUnaffected(a.Value)
	}
}

func (c *contrast) key(name string) *keyCounts {
	if c.keys == nil {
		c.keys = map[string]*keyCounts{}
	}
	if c.keys[name] == nil {
		c.keys[name] = &keyCounts{values: map[string]*split{}}
	}
	return c.keys[name]
}

// replaceUnaffected follows a value in place of one that was never affected.
// The request that brought it in is not counted, since it was picked for being affected.
func (k *keyCounts) replaceUnaffected(value string) {
	for _, old := range slices.Sorted(maps.Keys(k.values)) {
		if s := k.values[old]; s.during.shown+s.since.shown == 0 {
			delete(k.values, old)
			k.values[value] = &split{}
			return
		}
	}
}

func (c *contrast) commit() {
	for _, key := range c.keys {
		key.commit()
		for _, value := range key.values {
			value.commit()
		}
	}
}

func (c *contrast) clone() contrast {
	clone := contrast{size: c.size}
	for name, key := range c.keys {
		copied := clone.key(name)
		copied.split = key.split
		for value, s := range key.values {
			copied.values[value] = new(*s)
		}
	}
	return clone
}

// shared is a key with the values that the affected requests have.
type shared struct {
	key      string
	values   []string
	surprise float64
}

// shared returns the keys by which the affected requests stand apart, the most telling first.
func (c *contrast) shared() (found []shared) {
	var affected int64
	for _, key := range c.keys {
		affected = max(affected, key.during.shown)
	}
	// Each value that was tried is a chance to be wrong.
	needed := likely + math.Log(float64(max(c.size, 1)))
	for name, key := range c.keys {
		s := shared{key: name}
		var named fraction
		for value, counts := range key.values {
			if surprise(counts.during, key.during.minus(counts.during)) >= plausible {
				s.values = append(s.values, value)
				named = named.plus(counts.during)
			}
		}
		rest := key.during.minus(named)
		s.surprise = surprise(named, rest)
		apart := float64(named.shown) >= coverage*float64(affected) && rest.share() <= smallPart*named.share()
		if apart && len(s.values) <= maxShared && s.surprise >= needed+float64(len(s.values)-1)*math.Log(float64(len(key.values))) {
			slices.Sort(s.values)
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b shared) int { return cmp.Or(cmp.Compare(b.surprise, a.surprise), cmp.Compare(a.key, b.key)) })
	return found
}
