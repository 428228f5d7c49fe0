package shardlog

import "bytes"

// Command returns a record that holds one item without spans.
func Command(it *Item) (record []byte) {
	w := NewWriter(1, nil, func(_ int32, r []byte) { record = bytes.Clone(r) })
	w.Broadcast(it)
	w.Release()
	return record
}
