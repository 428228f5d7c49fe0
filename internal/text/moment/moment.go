// Package moment reads the times that people and assistants put in a query.
package moment

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Parse reads the parameter called name: a time in RFC 3339, or a time ago such as 15m or 7d. An empty one is the zero time.
func Parse(name, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(number, 10, 16); inDays && err == nil {
		return now.Add(-time.Duration(days) * 24 * time.Hour), nil
	}
	// An address turns the plus of a zone into a space.
	if t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+")); err == nil {
		return t, nil
	}
	return time.Time{}, fmt.Errorf("%s is %.40q and must be a time such as 2026-03-01T10:42:00Z, or a time ago such as 15m or 7d", name, text)
}
