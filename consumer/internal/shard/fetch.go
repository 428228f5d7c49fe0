package shard

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
)

const (
	// calmPeriod is how long a shard must have kept up with ease before it shares the reader.
	calmPeriod = 3 * time.Second
	// sharedSilence is how long it bears with a reader that brings nothing, not even a tick. The shard's
	// own client is new at each takeover, while the shared one has lived through whatever went wrong.
	sharedSilence = 4 * cluster.MaxTickInterval
)

// fetch adds to the backlog, which must be empty. It waits for records for at most the given time.
func (s *session) fetch(ctx context.Context, wait time.Duration) (err error) {
	open := true
	s.stable = 0
	if s.inbox != nil {
		s.backlog, open, err = s.inbox.take(ctx, wait)
	} else {
		var fetches kgo.Fetches
		fetches, err = txn.Poll(ctx, s.client, wait)
		s.backlog = fetches.Records()
		fetches.EachPartition(func(p kgo.FetchTopicPartition) { s.stable = p.LastStableOffset })
	}
	if len(s.backlog) > 0 {
		s.next, s.heard = s.backlog[len(s.backlog)-1].Offset+1, time.Now()
	} else if s.inbox != nil && time.Since(s.heard) > sharedSilence {
		s.inbox.close()
		open = false
	}
	switch {
	case !open:
		s.inbox, s.strained = nil, time.Now()
		s.consumeFrom(s.next)
	case s.inbox != nil:
	case s.next == 0 || sizeOf(s.backlog) > s.fetchBytes()/2:
		s.strained = time.Now()
	case time.Since(s.strained) > calmPeriod && len(s.backlog) > 0:
		s.client.RemoveConsumePartitions(map[string][]int32{s.kafka.Names.ShardsTopic: {s.id}})
		s.inbox = s.group.reader.open(s.id, s.next, s.fetchBytes())
	}
	return err
}
