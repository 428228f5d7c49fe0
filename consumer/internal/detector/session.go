package detector

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/internal/span"
)

const (
	// The stage looks at the shards' clocks often only while they run faster than the wall clock.
	liveInterval    = 1500 * time.Millisecond
	backlogInterval = 100 * time.Millisecond
	drainInterval   = 250 * time.Millisecond // while somebody waits for its last interval to end
	// saveInterval is the log time between saved states, and so the age of the shards' normal. Each revision saves one too.
	saveInterval = 15 * time.Second
	// saveSpacing is the least wall time between them.
	saveSpacing = time.Second
	// longestTurn is the wall time between two moves of the clock beyond which Spanloom must have been suspended, or cut off.
	longestTurn  = 30 * time.Second
	warnInterval = time.Hour
)

// session is one ownership of the incident stage, from a takeover to the first error.
type session struct {
	detector *Detector
	kafka    *txn.Cluster
	fence    func(context.Context, *kgo.Client) error
	moved    func()

	client *kgo.Client
	stage  *incident.Stage

	turnedAt time.Time
	warnedAt map[incident.Limit]time.Time

	unsaved    bool // tallies have been taken since the last save
	savedClock int64
	savedAt    time.Time
	savedFrom  int64 // the offset of the last state, or 0
}

func (s *session) run(ctx context.Context) (err error) {
	d := s.detector
	defer d.clock.Store(0) // packets go on without the stage
	defer d.gauges.show(nil, 0)
	s.client, err = s.kafka.NewReader(1<<20, append(s.kafka.WriteOptions("incidents"), kgo.FetchMaxWait(idleFetchWait))...)
	if err != nil {
		return err
	}
	defer txn.Abandon(s.client)
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	pause := backlogInterval / 2
	for {
		before := s.stage.Clock
		if err := s.turn(ctx); err != nil {
			_ = d.findTopics(ctx) // one may have been deleted
			return err
		}
		d.opts.Health.Report(detectWork, nil)
		pause = min(2*pause, liveInterval)
		if s.stage.Clock-before > 2*incident.Interval.Milliseconds() {
			pause = backlogInterval
		} else if d.opts.Draining() {
			pause = min(pause, drainInterval)
		}
		if err := txn.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// takeOver fences the stage's last owner, and goes on from the last state that it committed.
func (s *session) takeOver(ctx context.Context) error {
	if err := s.fence(ctx, s.client); err != nil {
		return err
	}
	if err := s.restore(ctx); err != nil {
		return err
	}
	tallies := s.kafka.Names.TalliesTopic
	start, end, err := s.kafka.Bounds(ctx, tallies)
	if err != nil {
		return err
	}
	if s.stage.Next < start || s.stage.Next > end {
		s.stage.Next = start // they expired, or the topic is new
	}
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{tallies: {0: kgo.NewOffset().At(s.stage.Next)}})
	s.detector.gauges.show(s.stage.Open(), 0)
	return nil
}

func (s *session) restore(ctx context.Context) error {
	settings := s.detector.opts.Settings
	settings.Started = time.Now()
	s.stage = incident.NewStage(settings)
	saved, err := s.detector.lastState(ctx)
	if err != nil || len(saved) == 0 {
		return err
	}
	topic := s.kafka.Names.NormalTopic
	stage, err := incident.DecodeStage(saved, settings)
	switch {
	case errors.Is(err, incident.ErrNewer):
		return fmt.Errorf("%s: %w", topic, err)
	case err != nil:
		slog.Error("cannot read the saved normal, so it is learned again and open incidents never close", "topic", topic, "cause", err)
	default:
		s.stage = stage
		s.stage.Resume(settings.Started.UnixMilli())
	}
	return nil
}

// turn takes the stage up to the time for which all shards have sent their tallies.
func (s *session) turn(ctx context.Context) error {
	progress, err := s.kafka.Progress(ctx)
	now := progress.Tallied()
	if err != nil || now < s.stage.Clock+incident.Interval.Milliseconds() {
		return err
	}
	s.noteBlindTime(progress)
	complete, err := s.readTallies(ctx)
	if err != nil {
		return err
	}
	if !complete {
		now = s.stage.Clock // the rest must be read first
	}
	outcome, err := s.stage.Advance(now)
	if errors.Is(err, incident.ErrNewer) {
		return fmt.Errorf("%s: %w", s.kafka.Names.TalliesTopic, err)
	}
	if err != nil {
		slog.Error("skipping tallies", "topic", s.kafka.Names.TalliesTopic, "cause", err)
	}
	s.unsaved = s.unsaved || outcome.Taken > 0
	s.reportLimits(outcome.Limits)
	for _, suspect := range outcome.Ignored {
		s.detector.gauges.ignored.Inc()
		slog.Info("a fault matches incidents.ignore", "kind", suspect.Kind, "service", suspect.Service, "fingerprint", suspect.Fingerprint)
	}
	if s.saveIsDue() || len(outcome.Revisions)+len(outcome.Examples) > 0 {
		if err := s.commit(ctx, outcome); err != nil {
			return err
		}
	}
	s.detector.gauges.show(s.stage.Open(), outcome.Waiting)
	before := s.detector.clock.Swap(s.stage.Clock)
	if s.stage.Clock-before > saveInterval.Milliseconds() || s.detector.opts.Draining() {
		s.moved()
	}
	return nil
}

// noteBlindTime tells the stage of time in which spans went unseen, so that it takes that for no silence.
func (s *session) noteBlindTime(progress cluster.Shards) {
	now := time.Now().Round(0) // the monotonic clock stands still while a machine sleeps
	if !s.turnedAt.IsZero() && now.Sub(s.turnedAt) > longestTurn {
		s.stage.Resume(now.UnixMilli())
	}
	s.turnedAt = now
	for _, p := range progress {
		s.stage.Resume(p.TalliesLost)
	}
}

// reportLimits counts each limit that was reached, and logs it now and then.
func (s *session) reportLimits(limits []incident.Limit) {
	for _, limit := range limits {
		s.detector.gauges.limits.WithLabelValues(string(limit)).Inc()
		if time.Since(s.warnedAt[limit]) >= warnInterval {
			s.warnedAt[limit] = time.Now()
			slog.Warn("the incident stage has reached a limit: "+limit.Effect(), "limit", limit)
		}
	}
}

func (s *session) saveIsDue() bool {
	return s.unsaved && s.stage.Clock-s.savedClock >= saveInterval.Milliseconds() && time.Since(s.savedAt) >= saveSpacing
}

// readTallies gives the stage the tallies that the topic holds now, and reports whether it had room for all.
func (s *session) readTallies(ctx context.Context) (complete bool, err error) {
	topic := s.kafka.Names.TalliesTopic
	start, end, err := s.kafka.Bounds(ctx, topic)
	if err != nil {
		return false, err
	}
	s.stage.Next = max(s.stage.Next, start)
	for s.stage.Next < end && !s.stage.Full() {
		fetches, err := txn.Poll(ctx, s.client, txn.RequestTimeout)
		if err != nil {
			return false, err
		}
		if fetches.NumRecords() == 0 {
			return false, fmt.Errorf("no record of %s came within %s", topic, txn.RequestTimeout)
		}
		for record := range fetches.RecordsAll() {
			if err := s.stage.Add(record.Offset, record.Key, record.Value); err != nil {
				slog.Error("skipping a record", "topic", topic, "cause", err)
			}
		}
	}
	return s.stage.Next >= end, nil
}

// commit publishes revisions and asks for their examples, in one transaction with the state that has made them.
func (s *session) commit(ctx context.Context, outcome incident.Outcome) error {
	records := s.detector.stateRecords(s.stage.Encode())
	for _, revision := range outcome.Revisions {
		value, err := json.Marshal(revision)
		if err != nil {
			return fmt.Errorf("encode incident %s: %w", revision.ID, err)
		}
		records = append(records, &kgo.Record{Topic: s.kafka.Config.IncidentsTopicOf(s.kafka.Name), Key: []byte(revision.ID), Value: value})
	}
	for _, id := range outcome.Examples {
		var origin span.TraceID
		if _, err := hex.Decode(origin[:], []byte(id)); err != nil {
			continue
		}
		recall := shardlog.Command(&shardlog.Item{Kind: shardlog.Recall, To: shardlog.Address{Trace: origin}, Example: true})
		records = append(records, &kgo.Record{Topic: s.kafka.Names.ShardsTopic, Partition: shardlog.ShardOf(origin, s.kafka.Config.Shards), Value: recall})
	}
	if len(outcome.Examples) > 0 {
		s.detector.normal.Store(s.stage.Normal()) // at the end of a backlog, shards do not wait until it has come through Kafka
	}
	if err := txn.Write(ctx, s.client, records); err != nil {
		return err
	}
	for _, revision := range outcome.Revisions {
		if revision.Transition {
			slog.Info("an incident is "+revision.State, "id", revision.ID, "fingerprint", revision.Suspects[0].Fingerprint)
		}
	}
	s.trim(ctx)
	s.unsaved = false
	s.savedClock, s.savedAt, s.savedFrom = s.stage.Clock, time.Now(), records[0].Offset
	return nil
}

// trim deletes the states before the previous one, which an instance may still be reading.
func (s *session) trim(ctx context.Context) {
	if s.savedFrom == 0 {
		return
	}
	topic := s.kafka.Names.NormalTopic
	var before kadm.Offsets
	before.AddOffset(topic, 0, s.savedFrom, -1)
	if err := s.kafka.DeleteRecords(ctx, before); err != nil && ctx.Err() == nil {
		slog.Warn("cannot delete old records, so the topic will grow", "topic", topic, "cause", err)
	}
}
