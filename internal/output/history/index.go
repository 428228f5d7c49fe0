package history

import (
	"cmp"
	"hash/maphash"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/output/subscribe"
)

// Index holds the latest revision of each flow, in whatever order they come.
// It is safe for concurrent use. The zero value has no limit.
type Index struct {
	maxBytes int
	uses     *atomic.Int64 // or nil

	mu        sync.RWMutex
	entries   map[flowKey]*entry
	templates map[uint64]*template
	absorbed  map[traceID]time.Time // until when each superseded id is part of another flow
	bytes     int
	horizon   int64 // once it has been full, the rank below which it holds nothing
}

func (x *Index) add(p *evidence.Packet, at position, rank int64) error {
	id, ok := parseID(p.ID)
	if !ok || id.String() != p.ID {
		return ErrBadID
	}
	row := rowOf(p)
	entrypoint, inEntrypoint := splitFigures(row.Entrypoint)
	headline, inHeadline := splitFigures(row.Headline)
	e := &entry{
		flowKey: flowKey{id, row.Segment}, at: at, rank: rank, revision: int32(row.Revision), spans: int32(row.Spans),
		started: row.Timestamp.UTC(), totalMS: row.TotalMS, figures: inEntrypoint + inHeadline,
		traces: parseIDs(row.TraceIDs), supersedes: parseIDs(row.Supersedes),
	}
	for i := range p.Graph.Spans {
		e.length = max(e.length, time.Duration(p.Graph.Spans[i].EndNS()))
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	old := x.entries[e.flowKey]
	if old != nil && old.revision > e.revision || x.horizon != 0 && rank < x.horizon {
		return nil
	}
	if x.entries == nil {
		x.entries, x.templates, x.absorbed = map[flowKey]*entry{}, map[uint64]*template{}, map[traceID]time.Time{}
	}
	if old != nil {
		x.remove(old)
	}
	e.template = x.intern(&template{Labels: row.Labels, entrypoint: entrypoint, headline: headline})
	x.entries[e.flowKey] = e
	x.absorb(e)
	x.grow(e.size())
	if x.maxBytes > 0 && x.bytes > x.maxBytes {
		x.shrink()
	}
	return nil
}

// grow counts bytes that the index has taken, or if they are negative, freed.
func (x *Index) grow(bytes int) {
	x.bytes += bytes
	if x.uses != nil {
		x.uses.Add(int64(bytes))
	}
}

var templateSeed = maphash.MakeSeed()

// intern returns the held template that equals t, and counts one more entry of it.
func (x *Index) intern(t *template) *template {
	var shown string
	for _, list := range [][]string{{t.entrypoint, t.headline, t.Service}, t.Services, t.Reasons, t.Findings, t.Gaps, t.Versions, t.Tags} {
		shown += strings.Join(list, "\t") + "\n"
	}
	identity := strings.Join(append([]string{shown, t.Incident, t.Cause.Fingerprint}, t.Faults...), "\n")
	t.key = maphash.String(templateSeed, identity)
	if held := x.templates[t.key]; held != nil {
		t = held
	} else {
		const fixed = 640 // the struct, the headers of its strings, and its slot
		t.words = searchable(shown)
		t.size = fixed + 2*len(identity) + len(t.Cause.Service) + len(t.Cause.Operation) + len(t.Cause.Peer)
		x.templates[t.key] = t
		x.grow(t.size)
	}
	t.entries++
	return t
}

func (x *Index) absorb(e *entry) {
	end := e.started.Add(max(e.length, e.latency()) + time.Microsecond)
	for _, id := range e.supersedes {
		if id != e.id && end.After(x.absorbed[id]) {
			x.absorbed[id] = end
		}
	}
}

func (x *Index) remove(e *entry) {
	delete(x.entries, e.flowKey)
	x.grow(-e.size())
	e.template.entries--
	if e.template.entries == 0 {
		delete(x.templates, e.template.key)
		x.grow(-e.template.size)
	}
}

// shrink frees a tenth of the index at once, so that it need not sort for every packet.
func (x *Index) shrink() {
	for _, e := range slices.SortedFunc(maps.Values(x.entries), func(a, b *entry) int { return cmp.Compare(a.rank, b.rank) }) {
		if x.bytes <= x.maxBytes/10*9 {
			break
		}
		x.remove(e)
		x.horizon = e.rank
	}
	x.reabsorb()
}

func (x *Index) reabsorb() {
	clear(x.absorbed)
	for _, e := range x.entries {
		x.absorb(e)
	}
}

// retain forgets what a partition no longer holds.
func (x *Index) retain(held subscribe.Stretch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, e := range x.entries {
		if e.at.goneFrom(held) {
			x.remove(e)
		}
	}
	x.reabsorb()
}

func (x *Index) reset() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.grow(-x.bytes)
	x.entries, x.templates, x.absorbed, x.horizon = nil, nil, nil, 0
}

// superseded reports that another flow has absorbed e. An id may come back after that flow has ended; that segment stands.
func (x *Index) superseded(e *entry) bool {
	until, ok := x.absorbed[e.id]
	return ok && e.started.Before(until)
}

// current yields the entries that no other supersedes. The caller holds the lock.
func (x *Index) current() iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		for _, e := range x.entries {
			if !x.superseded(e) && !yield(e) {
				return
			}
		}
	}
}

// find returns where the packet for [Source.Packet] lies.
func (x *Index) find(trace string, segment int64) (at position, found bool) {
	id, _ := parseID(trace)
	x.mu.RLock()
	defer x.mu.RUnlock()
	best := []int64{math.MinInt64}
	for _, e := range x.entries {
		if !e.has(id) || segment != subscribe.AnySegment && e.segment != segment {
			continue
		}
		// Prefer a current flow, then one that began with the trace, then the newest.
		preference := []int64{boolToInt(!x.superseded(e)), boolToInt(e.id == id), e.rank, e.segment}
		if slices.Compare(preference, best) > 0 {
			best, at, found = preference, e.at, true
		}
	}
	return at, found
}

func boolToInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}
