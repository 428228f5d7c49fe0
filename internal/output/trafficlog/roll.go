package trafficlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

const (
	// rollUpRows ends a roll-up early, which bounds its memory after a backlog. A row takes up to about 1 KiB.
	rollUpRows = 6000
	// Instances start their rounds up to jitter apart, so that the first does the work and the others find it done.
	jitter       = 15 * time.Second
	roundTimeout = 45 * time.Second
	trimEvery    = 10 // rounds
)

var errRaced = errors.New("another instance wrote a roll-up at the same time")

// Maintain rolls the figures up once a minute until ctx ends. It reports each failure, and nil after a round that went well.
func (l *Log) Maintain(ctx context.Context, report func(error)) {
	for round := 0; ; round++ {
		next := time.Now().Truncate(time.Minute).Add(time.Minute + rand.N(jitter))
		select {
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
			return
		}
		working, cancel := context.WithTimeout(ctx, roundTimeout)
		err := l.RollUp(working, time.Now())
		if err == nil && round%trimEvery == 0 {
			err = l.trim(working, time.Now())
		}
		cancel()
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			err = nil // the topic is optional, and the router has warned
		}
		if err != nil {
			err = fmt.Errorf("roll up %s: %w", l.topic, kafka.Explain(err))
		}
		if ctx.Err() == nil {
			report(err)
		}
	}
}

// RollUp brings each level up to date, unless it has had a roll-up in its current step.
// If another instance gets in its way, it leaves the rest to that one or to the next round.
func (l *Log) RollUp(ctx context.Context, now time.Time) error {
	for level := countsLevel + 1; level < len(levels); level++ {
		more, err := l.rollUpOnce(ctx, level, now, false)
		for more && err == nil {
			more, err = l.rollUpOnce(ctx, level, now, true)
		}
		if errors.Is(err, errRaced) {
			return nil // two that tried again at once could spoil each other's roll-ups for ever
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rollUpOnce reports whether it left some of the level below for another roll-up.
func (l *Log) rollUpOnce(ctx context.Context, level int, now time.Time, continuing bool) (more bool, err error) {
	extent, err := l.extent(ctx)
	if err != nil {
		return false, err
	}
	last, err := l.lastRollUp(ctx, extent[level])
	if err != nil {
		return false, err
	}
	step := levels[level].step.Milliseconds()
	if !continuing && last.written/step == now.UnixMilli()/step {
		return false, nil
	}
	below, _, err := l.settled(ctx, extent[level-1])
	if err != nil {
		return false, err
	}
	below.From = max(below.From, last.covers)

	var table traffic.Table
	covers, err := l.readLevel(ctx, below, visitor{
		wanted: func(traffic.Key) bool { return true },
		visit: func(key traffic.Key, f *traffic.Figures) {
			key.Time -= key.Time % step
			table.Row(key).Add(f)
		},
		full: func() bool { return table.Len() >= rollUpRows },
	})
	if err != nil || table.Len() == 0 {
		return false, err
	}
	m := mark{offset: extent[level].To, covers: covers, written: now.UnixMilli()}
	return covers < below.To, l.write(ctx, level, m, table.Encode())
}

// settled returns what a level holds without a roll-up that may still be being written, and the last one before that.
func (l *Log) settled(ctx context.Context, held subscribe.Stretch) (subscribe.Stretch, mark, error) {
	if held.Partition == countsLevel {
		return held, mark{}, nil
	}
	last, err := l.lastRollUp(ctx, held)
	held.To = last.end()
	return held, last, err
}

// write stops at a part that has lost its place to another writer's, since the roll-up can then no longer count.
func (l *Log) write(ctx context.Context, level int, m mark, parts [][]byte) error {
	m.parts = int64(len(parts))
	for i, part := range parts {
		m.part = int64(i)
		record := &kgo.Record{Topic: l.topic, Partition: int32(level), Key: m.encode(), Value: part, Timestamp: time.UnixMilli(m.written)}
		if err := l.reader.Client().ProduceSync(ctx, record).FirstErr(); err != nil {
			return err
		}
		if record.Offset != m.offset+m.part {
			return errRaced
		}
	}
	return nil
}

// trim deletes what the level above covers and no period is read from any more. A level keeps its last roll-up, where the next one starts from.
func (l *Log) trim(ctx context.Context, now time.Time) error {
	extent, err := l.extent(ctx)
	if err != nil {
		return err
	}
	var upTo kadm.Offsets
	for level := range len(levels) - 1 {
		_, own, ownErr := l.settled(ctx, extent[level])
		above, aboveErr := l.lastRollUp(ctx, extent[level+1])
		recent, recentErr := l.offsetsAfter(ctx, now.Add(-levels[level].keep))
		if err := cmp.Or(ownErr, aboveErr, recentErr); err != nil {
			return err
		}
		offset := min(above.covers, recent[level], extent[level].To)
		if level != countsLevel {
			offset = min(offset, own.offset)
		}
		if offset > extent[level].From {
			upTo.AddOffset(l.topic, int32(level), offset, -1)
		}
	}
	if len(upTo) == 0 {
		return nil
	}
	deleted, err := l.reader.Admin().DeleteRecords(ctx, upTo)
	if err := cmp.Or(err, deleted.Error()); err != nil {
		return fmt.Errorf("delete old records, which otherwise stay for the topic's retention: %w", err)
	}
	return nil
}
