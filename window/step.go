package window

import (
	"cmp"
	"math"
	"slices"

	"github.com/spanloom/spanloom/internal/span"
)

// Batch is what one step wants done, all or nothing.
type Batch struct {
	Records []Record // for the shard topic
	Kept    []Kept
	Entry   []byte // for the shard's journal

	// Published counts the flows that the judge kept, whose packets belong to the batch too.
	Published int
	SetAside  []SetAside

	// Position is the offset of the first record that the batch does not cover.
	Position int64
	// Checkpoint says that a replay can start at this entry. Once the batch is
	// committed, any checkpoint whose position is at most Needed will do, and
	// the records and entries before that one can be deleted.
	Checkpoint bool
	Needed     int64

	// Evicted counts the traces that a [Budget] ended before their hold did,
	// and Hurried those that it had judged early.
	Evicted, Hurried int
}

// Record is a record for the shard topic.
type Record struct {
	Shard int32
	Value []byte
}

// Kept is spans of one published trace that have not gone out before.
type Kept struct {
	Trace   span.TraceID
	Request []byte // OTLP
	// Probability is that with which its flow was kept. Only an origin knows it; otherwise it is 0.
	Probability float64
}

// SetAside is a flow that will not be published, because judging it panicked.
type SetAside struct {
	Origin span.TraceID
	Cause  string
	Stack  []byte
}

// step is the batch under construction.
type step struct {
	Batch
	entry   entry
	bytes   int // roughly, of all that it sends
	decoded int // memory that its flows take, of which it may have room
	room    int
	large   func()
	copied  int // bytes of the workspace that the review in hand has taken
	space   *workspace
	behind  bool // and has room to put flows off
	cramped bool // it has too little memory to send spans that nobody has asked for
}

func (s *step) full() bool { return s.bytes >= stepBytes || s.decoded >= s.room }

// Due reports whether [Shard.Step] has anything to do.
func (s *Shard) Due(budget Budget) bool {
	_, fires := s.timers.next(s.clock.now)
	return fires || len(s.goneReplies) > 0 || s.checkpointDue() || s.needsRelief(budget)
}

// Urgent reports whether the steps that are due must come before the next record. What other shards ask for can wait
// for a few more. It is then reviewed in order of time, which is the order of the spans on disk, so each block is unpacked once.
func (s *Shard) Urgent(budget Budget) bool {
	crowded := budget.Memory > 0 && s.weight > budget.Open()/2
	return s.pressing || crowded || s.needsRelief(budget)
}

func (s *Shard) checkpointDue() bool {
	return s.clock.now > s.checkpointed.Add(s.timing.hold/checkpointsPerHold)
}

// Step reviews the traces that are due, up to a batch of modest size.
func (s *Shard) Step(budget Budget) (Batch, error) {
	s.step = step{large: budget.Large, room: min(cmp.Or(budget.Memory, stepDecoded), stepDecoded)}
	s.step.behind = budget.Behind && budget.Room(s.weight) > s.weight/4
	s.step.cramped = budget.Blocks > 0 && budget.Blocks < leastBlocksAhead
	defer s.reader.LimitCache(cmp.Or(budget.Blocks, math.MaxInt))
	for i := range s.goneReplies {
		s.sendAs(&s.goneReplies[i])
	}
	s.goneReplies = nil
	for s.hasWork(s.clock.now) {
		s.reviewNext()
	}

	s.shelves.horizon = max(s.shelves.horizon, s.clock.pace.passed.Add(-s.timing.hold))
	checkpoint := s.checkpointDue()
	if checkpoint {
		s.rescueStranded()
	}
	if s.needsRelief(budget) {
		s.hurry(budget)
		evicted := s.evict(budget)
		checkpoint = checkpoint || evicted // which frees their records
	}
	return s.finish(checkpoint)
}

// hasWork reports whether a trace is due by a time, and the step has room for its review.
func (s *Shard) hasWork(by logTime) bool {
	_, due := s.timers.next(by)
	return due && !s.step.full() && s.err == nil
}

// reviewNext reviews the trace that is due first.
func (s *Shard) reviewNext() {
	t := s.timers.fire()
	if at := (moment{t.due, t.key}); s.step.entry.fired.before(at) {
		s.step.entry.fired = at
	}
	if t.due > s.clock.now && s.clock.now > 0 {
		s.step.Hurried++
	}
	s.review(t, max(t.due, s.clock.now))
}

// rescueStranded ends the waits that have no timer, once they have lasted far too long.
func (s *Shard) rescueStranded() {
	var stranded []*trace
	for _, t := range s.open {
		if t.due == never && s.waitedBy(t) > 2*s.timing.timeout {
			stranded = append(stranded, t)
		}
	}
	slices.SortFunc(stranded, func(a, b *trace) int { return cmp.Compare(a.key, b.key) })
	for _, t := range stranded {
		if s.step.full() {
			return
		}
		t.giveUp()
		s.review(t, s.clock.now)
	}
}

func (s *Shard) expire() (traces int) {
	traces, err := s.shelves.expire()
	s.note(err)
	return traces
}

// finish closes the step and writes its journal entry.
func (s *Shard) finish(checkpoint bool) (Batch, error) {
	s.writer.Release()
	s.step.Position, s.step.Checkpoint = s.position, checkpoint
	if checkpoint {
		s.checkpointed = s.clock.now
		s.step.Needed = s.needed()
		s.trim(s.step.Needed)
	}
	if s.err != nil {
		return Batch{}, s.err
	}
	s.step.Entry = s.encodeEntry()
	batch := s.step.Batch
	s.step.releaseWorkspace()
	s.step = step{}
	return batch, nil
}

// needed lets go of the traces whose hold has ended, and returns the oldest offset that the others need.
func (s *Shard) needed() int64 {
	s.expire()
	needed := min(s.position, s.shelves.anchor())
	for _, t := range s.open {
		needed = min(needed, t.anchor)
	}
	return needed
}

func (s *Shard) trim(below int64) {
	s.trimmed = max(s.trimmed, below)
	s.note(s.opts.Records.Trim(below))
}
