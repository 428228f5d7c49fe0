package evidence

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spanloom/spanloom/internal/text/jsonwriter"
)

// partSchema names the records that continue a packet.
const partSchema = "spanloom/evidence-part/1"

// part is a record that continues a packet. The data of all parts, in order, is
// the whole packet's JSON in gzip.
type part struct {
	Schema string `json:"schema"`
	revisionKey
	Part int    `json:"part"` // from 1
	Data []byte `json:"data"`
}

// revisionKey tells the records of one packet from all others.
type revisionKey struct {
	ID       string `json:"id"`
	Segment  int64  `json:"segment"`
	Revision int    `json:"revision"`
}

// partOverhead is more than a part's JSON needs beside its id and its data.
const partOverhead = 160

// Encode returns the records that carry p, none longer than maxRecordBytes. They
// are to be sent in order, under one key.
//
// A packet that fits is one record of JSON. Otherwise the first record is an
// abridged packet, valid by itself, and the rest hold the whole for a [Joiner].
// Like [Write], Encode makes the nil lists and maps of p empty.
func Encode(p *Packet, maxRecordBytes int) ([][]byte, error) {
	return EncodeWith(nil, p, nil, maxRecordBytes)
}

// EncodeInto is [Encode], and puts a packet that fits one record in the memory of buf if there is room.
func EncodeInto(buf []byte, p *Packet, maxRecordBytes int) ([][]byte, error) {
	return EncodeWith(buf, p, nil, maxRecordBytes)
}

// EncodeWith is [EncodeInto], and takes the long lists from lists unless that is nil.
func EncodeWith(buf []byte, p *Packet, lists Lists, maxRecordBytes int) ([][]byte, error) {
	body := spill{limit: maxRecordBytes}
	w := &writer{jsonwriter.Over(buf, &body), lists}
	writePacket(w, p)
	rest, err := w.Rest()
	if err != nil {
		return nil, fmt.Errorf("encode packet %s: %w", p.ID, err)
	}
	if body.size == 0 && len(rest) <= maxRecordBytes {
		return [][]byte{rest}, nil
	}
	_, _ = body.Write(rest) // it writes to memory
	if body.zipper == nil {
		return [][]byte{body.plain}, nil
	}
	_ = body.zipper.Close() // its buffer cannot fail

	dataBytes := max((maxRecordBytes-partOverhead-len(p.ID))/4*3, 1) // base64 writes 4 for 3
	parts := (body.zipped.Len() + dataBytes - 1) / dataBytes
	outline, err := firstRecord(p, lists, Continued{Parts: parts, Bytes: body.size}, maxRecordBytes)
	if err != nil {
		return nil, err
	}
	records := append(make([][]byte, 0, 1+parts), outline)
	for data := range slices.Chunk(body.zipped.Bytes(), dataBytes) {
		record, err := json.Marshal(part{partSchema, revisionKey{p.ID, p.Segment, p.Revision}, len(records), data})
		if err != nil {
			return nil, fmt.Errorf("encode packet %s: %w", p.ID, err)
		}
		records = append(records, record)
	}
	return records, nil
}

// spill keeps what is written to it, and compresses it once there is more than limit.
type spill struct {
	limit, size int
	plain       []byte
	zipped      bytes.Buffer
	zipper      *gzip.Writer
}

func (s *spill) Write(data []byte) (int, error) {
	s.size += len(data)
	if s.size <= s.limit {
		s.plain = append(s.plain, data...)
		return len(data), nil
	}
	if s.zipper == nil {
		s.zipper, _ = gzip.NewWriterLevel(&s.zipped, gzip.BestSpeed) // the level is valid
		_, _ = s.zipper.Write(s.plain)
		s.plain = nil
	}
	return s.zipper.Write(data)
}
