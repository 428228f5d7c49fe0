package graph

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// MaxGapsPerKind keeps a flow with one fault on every span from doubling in size.
const MaxGapsPerKind = 100

// GapList holds the first gaps of each kind, and counts them all.
type GapList struct {
	listed []evidence.Gap
	Counts map[string]int
}

// add notes a gap at n, which is nil for the flow as a whole.
func (l *GapList) add(kind string, n *Node, format string, args ...any) {
	if l.Counts == nil {
		l.Counts = map[string]int{}
	}
	l.Counts[kind]++
	if l.Counts[kind] > MaxGapsPerKind {
		return
	}
	gap := evidence.Gap{Kind: kind, Detail: fmt.Sprintf(format, args...)}
	if n != nil {
		gap.Span = n.ID
	}
	l.listed = append(l.listed, gap)
}

// Has reports whether there is a gap of any of the kinds.
func (l *GapList) Has(kinds ...string) bool {
	return slices.ContainsFunc(kinds, func(kind string) bool { return l.Counts[kind] > 0 })
}

// Kinds returns the kinds that occur, sorted.
func (l *GapList) Kinds() []string {
	if len(l.Counts) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(l.Counts))
}

// List returns the gaps as the packet shows them.
func (l *GapList) List() []evidence.Gap {
	gaps := append([]evidence.Gap{}, l.listed...)
	for _, kind := range l.Kinds() {
		if more := l.Counts[kind] - MaxGapsPerKind; more > 0 {
			gaps = append(gaps, evidence.Gap{Kind: kind, Detail: "Not listed: " + prose.Count(more, "more gap") + " of this kind."})
		}
	}
	return gaps
}

// noteDeclared records the gaps that others have told of: the window, the SDK
// and the application.
func noteDeclared(g *Graph) {
	limits := slices.Clone(g.Flow.Limits)
	slices.Sort(limits)
	for _, detail := range slices.Compact(limits) {
		g.Gaps.add(evidence.GapLimit, nil, "%s", detail)
	}
	for _, n := range g.Nodes {
		cut, dropped := n.Losses(convention.CutLinks, n.DroppedLinks)
		if cut > 0 {
			g.Gaps.add(evidence.GapLimit, n, "%s was too large for a Kafka record, so Spanloom cut %s from it.", n, prose.Count(cut, "link"))
		}
		if dropped > 0 {
			g.Gaps.add(evidence.GapDroppedLinks, n,
				"The SDK dropped %s of %s, so requests that it served may not be joined to it. Raise OTEL_SPAN_LINK_COUNT_LIMIT.",
				prose.Count(dropped, "link"), n)
		}
		for _, e := range n.Events {
			if e.Name.Text() == span.GapEvent {
				g.Gaps.add(evidence.GapDeclared, n, "%s declares work that is not traced%s.", n, prose.Aside(prose.Plain(e.Attrs.Get("reason").Text())))
			}
		}
	}
}

// Losses divides one of a span's counts of dropped items into what Spanloom cut, which it notes under a meaning, and what the SDK dropped.
func (n *Node) Losses(noted convention.Meaning, all uint32) (cut, dropped int) {
	if all == 0 {
		return 0, 0
	}
	count, _ := n.Attrs.Get(noted.Keys()...).Number()
	if count > 0 {
		cut = int(min(count, float64(all)))
	}
	return cut, int(all) - cut
}
