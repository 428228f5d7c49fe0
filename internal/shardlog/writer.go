package shardlog

import (
	"math/bits"
	"sync"

	"github.com/spanloom/spanloom/internal/shardlog/wire"
	"github.com/spanloom/spanloom/internal/span"
)

const (
	magic   = "SL"
	version = 2

	// recordBytes is the unpacked size at which a record is closed. Badger is four times
	// cheaper with values this large than with one a fragment.
	recordBytes = 128 << 10

	// blockBytes is the unpacked size at which a block is closed. Smaller ones are
	// cheaper to read a piece from, and compress less well.
	blockBytes = 32 << 10

	// ItemBytes is how many bytes of spans and sources a writer should put in one
	// item, unless a single span is larger.
	ItemBytes = 64 << 10
)

// Span is a redacted span, in OTLP's encoding.
type Span struct {
	Source *Source
	Marks  span.Marks
	Bytes  []byte
}

// Writer packs items into records, one open record a shard.
type Writer struct {
	conditions Conditions
	emit       func(shard int32, record []byte)
	shards     int
	*buffers   // nil from a release until the next item
}

// buffers are pooled. Each shard has a writer with a record for every other, but few are in use at once.
type buffers struct {
	open      []openRecord
	positions []int // of the current item's sources
	packer    packer
}

var buffersPool = sync.Pool{New: func() any { return new(buffers) }}

type openRecord struct {
	items, sources, pieces []byte
	blocks                 []int          // where each begins in pieces
	known                  map[uint64]int // the positions of the sources
}

// NewWriter returns a writer that hands each finished record to emit. The
// record is valid only during that call.
func NewWriter(shards int, conditions Conditions, emit func(shard int32, record []byte)) *Writer {
	return &Writer{conditions: conditions, emit: emit, shards: shards}
}

// Add sends an item to the shard of its trace.
func (w *Writer) Add(it *Item, spans []Span) { w.addTo(ShardOf(it.To.Trace, w.shards), it, spans) }

// Broadcast sends an item to every shard.
func (w *Writer) Broadcast(it *Item) {
	for shard := range w.shards {
		w.addTo(int32(shard), it, nil)
	}
}

// Flush emits every open record.
func (w *Writer) Flush() {
	if w.buffers == nil {
		return
	}
	for shard := range w.open {
		w.close(int32(shard))
	}
}

// Release is [Writer.Flush] for a writer that may not be used again soon. Another takes over its memory.
func (w *Writer) Release() {
	w.Flush()
	if w.buffers != nil {
		buffersPool.Put(w.buffers)
		w.buffers = nil
	}
}

func (w *Writer) addTo(shard int32, it *Item, spans []Span) {
	if w.buffers == nil {
		w.buffers = buffersPool.Get().(*buffers)
		if len(w.open) != w.shards {
			w.open = make([]openRecord, w.shards)
		}
	}
	r := &w.open[shard]
	if len(r.items)+len(r.sources)+len(r.pieces)+Size(spans) > recordBytes {
		w.close(shard)
	}
	c := w.resume(r.items)
	wire.Int(&c, &it.Kind)
	it.code(&c)
	if it.Kind.HasSpans() {
		position := w.addPiece(r, spans)
		wire.Int(&c, &position)
	}
	r.items = c.Buf
}

// resume returns a codec at the end of a record's part.
func (w *Writer) resume(part []byte) wire.Codec {
	c := wire.Writer(part)
	if len(part) == 0 {
		w.conditions.Code(&c)
	}
	return c
}

// addPiece writes spans, and any of their sources that are new, and returns their position.
func (w *Writer) addPiece(r *openRecord, spans []Span) int {
	size := 0
	w.positions = w.positions[:0]
	for i := range spans {
		s := &spans[i]
		position := w.place(r, s.Source)
		w.positions = append(w.positions, position)
		size += varintLen(uint64(position)) + varintLen(uint64(s.Marks)) + varintLen(uint64(len(s.Bytes))) + len(s.Bytes)
	}
	c, piece := wire.Writer(r.pieces), len(r.pieces)
	if len(r.blocks) == 0 || piece-r.blocks[len(r.blocks)-1] >= blockBytes {
		r.blocks = append(r.blocks, piece)
	}
	wire.Int(&c, &size)
	for i := range spans {
		wire.Int(&c, &w.positions[i])
		wire.Int(&c, &spans[i].Marks)
		c.Bytes(&spans[i].Bytes)
	}
	r.pieces = c.Buf
	return piece
}

// place returns the position of s in the record, and writes it there if it is new.
func (w *Writer) place(r *openRecord, s *Source) int {
	position, known := r.known[s.digest]
	if known {
		return position
	}
	c := w.resume(r.sources)
	position = len(c.Buf)
	c.Bytes(&s.Resource)
	c.Bytes(&s.Scope)
	r.sources = c.Buf
	if r.known == nil {
		r.known = map[uint64]int{}
	}
	r.known[s.digest] = position
	return position
}

func (w *Writer) close(shard int32) {
	r := &w.open[shard]
	if len(r.items) == 0 {
		return
	}
	w.emit(shard, w.packer.pack(r))
	r.items, r.sources, r.pieces, r.blocks = r.items[:0], r.sources[:0], r.pieces[:0], r.blocks[:0]
	clear(r.known)
	if cap(r.items)+cap(r.sources)+cap(r.pieces) > 2*recordBytes {
		*r, w.packer = openRecord{}, packer{}
	}
}

// Size returns at least the bytes that spans and their sources take in a record.
func Size(spans []Span) int {
	const framing = 8
	var size int
	var previous *Source
	for i := range spans {
		size += len(spans[i].Bytes) + framing
		if spans[i].Source != previous {
			previous = spans[i].Source
			size += previous.Size() + framing
		}
	}
	return size
}

func varintLen(v uint64) int { return (bits.Len64(v|1) + 6) / 7 }
