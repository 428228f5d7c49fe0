package history

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	maxGroups = 200
	maxBins   = 48
)

// Causes is the flows that match a [Query], grouped by fingerprint.
type Causes struct {
	// Groups has the largest first. Total also counts those past the limit.
	Groups []*Group `json:"causes"`
	Total  int      `json:"total"`
	// Matched counts the flows in all groups, and Held all flows.
	Matched int `json:"matched"`
	Held    int `json:"held"`
	// Each group's counts begin at From, and are StepMS apart.
	From   time.Time `json:"from,omitzero"`
	StepMS int64     `json:"step_ms"`
}

// Group is the flows of one cause.
type Group struct {
	Cause
	Count     int       `json:"count"`
	Counts    []int     `json:"counts"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	// Example is the flow that started last.
	Example Row `json:"example"`

	entries []*entry
}

// Causes groups the flows that match. Of the query's paging it takes only the limit. Its errors are faults in the query.
func (x *Index) Causes(q Query, now time.Time) (Causes, error) {
	f, err := newFilter(q, now)
	if err != nil {
		return Causes{}, err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	var out Causes
	groups := map[string]*Group{}
	for e := range x.current() {
		out.Held++
		if !f.passes(e) {
			continue
		}
		g := groups[e.template.Cause.Fingerprint]
		if g == nil {
			g = &Group{}
			groups[e.template.Cause.Fingerprint] = g
		}
		g.entries = append(g.entries, e)
		out.Matched++
	}
	largest := slices.SortedFunc(maps.Keys(groups), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(groups[b].entries), len(groups[a].entries)), cmp.Compare(a, b))
	})
	out.Groups, out.Total = []*Group{}, len(groups)
	for _, fingerprint := range largest[:min(len(largest), cmp.Or(max(q.Limit, 0), maxGroups), maxGroups)] {
		out.Groups = append(out.Groups, groups[fingerprint].summed())
	}
	if q.Since == "" || q.Until != "" {
		now = time.Time{} // the period does not run until now
	}
	out.bin(now)
	return out, nil
}

func (g *Group) summed() *Group {
	byStart := func(a, b *entry) int {
		if c := a.started.Compare(b.started); c != 0 {
			return c
		}
		return cmp.Compare(a.rank, b.rank)
	}
	first, last := slices.MinFunc(g.entries, byStart), slices.MaxFunc(g.entries, byStart)
	g.Cause, g.Count, g.FirstSeen, g.LastSeen, g.Example = last.template.Cause, len(g.entries), first.started, last.started, last.row()
	return g
}

// bin counts every group's flows on one axis, which runs from the first of them to the last, or on to until.
func (c *Causes) bin(until time.Time) {
	if len(c.Groups) == 0 {
		return
	}
	first := slices.MinFunc(c.Groups, func(a, b *Group) int { return a.FirstSeen.Compare(b.FirstSeen) }).FirstSeen.UnixMilli()
	last := slices.MaxFunc(c.Groups, func(a, b *Group) int { return a.LastSeen.Compare(b.LastSeen) }).LastSeen.UnixMilli()
	last = max(last, until.UnixMilli())
	c.StepMS = roundStep((last - first) / (maxBins - 2))
	first -= (first%c.StepMS + c.StepMS) % c.StepMS // so that bins stay put as flows arrive
	c.From = time.UnixMilli(first).UTC()
	for _, g := range c.Groups {
		g.Counts = make([]int, (last-first)/c.StepMS+1)
		for _, e := range g.entries {
			g.Counts[(e.started.UnixMilli()-first)/c.StepMS]++
		}
	}
}

// roundStep returns a step of at least so many milliseconds that a clock would show as round.
func roundStep(least int64) int64 {
	const second, minute, hour, day = 1000, 60_000, 3_600_000, 86_400_000
	for _, step := range []int64{
		second, 2 * second, 5 * second, 10 * second, 15 * second, 30 * second,
		minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute, hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour,
	} {
		if step >= least {
			return step
		}
	}
	return (least/day + 1) * day
}
