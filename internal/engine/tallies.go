package engine

import (
	"time"

	"github.com/spanloom/spanloom/incident"
)

// Tally is what a shard has sampled of the flows that were due in one [incident.Interval].
type Tally struct {
	Due  int64 // the log time of the last of them
	Data []byte
}

// StageSettings returns those of the [incident.Stage] that takes the tallies of this engine's shards.
func (e *Engine) StageSettings(ignore []incident.Ignore, memoryBytes int) incident.Settings {
	return incident.Settings{Patience: max(e.Window.Patience, e.GPU.Wait), Ignore: ignore, MemoryBytes: memoryBytes}
}

// tallyAt readies the collector for a flow that was due at a time. Each interval has tallies of its own,
// so that a backlog, in which one step covers many, gives the incident stage what live traffic does.
func (j *judge) tallyAt(due time.Time) {
	ms := due.UnixMilli()
	if interval := incident.Interval.Milliseconds(); (ms-1)/interval != (j.tallyDue-1)/interval {
		j.closeTally()
		j.tallyDue = ms
	}
	j.tallyDue = max(j.tallyDue, ms)
}

func (j *judge) closeTally() {
	data := j.collector.Flush()
	if data != nil {
		j.tallies = append(j.tallies, Tally{j.tallyDue, data})
	}
}

// Tallies returns what the shard has sampled since the last call, for an [incident.Stage].
func (s *Shard) Tallies() []Tally {
	j := s.judge
	if j.collector == nil {
		return nil
	}
	j.closeTally()
	tallies := j.tallies
	j.tallies = nil
	return tallies
}
