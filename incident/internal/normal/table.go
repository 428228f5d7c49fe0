package normal

import (
	"maps"
	"slices"
)

// MakeRoom takes the first eighth out of a full table, so that the sort is paid for by many newcomers. It reports whether it did.
func MakeRoom[K comparable, V any](table map[K]V, full int, order func(a, b K) int) bool {
	if len(table) < full {
		return false
	}
	for _, key := range slices.SortedFunc(maps.Keys(table), order)[:len(table)-full+full/8] {
		delete(table, key)
	}
	return true
}
