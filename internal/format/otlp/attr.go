package otlp

import (
	"math"
)

// Attr is a view of one attribute.
type Attr struct {
	Key   []byte
	Value Value

	// Plain is the whole message, if it is short and holds nothing but the key
	// and a string or an integer, as most do. It can then be copied as it is.
	Plain []byte
}

// Value is a view of an AnyValue. Arrays and maps are left unread.
type Value struct {
	Tag   uint64 // ValueString, ValueInt and so on; 0 for an empty value
	Num   uint64 // a bool, an int, or the bits of a double
	Bytes []byte // a string, bytes, or the encoded items of an array or map
}

// Text returns the value if it is a string, and nil otherwise.
func (v *Value) Text() []byte {
	if v.Tag != ValueString {
		return nil
	}
	return v.Bytes
}

// FirstText returns a string, or the first of an array of them, and nil otherwise.
func (v *Value) FirstText() []byte {
	if v.Tag != ValueArray {
		return v.Text()
	}
	var first Value
	items := Walk(v.Bytes)
	if !items.Next() || first.Scan(items.Bytes) != nil {
		return nil
	}
	return first.Text()
}

// Number returns the value if it is an int or a double.
func (v *Value) Number() (float64, bool) {
	switch v.Tag {
	case ValueInt:
		return float64(int64(v.Num)), true
	case ValueDouble:
		return math.Float64frombits(v.Num), true
	}
	return 0, false
}

// Scan reads an AnyValue message.
func (v *Value) Scan(msg []byte) error {
	*v = Value{}
	f := Walk(msg)
	for f.Next() {
		switch f.Tag {
		case ValueString, ValueArray, ValueMap, ValueBytes:
			*v = Value{Tag: f.Tag, Bytes: f.Bytes}
		case ValueBool, ValueInt, ValueDouble:
			*v = Value{Tag: f.Tag, Num: f.Num}
		}
	}
	return f.Err()
}

// Scan reads a KeyValue message.
func (a *Attr) Scan(msg []byte) error {
	if a.scanPlain(msg) {
		return nil
	}
	var value []byte
	a.Key, a.Plain = nil, nil
	f := Walk(msg)
	for f.Next() {
		switch f.Tag {
		case AttrKey:
			a.Key = f.Bytes
		case AttrValue:
			value = f.Bytes
		}
	}
	if err := f.Err(); err != nil {
		return err
	}
	return a.Value.Scan(value)
}

// Attrs is a list of attribute views.
type Attrs []Attr

// Get returns the value of key, or nil.
func (a Attrs) Get(key string) *Value {
	for i := range a {
		if string(a[i].Key) == key {
			return &a[i].Value
		}
	}
	return nil
}

// extend lengthens a list by one and returns the new item, which keeps
// whatever storage it had the last time the list was this long.
func extend[S ~[]T, T any](list *S) *T {
	n := len(*list)
	if n < cap(*list) {
		*list = (*list)[:n+1]
	} else {
		*list = append(*list, *new(T))
	}
	return &(*list)[n]
}
