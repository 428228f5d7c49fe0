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
func (d *Decoder) Decode(resource, scope, msg []byte) (span.Span, error) {
	sourceDigest := span.SourceDigest(resource, scope)
	source, err := d.source(sourceDigest, resource, scope)
	if err != nil {
		return span.Span{}, err
	}
	v := &d.view
	if err := v.Scan(msg); err != nil {
		return span.Span{}, err
	}
	s := span.Span{
		Trace: v.Trace, ID: v.ID, Parent: v.Parent, Log: v.Log,
		Name: d.texts.copy(v.Name), Kind: v.Kind, Status: v.Status,
		Start: v.Start, End: v.End,
		TraceState: d.texts.copy(v.TraceState), Flags: v.Flags,
		Keys: d.lists.Find(v.Attrs), Source: source,
		DroppedAttrs: v.DroppedAttrs, DroppedEvents: v.DroppedEvents, DroppedLinks: v.DroppedLinks,
		Digest: sourceDigest*31 + xxhash.Sum64(msg),
	}
	s.Attrs = d.decodeAttrs(v.Attrs, s.Keys)
	if len(v.Message) > 0 {
		s.Message = d.texts.textValue(v.Message)
	}
	s.Events, s.Links = slices.Grow(s.Events, len(v.Events)), slices.Grow(s.Links, len(v.Links))
	for _, e := range v.Events {
		s.Events = append(s.Events, span.Event{Name: d.texts.textValue(e.Name), Time: e.Time, Attrs: d.decodeAttrs(e.Attrs, nil)})
	}
	for _, l := range v.Links {
		s.Links = append(s.Links, span.Link{Trace: l.Trace, Span: l.Span, Attrs: d.decodeAttrs(l.Attrs, nil)})
	}
	d.longest = max(d.longest, len(msg))
	return s, nil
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
		attrs[i].Value = d.texts.value(&views[i].Value, maxValueDepth)
	}
	return attrs
}

func (t *texts) appendAttrs(attrs span.Attrs, views Attrs) span.Attrs {
	attrs = slices.Grow(attrs, len(views))
	for i := range views {
		attrs = append(attrs, span.Attr{Key: t.key(views[i].Key), Value: t.value(&views[i].Value, maxValueDepth)})
	}
	return slices.Clip(attrs)
}

func (t *texts) value(v *Value, depth int) span.Value {
	switch v.Tag {
	case ValueString:
		return t.textValue(v.Bytes)
	case ValueInt:
		return span.Value{Type: span.Int, Int: int64(v.Num)}
	case ValueDouble:
		return span.FloatOf(math.Float64frombits(v.Num))
	case ValueBool:
		return span.Value{Type: span.Bool, Int: int64(min(v.Num, 1))}
	case ValueBytes:
		return span.Value{Type: span.Bytes, Str: string(v.Bytes)}
	case ValueArray:
		return span.ListOf(span.List, t.items(v, depth))
	case ValueMap:
		return span.ListOf(span.Map, t.items(v, depth))
	}
	return span.Value{}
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
			items = append(items, span.Attr{Key: t.key(item.Key), Value: t.value(&item.Value, depth-1)})
		}
	}
	return items
}

func (t *texts) textValue(b []byte) span.Value {
	s := t.copy(b)
	if !strings.HasPrefix(s, span.PlaceholderPrefix) {
		return span.Value{Type: span.String, Str: s}
	}
	if _, ok := span.ParsePlaceholder(s); ok {
		return span.Value{Type: span.Redacted, Str: s}
	}
	return span.Value{Type: span.String, Str: s}
}
