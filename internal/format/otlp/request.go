package otlp

import (
	"cmp"
	"fmt"
)

// Group is the spans of one resource and scope, still encoded.
type Group struct {
	Resource []byte // a Resource message
	Scope    []byte // an InstrumentationScope message
	body     []byte
}

// Spans yields the group's Span messages.
func (g Group) Spans(yield func([]byte) bool) {
	for f := Walk(g.body); f.Next(); {
		if f.Tag == ScopeSpansSpan && !yield(f.Bytes) {
			return
		}
	}
}

// EachGroup calls visit for each group of an ExportTraceServiceRequest. It goes
// on past a damaged resource or scope, and returns the first such error.
func EachGroup(request []byte, visit func(Group)) error {
	var first error
	f := Walk(request)
	for n := 1; f.Next(); {
		if f.Tag != RequestResourceSpans {
			continue
		}
		if err := eachScope(f.Bytes, visit); err != nil && first == nil {
			first = fmt.Errorf("resource %d: %w", n, err)
		}
		n++
	}
	if first != nil {
		return first
	}
	return f.Err()
}

// Count returns how many spans or log records of a request can be reached.
func Count(request []byte) (n int) {
	_ = EachGroup(request, func(g Group) {
		for range g.Spans {
			n++
		}
	})
	return n
}

// StartsWithSpan reports whether the first resource of a request has a span. It reads no further than that span.
func StartsWithSpan(request []byte) bool {
	return field(field(field(request, RequestResourceSpans), ResourceSpansScopes), ScopeSpansSpan) != nil
}

func eachScope(resourceSpans []byte, visit func(Group)) error {
	resource, first := field(resourceSpans, ResourceSpansResource), check(resourceSpans)
	for f := Walk(resourceSpans); f.Next(); {
		if f.Tag != ResourceSpansScopes && f.Tag != resourceSpansLibrary {
			continue
		}
		visit(Group{Resource: resource, Scope: field(f.Bytes, ScopeSpansScope), body: f.Bytes})
		// Checked before the visit, each leap over a span would wait for memory.
		first = cmp.Or(first, check(f.Bytes))
	}
	return first
}

// field returns the first with the given tag, which may stand anywhere in msg.
func field(msg []byte, tag uint64) []byte {
	for f := Walk(msg); f.Next(); {
		if f.Tag == tag {
			return f.Bytes
		}
	}
	return nil
}

// check walks the fields of msg, without looking inside them.
func check(msg []byte) error {
	f := Walk(msg)
	for f.Next() {
	}
	return f.Err()
}

// AppendGroup appends to a request one ResourceSpans with the given Span messages.
func AppendGroup(request, resource, scope []byte, spans ...[]byte) []byte {
	scopeSpans := AppendBytes(nil, ScopeSpansScope, scope)
	for _, s := range spans {
		scopeSpans = AppendBytes(scopeSpans, ScopeSpansSpan, s)
	}
	body := AppendBytes(AppendBytes(nil, ResourceSpansResource, resource), ResourceSpansScopes, scopeSpans)
	return AppendBytes(request, RequestResourceSpans, body)
}

// Source is a view of a resource and a scope. It is valid until the next Scan.
type Source struct {
	Resource     Attrs
	Scope        []byte
	ScopeVersion []byte
	ScopeAttrs   Attrs
}

// Scan reads a Resource and an InstrumentationScope message.
func (s *Source) Scan(resource, scope []byte) error {
	*s = Source{Resource: s.Resource[:0], ScopeAttrs: s.ScopeAttrs[:0]}
	room := maxParts
	f := Walk(resource)
	for f.Next() {
		if f.Tag != ResourceAttr {
			continue
		}
		if err := takePart(&room, &s.Resource, f.Bytes); err != nil {
			return err
		}
	}
	if err := f.Err(); err != nil {
		return err
	}
	for f = Walk(scope); f.Next(); {
		switch f.Tag {
		case ScopeName:
			s.Scope = f.Bytes
		case ScopeVersion:
			s.ScopeVersion = f.Bytes
		case ScopeAttr:
			if err := takePart(&room, &s.ScopeAttrs, f.Bytes); err != nil {
				return err
			}
		}
	}
	return f.Err()
}

// Service returns service.name, or OpenTelemetry's name for a service without one.
func (s *Source) Service() string {
	if v := s.Resource.Get("service.name"); v != nil && len(v.Text()) > 0 {
		return string(v.Text())
	}
	return "unknown_service"
}
