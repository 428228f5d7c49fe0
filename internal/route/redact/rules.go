// Package redact removes content from spans before anything stores them.
//
// It works from an allow list: text stays only under a key that is known to be
// safe, and only if it has the shape that the key should have. All else becomes
// a [span.Placeholder]. A span is rebuilt field by field, so a field that this
// package does not know cannot pass, and redacting twice changes nothing.
package redact

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"regexp"
	"sync"
	"unsafe"

	"github.com/dchest/siphash"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/text/glob"
)

// maxCountedKeys bounds [Rules.Counts], because keys are the senders' text.
const maxCountedKeys = 500

// What [Rules.Counts] calls the things that have no key of their own.
const (
	countOverflow      = "(other keys)"
	countUnsafeKey     = "(unsafe key)"
	countEventName     = "(event name)"
	countStatusMessage = "(status message)"
)

// Rules says what stays. It is safe for concurrent use.
type Rules struct {
	allow, allowEvents glob.Set
	errorMessages      bool
	patterns           []*regexp.Regexp
	keyed              bool
	k0, k1             uint64

	mu     sync.Mutex
	counts map[string]uint64
}

// New returns the rules of cfg. Placeholders carry a hash only if there is a key.
func New(cfg Config, key []byte) (*Rules, error) {
	patterns, err := compilePatterns(cfg.Patterns)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(key)
	return &Rules{
		allow: glob.New(cfg.Allow), allowEvents: glob.New(cfg.AllowEvents),
		errorMessages: cfg.ErrorMessages, patterns: patterns,
		keyed: len(key) > 0, k0: binary.LittleEndian.Uint64(sum[:]), k1: binary.LittleEndian.Uint64(sum[8:]),
		counts: map[string]uint64{},
	}, nil
}

// Counts returns how many values were redacted under each key, as far as
// redactors have flushed. An index inside a key reads as N.
func (r *Rules) Counts() map[string]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}

func (r *Rules) add(tallies []*tally) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range tallies {
		label := t.label
		if _, known := r.counts[label]; !known && len(r.counts) >= maxCountedKeys {
			label = countOverflow
		}
		r.counts[label] += t.n
	}
}

// appendPlaceholder appends what stands for content. SipHash is a keyed
// pseudorandom function at a fraction of the cost of an HMAC.
func (r *Rules) appendPlaceholder(dst []byte, typ string, content []byte) []byte {
	if !r.keyed {
		return span.AppendPlaceholder(dst, typ, len(content), nil)
	}
	var sum [span.HashDigits / 2]byte
	var digits [span.HashDigits]byte
	binary.BigEndian.PutUint64(sum[:], siphash.Hash(r.k0, r.k1, content))
	hex.Encode(digits[:], sum[:])
	return span.AppendPlaceholder(dst, typ, len(content), digits[:])
}

// appendHidden appends the placeholder of text, unless text is one already.
func (r *Rules) appendHidden(dst, text []byte) []byte {
	if IsPlaceholder(text) {
		return append(dst, text...)
	}
	return r.appendPlaceholder(dst, "string", text)
}

// IsPlaceholder reports, without allocating, whether text stands for a redacted value.
func IsPlaceholder(text []byte) bool {
	return span.IsPlaceholder(unsafe.String(unsafe.SliceData(text), len(text)))
}
