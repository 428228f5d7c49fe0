package router

import (
	"context"
	"slices"
	"time"

	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
)

// barrier finds out when the shards have settled: each has read its log up to where that once
// ended, and none wrote to another on the way. The zero value has yet to look.
type barrier struct {
	ends   cluster.Topic
	before cluster.Shards // their progress just before the ends were listed, or nil

	reached time.Time // when they had first read up to such ends
}

// advance takes the shards' latest progress, and reports whether they have settled. If they have only read up to the last ends, it lists new ones.
func (b *barrier) advance(ctx context.Context, kafka *txn.Cluster, progress cluster.Shards) (settled bool) {
	if b.before != nil {
		if !progress.Reached(b.ends) {
			return false
		}
		if b.reached.IsZero() {
			b.reached = time.Now()
		}
		if progress.SentNothingSince(b.before) {
			return true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, txn.LookTimeout)
	defer cancel()
	topic := kafka.Names.ShardsTopic
	b.ends, b.before = cluster.List(ctx, kafka.Client, cluster.End, topic)[topic], progress
	if b.ends.Err != nil || slices.ContainsFunc(b.ends.Partitions, func(p cluster.Partition) bool { return p.Err != nil }) {
		b.before = nil // the next look asks again, and reports if time stands still
	}
	return false
}

// reachedFor reports whether the shards have had nothing but their own messages to read for so long.
func (b *barrier) reachedFor(d time.Duration) bool {
	return !b.reached.IsZero() && time.Since(b.reached) >= d
}

// laggard returns the shard that holds the others up: one that has yet to reach its end, or else the slowest.
func (b *barrier) laggard(progress cluster.Shards) int32 {
	for shard, end := range b.ends.Partitions {
		if shard < len(progress) && progress[shard].Position < end.Offset {
			return int32(shard)
		}
	}
	return int32(slices.Index(progress, progress.Slowest()))
}
