package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
	"github.com/spanloom/spanloom/internal/shardlog"
)

const (
	// A drain looks this often when little is left, and that often while it waits for time to pass.
	drainInterval, slowDrainInterval = 25 * time.Millisecond, 250 * time.Millisecond
	// maxDrainRounds is enough for any chain of messages that a flush sets off,
	// and ends the wait when live traffic keeps the shards talking.
	maxDrainRounds = 256
)

// Drain returns once all that is now in the span topics has been routed, and
// every flow has been judged as if its time had run out. Call it beside [Processor.Run].
func (p *Processor) Drain(ctx context.Context) error {
	if err := p.awaitEnd(ctx, p.kafka.Names.RouteGroup, p.kafka.Config.SpanTopics, p.router.LogTopics()); err != nil {
		return err
	}
	p.draining.Store(true)
	// The first flush still lets shards wait for one another. The second ends
	// those waits too, which only a cycle beyond the depth limit has left.
	now := shardlog.LogTime(p.router.Now())
	for _, force := range []bool{false, true} {
		if err := p.flush(ctx, &shardlog.Item{Kind: shardlog.Flush, Time: now, Force: force}); err != nil {
			return err
		}
		if err := p.awaitQuiet(ctx); err != nil {
			return err
		}
	}
	if p.detector == nil || !p.detector.Available() {
		return nil
	}
	if err := p.awaitIncidents(ctx); err != nil {
		return err
	}
	return p.awaitQuiet(ctx) // for their examples
}

// awaitIncidents returns once the incident stage has passed every tally so far, or has stopped.
func (p *Processor) awaitIncidents(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, p.kafka.Patience())
	defer cancel()
	var latest int64
	for {
		if err := txn.Sleep(ctx, slowDrainInterval); err != nil {
			return fmt.Errorf("wait for the incident stage: %w", err)
		}
		progress, err := p.kafka.Progress(ctx)
		if err != nil {
			continue
		}
		if latest == 0 {
			latest = slices.MaxFunc(progress, func(a, b cluster.Progress) int { return cmp.Compare(a.Clock, b.Clock) }).Clock
		}
		if clock := progress[cluster.IncidentShard].Incidents; clock == 0 || clock > latest {
			return nil
		}
	}
}

func (p *Processor) flush(ctx context.Context, it *shardlog.Item) error {
	ctx, cancel := context.WithTimeout(ctx, 3*txn.RequestTimeout)
	defer cancel()
	shards := make([]int32, p.kafka.Config.Shards)
	for i := range shards {
		shards[i] = int32(i)
	}
	return cluster.Command(ctx, p.kafka.Client, p.kafka.Names, it, shards...)
}

// awaitQuiet returns once every shard has read its log to the end without any writing to another meanwhile.
func (p *Processor) awaitQuiet(ctx context.Context) error {
	for range maxDrainRounds {
		before, err := p.kafka.Progress(ctx)
		if err != nil {
			return err
		}
		if err := p.awaitEnd(ctx, p.kafka.Names.ShardsGroup, []string{p.kafka.Names.ShardsTopic}, nil); err != nil {
			return err
		}
		after, err := p.kafka.Progress(ctx)
		if err != nil {
			return err
		}
		if after.SentNothingSince(before) {
			break
		}
	}
	return nil
}

// awaitEnd returns once a group has read what the topics hold now, or has made no headway for too long.
// Optional topics may be absent.
func (p *Processor) awaitEnd(ctx context.Context, group string, required, optional []string) error {
	ends, err := p.listEnds(ctx, required, optional)
	if err != nil {
		return err
	}
	patience := 2*p.kafka.Config.SessionTimeout + 2*p.kafka.Patience()
	pause, lastLeft, moved := drainInterval, int64(-1), time.Now()
	for {
		if err := txn.Sleep(ctx, pause); err != nil {
			return err
		}
		left, err := p.recordsLeft(ctx, group, ends)
		switch {
		case left == 0:
			return nil
		case err == nil && left != lastLeft:
			lastLeft, moved = left, time.Now()
		case time.Since(moved) > patience:
			return fmt.Errorf("group %s has stood still for %s with %d records to go; see the errors above, and `spanloom status`", group, patience, left)
		}
		pause = min(drainInterval+time.Duration(left)*time.Millisecond/8, slowDrainInterval)
	}
}

// listEnds returns where each partition ends, beyond any open transaction.
func (p *Processor) listEnds(ctx context.Context, required, optional []string) (map[string]cluster.Topic, error) {
	topics := slices.Concat(required, optional)
	list := func() (map[string]cluster.Topic, error) {
		ctx, cancel := context.WithTimeout(ctx, txn.RequestTimeout)
		defer cancel()
		ends := cluster.List(ctx, p.kafka.Client, cluster.End, topics...)
		var err error
		for name, topic := range ends {
			absent := errors.Is(topic.Err, kerr.UnknownTopicOrPartition) || kafka.NeedsOperator(topic.Err)
			if !absent || slices.Contains(required, name) {
				err = cmp.Or(err, topic.Err)
			}
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, partition.Err)
			}
		}
		return ends, err
	}
	ends, err := backoff.Retry(ctx, list, backoff.WithBackOff(txn.NewBackOff()), backoff.WithMaxElapsedTime(3*txn.RequestTimeout))
	if err != nil {
		return nil, fmt.Errorf("find the end of %v: %w", topics, kafka.Explain(err))
	}
	return ends, nil
}

// recordsLeft returns how many records lie between a group's offsets and the given ends.
func (p *Processor) recordsLeft(ctx context.Context, group string, ends map[string]cluster.Topic) (left int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, txn.LookTimeout)
	defer cancel()
	offsets, err := cluster.Offsets(ctx, p.kafka.Admin, group)
	for name, topic := range ends {
		for i, end := range topic.Partitions {
			committed, ok := offsets.Lookup(name, int32(i))
			left += max(end.Offset-committed.At, 0)
			if !ok {
				left++ // even an empty partition needs an offset, or the next run would take it for lost
			}
		}
	}
	return left, err
}
