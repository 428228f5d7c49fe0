package span

import (
	"fmt"
	"math"
)

// Type says which field of a [Value] is set.
type Type uint8

// The types of a value.
const (
	Empty    Type = iota
	String        // Str
	Int           // Int
	Float         // see [FloatOf]
	Bool          // Int is 0 or 1
	List          // see [ListOf]; the items have no keys
	Map           // likewise, with keys
	Bytes         // Str
	Redacted      // Str is text that passes [IsPlaceholder]
)

// Value is an attribute's value. Values are most of a large flow's memory, so the rarer types share fields.
type Value struct {
	Type  Type
	Str   string
	Int   int64
	items *Attrs
}

// FloatOf returns a [Float]. Its bits are in Int.
func FloatOf(x float64) Value { return Value{Type: Float, Int: int64(math.Float64bits(x))} }

// ListOf returns a [List] or a [Map].
func ListOf(t Type, items Attrs) Value { return Value{Type: t, items: &items} }

// Float returns the value if it is a [Float], and 0 otherwise.
func (v Value) Float() float64 {
	if v.Type != Float {
		return 0
	}
	return math.Float64frombits(uint64(v.Int))
}

// Items returns those of a [List] or a [Map], and nil for any other value.
func (v Value) Items() Attrs {
	if v.items == nil {
		return nil
	}
	return *v.items
}

// GoString shows the items of a list, where %#v would show their address.
func (v Value) GoString() string {
	return fmt.Sprintf("{%d %q %d %#v}", v.Type, v.Str, v.Int, v.Items())
}

// Text returns the value if it is a string, and "" otherwise.
func (v Value) Text() string {
	if v.Type != String {
		return ""
	}
	return v.Str
}

// Number returns the value if it is an integer or a float.
func (v Value) Number() (float64, bool) {
	if v.Type == Int {
		return float64(v.Int), true
	}
	return v.Float(), v.Type == Float
}

// Attr is a key and its value.
type Attr struct {
	Key   string
	Value Value
}

// Attrs is a list of attributes in recorded order.
type Attrs []Attr

// Get returns the value of the first of keys that is present, or an [Empty] value.
func (a Attrs) Get(keys ...string) Value {
	for _, key := range keys {
		for i := range a {
			if a[i].Key == key {
				return a[i].Value
			}
		}
	}
	return Value{}
}

// Text returns the first value among keys that is text and not empty, or "".
func (a Attrs) Text(keys ...string) string {
	for _, key := range keys {
		if text := a.Get(key).Text(); text != "" {
			return text
		}
	}
	return ""
}
