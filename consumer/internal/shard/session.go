package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/consumer/internal/gpufeed"
	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/engine"
	"github.com/spanloom/spanloom/internal/kafka/health"
	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/state"
	"github.com/spanloom/spanloom/window"
)

// session is one ownership of a shard, from a takeover to the first error.
type session struct {
	shard   *shard
	group   *Group
	id      int32
	kafka   *txn.Cluster
	health  *health.Board
	windows window.Config

	client  *kgo.Client
	window  *engine.Shard
	records *records
	shelves *state.Log
	samples *gpufeed.Cursor
	journal journal
	outbox  outbox
	turn    turn
	tallies tallies

	backlog  []*kgo.Record // fetched and not yet appended
	next     int64         // the offset to fetch, or 0 until a fetch has told
	stable   int64         // the end of the committed records, by the same fetch
	inbox    *inbox        // nil while it fetches for itself
	heard    time.Time     // when it last got a record
	strained time.Time     // when it last had much to fetch

	keptUp time.Time // when its clock was last close to the wall clock

	sent   int64 // the position at which it last wrote to other shards
	nudged int64 // the clock when it last asked for its progress to be published
}

func openSession(ctx context.Context, owned *shard) (*session, error) {
	g := owned.group
	s := &session{
		shard: owned, group: g, id: owned.id, kafka: g.kafka, health: g.opts.Health, windows: g.opts.Engine.Window,
		turn: turn{of: g.turns}, journal: newJournal(g.kafka, owned.id),
	}
	client, err := s.kafka.NewReader(s.fetchBytes(), append(s.kafka.WriteOptions(fmt.Sprintf("shard.%d", s.id)),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.WithHooks(&metadataShedder{otherTopic: s.kafka.Config.RejectedTopic}))...)
	if err != nil {
		return nil, err
	}
	s.client = client
	s.shelves = g.opts.Store.NewLog()
	s.records = &records{Log: g.opts.Store.NewCache(), fetch: func(offset int64) ([]*kgo.Record, error) { return s.refetch(ctx, offset) }}
	s.window = g.opts.Engine.NewShard(s.records, s.shelves, s.stagePacket)
	s.samples = g.opts.Samples.Follow(ctx)
	s.samples.Wait = s.turn.yield
	s.window.FollowSamples(s.samples.At)
	return s, nil
}

func (s *session) close() error {
	s.turn.shrink()
	if s.inbox != nil {
		s.inbox.close()
	}
	err := errors.Join(s.records.Trim(math.MaxInt64), s.shelves.Trim(math.MaxInt64))
	s.samples.Close()
	txn.Abandon(s.client)
	return err
}

func (s *session) fetchBytes() int {
	return min(max(s.part(s.group.opts.Memory.Fetch()), 16<<10), 1<<20)
}

// budget returns the shard's part of the instance's limits. Shelves have a quarter of the disk, as GPU samples do.
func (s *session) budget() window.Budget {
	pool := s.group.opts.Memory
	return window.Budget{Memory: s.part(pool.ForTraces()), Blocks: s.part(pool.Blocks), Disk: s.part(s.group.opts.DiskBytes / 4)}
}

// part returns the shard's part of what all the instance's shards share.
func (s *session) part(share int) int { return share / int(max(s.group.count.Load(), 1)) }

// run takes the shard over, and then feeds the window and commits what it wants sent.
func (s *session) run(ctx context.Context) error {
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	s.strained = time.Now()
	for ctx.Err() == nil {
		for len(s.backlog) > 0 && ctx.Err() == nil {
			if err := s.appendNext(); err != nil {
				return err
			}
			// Timers and limits act between records, so a long poll judges as live traffic would.
			if !s.window.Urgent(s.budget()) {
				continue
			}
			if err := s.advance(ctx); err != nil {
				return err
			}
		}
		if err := s.settle(ctx); err != nil {
			return err
		}
		if err := s.fetch(ctx, s.outbox.wait()); err != nil {
			return err
		}
	}
	return nil
}

// settle does all that is due once the fetched records are in, and says how far the shard has come.
func (s *session) settle(ctx context.Context) error {
	if s.next < s.stable && s.window.Due(s.budget()) {
		return nil // more is waiting, and the next tick is among it
	}
	if err := s.advance(ctx); err != nil {
		return err
	}
	s.records.batch = nil
	s.samples.Advance(time.UnixMilli(s.window.Clock()))
	if s.outbox.wait() <= 0 {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	if !s.outbox.visible && ctx.Err() == nil {
		s.report()
	}
	return nil
}

func (s *session) appendNext() error {
	record := s.backlog[0]
	s.backlog[0], s.backlog = nil, s.backlog[1:]
	value := record.Value
	s.outbox.read += len(value)
	if record.Attrs.IsControl() {
		value = nil
	}
	if cause := s.shard.poisoned[record.Offset]; cause != nil {
		s.setAside("", fmt.Errorf("the record at offset %d is skipped: %w", record.Offset, cause))
		value = nil
	}
	err := txn.Guard(func() error { return s.window.Append(record.Offset, value) })
	if errors.Is(err, txn.ErrPanic) {
		s.shard.poisoned[record.Offset] = err // the window is unsound now, so it is for the next session to skip
	}
	if errors.Is(err, shardlog.ErrUnreadable) {
		slog.Error("skipping a record", "topic", record.Topic, "partition", record.Partition, "cause", err)
		return nil
	}
	return err
}

// advance steps the window until nothing is due.
func (s *session) advance(ctx context.Context) error {
	budget := s.budget()
	budget.Behind = s.fellBehind()
	for ctx.Err() == nil && s.window.Due(budget) {
		if err := s.step(budget); err != nil {
			return err
		}
		if s.turn.hasLarge || s.outbox.bytes >= min(outboxBytes, s.part(s.group.opts.Memory.Outboxes)) {
			if err := s.commit(ctx); err != nil {
				return err
			}
		}
		s.turn.shrink() // a large packet was in memory until now
	}
	s.stageTallies()
	return nil
}

// step puts the window's next batch in the outbox.
func (s *session) step(budget window.Budget) error {
	s.turn.begin()
	defer s.turn.end()
	budget.Large = s.turn.enlarge
	batch, err := s.window.Step(budget)
	if err != nil {
		return err
	}
	s.stage(batch)
	return nil
}
