package router

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/kafka/health"
	"github.com/spanloom/spanloom/internal/memory"
	"github.com/spanloom/spanloom/internal/route"
	"github.com/spanloom/spanloom/window"
)

const (
	// routeInterval is how long routed spans wait for their transaction to commit.
	routeInterval = 250 * time.Millisecond
	// inputFetchWait is short because a partition that is resumed or assigned waits for the fetch in flight.
	inputFetchWait = 500 * time.Millisecond
	// metadataAge is how soon a new input partition is noticed.
	metadataAge = 10 * time.Second
)

var errInputDeleted = errors.New("an input topic was deleted")

// session is one membership of the route group, from joining it to the first error.
type session struct {
	router  *Router
	kafka   *txn.Cluster
	health  *health.Board
	metrics *metrics
	clock   *clock
	windows window.Config
	memory  *memory.Pool

	group   *kgo.GroupTransactSession
	inputs  *inputs
	workers []*route.Router
	open    *transaction // or nil
	traffic trafficState

	unpacker *kafka.Unpacker

	// What it saw of the shards, and when.
	slowest  int64 // the clock of the slowest shard, or 0
	detected int64 // that of the incident stage, or 0
	resting  bool  // no shard has an open trace
	looked   time.Time
	advanced time.Time // when the slowest clock last moved

	throttle     route.Throttle
	barrier      barrier
	stretchBegan time.Time

	ticked      time.Time
	toldSettled int64     // in the last tick
	rebalanced  time.Time // when it last asked for that, because time stood still
	forget      bool      // a shard waits for a partition that is gone
	forgot      time.Time
}

// transaction holds routed spans, ticks and notes of rejection.
type transaction struct {
	ctx      context.Context
	cancel   context.CancelFunc
	began    time.Time
	sends    txn.Sends
	unsent   int // bytes of spans, at most, that the workers still hold
	rejected int
	wrong    int
	void     bool // it must abort: a partition was lost, whose next owner will route the same records, or one caused a panic
}

// due reports that the transaction has been open for long enough.
func (t *transaction) due() bool { return time.Since(t.began) >= routeInterval }

func newSession(r *Router, state string) *session {
	return &session{
		router: r, kafka: r.opts.Kafka, health: r.opts.Health, metrics: r.metrics, clock: r.clock,
		windows: r.opts.Engine.Window, memory: r.opts.Memory,
		inputs: newInputs(r, state), throttle: newThrottle(r.opts.Engine.Window), advanced: time.Now(),
	}
}

func (s *session) run(ctx context.Context) error {
	defer s.health.Report(timeWork, nil)
	defer s.inputs.report(nil)
	if err := s.join(); err != nil {
		return err
	}
	defer txn.Abandon(s.group.Client())
	if err := txn.Init(ctx, s.group.Client()); err != nil {
		return err
	}
	s.resetWorkers()
	s.look(ctx)
	for ctx.Err() == nil {
		s.checkTraffic(ctx)
		if err := s.turn(ctx); err != nil {
			return err
		}
	}
	if s.open == nil {
		return nil
	}
	return s.commit()
}

func (s *session) join() error {
	opts, err := s.kafka.ReadOptions(s.memory.Fetch())
	if err != nil {
		return err
	}
	s.unpacker, err = kafka.NewUnpacker(s.memory.LargestRecord(), s.memory.Unpacked, s.memory.Turn)
	if err != nil {
		return err
	}
	opts = append(opts, s.kafka.WriteOptions("route."+cmp.Or(s.kafka.Config.InstanceID, rand.Text()))...)
	opts = append(opts, s.inputs.member.options()...)
	opts = append(opts, s.unpacker.Options()...)
	s.group, err = kgo.NewGroupTransactSession(append(opts,
		kgo.MaxBufferedBytes(max(s.memory.Routed/2, 2*int(s.kafka.Config.MaxRecordBytes))),
		kgo.MetadataMaxAge(metadataAge),
		kgo.FetchMaxWait(inputFetchWait),
		kgo.ProducerBatchCompression(kgo.NoCompression()), // shard records are compressed already
	)...)
	return err
}

// turn takes what has been fetched, routes what may be routed, and commits when it is time.
func (s *session) turn(ctx context.Context) error {
	lost, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	if lost && s.open != nil {
		s.open.void = true
		return s.commit()
	}
	s.look(ctx)
	routed, err := s.route(ctx)
	if err != nil {
		return err
	}
	if s.open == nil {
		return s.tickIfDue(ctx)
	}
	if s.open.void || s.open.due() || s.blocked() && !routed {
		return s.commit()
	}
	return nil
}

// fetch queues the records that have come, and reports whether a partition was lost meanwhile.
func (s *session) fetch(ctx context.Context) (lost bool, err error) {
	client := s.group.Client()
	wait := s.wait()
	s.inputs.steer(client)
	fetches, err := txn.Poll(ctx, client, wait)
	if s.inputs.remade || errors.Is(err, kerr.UnknownTopicID) {
		return false, errInputDeleted
	}
	if err != nil && !errors.Is(err, kgo.ErrMaxDecompress) {
		// The client retries by itself; this is for the operator.
		slog.Warn("trouble reading spans", "cause", kafka.Explain(err))
		_ = txn.Sleep(ctx, routeInterval) // the session's loop sees if ctx has ended
	}
	lost = s.inputs.take(ctx, fetches, client)
	if fetches.NumRecords() > 0 {
		s.unpacker.Holding(s.inputs.pacer.Bytes())
	}
	return lost, nil
}

// route routes records until none may be, or the transaction must end. It reports whether there were any.
func (s *session) route(ctx context.Context) (routed bool, err error) {
	for s.open == nil || !s.open.due() && !s.open.void {
		tasks, bytes := s.nextRound()
		if len(tasks) == 0 {
			break
		}
		if err := s.begin(ctx); err != nil {
			return false, err
		}
		s.routeAll(tasks, bytes)
		s.noteOutcomes(tasks)
		if err := s.noteLoad(tasks[len(tasks)-1].Time); err != nil {
			return false, err
		}
		routed = true
	}
	return routed, nil
}

// nextRound takes some of the records that may be routed.
func (s *session) nextRound() (tasks []task, bytes int) {
	const maxTasks = 4096
	now := s.clock.now()
	for bytes < roundBytes*len(s.workers) && len(tasks) < maxTasks {
		from, record := s.inputs.pacer.Next(s.limit(), now)
		if from == nil {
			break
		}
		tasks = append(tasks, task{Record: record, from: idOf(from)})
		bytes += len(record.Value)
	}
	return tasks, bytes
}

// noteLoad counts a round that ended at a log time, and sends the workers' open records before they outgrow their share.
func (s *session) noteLoad(time int64) error {
	for _, worker := range s.workers {
		load := worker.TakeLoad()
		s.throttle.Spend(time, load)
		s.open.unsent += int(load.Disk)
	}
	if s.open.unsent < s.memory.Routed/2 || s.open.void {
		return nil
	}
	s.open.unsent = 0
	return s.flush()
}

func (s *session) noteOutcomes(tasks []task) {
	for _, t := range tasks {
		if t.err != nil { // undo the transaction, and reject the record when it comes again
			s.inputs.refused[inputOffset{t.from, t.Offset}] = t.err
			s.open.void = true
		}
		if t.rejected {
			s.open.rejected++
		}
		if t.Wrong {
			s.open.wrong++
		}
	}
}

// tickIfDue moves the shards' clocks while there is nothing to route.
func (s *session) tickIfDue(ctx context.Context) error {
	if time.Since(s.ticked) < s.tickInterval() {
		return nil
	}
	if len(s.inputs.pacer.Partitions()) == 0 {
		s.ticked = time.Now()
		s.inputs.survey(ctx)
		if s.inputs.member.joined.Load() {
			s.router.reportWorking()
		}
		return nil
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	return s.commit()
}

func (s *session) begin(ctx context.Context) error {
	if s.open != nil {
		return nil
	}
	if err := txn.Begin(ctx, s.group.Client(), s.group.Begin); err != nil {
		return err
	}
	s.open = &transaction{began: time.Now()}
	s.open.ctx, s.open.cancel = txn.Context(ctx, s.group.Client())
	return nil
}

// finish has the workers emit what they hold, and then moves the shards' clocks if that is due.
func (s *session) finish() error {
	if err := s.flush(); err != nil {
		return err
	}
	if time.Since(s.ticked) < s.tickSpacing() && !s.blocked() {
		return nil
	}
	inputs := s.inputs.tell(s.open.ctx)
	if s.inputs.remade {
		return errInputDeleted
	}
	s.toldSettled = s.throttle.Settled()
	if s.forget {
		// A tick without inputs makes the shards forget every partition. The next ticks name those that exist.
		s.workers[0].Finish(nil, s.clock.now(), s.toldSettled)
		s.forget, s.forgot = false, time.Now()
	}
	s.workers[0].Finish(inputs, s.clock.now(), s.toldSettled)
	s.ticked = time.Now()
	return nil
}

// commit ends the open transaction. If a rebalance aborts it, the router goes back to its last offsets.
func (s *session) commit() error {
	t := s.open
	defer t.cancel()
	if !t.void {
		if err := s.finish(); err != nil {
			return err
		}
	}
	s.open = nil
	if err := t.sends.Wait(t.ctx, s.group.Client()); err != nil {
		return err
	}
	// The client would commit all that it has fetched, some of which is still waiting.
	ctx := kgo.PreTxnCommitFnContext(t.ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		request.Topics = s.inputs.offsets()
		return nil
	})
	committed, err := s.group.End(ctx, kgo.TransactionEndTry(!t.void))
	if err != nil {
		return fmt.Errorf("commit routed spans: %w", err)
	}
	if !committed {
		s.inputs.rewind()
		s.resetWorkers()
		return nil
	}
	s.inputs.commit()
	s.router.inputDeleted = false
	s.router.reportWorking()
	for _, worker := range s.workers {
		spans := worker.Commit()
		s.metrics.spans.Add(float64(spans))
	}
	s.metrics.wrong.Add(float64(t.wrong))
	s.metrics.rejected.Add(float64(t.rejected))
	return nil
}
