package history

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/output/subscribe"
)

const (
	idleAfter    = time.Minute // without a visit, the reading stops
	forgetAfter  = time.Hour   // and what was read is let go
	pollInterval = 500 * time.Millisecond
	silentAfter  = 4 * time.Second // without a word from Kafka, a visitor is told
	roundOffsets = 4000            // shared by all partitions, so that none gets far ahead in time
	leastOffsets = 200             // of one partition in a round; fewer would waste most of a fetch
)

// A sink holds what a feed has read.
type sink interface {
	// read takes in a stretch, and calls heard for each record. It reports whether there is room for older ones.
	read(ctx context.Context, log *subscribe.Log, s subscribe.Stretch, heard func()) (room bool, err error)
	retain(held subscribe.Stretch)
	reset()
	// oldest returns [Status.Horizon].
	oldest() time.Time
}

// A feed keeps a sink up to date with a topic, for as long as somebody visits it.
// It reads the newest records first, since they are the ones that a visitor came for.
type feed struct {
	topic    subscribe.Topic
	optional bool   // it is no trouble if the topic does not exist
	stageOf  string // the deployment whose incident stage writes the topic, if that is to be watched
	sink     sink
	wake     chan struct{}
	backlogs map[int32]*backlog // belongs to run

	mu         sync.Mutex
	awake      bool
	woke       time.Time
	visited    time.Time
	heard      time.Time // from Kafka
	asOf       time.Time // the start of the last round that succeeded
	err        error     // of the last round
	progress   float64
	absent     bool
	stalled    string
	roundEnded chan struct{} // closed at the end of a round
}

func newFeed(topic subscribe.Topic, s sink) *feed {
	return &feed{topic: topic, sink: s, wake: make(chan struct{}, 1), backlogs: map[int32]*backlog{}, roundEnded: make(chan struct{})}
}

// visit keeps the feed awake. If it had to be woken, visit gives it some time to read the whole topic, or enough of it.
func (f *feed) visit(ctx context.Context, patience time.Duration, enough func() bool) (Status, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.visited = time.Now()
	if !f.awake {
		f.awake, f.woke, f.heard, f.err = true, f.visited, f.visited, nil
		f.wake <- struct{}{}
	}
	f.await(ctx, f.woke.Add(patience), func() bool { return !f.reading() || f.asOf.After(f.woke) && enough() })
	if f.err != nil && f.asOf.IsZero() {
		return Status{}, f.err
	}
	status := Status{Reading: f.reading(), Progress: f.progress, Horizon: f.sink.oldest(), Absent: f.absent, Stalled: f.stalled}
	silence := time.Since(f.heard)
	if f.err != nil {
		status.Trouble = "Kafka: " + kafka.Explain(f.err).Error()
	} else if silence > silentAfter {
		status.Trouble = fmt.Sprintf("Kafka has not answered for %.0f s", silence.Seconds())
	}
	return status, ctx.Err()
}

// refresh waits for a round that begins after the call. It reports whether the sink then has the whole topic.
func (f *feed) refresh(ctx context.Context) (whole bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	f.await(ctx, now.Add(silentAfter), func() bool { return f.asOf.After(now) })
	return f.asOf.After(now) && !f.reading() && f.sink.oldest().IsZero()
}

func (f *feed) reading() bool { return f.asOf.Before(f.woke) || f.progress < 1 }

// await releases the lock until a round fails or meets the condition, or time is up.
func (f *feed) await(ctx context.Context, deadline time.Time, met func() bool) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for !met() && f.err == nil && ctx.Err() == nil {
		roundEnded := f.roundEnded
		f.mu.Unlock()
		select {
		case <-roundEnded:
		case <-ctx.Done():
		}
		f.mu.Lock()
	}
}

func (f *feed) run(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-f.wake:
			f.follow(ctx)
		case <-time.After(forgetAfter):
			f.mu.Lock()
			f.asOf, f.progress = time.Time{}, 0
			f.mu.Unlock()
			clear(f.backlogs)
			f.sink.reset()
		case <-ctx.Done():
		}
	}
}

// follow reads until nobody has visited for a while.
func (f *feed) follow(ctx context.Context) {
	log, err := f.topic.Log()
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.awake, f.err = false, err
		return
	}
	defer log.Close()
	for ctx.Err() == nil {
		began := time.Now()
		progress, err := f.round(ctx, log)
		if err == nil && f.stageOf != "" {
			f.watchStage(ctx, log)
		}
		awake := f.record(began, progress, err)
		if !awake {
			return
		}
		if progress == 1 || err != nil {
			select {
			case <-time.After(pollInterval):
			case <-ctx.Done():
			}
		}
	}
}

// record tells the visitors how a round went, and reports whether there still are any.
func (f *feed) record(began time.Time, progress float64, err error) (awake bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.absent, f.err = f.optional && errors.Is(err, kerr.UnknownTopicOrPartition), nil
	if f.absent {
		progress, err = 1, nil
	}
	if err != nil {
		f.err = fmt.Errorf("read %s: %w", f.topic.Name, err)
	} else {
		f.asOf, f.heard, f.progress = began, time.Now(), progress
	}
	close(f.roundEnded)
	f.roundEnded = make(chan struct{})
	f.awake = time.Since(f.visited) < idleAfter
	return f.awake
}

func (f *feed) watchStage(ctx context.Context, log *subscribe.Log) {
	why := stalled(ctx, log.Admin(), f.stageOf)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stalled = why
}

func (f *feed) hear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.heard = time.Now()
}

// round reads the newest unread stretch of each partition. It returns the share of the topic that needs no more reading.
func (f *feed) round(ctx context.Context, log *subscribe.Log) (progress float64, err error) {
	extent, err := log.Extent(ctx)
	if err != nil {
		return 0, err
	}
	var total, unread int64
	for _, held := range extent {
		f.hear()
		b := f.backlogs[held.Partition]
		if b == nil {
			b = &backlog{}
			f.backlogs[held.Partition] = b
		}
		still, shrank := b.update(held)
		if shrank {
			f.sink.retain(still)
		}
		if s, ok := b.newest(max(roundOffsets/int64(len(extent)), leastOffsets)); ok {
			room, err := f.sink.read(ctx, log, s, f.hear)
			if err != nil {
				return 0, err
			}
			b.done(s, room)
		}
		total, unread = total+held.To-held.From, unread+b.length()
	}
	return 1 - float64(unread)/float64(max(total, 1)), nil
}
