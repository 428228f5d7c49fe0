package router

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spanloom/spanloom/consumer/internal/continuity"
	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/kafka/health"
	"github.com/spanloom/spanloom/internal/memory"
	"github.com/spanloom/spanloom/internal/route"
	"github.com/spanloom/spanloom/internal/shardlog"
)

// inputTopic is a topic that routers read.
type inputTopic struct {
	name string
	// timed topics make up log time. Any other may be absent, and is never waited for.
	timed bool

	id         string
	partitions int32 // at the last survey that could tell
}

func topicNames(topics []inputTopic) (names []string) {
	for _, topic := range topics {
		names = append(names, topic.name)
	}
	return names
}

// inputID names a partition of an input topic.
type inputID struct {
	topic     string
	partition int32
}

func (id inputID) String() string { return fmt.Sprintf("%s/%d", id.topic, id.partition) }

func idOf(p *route.Partition) inputID { return inputID{p.Topic, p.Index} }

// inputOffset names a record of an input topic.
type inputOffset struct {
	inputID
	offset int64
}

// position is how far a partition has been routed.
type position struct{ offset, time int64 }

// inputs is the input partitions of one router.
type inputs struct {
	kafka   *txn.Cluster
	health  *health.Board
	metrics *metrics
	clock   *clock
	memory  *memory.Pool

	member *membership
	pacer  route.Pacer
	topics []inputTopic
	state  string // see [continuity.Bookmark]

	committed map[inputID]position
	fetching  map[inputID]int64 // the offset that the client is at
	paused    map[inputID]bool
	silent    map[inputID]time.Time // since when records that exist have not come, for no known cause
	stopped   bool                  // the client may have stopped a partition
	refused   map[inputOffset]error // records that are not to be routed, until their notes are committed
	told      int64                 // the time of the earliest waiting record, at the last tick

	surveyed time.Time
	troubles map[string]time.Time // since when a topic or partition has held time back
	remade   bool                 // a topic was deleted, which the client does not survive
}

// maxTolerance is as far as a producer's clock can be ahead and yet be believed without looking.
const maxTolerance = 30 * time.Second

func newInputs(r *Router, state string) *inputs {
	r.metrics.lag.Reset()
	hold := r.opts.Engine.Window.Hold
	return &inputs{
		kafka: r.opts.Kafka, health: r.opts.Health, metrics: r.metrics, clock: r.clock, memory: r.opts.Memory,
		member: newMembership(r.opts.Kafka, topicNames(r.topics), hold),
		pacer:  route.Pacer{Tolerance: min(hold/4, maxTolerance).Milliseconds()},
		topics: r.topics, state: state,
		committed: map[inputID]position{}, fetching: map[inputID]int64{}, paused: map[inputID]bool{}, silent: map[inputID]time.Time{},
		refused: map[inputOffset]error{}, troubles: map[string]time.Time{},
	}
}

func (in *inputs) topic(name string) *inputTopic {
	return &in.topics[slices.IndexFunc(in.topics, func(t inputTopic) bool { return t.name == name })]
}

// ownedShare returns the part of the span partitions that this router has.
func (in *inputs) ownedShare() float64 {
	owned, all := 0, 0
	for _, p := range in.pacer.Partitions() {
		if !p.Untimed {
			owned++
		}
	}
	for _, topic := range in.topics {
		if topic.timed {
			all += int(topic.partitions)
		}
	}
	return float64(max(owned, 1)) / float64(max(all, owned, 1))
}

// take applies the group's latest changes, and queues fetched records. It
// reports whether a partition was lost, even one that has come back since.
func (in *inputs) take(ctx context.Context, fetches kgo.Fetches, client *kgo.Client) (lost bool) {
	for id, from := range in.member.takeChanges() {
		lost = lost || in.pacer.Find(id.topic, id.partition) != nil
		in.pause(client, id, false)
		if from == revoked {
			in.pacer.Revoke(id.topic, id.partition)
			delete(in.committed, id)
			in.metrics.lag.DeleteLabelValues(id.topic, strconv.Itoa(int(id.partition)))
			continue
		}
		in.restart(id, from)
		in.fetching[id] = from.offset
	}
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		if p := in.pacer.Find(fetched.Topic, fetched.Partition); p != nil {
			in.queue(p, fetched.FetchPartition)
		}
	})
	if in.surveyed.IsZero() {
		in.survey(ctx)
	}
	return lost
}

// restart empties a partition's queue, and takes it up from a position.
func (in *inputs) restart(id inputID, from position) {
	p := in.pacer.Assign(id.topic, id.partition, from.offset)
	p.Untimed = !in.topic(id.topic).timed
	p.Resume(min(from.time, in.clock.now())) // its last router's clock may have been ahead
	in.committed[id], in.surveyed = from, time.Time{}
}

func (in *inputs) queue(p *route.Partition, fetched kgo.FetchPartition) {
	delete(in.silent, idOf(p))
	if len(fetched.Records) > 0 {
		in.skipExpired(p, min(fetched.LogStartOffset, fetched.Records[0].Offset))
	}
	for _, r := range fetched.Records {
		in.fetching[idOf(p)] = r.Offset + 1
		switch {
		case r.Offset < p.Fetched():
		case r.Attrs.IsControl():
			p.Push(route.Record{Offset: r.Offset})
		default:
			p.Push(route.Record{Offset: r.Offset, Time: r.Timestamp.UnixMilli(), Value: r.Value})
		}
	}
	if batch, ok := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); ok {
		in.skipOversized(p, batch)
	}
}

// skipOversized moves past a batch at which the client has stopped. An empty
// record takes its place, so that it is rejected once, in its turn.
func (in *inputs) skipOversized(p *route.Partition, batch *kgo.ErrDecompressTooLarge) {
	if batch.NextOffset > p.Fetched() {
		first := max(batch.Offset, p.Fetched())
		in.refused[inputOffset{idOf(p), first}] = fmt.Errorf("its batch decompresses to over %d MiB; all records of the batch are skipped", in.memory.LargestRecord()>>20)
		p.Push(route.Record{Offset: first, Value: []byte{}})
		p.Skip(batch.NextOffset)
	}
	in.stopped = true
}

// skipExpired moves a partition up to the broker's first record, and says loudly if that skips any.
func (in *inputs) skipExpired(p *route.Partition, start int64) {
	lost := p.Skip(start)
	if lost > 0 && p.Untimed {
		slog.Warn("the broker deleted logs before they were read", "topic", p.Topic, "partition", p.Index, "records", lost)
	} else if lost > 0 {
		in.metrics.expired.Add(float64(lost))
		slog.Error("spans are lost: the broker deleted them before they were read; raise the topic's retention, or add instances",
			"topic", p.Topic, "partition", p.Index, "records", lost)
	}
}

// steer points the client at what each partition wants next, and stops it fetching those that have their share of records
// waiting. In a backlog it also stops those with nothing to fetch, whose long polls would keep the others waiting.
func (in *inputs) steer(client *kgo.Client) {
	partitions, now := in.pacer.Partitions(), in.clock.now()
	backlog := slices.ContainsFunc(partitions, func(p *route.Partition) bool { return p.Backlogged(now) })
	if in.stopped {
		in.revive(client)
	}
	moves := kafka.Positions{}
	for _, p := range partitions {
		full := !p.NeedsFetch(in.memory.Fetch() / len(partitions))
		in.pause(client, idOf(p), full || backlog && p.Exhausted())
		if at, known := in.fetching[idOf(p)]; known && at == p.Fetched() {
			continue
		}
		in.fetching[idOf(p)] = p.Fetched()
		moves.Set(p.Topic, p.Index, p.Fetched())
	}
	if len(moves) > 0 {
		client.SetOffsets(moves)
	}
}

// revive restarts the partitions that the client may have stopped.
func (in *inputs) revive(client *kgo.Client) {
	all := kafka.Positions{}
	for _, p := range in.pacer.Partitions() {
		all.Set(p.Topic, p.Index, p.Fetched())
		in.fetching[idOf(p)] = p.Fetched()
	}
	kafka.Revive(client, all)
	clear(in.silent)
	in.stopped = false
}

func (in *inputs) pause(client *kgo.Client, id inputID, pause bool) {
	if in.paused[id] == pause {
		return
	}
	in.paused[id] = pause
	partition := map[string][]int32{id.topic: {id.partition}}
	if pause {
		client.PauseFetchPartitions(partition)
	} else {
		client.ResumeFetchPartitions(partition)
	}
}

// untold reports that the earliest waiting record's time has changed since the last tick.
func (in *inputs) untold() bool {
	_, earliest := in.pacer.Earliest(in.clock.now())
	return earliest != in.told
}

// tell returns what the next tick says of the inputs.
func (in *inputs) tell(ctx context.Context) []shardlog.Input {
	if time.Since(in.surveyed) >= routeInterval {
		in.survey(ctx)
	}
	var topics []shardlog.Input
	for _, topic := range in.topics {
		if topic.timed {
			// A topic of unknown size must hold time back, not drop out of the clock.
			topics = append(topics, shardlog.Input{Topic: topic.name, Partitions: max(topic.partitions, 1)})
		}
	}
	now := in.clock.now()
	_, in.told = in.pacer.Earliest(now)
	return in.pacer.Inputs(topics, now)
}

// offsets returns how far each partition has been routed, for a transaction to commit.
func (in *inputs) offsets() []kmsg.TxnOffsetCommitRequestTopic {
	var topics []kmsg.TxnOffsetCommitRequestTopic
	for _, p := range in.pacer.Partitions() {
		i := slices.IndexFunc(topics, func(t kmsg.TxnOffsetCommitRequestTopic) bool { return t.Topic == p.Topic })
		if i < 0 {
			i, topics = len(topics), append(topics, kmsg.TxnOffsetCommitRequestTopic{Topic: p.Topic})
		}
		mark := continuity.Bookmark{Topic: in.topic(p.Topic).id, State: in.state, Time: p.Time()}
		topics[i].Partitions = append(topics[i].Partitions,
			kmsg.TxnOffsetCommitRequestTopicPartition{Partition: p.Index, Offset: p.Offset(), LeaderEpoch: -1, Metadata: new(mark.Encode())})
	}
	return topics
}

// commit notes that the last [inputs.offsets] were committed.
func (in *inputs) commit() {
	for _, p := range in.pacer.Partitions() {
		in.committed[idOf(p)] = position{p.Offset(), p.Time()}
	}
	maps.DeleteFunc(in.refused, func(at inputOffset, _ error) bool {
		routed, owned := in.committed[at.inputID]
		return !owned || at.offset < routed.offset
	})
}

// rewind goes back to the committed offsets.
func (in *inputs) rewind() {
	for id, from := range in.committed {
		in.restart(id, from)
	}
	clear(in.fetching) // an abort moves the client too
}
