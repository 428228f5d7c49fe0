package history

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/output/subscribe"
)

// maxOverrun is how many offsets past its stretch the end of a continued packet is looked for.
// The processor commits a packet's records together, so only a foreign writer gets this far.
const maxOverrun = 10_000

// read indexes the packets that begin in a stretch.
func (x *Index) read(ctx context.Context, log *subscribe.Log, s subscribe.Stretch, heard func()) (room bool, err error) {
	var joiner evidence.Joiner
	firsts := map[string]position{} // of the records that the joiner was given, by packet
	room = true
	err = log.Read(ctx, s.Partition, s.From, func(record *kgo.Record) bool {
		heard()
		if record.Offset >= s.To && (joiner.Pending() == 0 || record.Offset > s.To+maxOverrun) {
			return false
		}
		at, p := position{s.Partition, record.Offset}, outline(record.Value)
		var err error
		if p == nil {
			name := nameOf(record)
			if _, begun := firsts[name]; !begun {
				if record.Offset >= s.To {
					return true
				}
				firsts[name] = at
			}
			at = firsts[name]
			p, err = joiner.Add(record.Value)
		}
		if p != nil {
			err = x.add(p, at, record.Timestamp.UnixNano())
		}
		if err != nil && !errors.Is(err, evidence.ErrIncomplete) { // that one began in an older stretch
			slog.Debug("skipped a record of the evidence topic", "partition", record.Partition, "offset", record.Offset, "cause", err)
		}
		room = room && !record.Timestamp.Before(x.oldest())
		return true
	})
	return room, err
}

// nameOf returns what the records of one packet have in common.
func nameOf(record *kgo.Record) string {
	return gjson.GetBytes(record.Value, "[id,segment,revision]").Raw
}

func (x *Index) oldest() time.Time {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.horizon == 0 {
		return time.Time{}
	}
	return time.Unix(0, x.horizon).UTC()
}

// fetch returns the packet that begins at a position.
func fetch(ctx context.Context, topic subscribe.Topic, at position) (p *evidence.Packet, err error) {
	log, err := topic.Log()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	var joiner evidence.Joiner
	var name string
	var damaged error
	err = log.Read(ctx, at.partition, at.offset, func(record *kgo.Record) bool {
		if record.Offset == at.offset {
			name = nameOf(record)
		}
		if nameOf(record) == name {
			p, damaged = joiner.Add(record.Value)
		}
		return joiner.Pending() > 0 && record.Offset < at.offset+maxOverrun
	})
	if errors.Is(err, kerr.OffsetOutOfRange) || p == nil && err == nil && damaged == nil {
		return nil, subscribe.ErrNotFound // retention or compaction has just removed it
	}
	return p, errors.Join(err, damaged)
}
