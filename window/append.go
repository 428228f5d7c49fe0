package window

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spanloom/spanloom/internal/shardlog"
)

// Append takes the record at offset. A nil record, such as a transaction's
// marker, only moves the position. The shard keeps no reference to record.
// After a [shardlog.ErrUnreadable] the shard is still sound, and can go on.
func (s *Shard) Append(offset int64, record []byte) error {
	s.position, s.pressing = offset+1, false
	if record == nil {
		return nil
	}
	hasSpans := false
	err := s.reader.Items(offset, record, func(it *shardlog.Item) error {
		hasSpans = hasSpans || it.Kind.HasSpans()
		s.take(it)
		return s.err
	})
	if hasSpans {
		s.note(s.opts.Records.Put(offset, record))
	}
	if err := cmp.Or(s.err, err); err != nil {
		return fmt.Errorf("record at offset %d: %w", offset, err)
	}
	return nil
}

func (s *Shard) take(it *shardlog.Item) {
	switch it.Kind {
	case shardlog.Tick:
		before := s.clock.now
		s.clock.tick(it.Inputs)
		s.pressing = s.pressing || s.clock.now > before
		s.clock.pace.tick(it.Wall, it.Time, s.timing.grace)
	case shardlog.Flush:
		s.clock.flush(it.Time, it.Force)
		s.pressing = true
		for _, t := range s.open {
			s.wake(t)
		}
	case shardlog.Fragment, shardlog.Link, shardlog.Notice, shardlog.Sender:
		t := s.takeArrival(it, s.clock.arrival(it.Time))
		s.pressing = s.pressing || s.huge(t)
	case shardlog.Recall, shardlog.Rewrite, shardlog.Answer, shardlog.Verdict, shardlog.Renew, shardlog.Fetch, shardlog.Copy, shardlog.Reply:
		s.takeMessage(it)
	default:
		// This arrival comes from a shard, which has waited already. So its time counts, and not the clock.
		s.takeArrival(it, max(it.Time, 1))
	}
}

// takeArrival takes an item that begins a trace, or prolongs it, and returns that trace.
func (s *Shard) takeArrival(it *shardlog.Item, time logTime) *trace {
	t := s.find(it.To)
	if t != nil && s.outlived(t, time) {
		s.close(t)
		t = nil
	}
	if t == nil {
		t = s.begin(it.To, time)
	}
	// The holds of its members, which began when it was last judged, must follow its own.
	renews := !t.unjudged && t.links != nil && len(t.links.members.list) > 0
	t.arrive(time)

	if it.Kind == shardlog.Fragment {
		t.summary.Add(&it.Summary)
		t.pieces = append(t.pieces, piece{at: it.Piece})
	} else {
		t.takeLinkArrival(it)
	}
	if renews || t.shared() || it.Kind != shardlog.Fragment && t.mayBeShared() {
		s.planMaintenance(t, time)
	}
	s.schedule(t, s.deadline(t))
	return t
}

// outlived reports that a trace was still on its shelf, but its hold had ended by the time of an arrival.
// One with links may have a report or a renewal on its way, which in a backlog can be far behind in log time.
func (s *Shard) outlived(t *trace, time logTime) bool {
	if t.phase != resting || time <= t.held.Add(s.timing.hold) {
		return false
	}
	return t.links == nil || time > t.first.Add(s.timing.maxAge+s.timing.hold)
}

// exampleDelay lets the judge learn of an incident, which reaches it by another way, before it explains an example.
const exampleDelay = time.Second

// takeMessage takes an item that neither begins a trace nor prolongs it.
func (s *Shard) takeMessage(it *shardlog.Item) {
	t := s.find(it.To)
	switch {
	case it.Kind != shardlog.Recall && it.Kind != shardlog.Rewrite:
		s.takeLinkMessage(t, it)
	case t == nil:
	case it.Kind == shardlog.Rewrite:
		t.takeRewrite(it.Moved, it.Piece)
		if t.phase != moving || !t.moving() {
			s.wake(t)
		}
	case it.Example:
		t.history().asked |= shardlog.Example
		s.wake(t)
		if t.last > s.clock.flushed {
			s.schedule(t, max(t.due, s.clock.now.Add(exampleDelay)))
		}
	default:
		t.history().asked |= shardlog.Recalled
		s.wake(t)
	}
}
