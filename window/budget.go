package window

import "time"

// Budget is what a shard may hold. Routers keep a backlog within it, by [Budget.Room]. When live traffic is too much
// for it, the shard must keep reading, or its clock would stop. So it ends the hold of its oldest traces,
// and if the open ones do not fit either, it runs their timers early.
type Budget struct {
	Memory int // bytes of open traces, and of the index of those at rest; 0 means no limit
	Blocks int // bytes of held spans that it keeps unpacked; 0 means a few MiB
	Disk   int // bytes of shelves; 0 means no limit

	// Behind says that the shard has just fallen behind live traffic, as it may when every request fails.
	// It then puts kept flows off for a while, so that its clock and the sample for incidents stay on time.
	Behind bool

	// Large, if set, is called before a large flow is decoded, so that shards can take turns at that.
	Large func()
}

// Open returns the most memory that open traces may take. The rest is sure to be there for those at rest.
func (b Budget) Open() int { return b.Memory / 4 * 3 }

// Room returns how much more memory routers may fill, when open traces take so much. It is half of
// what is free, because traces grow as reports come, and because an instance may be given more shards.
func (b Budget) Room(open int) int { return (withSlack(b.Open()) - open) / 2 }

// withSlack returns how far to go below a limit, so as not to be back at it at once.
func withSlack(limit int) int { return limit / 8 * 7 }

// A shard that is behind puts a flow off a step at a time, for about as long as an incident takes to open.
const postponeStep, maxPostponed = 5 * time.Second, 30 * time.Second

// postpones reports whether a wanted flow gives way to the sample. None does that is in it, or that somebody waits for.
func (r *review) postpones(f *flow) bool {
	return r.step.behind && !r.t.sampled && r.asked(f) == 0 && !r.forced() && !r.quiet(maxPostponed)
}

func (s *Shard) needsRelief(budget Budget) bool {
	over := s.hurrying || s.overMemory(budget) || s.overDisk(budget) || budget.Memory > 0 && s.weight > budget.Open()
	return over && s.relieved != s.position
}

func (s *Shard) overMemory(budget Budget) bool {
	return budget.Memory > 0 && s.memory() > budget.Memory
}

func (s *Shard) overDisk(budget Budget) bool { return budget.Disk > 0 && s.shelves.bytes > budget.Disk }

// hurry runs timers early if the open traces are too many. That may take several steps.
func (s *Shard) hurry(budget Budget) {
	s.hurrying = budget.Memory > 0 && (s.hurrying || s.weight > budget.Open())
	for s.hurrying && s.weight > withSlack(budget.Open()) && s.hasWork(s.hurriesTo(budget)) {
		s.reviewNext()
	}
	if !s.step.full() {
		s.hurrying, s.relieved = false, s.position
	}
}

// hurriesTo returns the latest timer that may run early. A trace that waits for another shard
// closes soon anyway, and to end its wait would split its flow. So that is the last resort.
func (s *Shard) hurriesTo(budget Budget) logTime {
	if s.weight > budget.Memory {
		return never
	}
	return s.clock.now.Add(s.timing.settle + s.timing.patience)
}

// evict ends the hold of the oldest resting traces if the shard is over its budget, and reports whether any went.
func (s *Shard) evict(budget Budget) bool {
	traces, bytes := 0, 0
	if budget.Memory > 0 {
		// Open traces beyond their share are about to be hurried, and take nothing from those at rest.
		memory := min(s.weight, budget.Open()) + s.shelves.weight()
		if memory > budget.Memory {
			traces = (memory - withSlack(budget.Memory)) / indexEntryBytes
		}
	}
	if s.overDisk(budget) {
		bytes = s.shelves.bytes - withSlack(budget.Disk)
	}
	if traces == 0 && bytes == 0 {
		return false
	}
	s.note(s.shelves.evict(traces, bytes))
	ended := s.expire()
	if s.shelves.horizon.Add(s.timing.hold) > s.clock.now {
		s.step.Evicted += ended
	}
	return true
}

// Shed keeps a replay to a budget as far as it can without judging: it ends the hold of the oldest
// resting traces. The batch of [Shard.Resume] counts them.
func (s *Shard) Shed(budget Budget) error {
	s.evict(budget)
	return s.err
}
