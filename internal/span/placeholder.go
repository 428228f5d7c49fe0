package span

import (
	"strconv"
	"strings"
)

// Placeholder stands where redaction removed a value. On the wire it is the
// string "[redacted TYPE BYTES]" or "[redacted TYPE BYTES HASH]", which is
// valid wherever OTLP takes text and reads well in any trace viewer.
type Placeholder struct {
	Type  string // string, bytes, array, map, int, double or bool
	Bytes int
	Hash  string // HashDigits lower-case hex digits, or "" without a key
}

// PlaceholderPrefix starts the text of every placeholder.
const PlaceholderPrefix = "[redacted "

// HashDigits is the length of a placeholder's hash.
const HashDigits = 16

// AppendPlaceholder appends the text of a placeholder. The hash, in hex, may be empty.
func AppendPlaceholder(dst []byte, typ string, size int, hash []byte) []byte {
	dst = append(append(dst, PlaceholderPrefix...), typ...)
	dst = strconv.AppendInt(append(dst, ' '), int64(size), 10)
	if len(hash) > 0 {
		dst = append(append(dst, ' '), hash...)
	}
	return append(dst, ']')
}

// IsPlaceholder reports whether text is what [AppendPlaceholder] writes. It is strict, so that
// content cannot pass redaction by posing as a placeholder.
func IsPlaceholder(text string) bool { return text != "" && text[0] == '[' && isPlaceholder(text) }

func isPlaceholder(text string) bool {
	const maxDigits = 10
	if !strings.HasPrefix(text, PlaceholderPrefix) || !strings.HasSuffix(text, "]") {
		return false
	}
	typ, size, hash := SplitPlaceholder(text)
	switch typ {
	case "string", "bytes", "array", "map", "int", "double", "bool":
	default:
		return false
	}
	length := len(PlaceholderPrefix) + len(typ) + len(" ") + len(size) + len("]")
	fits := size != "" && (len(size) < maxDigits || len(size) == maxDigits && size <= "2147483647")
	return fits && (len(text) == length || text[length-1] == ' ' && isHash(hash))
}

// SplitPlaceholder returns the words of a placeholder, without checking them.
func SplitPlaceholder(text string) (typ, size, hash string) {
	body := text[len(PlaceholderPrefix) : len(text)-1]
	space := 0
	for space < len(body) && body[space] != ' ' {
		space++
	}
	typ, body = body[:space], body[min(space+1, len(body)):]
	digits := 0
	for digits < len(body) && '0' <= body[digits] && body[digits] <= '9' {
		digits++
	}
	return typ, body[:digits], body[min(digits+1, len(body)):]
}

// ParsePlaceholder reads text if it [IsPlaceholder].
func ParsePlaceholder(text string) (Placeholder, bool) {
	if !IsPlaceholder(text) {
		return Placeholder{}, false
	}
	typ, size, hash := SplitPlaceholder(text)
	bytes, _ := strconv.Atoi(size) // it has been checked
	return Placeholder{typ, bytes, hash}, true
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
