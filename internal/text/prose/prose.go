// Package prose writes numbers and users' text for people to read.
package prose

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Duration writes nanoseconds to about three digits.
func Duration(ns int64) string {
	units := []struct {
		name       string
		size, upTo time.Duration
	}{
		{"µs", time.Microsecond, time.Millisecond},
		{"ms", time.Millisecond, time.Second},
		{"s", time.Second, 10 * time.Minute},
		{"min", time.Minute, 2 * time.Hour},
		{"h", time.Hour, 48 * time.Hour},
	}
	if ns < 0 {
		return "-" + Duration(-max(ns, -math.MaxInt64))
	}
	if ns < int64(time.Microsecond) {
		return strconv.FormatInt(ns, 10) + " ns"
	}
	for _, unit := range units {
		if ns < int64(unit.upTo-unit.size/2) { // else it would round up to the next unit
			return threeDigits(float64(ns)/float64(unit.size), unit.name)
		}
	}
	return threeDigits(time.Duration(ns).Hours()/24, "days")
}

func threeDigits(x float64, unit string) string {
	digits := make([]byte, 0, 24) // on the stack
	if x >= 100 {
		digits = strconv.AppendInt(digits, int64(math.RoundToEven(x)), 10)
	} else {
		digits = strconv.AppendFloat(digits, x, 'g', 3, 64)
	}
	return string(digits) + " " + unit
}

// Percent never rounds a part to none or all.
func Percent(part, whole int64) string {
	switch share := 100 * float64(part) / float64(max(whole, 1)); {
	case part > 0 && share < 1:
		return "under 1%"
	case part < whole && share > 99:
		return "over 99%"
	default:
		return strconv.FormatInt(int64(math.RoundToEven(share)), 10) + "%"
	}
}

// Integer is [strconv.FormatInt]. It allocates nothing for three digits, as in a status code.
func Integer(n int64) string {
	if n < 100 || n > 999 {
		return strconv.FormatInt(n, 10)
	}
	return threeDigitNumbers[3*(n-100):][:3]
}

var threeDigitNumbers = func() string {
	var all []byte
	for n := int64(100); n <= 999; n++ {
		all = strconv.AppendInt(all, n, 10)
	}
	return string(all)
}()

// Count writes a number with a noun that has a regular plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Integer(int64(n)) + " " + noun + "s"
}

// OneLine puts a space for each character that does not print, such as a line break or an escape.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}
