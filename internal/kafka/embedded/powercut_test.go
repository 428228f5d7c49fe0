package embedded

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/internal/disk"
	"github.com/spanloom/spanloom/internal/testing/powercut"
)

// The clients do what Spanloom does. One sends records to a topic, one copies them to topics a and b
// in transactions and deletes what it has copied, and one reads b. The seed decides at which sync
// the power goes and what that loses; the scheduler decides what the clients have done by then.
func TestPowerCuts(t *testing.T) {
	const seeds, cutsPerSeed = 20, 10
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w := &world{t: t, disk: powercut.New(t, seed), random: rand.New(rand.NewPCG(seed, 1))}
			for range cutsPerSeed {
				if w.random.IntN(4) == 0 {
					w.runUntilCut() // a kill leaves writes that the next cut can still take
				}
				w.runUntilCut()
				w.disk.LoseUnsynced()
			}
			w.disk.PowerOn()
			r, err := w.start()
			must(t, err)
			defer r.stop()
			w.check(r)
			if len(w.read) == 0 {
				t.Error("nothing was ever copied")
			}
		})
	}
}

// world is what the clients know, from one power cut to the next.
type world struct {
	t      *testing.T
	disk   *powercut.Disk
	random *rand.Rand

	created      bool // the broker has acknowledged the topics
	sent         int
	acknowledged []string
	read         []string // from topic b

	// ahead has an entry for each record that was sent in this run and not yet read.
	// Without that bound, a quick sender would use up the syncs before anything is copied.
	ahead chan struct{}
}

func (w *world) start() (*rig, error) {
	dir := filepath.Join(w.disk.Root(), "state", "broker")
	b, err := StartOn(w.t.Context(), w.disk, testConfig, dir, testDeployment)
	return &rig{Broker: b, t: w.t, dir: dir}, err
}

func (w *world) runUntilCut() {
	w.disk.PowerOn()
	const syncsToStart, syncsToWork = 15, 80
	var off <-chan struct{}
	if w.random.IntN(5) == 0 {
		off = w.disk.CutAfter(w.random.IntN(syncsToStart))
	}
	r, err := w.start()
	if errors.Is(err, disk.ErrSync) {
		return
	}
	must(w.t, err)
	defer r.stop()
	if off == nil {
		w.check(r)
		off = w.disk.CutAfter(w.random.IntN(syncsToWork))
	}

	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	go func() {
		select {
		case <-off:
		case <-time.After(time.Minute):
			w.t.Error("the clients have stopped by themselves")
		}
		cancel()
	}()
	w.create(ctx, r)
	w.ahead = make(chan struct{}, 12)
	var clients sync.WaitGroup
	for _, work := range []func(context.Context, *rig){w.send, w.copy, w.follow} {
		clients.Go(func() { work(ctx, r) })
	}
	clients.Wait()
}

func (w *world) create(ctx context.Context, r *rig) {
	if w.created {
		return
	}
	results, err := kadm.NewClient(r.client()).CreateTopics(ctx, 1, 1, map[string]*string{"segment.bytes": new("4096")}, "in", "a", "b")
	w.created = err == nil
	for _, result := range results {
		if !errors.Is(result.Err, kerr.TopicAlreadyExists) {
			must(w.t, result.Err)
		}
	}
}

func (w *world) send(ctx context.Context, r *rig) {
	client := r.client(kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	context.AfterFunc(ctx, client.Close) // a record that was sent outlasts its context
	for ctx.Err() == nil {
		select {
		case w.ahead <- struct{}{}:
		case <-ctx.Done():
			return
		}
		w.sent++
		value := fmt.Sprint(w.sent)
		record := &kgo.Record{Topic: "in", Value: []byte(value), Key: []byte(strings.Repeat("-", w.sent%7*200))}
		if client.ProduceSync(ctx, record).FirstErr() == nil {
			w.acknowledged = append(w.acknowledged, value)
		}
	}
}

func (w *world) copy(ctx context.Context, r *rig) {
	client := r.client(kgo.TransactionalID("txn"), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"in": {0: kgo.NewOffset().At(r.copied())}}))
	context.AfterFunc(ctx, client.Close)
	for ctx.Err() == nil {
		var copies []*kgo.Record
		var next int64
		for _, in := range client.PollRecords(ctx, 5).Records() {
			copies = append(copies, &kgo.Record{Topic: "a", Key: in.Key, Value: in.Value}, &kgo.Record{Topic: "b", Value: in.Value})
			next = in.Offset + 1
		}
		if len(copies) == 0 {
			continue
		}
		if client.BeginTransaction() != nil || client.ProduceSync(ctx, copies...).FirstErr() != nil ||
			r.stageOffset(ctx, client, "in", next, "") != nil || client.EndTransaction(ctx, kgo.TryCommit) != nil {
			return
		}
		if next%3 == 0 {
			_, _ = kadm.NewClient(client).DeleteRecords(ctx, kadm.Offsets{"in": {0: {Topic: "in", At: next}}}) // the power may be off
		}
	}
}

func (w *world) follow(ctx context.Context, r *rig) {
	client := r.client(kgo.ConsumeTopics("b"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	var read []string
	for ctx.Err() == nil {
		for _, record := range client.PollFetches(ctx).Records() {
			read = append(read, string(record.Value))
			if len(read) > len(w.read) && len(w.ahead) > 0 {
				<-w.ahead
			}
		}
	}
	if len(read) > len(w.read) {
		w.read = read
	}
}

// copied returns the offset up to which topic "in" has been copied.
func (r *rig) copied() int64 {
	if group := r.cluster.GroupInfo("g"); group != nil {
		return group.Commits["in"][0].Offset
	}
	return 0
}

func (w *world) check(r *rig) {
	if !w.created {
		return
	}
	a, b, waiting := r.values("a", 0), r.values("b", 0), r.values("in", r.copied())
	if !slices.Equal(a, b) {
		w.t.Fatalf("a transaction is half done: topic a holds %v, and b %v", a, b)
	}
	if len(b) < len(w.read) || !slices.Equal(b[:len(w.read)], w.read) {
		w.t.Fatalf("a reader has seen %v, and topic b now holds %v", w.read, b)
	}
	counts := map[string]int{}
	for _, value := range slices.Concat(a, waiting) {
		counts[value]++
		if counts[value] > 1 {
			w.t.Fatalf("record %s is repeated", value)
		}
	}
	for _, value := range w.acknowledged {
		if counts[value] == 0 {
			w.t.Fatalf("record %s was acknowledged, and is lost", value)
		}
	}
	in := r.cluster.PartitionInfo("in", 0)
	if kept := int64(len(r.values("in", in.LogStartOffset))); kept != in.HighWatermark-in.LogStartOffset {
		w.t.Fatalf("topic in has %d records from offset %d to %d", kept, in.LogStartOffset, in.HighWatermark)
	}
}
