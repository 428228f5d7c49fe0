// Package convention is the one table of attribute keys and event names: what
// each means, its unit, and what text is safe under it. Routing, redaction,
// policies, facts and docs/reference/conventions.md all read it.
//
// Each family of keys has a file. To teach Spanloom a library, add its keys to
// the rows of their meanings there, and its values and span names to library.go.
// Then run go generate.
package convention

//go:generate go test -run TestReferenceIsCurrent -update

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"time"
)

var families = []family{models, retrieval, calls, messaging, failures, places, profiles, people}

type family struct {
	title        string
	keys, events []row
}

// row holds names, the most trusted first. They are exact, since content sits
// beside safe keys in the same namespace. For redaction, N stands for any index.
type row struct {
	meaning Meaning
	shape   Shape
	unit    time.Duration // of a number that is a duration
	names   string
}

// Meaning is one thing that libraries record under many names. Its number is never stored.
type Meaning uint8

// None is the meaning of a name that is only kept, or not known at all.
const None Meaning = 0

var meaningNames = []string{None: ""}

// meaning returns a new one, which the reference calls by name.
func meaning(name string) Meaning {
	meaningNames = append(meaningNames, name)
	return Meaning(len(meaningNames) - 1)
}

func (m Meaning) String() string { return meaningNames[m] }

// Written is the unit of a duration whose text gives it, such as 1.5ms.
const Written time.Duration = -1

// Shape says which values redaction keeps under a key. Single numbers and booleans stay under all but [Personal].
type Shape uint8

// The shapes.
const (
	Content      Shape = iota // no text
	Personal                  // not even a number
	Identifier                // one word, such as a model, a host or a version; or a short list of them
	Phrase                    // a few words, such as a route with its method; or a short list of them
	OpaqueID                  // one word, which may look as random as a credential
	Worker                    // name@host, which may look like an e-mail address
	QuerySummary              // a verb in capitals, and more words
	DeviceList                // identifiers between commas, or a short list of them
	Loopback                  // an address of this machine; any other may be a person's
	Quantity                  // a number, a duration, a time or a boolean, written as text
	TokenCounts               // a JSON object of numbers
	Dimensions                // a short list of integers
	Title                     // any text, scrubbed like a span name
	ErrorMessage              // any text, scrubbed, if the user asks for it
	Allowed                   // anything: the shape of the keys that the user allows
)

// Entry is what the table says about one name.
type Entry struct {
	Name    string
	Meaning Meaning
	Shape   Shape
	Unit    time.Duration
	Rank    int // among the names of one meaning, the lowest is the most trusted
}

var keys, events, keysByMeaning = func() (keys, events map[string]*Entry, byMeaning [math.MaxUint8 + 1][]string) {
	keys, events = map[string]*Entry{}, map[string]*Entry{}
	for _, f := range families {
		for _, r := range f.keys {
			for key := range strings.FieldsSeq(r.names) {
				keys[key] = &Entry{key, r.meaning, r.shape, r.unit, len(keys)}
				byMeaning[r.meaning] = append(byMeaning[r.meaning], key)
			}
		}
		for _, r := range f.events {
			for _, name := range eventNames(r) {
				events[name] = &Entry{Name: name, Meaning: r.meaning}
			}
		}
	}
	return keys, events, byMeaning
}()

// eventNames splits at commas, since an event's name may hold spaces.
func eventNames(r row) []string {
	return strings.Split(strings.Join(strings.Fields(r.names), " "), ", ")
}

// Lookup returns the entry of an attribute key, or the zero entry. The caller must not change it.
func Lookup(key string) *Entry { return cmp.Or(keys[key], unknown) }

var unknown = new(Entry)

// Keys returns the attribute keys of m, the most trusted first. The caller must not change them.
func (m Meaning) Keys() []string { return keysByMeaning[m] }

// ShapeOf returns the shape of a key whose indexes are written as N.
func ShapeOf(key string) Shape {
	for i := range len(key) {
		if key[i] == '.' && Lookup(key[:i+1]).Shape == Personal {
			return Personal
		}
	}
	return Lookup(key).Shape
}

// Event returns the meaning of an event's name, and whether the name is known, and so safe to keep.
func Event[T string | []byte](name T) (m Meaning, known bool) {
	if e, known := events[string(name)]; known {
		return e.Meaning, true
	}
	const maxIndexDigits = 6
	stem := strings.TrimRight(string(name), "0123456789")
	if len(name)-len(stem) > maxIndexDigits || stem == string(name) {
		return None, false
	}
	e, known := events[stem+"N"]
	return cmp.Or(e, unknown).Meaning, known
}

// WrittenList returns the items of a list that a format without lists has written as text, such as ["stop", "length"].
func WrittenList[T string | []byte](text T) (items [][]byte, isList bool) {
	if n := len(text); n < 3 || text[0] != '[' && text[0] != '(' || text[n-1] != ']' && text[n-1] != ')' {
		return nil, false
	}
	inside := []byte(text[1 : len(text)-1])
	if bytes.ContainsRune(inside, ':') {
		return nil, false // an IPv6 address has brackets too
	}
	for item := range bytes.SplitSeq(bytes.TrimSuffix(inside, []byte(",")), []byte(",")) {
		items = append(items, bytes.Trim(item, ` "'`))
	}
	return items, true
}
