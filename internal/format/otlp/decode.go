package otlp

import (
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/spanloom/spanloom/internal/span"
)

// maxValueDepth limits the nesting of arrays and maps; what lies deeper reads as empty.
const maxValueDepth = 16

// Decoder builds spans that own their memory. The zero value is ready to use.
type Decoder struct {
	view    Span
	texts   texts
	lists   KeyLists
	sources map[uint64]*span.Source
	bytes   int // of the sources, as they were encoded
	longest int // span, for which the view has grown

	attrs, free span.Attrs // see Reuse
}

// attrsPerBlock is enough for most flows, which so reuse one block.
const attrsPerBlock = 1024

// Reuse ends the life of all spans so far, though not of their strings or sources: later ones take the memory of their attributes.
func (d *Decoder) Reuse() {
	if d.attrs == nil {
		d.attrs = make(span.Attrs, attrsPerBlock)
	}
	d.free = d.attrs
}

// Leave gives the memory that [Decoder.Reuse] would take to the spans that have it.
func (d *Decoder) Leave() { d.attrs = nil }

// Trim bounds what a decoder keeps from one flow to the next.
func (d *Decoder) Trim() {
	const maxBytes = 128 << 10
	if d.bytes+4*d.longest > maxBytes {
		*d = Decoder{lists: d.lists, attrs: d.attrs, free: d.free}
	}
}

// Decode returns the span in msg. Spans with the same resource and scope share a Source.
func (d *Decoder) Decode(resource, scope, msg []byte) (s span.Span, err error) {
	err = d.DecodeInto(&s, resource, scope, msg)
	return s, err
}

// DecodeInto is [Decoder.Decode] for a caller that has the memory for the span. After an error s is as it was.
func (d *Decoder) DecodeInto(s *span.Span, resource, scope, msg []byte) error {
	sourceDigest := span.SourceDigest(resource, scope)
	source, err := d.source(sourceDigest, resource, scope)
	if err != nil {
		return err
	}
	v := &d.view
	if err := v.Scan(msg); err != nil {
		return err
	}
	*s = span.Span{}
	s.Trace, s.ID, s.Parent, s.Log = v.Trace, v.ID, v.Parent, v.Log
	s.Name, s.Kind, s.Status = d.texts.copy(v.Name), v.Kind, v.Status
	s.Start, s.End = v.Start, v.End
	s.TraceState, s.Flags = d.texts.copy(v.TraceState), v.Flags
	s.DroppedAttrs, s.DroppedEvents, s.DroppedLinks = v.DroppedAttrs, v.DroppedEvents, v.DroppedLinks
	s.Source, s.Digest = source, sourceDigest*31+xxhash.Sum64(msg)
	s.Keys = d.lists.Find(v.Attrs)
	s.Attrs = d.decodeAttrs(v.Attrs, s.Keys)
	if len(v.Message) > 0 {
		d.texts.setText(&s.Message, v.Message)
	}
	s.Events, s.Links = slices.Grow(s.Events, len(v.Events))[:len(v.Events)], slices.Grow(s.Links, len(v.Links))
	for i := range v.Events {
		e, view := &s.Events[i], &v.Events[i]
		d.texts.setText(&e.Name, view.Name)
		e.Time, e.Attrs = view.Time, d.decodeAttrs(view.Attrs, nil)
	}
	for _, l := range v.Links {
		s.Links = append(s.Links, span.Link{Trace: l.Trace, Span: l.Span, Attrs: d.decodeAttrs(l.Attrs, nil)})
	}
	d.longest = max(d.longest, len(msg))
	return nil
}

func (d *Decoder) source(digest uint64, resource, scope []byte) (*span.Source, error) {
	if known := d.sources[digest]; known != nil {
		return known, nil
	}
	var v Source
	if err := v.Scan(resource, scope); err != nil {
		return nil, err
	}
	var own texts // a source outlives its spans, and must not hold on to their blocks
	own.block.Grow(len(resource) + len(scope))
	source := &span.Source{
		Service: strings.ToValidUTF8(v.Service(), "\uFFFD"), Resource: own.appendAttrs(nil, v.Resource),
		Scope: own.copy(v.Scope), ScopeVersion: own.copy(v.ScopeVersion), ScopeAttrs: own.appendAttrs(nil, v.ScopeAttrs),
	}
	d.bytes += len(resource) + len(scope) + 64
	if d.sources == nil {
		d.sources, d.texts.keys = map[uint64]*span.Source{}, map[string]string{}
	}
	d.sources[digest] = source
	return source, nil
}

func (d *Decoder) decodeAttrs(views Attrs, keys *span.KeyList) (attrs span.Attrs) {
	n := len(views)
	if n > len(d.free) && n <= attrsPerBlock/8 {
		d.free = make(span.Attrs, attrsPerBlock)
	}
	if n > 0 && n <= len(d.free) {
		attrs, d.free = d.free[:0:n], d.free[n:]
	}
	if keys == nil {
		return d.texts.appendAttrs(attrs, views)
	}
	attrs = attrs[:n]
	for i := range attrs {
		attrs[i].Key = keys.Names[i]
		d.texts.set(&attrs[i].Value, &views[i].Value, maxValueDepth)
	}
	return attrs
}

func (t *texts) appendAttrs(attrs span.Attrs, views Attrs) span.Attrs {
	attrs = slices.Grow(attrs, len(views))
	for i := range views {
		t.setAttr(extend(&attrs), &views[i], maxValueDepth)
	}
	return slices.Clip(attrs)
}

func (t *texts) setAttr(a *span.Attr, view *Attr, depth int) {
	a.Key = t.key(view.Key)
	t.set(&a.Value, &view.Value, depth)
}

// set writes in place, since to return each value and copy it costs a third of all decoding.
func (t *texts) set(v *span.Value, view *Value, depth int) {
	switch view.Tag {
	case ValueString:
		t.setText(v, view.Bytes)
	case ValueInt:
		*v = span.Value{Type: span.Int, Int: int64(view.Num)}
	case ValueDouble:
		*v = span.FloatOf(math.Float64frombits(view.Num))
	case ValueBool:
		*v = span.Value{Type: span.Bool, Int: int64(min(view.Num, 1))}
	case ValueBytes:
		*v = span.Value{Type: span.Bytes, Str: string(view.Bytes)}
	case ValueArray:
		*v = span.ListOf(span.List, t.items(view, depth))
	case ValueMap:
		*v = span.ListOf(span.Map, t.items(view, depth))
	default:
		*v = span.Value{}
	}
}

// items returns the readable items of an array or a map.
func (t *texts) items(v *Value, depth int) (items span.Attrs) {
	for f := Walk(v.Bytes); depth > 0 && f.Next(); {
		var item Attr
		scan := item.Value.Scan
		if v.Tag == ValueMap {
			scan = item.Scan
		}
		if f.Tag == ListItem && scan(f.Bytes) == nil {
			t.setAttr(extend(&items), &item, depth-1)
		}
	}
	return items
}

func (t *texts) setText(v *span.Value, text []byte) {
	*v = span.Value{}
	v.Type, v.Str = span.String, t.copy(text)
	if span.IsPlaceholder(v.Str) {
		v.Type = span.Redacted
	}
}
