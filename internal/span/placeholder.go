package span

import (
	"math"
	"strconv"
	"strings"
)

// Placeholder stands where redaction removed a value. On the wire it is the
// string "[redacted TYPE BYTES]" or "[redacted TYPE BYTES HASH]", which is
// valid wherever OTLP takes text and reads well in any trace viewer.
type Placeholder struct {
	Type  string // one of placeholderTypes
	Bytes int
	Hash  string // HashDigits lower-case hex digits, or "" without a key
}

// PlaceholderPrefix starts the text of every placeholder.
const PlaceholderPrefix = "[redacted "

// HashDigits is the length of a placeholder's hash.
const HashDigits = 16

var placeholderTypes = []string{"string", "bytes", "array", "map", "int", "double", "bool"}

// AppendPlaceholder appends the text of a placeholder. The hash, in hex, may be empty.
func AppendPlaceholder(dst []byte, typ string, size int, hash []byte) []byte {
	dst = append(append(dst, PlaceholderPrefix...), typ...)
	dst = strconv.AppendInt(append(dst, ' '), int64(size), 10)
	if len(hash) > 0 {
		dst = append(append(dst, ' '), hash...)
	}
	return append(dst, ']')
}

// ParsePlaceholder reads what [AppendPlaceholder] wrote. It is strict, so that
// content cannot pass redaction by posing as a placeholder.
func ParsePlaceholder(text string) (Placeholder, bool) {
	const maxDigits = 10
	body, opened := strings.CutPrefix(text, PlaceholderPrefix)
	body, closed := strings.CutSuffix(body, "]")
	if !opened || !closed {
		return Placeholder{}, false
	}
	var p Placeholder
	for _, typ := range placeholderTypes {
		if len(body) > len(typ) && body[len(typ)] == ' ' && body[:len(typ)] == typ {
			p.Type, body = typ, body[len(typ)+1:]
			break
		}
	}
	var digits int
	var size int64
	for ; digits < min(len(body), maxDigits) && '0' <= body[digits] && body[digits] <= '9'; digits++ {
		size = 10*size + int64(body[digits]-'0')
	}
	hash, hashed := strings.CutPrefix(body[digits:], " ")
	if p.Type == "" || digits == 0 || size > math.MaxInt32 || hashed && !isHash(hash) || !hashed && hash != "" {
		return Placeholder{}, false
	}
	p.Bytes, p.Hash = int(size), hash
	return p, true
}

func isHash(text string) bool {
	for i := range len(text) {
		if !hexDigits[text[i]] {
			return false
		}
	}
	return len(text) == HashDigits
}

// hexDigits spares the test of each digit a branch, which random digits would defeat.
var hexDigits = func() (table [256]bool) {
	for _, digit := range "0123456789abcdef" {
		table[digit] = true
	}
	return table
}()
