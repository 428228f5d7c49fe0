package redact

import (
	"strings"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// maxCachedKeys bounds a redactor's memory when senders invent keys.
const maxCachedKeys = 4096

// key is what a redactor has worked out about one attribute key.
type key struct {
	text        string
	field       []byte // the key as it is written out; nil if the attribute is left out
	copied      bool   // an attribute whose value stays needs no more than a copy
	shape       convention.Shape
	numberLimit float64            // a whole number stays if it is below this
	ofPerson    bool               // a span's name may not repeat its value
	inName      convention.Meaning // if it is among nameKeys
	tally       tally
	derivation  derivation // nil for most keys

	next *key  // what followed last time; spans of one kind repeat their keys in order
	slot *slot // where its last value is remembered; most keys repeat their values too
}

// layout is what a redactor has worked out about a [span.KeyList].
type layout struct {
	owner  *Redactor
	keys   []*key
	naming []int // the indexes of those that may bear on the span's name
}

// layoutOf returns that of a span which has its Keys.
func (r *Redactor) layoutOf(s *otlp.Span) *layout {
	l, known := s.Keys.Redaction.Load().(*layout)
	if known && l.owner == r {
		return l
	}
	l = &layout{owner: r}
	for i := range s.Attrs {
		k := r.lookup(s.Attrs[i].Key)
		l.keys = append(l.keys, k)
		if k.bearsOnName() {
			l.naming = append(l.naming, i)
		}
	}
	s.Keys.Redaction.Store(l)
	return l
}

func (k *key) bearsOnName() bool { return k.inName != convention.None || k.ofPerson }

func (r *Redactor) lookup(text []byte) *key {
	k := r.last.next
	if k == nil || k.text != string(text) {
		k = r.find(text)
	}
	r.last = k
	return k
}

func (r *Redactor) find(text []byte) *key {
	if len(text) > maxIdentifierBytes {
		return r.rules.newKey(text)
	}
	k := r.keys[string(text)]
	if k == nil {
		if len(r.keys) >= maxCachedKeys {
			clear(r.keys)
		}
		k = r.rules.newKey(text)
		r.keys[k.text] = k
	}
	r.last.next = k
	return k
}

func (r *Rules) newKey(text []byte) *key {
	k := &key{text: string(text), numberLimit: anyNumber, derivation: derivationOf(string(text))}
	if e := nameKeys.Find(text); e != nil {
		k.inName = e.Meaning
	}
	switch {
	case k.text == span.MarksKey:
		return k
	case r.allow.Match(text):
		k.shape = convention.Allowed
		text = appendUTF8(nil, text)
	case len(text) > 0 && !fits(convention.Identifier, text), hasLongDigits(text), convention.Lookup(withoutIndexes(k.text)).Name == "" && isContentKey(text):
		// A key that is no identifier was made from content.
		k.tally.label = countUnsafeKey
		k.numberLimit = min(numberLimit(text), shortNumber)
		text = r.appendHidden(nil, text)
	default:
		k.tally.label = withoutIndexes(k.text)
		k.shape = convention.ShapeOf(k.tally.label)
		if k.shape == convention.ErrorMessage && !r.errorMessages {
			k.shape = convention.Content
		}
		switch k.shape {
		case convention.Personal:
			k.numberLimit, k.ofPerson = noNumber, isPersonalKey(text)
		case convention.Content:
			k.numberLimit, k.ofPerson = numberLimit(text), isPersonalKey(text)
		default:
		}
	}
	k.field = appendBytes(nil, otlp.AttrKey, text)
	k.copied = k.text == string(text) && k.derivation == nil
	return k
}

// withoutIndexes turns llm.prompts.3.role into llm.prompts.N.role.
func withoutIndexes(key string) string {
	parts := strings.Split(key, ".")
	for i, part := range parts {
		if part != "" && strings.Trim(part, "0123456789") == "" {
			parts[i] = "N"
		}
	}
	return strings.Join(parts, ".")
}
