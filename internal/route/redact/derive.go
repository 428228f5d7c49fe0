package redact

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// Some facts exist only inside text that redaction removes. They are taken
// out first, as numbers, booleans and words of a fixed list under keys of our own.
const (
	documentsKey = "spanloom.retrieval.documents"
	cancelledKey = span.CancelledKey
	timeoutKey   = span.TimeoutKey
	codeKey      = span.ProviderCodeKey
)

// derivation appends the attributes that it finds in attrs[i].
type derivation func(r *Redactor, dst []byte, tag uint64, attrs otlp.Attrs, i int) []byte

func derivationOf(key string) derivation {
	number, embedded := convention.EmbeddedNumbers[key]
	switch {
	case embedded:
		return counting(number.Key, numberAfter(number.Member))
	case convention.Lookup(key).Meaning == convention.URL:
		return (*Redactor).appendServer
	case key == "gen_ai.retrieval.documents":
		return counting(documentsKey, countItems)
	}
	return nil
}

func counting(key string, count func(*otlp.Value) (n uint64, found bool)) derivation {
	return func(_ *Redactor, dst []byte, tag uint64, attrs otlp.Attrs, i int) []byte {
		if n, found := count(&attrs[i].Value); found && attrs.Get(key) == nil {
			return appendDerived(dst, tag, key, otlp.ValueInt, n)
		}
		return dst
	}
}

func appendDerived(dst []byte, tag uint64, key string, valueTag, n uint64) []byte {
	dst, attr := begin(dst, tag)
	dst, part := begin(dst, otlp.AttrKey)
	dst, part = begin(end(append(dst, key...), part), otlp.AttrValue)
	return end(end(binary.AppendUvarint(append(dst, byte(valueTag)), n), part), attr)
}

// countItems counts the items of an array, or the objects of one that is written as JSON.
func countItems(v *otlp.Value) (n uint64, found bool) {
	if v.Tag == otlp.ValueArray {
		for f := otlp.Walk(v.Bytes); f.Next(); {
			n++
		}
		return n, true
	}
	text := bytes.TrimSpace(v.Text())
	if !bytes.HasPrefix(text, []byte("[")) || IsPlaceholder(text) {
		return 0, false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			if depth == 2 {
				n++
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	// An SDK that cut the text short leaves it open, and the count unknown.
	return n, depth == 0 && (n > 0 || len(text) == len("[]"))
}

// numberAfter reads a member of JSON, or of a printed Python dict.
func numberAfter(name string) func(*otlp.Value) (n uint64, found bool) {
	const maxDigits = 12
	return func(v *otlp.Value) (n uint64, found bool) {
		_, rest, _ := bytes.Cut(v.Text(), []byte(name))
		rest = bytes.TrimLeft(rest, `"': `)
		for _, digit := range rest[:min(digitBytes.run(rest), maxDigits)] {
			n = 10*n + uint64(digit-'0')
		}
		return n, n > 0
	}
}

// The wording of runtimes and RPC libraries. A bare "cancelled" would also match a cancelled order.
var (
	timeoutWords = []string{
		"deadline exceeded", "deadline_exceeded", "deadlineexceeded", "timed out", "timeout",
		"net/http: request canceled", // all that a transport learns of Go's Client.Timeout
	}
	cancelledWords = []string{
		"context canceled", "request canceled", "operation was canceled", "operation was aborted",
		"task was canceled", "code = canceled", "cancelled on client", "cancellederror",
	}
)

// providerCodes are the codes that model providers send in an error's body, each before other words for it.
var providerCodes = [][]string{
	{"context_length_exceeded", "maximum context length", "prompt is too long"},
	{"insufficient_quota"},
	{"rate_limit_exceeded", "rate_limit_error"},
	{"overloaded_error"},
	{"request_too_large"},
	{"model_not_found"},
	{"invalid_api_key"},
	{"content_filter", "content_policy_violation"},
}

// appendCause says whether a failed span's messages speak of a timeout or a cancellation, and which provider's code they hold.
func (r *Redactor) appendCause(dst []byte, tag uint64, s *otlp.Span) []byte {
	if s.Attrs.Get(timeoutKey) != nil || s.Attrs.Get(cancelledKey) != nil || s.Attrs.Get(codeKey) != nil {
		return dst
	}
	key, code := r.causeIn(s.Message)
	for i := 0; i < len(s.Events) && key == "" && code == ""; i++ {
		if v := s.Events[i].Attrs.Get("exception.message"); v != nil {
			key, code = r.causeIn(v.Text())
		}
	}
	switch {
	case code != "":
		return appendTextAttr(dst, tag, []byte(codeKey), code)
	case key != "":
		return appendDerived(dst, tag, key, otlp.ValueBool, 1)
	}
	return dst
}

func (r *Redactor) causeIn(message []byte) (key, code string) {
	if len(message) == 0 {
		return "", ""
	}
	message = message[:min(len(message), maxScrubbedBytes)]
	slot := r.safe.slotOf(errorText, message)
	if !slot.holds(errorText, message) {
		slot.set(errorText, message)
		slot.causeKey, slot.code = r.findCause(message)
	}
	return slot.causeKey, slot.code
}

func (r *Redactor) findCause(message []byte) (key, code string) {
	r.scratch = append(r.scratch[:0], message...)
	for i, b := range r.scratch {
		if 'A' <= b && b <= 'Z' {
			r.scratch[i] += 'a' - 'A'
		}
	}
	mentions := func(words string) bool { return bytes.Contains(r.scratch, []byte(words)) }
	if i := slices.IndexFunc(providerCodes, func(words []string) bool { return slices.ContainsFunc(words, mentions) }); i >= 0 {
		return "", providerCodes[i][0]
	}
	switch {
	case slices.ContainsFunc(timeoutWords, mentions): // first, since a client cancels what timed out
		return timeoutKey, ""
	case slices.ContainsFunc(cancelledWords, mentions):
		return cancelledKey, ""
	}
	return "", ""
}
