package offline

import (
	"encoding/hex"
	"maps"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
)

var kinds = map[string]span.Kind{
	evidence.KindServer: span.Server, evidence.KindClient: span.Client, evidence.KindProducer: span.Producer, evidence.KindConsumer: span.Consumer,
}

// unpack returns the flow of a packet, with its times as corrected, so that it can be assembled again.
func unpack(p *evidence.Packet) *span.Flow {
	flow := &span.Flow{Origin: traceID(p.ID)}
	ids := map[string]span.ID{}
	for _, s := range p.Graph.Spans {
		if !s.Context {
			ids[s.ID] = spanID(s.SpanID)
		}
	}
	sources, first := map[int]*span.Source{}, p.Provenance.Timestamp.UnixNano()
	for i := range p.Graph.Spans {
		s := &p.Graph.Spans[i]
		if s.Context {
			continue
		}
		if sources[s.Resource] == nil || sources[s.Resource].Scope != s.Scope {
			sources[s.Resource] = &span.Source{Service: s.Service, Scope: s.Scope, Resource: attrsOf(p.ResourceOf(s).Attributes)}
		}
		unpacked := unpackSpan(s, first)
		unpacked.Source, unpacked.Digest = sources[s.Resource], uint64(i)
		if s.ParentID != nil {
			unpacked.Parent = ids[*s.ParentID]
		}
		flow.Spans = append(flow.Spans, unpacked)
	}
	return flow
}

func unpackSpan(s *evidence.Span, first int64) span.Span {
	out := span.Span{
		Trace: traceID(s.TraceID), ID: spanID(s.SpanID), Name: s.Name, Kind: kinds[s.Kind],
		Start: first + s.StartNS, End: first + s.EndNS(), Attrs: attrsOf(s.Attributes),
	}
	if s.Status == evidence.StatusError || s.Status == evidence.StatusCancelled {
		out.Status = span.StatusError
	}
	for _, e := range s.Events {
		out.Events = append(out.Events, span.Event{Name: valueOf(e.Name), Time: first + e.TimeNS, Attrs: attrsOf(e.Attributes)})
	}
	for _, l := range s.Links {
		out.Links = append(out.Links, span.Link{Trace: traceID(l.TraceID), Span: spanID(l.SpanID), Attrs: attrsOf(l.Attributes)})
	}
	return out
}

// traceID returns the zero id for text that is none, as spanID does.
func traceID(text string) (id span.TraceID) {
	decoded, _ := hex.DecodeString(text)
	copy(id[:], decoded)
	return id
}

func spanID(text string) (id span.ID) {
	decoded, _ := hex.DecodeString(text)
	copy(id[:], decoded)
	return id
}

func attrsOf(attributes map[string]any) (attrs span.Attrs) {
	for _, key := range slices.Sorted(maps.Keys(attributes)) {
		attrs = append(attrs, span.Attr{Key: key, Value: valueOf(attributes[key])})
	}
	return attrs
}

func valueOf(value any) span.Value {
	switch v := value.(type) {
	case string:
		return span.Value{Type: span.String, Str: v}
	case int64:
		return span.Value{Type: span.Int, Int: v}
	case float64:
		return span.FloatOf(v)
	case bool:
		if v {
			return span.Value{Type: span.Bool, Int: 1}
		}
		return span.Value{Type: span.Bool}
	case evidence.Redacted:
		text := string(span.AppendPlaceholder(nil, v.Type, v.Bytes, []byte(v.Hash)))
		if !span.IsPlaceholder(text) { // the packet was edited
			return span.Value{Type: span.String, Str: text}
		}
		return span.Value{Type: span.Redacted, Str: text}
	case map[string]any:
		return span.ListOf(span.Map, attrsOf(v))
	case []any:
		var items span.Attrs
		for _, item := range v {
			items = append(items, span.Attr{Value: valueOf(item)})
		}
		return span.ListOf(span.List, items)
	}
	return span.Value{}
}
