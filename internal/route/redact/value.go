package redact

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span/convention"
)

const (
	maxListItems = 16 // of a list under a built-in key
	maxDepth     = 16 // of a value under a key that the user allows
)

func (r *Redactor) appendSpanAttrs(dst []byte, s *otlp.Span) []byte {
	if s.Keys == nil {
		return r.appendAttrs(dst, otlp.SpanAttr, s.Attrs)
	}
	for i, k := range r.layoutOf(s).keys {
		if a := &s.Attrs[i]; r.isCopied(k, a) {
			dst = append(append(dst, byte(otlp.SpanAttr), byte(len(a.Plain))), a.Plain...)
		} else {
			dst = r.appendAttr(dst, otlp.SpanAttr, k, s.Attrs, i)
		}
	}
	return dst
}

// isCopied reports whether an attribute stays as it was encoded, as most do.
func (r *Redactor) isCopied(k *key, a *otlp.Attr) bool {
	switch {
	case !k.copied || a.Plain == nil:
		return false
	case a.Value.Tag == otlp.ValueInt:
		return k.keepsNumber(&a.Value)
	}
	return r.safe.fits(k, a.Value.Bytes)
}

func (r *Redactor) appendAttrs(dst []byte, tag uint64, attrs otlp.Attrs) []byte {
	for i := range attrs {
		dst = r.appendAttr(dst, tag, r.lookup(attrs[i].Key), attrs, i)
	}
	return dst
}

// appendAttr appends what stays of attrs[i], whose key is k, and what is derived from it.
func (r *Redactor) appendAttr(dst []byte, tag uint64, k *key, attrs otlp.Attrs, i int) []byte {
	if k.field == nil {
		return dst
	}
	dst, attr := begin(dst, tag)
	dst, value := begin(append(dst, k.field...), otlp.AttrValue)
	if v := &attrs[i].Value; v.Tag == otlp.ValueString && (len(v.Bytes) == 0 || r.safe.fits(k, v.Bytes)) {
		dst = appendBytes(dst, otlp.ValueString, v.Bytes)
	} else {
		dst = r.appendValue(dst, k, v)
	}
	dst = end(end(dst, value), attr)
	if k.derivation != nil {
		dst = k.derivation(r, dst, tag, attrs, i)
	}
	return dst
}

// appendValue appends the fields of an AnyValue: v itself, or what may be kept of it.
func (r *Redactor) appendValue(dst []byte, k *key, v *otlp.Value) []byte {
	switch {
	case k.shape == convention.Allowed:
		return appendWhole(dst, v, maxDepth)
	case v.Tag == otlp.ValueString:
		return r.appendText(dst, k, v.Bytes)
	case v.Tag == otlp.ValueArray && fitsList(k.shape, v.Bytes):
		return appendWhole(dst, v, 1)
	case v.Tag == otlp.ValueArray:
		return r.appendRedacted(dst, k, "array", v.Bytes)
	case v.Tag == otlp.ValueMap:
		return r.appendRedacted(dst, k, "map", v.Bytes)
	case v.Tag == otlp.ValueBytes:
		return r.appendRedacted(dst, k, "bytes", v.Bytes)
	case v.Tag == otlp.ValueInt && !k.keepsNumber(v):
		return r.appendRedacted(dst, k, "int", r.bytesOf(v.Num))
	case v.Tag == otlp.ValueDouble && !k.keepsNumber(v):
		return r.appendRedacted(dst, k, "double", r.bytesOf(v.Num))
	}
	return appendNumber(dst, v)
}

// appendText appends what may be kept of text that does not have its key's shape.
func (r *Redactor) appendText(dst []byte, k *key, text []byte) []byte {
	dst, start := begin(dst, otlp.ValueString)
	switch {
	case k.shape == convention.Identifier && fits(k.shape, WithoutHomeOwner(text)):
		dst = append(dst, WithoutHomeOwner(text)...)
	case k.shape == convention.Title:
		dst = r.appendScrubbed(dst, WithoutHomeOwner(text), inValue)
	case k.shape == convention.ErrorMessage:
		dst = r.appendScrubbed(dst, text, inMessage)
	default:
		dst = r.rules.appendHidden(dst, text)
		r.count(&k.tally)
	}
	return end(dst, start)
}

func (r *Redactor) appendRedacted(dst []byte, k *key, typ string, content []byte) []byte {
	r.count(&k.tally)
	dst, start := begin(dst, otlp.ValueString)
	return end(r.rules.appendPlaceholder(dst, typ, content), start)
}

func (r *Redactor) bytesOf(n uint64) []byte {
	r.scratch = binary.LittleEndian.AppendUint64(r.scratch[:0], n)
	return r.scratch
}

func appendNumber(dst []byte, v *otlp.Value) []byte {
	switch v.Tag {
	case otlp.ValueInt, otlp.ValueBool:
		return binary.AppendUvarint(append(dst, byte(v.Tag)), v.Num)
	case otlp.ValueDouble:
		return binary.LittleEndian.AppendUint64(append(dst, byte(v.Tag)), v.Num)
	}
	return dst
}

// appendWhole rebuilds a value that stays, so that no unknown field travels inside it.
func appendWhole(dst []byte, v *otlp.Value, depth int) []byte {
	var start int
	switch v.Tag {
	case otlp.ValueString:
		dst, start = begin(dst, v.Tag)
		return end(appendUTF8(dst, v.Bytes), start)
	case otlp.ValueBytes:
		return appendBytes(dst, v.Tag, v.Bytes)
	case otlp.ValueArray, otlp.ValueMap:
		dst, start = begin(dst, v.Tag)
		for f := otlp.Walk(v.Bytes); depth > 0 && f.Next(); {
			if f.Tag == otlp.ListItem {
				dst = appendItem(dst, v.Tag, f.Bytes, depth-1)
			}
		}
		return end(dst, start)
	}
	return appendNumber(dst, v)
}

// appendItem rebuilds one item of an array or a map, if it is readable.
func appendItem(dst []byte, container uint64, msg []byte, depth int) []byte {
	var a otlp.Attr
	var item, part int
	switch {
	case container == otlp.ValueArray && a.Value.Scan(msg) == nil:
		dst, item = begin(dst, otlp.ListItem)
		return end(appendWhole(dst, &a.Value, depth), item)
	case container == otlp.ValueMap && a.Scan(msg) == nil:
		dst, item = begin(dst, otlp.ListItem)
		dst, part = begin(dst, otlp.AttrKey)
		dst, part = begin(end(appendUTF8(dst, a.Key), part), otlp.AttrValue)
		return end(end(appendWhole(dst, &a.Value, depth), part), item)
	}
	return dst
}

// appendUTF8 replaces invalid bytes, for which a strict reader would refuse the whole record.
func appendUTF8(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	return append(dst, text...)
}
