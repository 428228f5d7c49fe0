package history

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/output/subscribe"
)

const (
	// SearchTimeout bounds [Live.Packet].
	SearchTimeout = 20 * time.Second
	maxFetches    = 4 // at a time; each holds a whole packet
	incidentShare = 8 // one part in so many of the memory is for incidents
)

// ErrSearchLimit reports that [SearchTimeout] has passed.
var ErrSearchLimit = errors.New("the search ran out of time")

// Options says what a [Live] reads.
type Options struct {
	Evidence subscribe.Topic
	// Incidents need not exist.
	Incidents subscribe.Topic
	// Deployment is the name of the one whose incident stage is watched, for [Status.Stalled]. It may be empty.
	Deployment string
	// Memory bounds the index, in bytes.
	Memory int
	// Uses, if set, rises and falls with the bytes that the index of flows takes.
	Uses *atomic.Int64
	// Patience is how long the first question after a pause waits for the whole topic to be read.
	Patience time.Duration
}

// Live is the history that the topics hold. It reads only while it is asked, so one that nobody looks at costs nothing.
type Live struct {
	patience               time.Duration
	index                  *Index
	incidents              *Incidents
	flowFeed, incidentFeed *feed
	fetching, searching    chan struct{} // semaphores
	stop                   context.CancelFunc
	feeds                  sync.WaitGroup
}

// NewLive connects to nothing yet. The caller must call Close.
func NewLive(o Options) *Live {
	ctx, stop := context.WithCancel(context.Background())
	l := &Live{
		patience: o.Patience, index: &Index{maxBytes: o.Memory - o.Memory/incidentShare, uses: o.Uses}, incidents: &Incidents{maxBytes: o.Memory / incidentShare},
		fetching: make(chan struct{}, maxFetches), searching: make(chan struct{}, 1), stop: stop,
	}
	l.flowFeed, l.incidentFeed = newFeed(o.Evidence, l.index), newFeed(o.Incidents, l.incidents)
	l.incidentFeed.optional, l.incidentFeed.stageOf = true, o.Deployment
	l.feeds.Go(func() { l.flowFeed.run(ctx) })
	l.feeds.Go(func() { l.incidentFeed.run(ctx) })
	return l
}

// Close stops the reading.
func (l *Live) Close() {
	l.stop()
	l.feeds.Wait()
}

func never() bool { return false }

// Flows fails only if the topic could never be read. Later trouble is in the status.
func (l *Live) Flows(ctx context.Context) (*Index, Status, error) {
	status, err := l.flowFeed.visit(ctx, l.patience, never)
	return l.index, status, err
}

// Incidents fails as Flows does.
func (l *Live) Incidents(ctx context.Context) (*Incidents, Status, error) {
	status, err := l.incidentFeed.visit(ctx, l.patience, never)
	return l.incidents, status, err
}

// Incident also finds one that was published a moment ago, as whoever follows a webhook's link expects.
func (l *Live) Incident(ctx context.Context, id string) (*evidence.Incident, error) {
	if _, _, err := l.Incidents(ctx); err != nil {
		return nil, err
	}
	if _, err := l.incidents.get(id); err != nil {
		l.incidentFeed.refresh(ctx)
	}
	return l.incidents.get(id)
}

// Packet reads a packet from the topic. One that the index lacks is searched for, unless the index is whole.
func (l *Live) Packet(ctx context.Context, traceID string, segment int64) (*evidence.Packet, error) {
	isIndexed := func() bool {
		_, found := l.index.find(traceID, segment)
		return found
	}
	if _, err := l.flowFeed.visit(ctx, l.patience, isIndexed); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, SearchTimeout)
	defer cancel()
	at, found := l.index.find(traceID, segment)
	if !found {
		whole := l.flowFeed.refresh(ctx)
		at, found = l.index.find(traceID, segment)
		if !found && whole {
			return nil, subscribe.ErrNotFound
		}
	}
	topic := l.flowFeed.topic
	if found {
		return l.readInTurn(ctx, l.fetching, func() (*evidence.Packet, error) { return fetch(ctx, topic, at) })
	}
	return l.readInTurn(ctx, l.searching, func() (*evidence.Packet, error) { return topic.Find(ctx, traceID, segment) })
}

// readInTurn calls read once a semaphore has room.
func (l *Live) readInTurn(ctx context.Context, turn chan struct{}, read func() (*evidence.Packet, error)) (*evidence.Packet, error) {
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ErrSearchLimit
	}
	p, err := read()
	switch {
	case p != nil:
		return p, nil
	case ctx.Err() != nil:
		return nil, ErrSearchLimit
	default:
		return nil, fmt.Errorf("search %s: %w", l.flowFeed.topic.Name, err)
	}
}
