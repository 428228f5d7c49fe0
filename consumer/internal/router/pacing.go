package router

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
	"github.com/spanloom/spanloom/internal/route"
	"github.com/spanloom/spanloom/window"
)

// A router keeps in step with the shards: it moves their clocks by ticks, and reads only what a [route.Throttle] allows.

const (
	// tickInterval is how often an idle router moves the shards' clocks, while any has a trace to judge.
	tickInterval = 750 * time.Millisecond
	// waitingInterval is how often a router that waits for the shards looks at their progress.
	waitingInterval = 10 * time.Millisecond
	// tickCost is the time between ticks for each shard, so that the broker's load does not grow with their number.
	tickCost = 10 * time.Millisecond
	// maxStretch is how long a router reads a backlog before it lets the shards settle. Incidents wait for that.
	maxStretch = 10 * time.Second
	// maxSettling bounds the wait for shards that have read everything, but never stop writing to one another.
	maxSettling = 5 * time.Second
)

func newThrottle(windows window.Config) route.Throttle {
	// With no room, open traces then take about an eighth more than those of one settle.
	step := max(windows.Settle/8, time.Second)
	return route.Throttle{MaxSkew: windows.MaxSkew.Milliseconds(), Step: step.Milliseconds()}
}

// tickSpacing is the least time between the ticks of a router that waits for nobody.
func (s *session) tickSpacing() time.Duration {
	return min(time.Duration(s.kafka.Config.Shards)*tickCost, s.windows.Settle/4, cluster.MaxTickInterval)
}

// tickInterval is short while the shards have yet to hear where a waiting record stands, or that they have settled.
func (s *session) tickInterval() time.Duration {
	if s.blocked() && (s.inputs.untold() || s.toldSettled != s.throttle.Settled()) {
		return waitingInterval
	}
	return s.idleInterval()
}

// idleInterval is the time between ticks. A resting router hears of an open trace well before that has settled.
func (s *session) idleInterval() time.Duration {
	if s.resting {
		return min(max(s.windows.Settle/4, tickInterval), cluster.MaxTickInterval)
	}
	return max(tickInterval, s.tickSpacing())
}

// wait returns how long the next poll may take.
func (s *session) wait() time.Duration {
	next, _ := s.inputs.pacer.Earliest(s.clock.now())
	switch {
	case s.blocked():
		return waitingInterval
	case next != nil:
		return 0
	case s.open != nil:
		return routeInterval - time.Since(s.open.began)
	}
	return s.idleInterval() - time.Since(s.ticked)
}

// limit is the latest log time that may be routed. What is later waits in the input topic, as lag.
func (s *session) limit() int64 {
	if s.detected == 0 {
		return s.throttle.Limit()
	}
	// The examples of an incident must still be held when the stage asks for them.
	return min(s.throttle.Limit(), s.detected+max(s.windows.Hold/2, time.Minute).Milliseconds())
}

// blocked reports that the next record waits for the shards.
func (s *session) blocked() bool {
	next, at := s.inputs.pacer.Earliest(s.clock.now())
	return next != nil && at > s.limit()
}

// look reads the shards' progress: often if the router waits for them, but less so the longer they stand still.
func (s *session) look(ctx context.Context) {
	every := s.idleInterval()
	if s.blocked() {
		every = min(max(waitingInterval, time.Since(s.advanced)/8), tickInterval)
	}
	if time.Since(s.looked) < every {
		return
	}
	s.looked = time.Now()
	progress, err := s.kafka.Progress(ctx)
	if err != nil {
		s.watch(func() error { return kafka.Explain(err) })
		return
	}
	slowest := progress.Slowest().Clock
	s.detected = progress[cluster.IncidentShard].Incidents
	if slowest > s.slowest {
		s.slowest, s.advanced = slowest, time.Now()
	}
	s.watch(func() error { return s.standstill(ctx, progress) })
	s.clock.check(slowest)
	// Shards say what they wait for only so often.
	if time.Since(s.forgot) > 2*cluster.ProgressInterval && s.inputs.vanished(progress) {
		s.forget = true
	}
	live := cluster.Near(slowest, s.clock.now())
	s.resting = live && !slices.ContainsFunc(progress, func(p cluster.Progress) bool { return p.Open > 0 })
	s.openStretch(ctx, progress, live)
}

// openStretch lets the router read on, if the shards keep up with live traffic or have settled.
func (s *session) openStretch(ctx context.Context, progress cluster.Shards, live bool) {
	slowest := progress.Slowest().Clock
	keepingUp := live && cluster.Near(s.throttle.Settled(), slowest) && s.throttle.HasRoom()
	if keepingUp {
		s.throttle.Follow(slowest, s.roomIn(progress))
		s.barrier, s.stretchBegan = barrier{}, time.Now()
		return
	}
	if time.Since(s.stretchBegan) < maxStretch {
		s.throttle.Refill(slowest, s.roomIn(progress))
	}
	if !live && (!s.blocked() || s.open != nil || s.inputs.untold()) {
		s.barrier = barrier{}
		return // it has yet to finish this stretch
	}
	// Half of the time that the stretch gained, so that even endless messages let a backlog shrink.
	patience := min(time.Duration(slowest-s.throttle.Settled())*time.Millisecond/2, maxSettling)
	settled := s.barrier.advance(ctx, s.kafka, progress)
	if settled || s.barrier.reachedFor(patience) {
		s.throttle.Settle(slowest, s.roomIn(progress))
		s.barrier, s.stretchBegan = barrier{}, time.Now()
	}
}

// roomIn returns this router's part of the shards' room. Traces spread evenly, so the fullest shard counts for all.
func (s *session) roomIn(progress cluster.Shards) route.Load {
	least := cluster.Room{Memory: math.MaxInt32, Disk: math.MaxInt32}
	for _, p := range progress {
		if p.Room != nil {
			least = cluster.Room{Memory: min(least.Memory, p.Room.Memory), Disk: min(least.Disk, p.Room.Disk)}
		}
	}
	share := float64(len(progress)) * s.inputs.ownedShare()
	return route.Load{Memory: int64(share * float64(least.Memory)), Disk: int64(share * float64(least.Disk))}
}
