package window

import (
	"bytes"
	"cmp"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/shardlog"
)

// Log stores values under rising keys. It need not survive the shard.
type Log interface {
	Put(key int64, value []byte) error
	// View calls visit with a value that is valid only during the call.
	View(key int64, visit func(value []byte) error) error
	// Trim gives up the values whose keys are less than below.
	Trim(below int64) error
}

// Options is what a shard needs from outside.
type Options struct {
	Shards     int
	Conditions shardlog.Conditions
	Judge      Judge
	Export     bool // whether batches carry the kept spans too

	// Memory, if set, is what one flow may take on its way into a packet.
	Memory int

	Records Log // the records that hold spans, by offset
	Shelves Log // the traces at rest
}

// Shard holds the traces of one partition of the shard topic.
type Shard struct {
	opts     Options
	timing   timing
	largest  size // of a flow
	clock    clock
	position int64 // of the next record
	trimmed  int64 // the records before this offset are gone
	serial   int64 // the last number given to a segment

	open        map[address]*trace
	weight      int // of the open traces
	timers      timers
	shelves     shelves
	spare       []*trace        // closed traces, kept so that opening one does not allocate
	goneReplies []shardlog.Item // replies to the fetches of traces that are gone, for the next step

	checkpointed logTime // the clock at the last checkpoint
	pressing     bool    // the last record moved the clock, or took a trace to its limit
	hurrying     bool    // it went over its budget, and has yet to come well below
	relieved     int64   // the position at which it last did all that it could about its budget

	keeping trend // of the flows that were last judged

	// err is the first failure of the disk. The work in hand goes on without what it
	// could not read or write, which is safe since none of it is then returned.
	err error

	reader  *shardlog.Reader
	writer  *shardlog.Writer
	step    step
	sources shardlog.Sources
	view    otlp.Span
	scratch []byte
}

// maxSpare is enough for the traces that one step closes.
const maxSpare = 2048

// New returns an empty shard. Call [Shard.Resume] before giving it new records.
func New(opts Options) *Shard {
	s := &Shard{
		opts:    opts,
		open:    map[address]*trace{},
		shelves: shelves{log: opts.Shelves, index: map[uint64]int64{}},
		reader:  shardlog.NewReader(opts.Conditions),
	}
	s.writer = shardlog.NewWriter(opts.Shards, opts.Conditions, func(shard int32, record []byte) {
		s.step.Records = append(s.step.Records, Record{Shard: shard, Value: bytes.Clone(record)})
	})
	return s
}

// Status is a shard's state in figures.
type Status struct {
	Open   int // traces
	Held   int // traces at rest
	Memory int // estimated bytes, for both

	// The input partition that is furthest behind.
	SlowestTopic     string
	SlowestPartition int32
}

// Status returns the shard's state in figures.
func (s *Shard) Status() Status {
	status := Status{Open: len(s.open), Held: len(s.shelves.index), Memory: s.memory()}
	status.SlowestTopic, status.SlowestPartition, _ = s.clock.slowest()
	return status
}

// OpenMemory returns about how many bytes the open traces take.
func (s *Shard) OpenMemory() int { return s.weight }

// Clock returns the shard's log time in Unix milliseconds, or 0.
func (s *Shard) Clock() int64 { return int64(s.clock.now) }

// Settled returns the log time that every shard had passed, with no message of it
// still on its way, when a router last looked. It is 0 until one has said.
func (s *Shard) Settled() int64 { return int64(s.clock.pace.slowest) }

// Position returns the offset of the next record.
func (s *Shard) Position() int64 { return s.position }

func (s *Shard) memory() int { return s.weight + s.shelves.weight() }

func (s *Shard) note(err error) { s.err = cmp.Or(s.err, err) }

// find returns the trace with an address, or nil if none is held. One that
// was at rest is now in memory, and the caller must schedule it or let it rest again.
func (s *Shard) find(a address) *trace {
	if t := s.open[a]; t != nil {
		return t
	}
	t := s.peek(a)
	if t != nil {
		delete(s.shelves.index, t.key)
		s.open[a] = t
	}
	return t
}

// peek returns a copy of a resting trace, or nil.
func (s *Shard) peek(a address) *trace {
	t := s.blank(a)
	held, err := s.shelves.read(t)
	s.note(err)
	if !held {
		s.recycle(t)
		return nil
	}
	return t
}

// begin opens a trace of which nothing is held, in place of any that was.
func (s *Shard) begin(a address, time logTime) *trace {
	t := s.blank(a)
	t.first, t.written, t.anchor = time, time, s.position-1
	delete(s.shelves.index, t.key)
	s.open[a] = t
	return t
}

func (s *Shard) blank(a address) (t *trace) {
	if n := len(s.spare) - 1; n >= 0 {
		t, s.spare = s.spare[n], s.spare[:n]
	} else {
		t = &trace{due: never, armed: never}
	}
	t.address, t.key = a, a.Hash()
	return t
}

func (s *Shard) recycle(t *trace) {
	t.reset(address{})
	if len(s.spare) < maxSpare {
		s.spare = append(s.spare, t)
	}
}

// schedule sets the time of an open trace's next review.
func (s *Shard) schedule(t *trace, due logTime) {
	t.due = max(due, 1)
	s.timers.arm(t)
	weight := t.estimate()
	s.weight += weight - t.weight
	t.weight = weight
}

// wake has a trace reviewed as soon as it is quiet, though nothing has arrived.
func (s *Shard) wake(t *trace) {
	t.wake()
	s.schedule(t, s.deadline(t))
}

// shelve moves a resting trace from memory to a shelf, unless its hold has ended.
func (s *Shard) shelve(t *trace) {
	t.due, t.held = never, max(t.held, t.last)
	if t.held > s.shelves.horizon {
		s.note(s.shelves.put(t))
	} else if t.held.Add(s.timing.hold) > s.clock.now {
		s.step.Evicted++
	}
	s.close(t)
}

// close takes a trace out of memory.
func (s *Shard) close(t *trace) {
	delete(s.open, t.address)
	s.weight -= t.weight
	s.recycle(t)
}
