package gpufeed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/gpu"
	"github.com/spanloom/spanloom/internal/kafka"
)

const (
	// surveyEvery is how often new topics and partitions are looked for.
	surveyEvery = 2 * time.Second
	retryPause  = 250 * time.Millisecond
	logEvery    = time.Minute
	fetchBytes  = 1 << 20
)

// errReread ends a read after which the store must be filled again.
var errReread = errors.New("the GPU topics must be read again")

// reader fills a feed's store. It belongs to the goroutine of [Feed.Run].
type reader struct {
	*Feed
	client     *kgo.Client
	unpacker   *kafka.Unpacker
	partitions map[string]map[int32]*partition
	horizon    time.Time // records before it are of no use
	surveyed   time.Time // when the last survey that found every partition began
	attempted  time.Time // when the last survey ended, if it failed
	warned     map[string]time.Time
}

// Run reads the GPU topics until ctx ends. No failure stops it, or the shards.
func (f *Feed) Run(ctx context.Context) {
	warned := map[string]time.Time{}
	for ctx.Err() == nil && len(f.Kafka.GPUTopics) > 0 {
		r := reader{Feed: f, partitions: map[string]map[int32]*partition{}, warned: warned}
		if err := r.read(ctx); !errors.Is(err, errReread) && ctx.Err() == nil {
			r.warn("cannot read the GPU topics", "cause", kafka.Explain(err))
			select {
			case <-ctx.Done():
			case <-time.After(surveyEvery):
			}
		}
	}
}

// read fills the store afresh, and keeps it filled until that fails.
func (r *reader) read(ctx context.Context) error {
	r.mu.Lock()
	r.covered, r.through = time.Time{}, time.Time{}
	r.epoch++
	r.mu.Unlock()
	opts, err := r.Kafka.Options()
	if err := errors.Join(err, r.store.Clear()); err != nil {
		return err
	}
	r.unpacker, err = kafka.NewUnpacker(r.Memory.LargestRecord(), r.Memory.Samples/2, r.Memory.Turn)
	if err != nil {
		return err
	}
	opts = append(opts, r.unpacker.Options()...)
	r.client, err = kgo.NewClient(append(opts,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // or a partition's end would never be reached
		kgo.FetchMaxBytes(fetchBytes),
		kgo.FetchMaxPartitionBytes(fetchBytes/4),
		kgo.FetchMaxWait(retryPause), // a new or resumed partition waits for the fetch in flight
		kgo.MetadataMinAge(retryPause),
	)...)
	if err != nil {
		return err
	}
	defer r.client.Close()
	for ctx.Err() == nil {
		if err := r.step(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// step does what is due, and then waits for records or for a shard in need.
func (r *reader) step(ctx context.Context) error {
	wait, stop := context.WithTimeout(ctx, retryPause)
	defer stop()

	r.mu.Lock()
	r.interrupt = stop
	needed, wanted := r.period(), r.wanted
	reread := !needed.From.IsZero() && needed.From.Before(r.covered)
	if !needed.From.IsZero() {
		// The slack is for flows that waited, and for a shard taken over with its clock behind.
		r.covered = later(r.covered, needed.From.Add(-r.Window.Patience-r.Window.MaxSkew))
	}
	r.horizon = r.covered
	r.mu.Unlock()

	switch {
	case reread:
		return errReread
	case r.horizon.IsZero():
		<-wait.Done()
		return nil
	}
	if err := r.store.Expire(r.horizon); err != nil {
		r.warn("cannot drop old GPU samples", "cause", err)
	}
	due := wanted.After(r.surveyed) || time.Since(r.surveyed) > surveyEvery
	if due && time.Since(r.attempted) > retryPause {
		if err := r.survey(ctx); errors.Is(err, errReread) {
			return err
		} else if err != nil && ctx.Err() == nil {
			r.attempted = time.Now()
			r.warn("cannot list the GPU topics", "cause", kafka.Explain(err))
		}
	}
	r.pace(needed.To)
	r.publish()
	return r.poll(wait, needed.To)
}

// survey notes where each partition ends, and starts on those that are new.
func (r *reader) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	began := time.Now()
	var absent []string
	for _, topic := range r.Kafka.GPUTopics {
		err := r.surveyTopic(ctx, topic, began)
		_, denied := errors.AsType[*kadm.AuthError](err)
		switch unknown := errors.Is(err, kerr.UnknownTopicOrPartition); {
		case unknown && r.partitions[topic] != nil:
			return errReread // it was deleted
		case unknown:
			absent = append(absent, "topic "+topic+" does not exist")
		case denied || errors.Is(err, kerr.TopicAuthorizationFailed):
			absent = append(absent, "topic "+topic+" may not be read")
			r.warn("cannot read a GPU topic", "topic", topic, "cause", kafka.Explain(err))
		case err != nil:
			return fmt.Errorf("topic %s: %w", topic, err)
		}
	}
	r.surveyed = began
	r.mu.Lock()
	defer r.mu.Unlock()
	r.absent = strings.Join(absent, "; ")
	return nil
}

func (r *reader) surveyTopic(ctx context.Context, topic string, began time.Time) error {
	admin := kadm.NewClient(r.client)
	ends, err := admin.ListEndOffsets(ctx, topic) // what an open transaction hides is still to come
	if err := cmp.Or(err, ends.Error()); err != nil {
		return err
	}
	var starts kadm.ListedOffsets
	for id, end := range ends[topic] {
		p := r.partitions[topic][id]
		if p == nil {
			if starts == nil {
				starts, err = admin.ListOffsetsAfterMilli(ctx, max(r.horizon.UnixMilli(), 0), topic)
				if err := cmp.Or(err, starts.Error()); err != nil {
					return err
				}
			}
			p = &partition{next: min(max(starts[topic][id].Offset, 0), end.Offset)}
			if r.partitions[topic] == nil {
				r.partitions[topic] = map[int32]*partition{}
			}
			r.partitions[topic][id] = p
			r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {id: kgo.NewOffset().At(p.next)}})
		}
		if end.Offset < p.next {
			return errReread // the topic was made anew
		}
		p.endsAt(end.Offset, began)
	}
	return nil
}

// pace pauses the partitions that are well ahead of every shard, so that a backlog waits in Kafka.
func (r *reader) pace(clock time.Time) {
	for topic, partitions := range r.partitions {
		for id, p := range partitions {
			ahead := p.time().After(clock.Add(2 * disorder))
			if ahead && !p.paused {
				r.client.PauseFetchPartitions(map[string][]int32{topic: {id}})
			} else if !ahead && p.paused {
				r.client.ResumeFetchPartitions(map[string][]int32{topic: {id}})
			}
			p.paused = ahead
		}
	}
}

// publish tells the shards how far the store is complete.
func (r *reader) publish() {
	through := r.surveyed
	for _, partitions := range r.partitions {
		for _, p := range partitions {
			through = earlier(through, p.through())
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if through.After(r.through) {
		r.through = through
		r.wake()
	}
	r.behind = r.behind && r.through.Before(r.wanted)
}

func (r *reader) poll(ctx context.Context, clock time.Time) (err error) {
	fetches := r.client.PollFetches(ctx)
	fetches.EachError(func(topic string, _ int32, fault error) {
		if errors.Is(fault, kerr.UnknownTopicID) {
			err = fault // the topic was made anew
		} else if ctx.Err() == nil && !errors.Is(fault, kgo.ErrMaxDecompress) {
			r.warn("cannot fetch from a GPU topic", "topic", topic, "cause", kafka.Explain(fault))
		}
	})
	future := time.Now().Add(2 * disorder)
	for record := range fetches.RecordsAll() {
		p := r.partitions[record.Topic][record.Partition]
		p.next = record.Offset + 1
		switch {
		case record.Attrs.IsControl():
		case record.Timestamp.After(future):
			// A producer's wrong clock must not stop a partition, or pin the disk.
			r.take(record, earlier(later(clock, r.horizon), time.Now()))
		default:
			p.saw(record.Timestamp)
			r.take(record, record.Timestamp)
		}
	}
	if fetches.NumRecords() > 0 {
		r.unpacker.Holding(0)
	}
	fetches.EachError(r.skipOversized)
	r.Memory.SamplesUse.Store(r.store.Usage().Memory)
	return err
}

// skipOversized moves past a batch that decompresses too far, at which the client has stopped.
func (r *reader) skipOversized(topic string, id int32, fault error) {
	if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](fault); ok {
		r.unreadable.Inc()
		r.warn("skipping a batch of GPU records that decompresses too far for limits.memory", "topic", topic, "partition", id, "offset", batch.Offset)
		r.partitions[topic][id].next = batch.NextOffset
		kafka.Revive(r.client, r.positions())
	}
}

func (r *reader) positions() kafka.Positions {
	all := kafka.Positions{}
	for topic, partitions := range r.partitions {
		for id, p := range partitions {
			all.Set(topic, id, p.next)
		}
	}
	return all
}

func (r *reader) take(record *kgo.Record, arrival time.Time) {
	if arrival.Before(r.horizon) {
		return
	}
	defer func() {
		if cause := recover(); cause != nil { // every instance reads this record, and would crash on it
			r.unreadable.Inc()
			r.warn("skipping a GPU record that caused a panic; please report this bug",
				"topic", record.Topic, "partition", record.Partition, "offset", record.Offset, "cause", cause, "stack", string(debug.Stack()))
		}
	}()
	var unreadable error
	store := func(s gpu.Sample) {
		r.samples.Inc()
		if err := r.store.Add(arrival, &s); err != nil {
			r.warn("cannot store GPU samples", "cause", err)
		}
	}
	r.unpacker.Open(record.Value, func(value []byte) {
		r.parser.ReadRecord(value, gpu.Defaults{Host: string(record.Key), Time: arrival}, store, func(err error) { unreadable = cmp.Or(unreadable, err) })
	})
	if unreadable != nil {
		r.unreadable.Inc()
		r.warn("unreadable GPU record", "topic", record.Topic, "partition", record.Partition, "offset", record.Offset, "cause", unreadable)
	}
}

// warn logs each message once a minute at most.
func (r *reader) warn(message string, args ...any) {
	if time.Since(r.warned[message]) >= logEvery {
		r.warned[message] = time.Now()
		slog.Warn(message, args...)
	}
}
