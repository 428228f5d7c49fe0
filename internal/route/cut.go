package route

import (
	"bytes"
	"slices"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// appendRedacted appends the span in hand. One that is too large for a record loses half of its longest list until it fits.
func (r *Router) appendRedacted(dst []byte) []byte {
	s := &r.view
	out := r.redactor.AppendNamed(dst, s, r.name)
	if len(out)-len(dst) <= r.opts.MaxSpanBytes {
		return out
	}
	s.Keys = nil
	whole := *s
	s.Name = r.name // redacted while the span had the attributes that show what a name may not repeat
	for len(out)-len(dst) > r.opts.MaxSpanBytes {
		halve(s)
		noted := withCuts(*s, &whole)
		out = r.redactor.AppendNamed(dst, &noted, bytes.ToValidUTF8(s.Name, nil))
	}
	return out
}

func halve(s *otlp.Span) {
	longest := max(len(s.Events), len(s.Attrs), len(s.Links))
	switch {
	case s.Log:
		e := &s.Events[0]
		e.Attrs = firstHalf(e.Attrs)
		if len(e.Attrs) == 0 {
			e.Name = firstHalf(e.Name)
		}
	case longest == 0:
		s.Name, s.Message = firstHalf(s.Name), firstHalf(s.Message)
	case longest == len(s.Events):
		s.Events = firstHalf(s.Events)
	case longest == len(s.Attrs):
		s.Attrs = firstHalf(s.Attrs)
	default:
		s.Links = firstHalf(s.Links)
	}
}

func firstHalf[S ~[]T, T any](list S) S { return list[:len(list)/2] }

// withCuts counts what s lacks of the whole span as dropped, as SDKs do. Attributes say that it was not the SDK.
func withCuts(s otlp.Span, whole *otlp.Span) otlp.Span {
	note := func(m convention.Meaning, dropped *uint32, cut int) {
		if cut > 0 {
			*dropped += uint32(cut)
			count := otlp.Attr{Key: []byte(m.Keys()[0]), Value: otlp.Value{Tag: otlp.ValueInt, Num: uint64(cut)}}
			s.Attrs = append(slices.Clip(s.Attrs), count)
		}
	}
	note(convention.CutAttrs, &s.DroppedAttrs, len(whole.Attrs)-len(s.Attrs))
	note(convention.CutEvents, &s.DroppedEvents, len(whole.Events)-len(s.Events))
	note(convention.CutLinks, &s.DroppedLinks, len(whole.Links)-len(s.Links))
	return s
}
