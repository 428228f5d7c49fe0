package graph

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/text/jsonwriter"
)

// Attributes returns attrs as a packet has them. It keeps the first value of a repeated key, as [span.Attrs.Get] does.
func Attributes(attrs span.Attrs) evidence.Attributes {
	out := make(evidence.Attributes, len(attrs))
	for i := len(attrs) - 1; i >= 0; i-- {
		out[attrs[i].Key] = Value(&attrs[i].Value)
	}
	return out
}

// Value returns v as a packet has it. It recurses no deeper than the decoder, which limits nesting.
func Value(v *span.Value) any {
	switch v.Type {
	case span.String:
		return v.Str
	case span.Int:
		return v.Int
	case span.Float:
		if !isFinite(v.Float()) {
			return strconv.FormatFloat(v.Float(), 'g', -1, 64)
		}
		return v.Float()
	case span.Bool:
		return v.Int != 0
	case span.Bytes:
		return base64.StdEncoding.EncodeToString([]byte(v.Str))
	case span.List:
		items := make([]any, len(v.Items()))
		for i := range items {
			items[i] = Value(&v.Items()[i].Value)
		}
		return items
	case span.Map:
		return map[string]any(Attributes(v.Items()))
	case span.Redacted:
		p, _ := span.ParsePlaceholder(v.Str)
		return evidence.Redacted{Type: p.Type, Bytes: p.Bytes, Hash: p.Hash}
	default:
		return nil
	}
}

// member is an attribute as JSON has it.
type member struct {
	index int
	label string // its key in quotes, with the punctuation around that
}

// WriteSpanAttributes is [WriteAttributes] for a span, whose keys may have been sorted and quoted before.
func WriteSpanAttributes(w *jsonwriter.Writer, s *span.Span) {
	if s.Keys == nil {
		WriteAttributes(w, s.Attrs)
		return
	}
	w.Raw("{")
	for _, m := range membersOf(s) {
		w.Raw(m.label)
		WriteValue(w, &s.Attrs[m.index].Value)
	}
	w.Raw("}")
}

func membersOf(s *span.Span) []member {
	members, known := s.Keys.Labels.Load().([]member)
	if known {
		return members
	}
	comma := ""
	for _, index := range appendKeyOrder(nil, s.Attrs) {
		members = append(members, member{index, comma + jsonwriter.Quote(s.Attrs[index].Key) + ":"})
		comma = ","
	}
	s.Keys.Labels.Store(members)
	return members
}

// WriteAttributes writes the JSON of [Attributes] without making the map.
func WriteAttributes(w *jsonwriter.Writer, attrs span.Attrs) {
	w.Raw("{")
	for i, index := range appendKeyOrder(make([]int, 0, 32), attrs) { // on the stack, for all but the longest lists
		w.Item(i)
		w.String(attrs[index].Key)
		w.Raw(":")
		WriteValue(w, &attrs[index].Value)
	}
	w.Raw("}")
}

// appendKeyOrder fills an empty list with the indexes of attrs in the order of their keys. Of a repeated key it takes the first.
func appendKeyOrder(order []int, attrs span.Attrs) []int {
	for i := range attrs {
		order = append(order, i)
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(attrs[a].Key, attrs[b].Key) })
	return slices.CompactFunc(order, func(a, b int) bool { return attrs[a].Key == attrs[b].Key })
}

// WriteValue writes the JSON of [Value].
func WriteValue(w *jsonwriter.Writer, v *span.Value) {
	switch {
	case v.Type == span.String:
		w.String(v.Str)
	case v.Type == span.Int:
		w.Int(v.Int)
	case v.Type == span.Float && isFinite(v.Float()):
		w.Float(v.Float())
	case v.Type == span.Bool:
		w.Bool(v.Int != 0)
	case v.Type == span.List:
		w.Raw("[")
		for i := range v.Items() {
			w.Item(i)
			WriteValue(w, &v.Items()[i].Value)
		}
		w.Raw("]")
	case v.Type == span.Redacted:
		writePlaceholder(w, v.Str)
	default: // the rest are rare
		w.Marshal(Value(v))
	}
}

func writePlaceholder(w *jsonwriter.Writer, text string) {
	typ, size, hash := span.SplitPlaceholder(text)
	for len(size) > 1 && size[0] == '0' { // which JSON does not allow
		size = size[1:]
	}
	w.Raw(`{"redacted":"`)
	w.Raw(typ)
	w.Raw(`","bytes":`)
	w.Raw(size)
	if hash == "" {
		w.Raw("}")
		return
	}
	w.Raw(`,"hash":"`)
	w.Raw(hash)
	w.Raw(`"}`)
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
