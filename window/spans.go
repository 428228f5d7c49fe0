package window

import (
	"fmt"
	"slices"

	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/internal/span"
)

// visit calls f for each span of a piece. The entry is valid only during the call.
func (s *Shard) visit(p piece, f func(*shardlog.Entry)) {
	offset := p.at.Offset()
	cached, err := s.reader.CachedSpans(p.at, f)
	if !cached {
		err = s.opts.Records.View(offset, func(record []byte) error { return s.reader.Spans(record, p.at, f) })
	}
	if err != nil {
		s.note(fmt.Errorf("spans at offset %d: %w", offset, err))
	}
}

// read returns copies of the spans of pieces, still encoded. They are valid until the review ends.
func (s *Shard) read(pieces []piece) (spans []shardlog.Span) {
	for _, p := range pieces {
		s.visit(p, func(e *shardlog.Entry) {
			spans = append(spans, shardlog.Span{Source: s.sources.Get(e.Resource, e.Scope), Marks: e.Marks, Bytes: s.step.copyOf(e.Span)})
		})
	}
	return spans
}

// decodePieces gives f the distinct spans of pieces, of which there are about so many, and apart from them the context.
// They are valid until the next call.
func (s *Shard) decodePieces(f *span.Flow, pieces []piece, expected int) {
	space := s.step.workspace(f)
	defer space.decoder.Trim()
	spans, seen := space.lists(min(expected, 256*len(pieces), 2*maxSpans))
	for _, p := range pieces {
		s.visit(p, func(e *shardlog.Entry) {
			spans = slices.Grow(spans, 1)
			decoded := &spans[:len(spans)+1][len(spans)]
			err := space.decoder.DecodeInto(decoded, e.Resource, e.Scope, e.Span)
			switch i, isCopy := seen[decoded.Digest]; {
			case err != nil:
				s.note(fmt.Errorf("span at offset %d: %w", p.at.Offset(), err))
			case p.context:
				f.Context = append(f.Context, *decoded)
			case isCopy:
				spans[i].Marks |= e.Marks
			default:
				decoded.Marks, seen[decoded.Digest] = e.Marks, len(spans)
				spans = spans[:len(spans)+1]
			}
		})
	}
	f.Spans = spans
}
