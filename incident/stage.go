package incident

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/detect"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	stageVersion = 1
	// One part in pendingPart of the memory is for tallies that wait. Past that they are taken early.
	pendingPart = 8

	intervalMS = int64(Interval / time.Millisecond)
	// longestIdle is for how long the stage steps through intervals with no tally. By then every incident has closed, and it leaps.
	longestIdle = int64(7 * time.Hour / time.Millisecond)
)

var errDamaged = errors.New("the saved state is cut short")

// Settings are what a [Stage] needs of the configuration.
type Settings struct {
	// Patience is for how long a shard may hold a flow back after its last span.
	Patience time.Duration
	// Started is when the stage began to run. A backlog from before then that simply ends is no silence.
	Started time.Time
	Ignore  []Ignore
	// MemoryBytes bounds what the stage knows, and the tallies that wait for the slowest shard. 0 sets only the fixed limits.
	MemoryBytes int
}

// Stage turns the tallies of all shards into incidents. It steps through every interval in order,
// so the same tallies give the same revisions, however many intervals each call covers.
//
// A saved stage is:
//
//	byte    version, 1
//	varint  the log time that it has reached
//	varint  the offset of the first tally that it may not have taken
//	...     the detector's state, which has a version of its own
type Stage struct {
	Clock int64 // the end of the last interval that it took, in Unix milliseconds
	Next  int64 // the offset of the next tally to read

	detector *detect.Detector
	waiting  int

	pending         []pendingTally // by offset
	pendingBytes    int
	maxPendingBytes int
	// A restored state reads again from its first pending tally, and has taken those up to this clock.
	restored int64
}

type pendingTally struct {
	offset, due int64
	data        []byte
}

// Outcome is what the stage leaves for its caller to do. Commit it together with the stage's state.
type Outcome struct {
	// Revisions are to be published.
	Revisions []*evidence.Incident
	// Examples are the ids of flows that the revisions name, and whose packets are to be published too.
	Examples []string
	// Ignored has the first suspect of each fault that would have opened an incident now, but for a rule.
	Ignored []evidence.Suspect
	// Waiting is how many faults have no incident yet, because too many are open.
	Waiting int
	// Limits are those that were reached, and are to be reported.
	Limits []Limit
	// Taken is how many tallies it took.
	Taken int
}

// NewStage returns a stage that knows nothing.
func NewStage(settings Settings) *Stage {
	s := &Stage{detector: detect.New()}
	s.configure(settings)
	return s
}

func (s *Stage) configure(settings Settings) {
	s.maxPendingBytes = settings.MemoryBytes / pendingPart
	s.detector.Settings = detect.Settings{
		Patience: settings.Patience.Milliseconds(), Started: settings.Started.UnixMilli(),
		MemoryBytes: settings.MemoryBytes - s.maxPendingBytes, Ignores: ignoring(settings.Ignore),
	}
}

// TallyKey returns the key of a tally whose last flow was due at a time: decimal Unix milliseconds.
func TallyKey(due int64) []byte { return strconv.AppendInt(nil, due, 10) }

// Add takes a record of the tallies' topic.
func (s *Stage) Add(offset int64, key, value []byte) error {
	s.Next = offset + 1
	due, err := strconv.ParseInt(string(key), 10, 64)
	if err != nil {
		return fmt.Errorf("the record at offset %d is no tally", offset)
	}
	if due > s.restored {
		s.pending = append(s.pending, pendingTally{offset, due, value})
		s.pendingBytes += len(value)
	}
	return nil
}

// Full reports that no more should be added before the next [Stage.Advance].
func (s *Stage) Full() bool { return s.maxPendingBytes > 0 && s.pendingBytes >= s.maxPendingBytes }

// Resume says that spans may have gone unseen until a log time, as when Spanloom was stopped. That time is no silence.
func (s *Stage) Resume(at int64) { s.detector.Resume(at) }

// Advance steps through the intervals that have ended by now. All tallies that were due by then must have been added.
//
// The error names the tallies that could not be read; the others were used.
// If it is [ErrNewer], the stage must not be used or saved any more.
func (s *Stage) Advance(now int64) (out Outcome, err error) {
	queue := slices.SortedStableFunc(slices.Values(s.pending), func(a, b pendingTally) int { return cmp.Compare(a.due, b.due) })
	if s.Full() {
		now = max(now, intervalEnd(queue[len(queue)/2].due), intervalEnd(s.Clock+1))
	}
	last := now - now%intervalMS
	for busy := s.Clock; s.Clock < last; {
		end := intervalEnd(s.Clock + 1)
		if s.Clock == 0 || s.Clock-busy > longestIdle {
			next := last
			if len(queue) > 0 {
				next = min(next, intervalEnd(queue[0].due))
			}
			end = max(end, next)
		}
		var tally reading.Tally
		for ; len(queue) > 0 && queue[0].due <= end; queue = queue[1:] {
			err = errors.Join(err, tally.Decode(queue[0].data))
			s.pendingBytes -= len(queue[0].data)
			out.Taken++
			busy = end
		}
		if errors.Is(err, ErrNewer) {
			return Outcome{}, err
		}
		s.note(&out, s.detector.Step(end, tally))
		s.Clock = end
	}
	slices.SortFunc(queue, func(a, b pendingTally) int { return cmp.Compare(a.offset, b.offset) })
	s.pending, out.Waiting = queue, s.waiting
	return out, err
}

// intervalEnd returns the end of the interval that holds a time.
func intervalEnd(at int64) int64 { return at + (intervalMS-at%intervalMS)%intervalMS }

// Finish takes the rest of input that has ended at a time, and revises every open incident.
// What began just before the end need not have lasted.
func (s *Stage) Finish(now int64) (Outcome, error) {
	out, err := s.Advance(intervalEnd(max(now, s.Clock+1)))
	s.note(&out, s.detector.Finish())
	out.Waiting = s.waiting
	return out, err
}

func (s *Stage) note(out *Outcome, step detect.Outcome) {
	out.Revisions = append(out.Revisions, step.Revisions...)
	out.Examples = append(out.Examples, step.Examples...)
	out.Ignored = append(out.Ignored, step.Ignored...)
	s.waiting = step.Waiting
	for _, name := range step.Limits {
		if !slices.Contains(out.Limits, Limit(name)) {
			out.Limits = append(out.Limits, Limit(name))
		}
	}
}

// Open returns the incidents that are open.
func (s *Stage) Open() []*evidence.Incident { return s.detector.Open() }

// Normal returns what has been learned so far.
func (s *Stage) Normal() *Normal { return &Normal{s.detector.Normal()} }

// Encode returns the state to save.
func (s *Stage) Encode() []byte {
	from := s.Next
	if len(s.pending) > 0 {
		from = s.pending[0].offset
	}
	return append(binary.AppendVarint(binary.AppendVarint([]byte{stageVersion}, s.Clock), from), s.detector.Encode()...)
}

// DecodeStage restores a saved state.
func DecodeStage(data []byte, settings Settings) (*Stage, error) {
	if len(data) == 0 {
		return nil, errDamaged
	}
	if data[0] > stageVersion {
		return nil, ErrNewer
	}
	s, rest := &Stage{}, data[1:]
	for _, field := range []*int64{&s.Clock, &s.Next} {
		value, n := binary.Varint(rest)
		if n <= 0 || value < 0 {
			return nil, errDamaged
		}
		*field, rest = value, rest[n:]
	}
	s.restored = s.Clock
	var err error
	s.detector, err = detect.Decode(rest)
	if err != nil {
		return nil, err
	}
	s.configure(settings)
	return s, nil
}
