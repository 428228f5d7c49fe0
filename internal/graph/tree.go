package graph

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// dropCopies makes one node of each distinct span, in an order that owes
// nothing to the order of arrival.
func dropCopies(g *Graph) {
	spans := sized(&g.storage.spans, len(g.Flow.Spans))
	for i := range spans {
		spans[i] = &g.Flow.Spans[i]
	}
	slices.SortFunc(spans, compareSpans)
	spans = slices.CompactFunc(spans, func(a, b *span.Span) bool { return compareSpans(a, b) == 0 })

	count := len(spans)
	nodes, lists := sized(&g.storage.nodes, count), sized(&g.storage.lists, 4*count)
	g.Nodes, g.byID, g.traces = lists[:count:count], lists[count:2*count:2*count], map[span.TraceID]*Trace{}
	const idDigits = 2 * len(span.ID{})
	ids := hexIDs(spans)
	uses := 0 // of the current span id, in any trace
	for i, s := range spans {
		n := &nodes[i]
		*n = Node{Span: s, ID: ids[i*idDigits:][:idDigits], Process: processOf(s.Source), Index: i, Start: ClampTime(s.Start), End: ClampTime(s.End)}
		uses++
		if i == 0 || spans[i-1].ID != s.ID {
			uses = 1
		} else {
			n.ID += "-" + strconv.Itoa(uses)
		}
		n.Trace = g.traces[s.Trace]
		if n.Trace == nil {
			n.Trace = &Trace{ID: s.Trace, Name: g.Packet.ID, start: n.Start}
			if s.Trace != g.Flow.Origin {
				n.Trace.Name = s.Trace.String()
			}
			g.traces[s.Trace] = n.Trace
		}
		n.Trace.start = min(n.Trace.start, n.Start)
		g.Nodes[i], g.byID[i] = n, n
	}
}

// hexIDs returns the ids of the spans in a row.
func hexIDs(spans []*span.Span) string {
	var ids strings.Builder
	var digits [2 * len(span.ID{})]byte
	ids.Grow(len(digits) * len(spans))
	for _, s := range spans {
		hex.Encode(digits[:], s.ID[:])
		ids.Write(digits[:])
	}
	return ids.String()
}

// Node returns the node that a packet calls id, or nil.
func (g *Graph) Node(id string) *Node {
	recorded, _, _ := strings.Cut(id, "-")
	first := sort.Search(len(g.byID), func(i int) bool { return g.byID[i].ID >= recorded })
	for _, n := range g.byID[first:] {
		if n.ID == id {
			return n
		}
		if !strings.HasPrefix(n.ID, recorded) {
			break
		}
	}
	return nil
}

// withID returns the nodes that have an id, by start. There are several only where spans share it.
func (g *Graph) withID(trace span.TraceID, id span.ID) []*Node {
	order := func(i int) int {
		s := g.byID[i].Span
		if s.ID != id {
			return cmp.Compare(binary.BigEndian.Uint64(s.ID[:]), binary.BigEndian.Uint64(id[:]))
		}
		return bytes.Compare(s.Trace[:], trace[:])
	}
	first := sort.Search(len(g.byID), func(i int) bool { return order(i) >= 0 })
	if next := first + 1; next < len(g.byID) && order(first) == 0 && order(next) > 0 {
		return g.byID[first:next] // as nearly always
	}
	return g.byID[first : first+sort.Search(len(g.byID)-first, func(i int) bool { return order(first+i) > 0 })]
}

func compareSpans(a, b *span.Span) int {
	if a.ID != b.ID {
		return cmp.Compare(binary.BigEndian.Uint64(a.ID[:]), binary.BigEndian.Uint64(b.ID[:]))
	}
	return cmp.Or(
		bytes.Compare(a.Trace[:], b.Trace[:]),
		cmp.Compare(a.Start, b.Start),
		cmp.Compare(a.End, b.End),
		cmp.Compare(a.Kind, b.Kind),
		strings.Compare(a.Name, b.Name),
		cmp.Compare(a.Digest, b.Digest),
	)
}

// maxNamesakes is how many spans with one id are considered, on each side in
// time, when a reference to that id is resolved.
const maxNamesakes = 8

// adoptChildren gives each node its parent.
func adoptChildren(g *Graph) {
	var namesakes []*Node
	var client *Node
	for i, n := range g.Nodes {
		if len(namesakes) == 0 || !namesakes[0].sharesID(n) {
			end := i + 1
			for end < len(g.Nodes) && g.Nodes[end].sharesID(n) {
				end++
			}
			namesakes = g.Nodes[i:end]
			client = sharingClient(namesakes)
		}
		if client != nil && n != client {
			n.Parent = client
			continue
		}
		if client == nil && n != namesakes[0] {
			g.Gaps.add(evidence.GapIDConflict, n,
				"%s has the same span id as %s. Both are kept, and their children are assigned by service and time. Do two processes share a random seed, as after a fork?",
				n, namesakes[0])
		}
		if n.Span.Parent.IsZero() {
			continue
		}
		n.Parent = likeliest(g.withID(n.Span.Trace, n.Span.Parent), n)
		if n.Parent == nil && !n.heads {
			g.noteOrphan(n)
		}
	}
}

func (n *Node) sharesID(other *Node) bool {
	return n.Span.ID == other.Span.ID && n.Trace == other.Trace
}

// noteOrphan records that the parent of n is not in the flow. Where our own limit may be the cause, that is said once.
func (g *Graph) noteOrphan(n *Node) {
	switch {
	case !g.Flow.Segmented || n.Span.Trace != g.Flow.Origin:
		g.Gaps.add(evidence.GapMissingParent, n, "The parent of %s, span %s, never arrived. %s", n, n.Span.Parent, lostParentHint(n))
	case !g.parentElsewhere:
		g.parentElsewhere = true
		g.Gaps.add(evidence.GapLimit, n, "The parents of some spans, such as %s, are not in this segment of the flow. They may be in another.", n)
	}
}

// sharingClient recognises a Zipkin call, whose client and servers have one id, and returns the client.
func sharingClient(namesakes []*Node) (client *Node) {
	for _, n := range namesakes {
		switch {
		case n.Kind == span.Client && client == nil:
			client = n
		case n.Kind != span.Server:
			return nil
		}
	}
	return client
}

// likeliest picks the span that n most likely refers to, among some that are sorted by start.
func likeliest(candidates []*Node, n *Node) *Node {
	if len(candidates) == 1 {
		return candidates[0]
	}
	at := sort.Search(len(candidates), func(i int) bool { return candidates[i].Start > n.Start })
	var best *Node
	bestScore := 0
	for _, c := range candidates[max(0, at-maxNamesakes):min(len(candidates), at+maxNamesakes)] {
		score := 0
		for _, sign := range [...]bool{ // the weightiest first
			c != n,
			c.Service() == n.Service(),
			c.Kind == span.Server,
			c.Start <= n.Start,
			n.Start <= c.End,
		} {
			score *= 2
			if sign {
				score++
			}
		}
		if score >= bestScore {
			best, bestScore = c, score
		}
	}
	return best
}

func lostParentHint(n *Node) string {
	const remoteParent = 0x200 // in OTLP's span flags
	if n.Flags&remoteParent != 0 || n.Kind == span.Server || n.Kind == span.Consumer {
		return "It belongs to the caller: does the caller export its spans here, and sample the same traces?"
	}
	return "It may still be running, or the process stopped or its export queue was full before it was sent."
}

// breakCycles cuts each circle of parents above the span that started first,
// which leaves trees, and fills in their children and roots.
func breakCycles(g *Graph) {
	climbs := make([]int, len(g.Nodes)) // which climb first reached each node, from 1
	for i, n := range g.Nodes {
		for ; n != nil && climbs[n.Index] == 0; n = n.Parent {
			climbs[n.Index] = i + 1
		}
		if n == nil || climbs[n.Index] != i+1 {
			continue
		}
		circle := []*Node{n}
		for m := n.Parent; m != n; m = m.Parent {
			circle = append(circle, m)
		}
		top := slices.MinFunc(circle, ByStart)
		top.Parent = nil
		g.Gaps.add(evidence.GapParentCycle, top,
			"%s is its own ancestor, in a circle of %s, and is shown as a root. Does some code set the parent id by hand, or reuse span ids?",
			top, prose.Count(len(circle), "span"))
	}
	listChildren(g)
}

func listChildren(g *Graph) {
	counts := make([]int, len(g.Nodes))
	for _, n := range g.Nodes {
		if n.Parent != nil {
			counts[n.Parent.Index]++
		}
	}
	free := g.storage.lists[2*len(g.Nodes):]
	for i, n := range g.Nodes {
		n.Children, free = free[:0:counts[i]], free[counts[i]:]
	}
	for _, n := range g.Nodes {
		if n.Parent == nil {
			n.Trace.Roots = append(n.Trace.Roots, n)
		} else {
			n.Parent.Children = append(n.Parent.Children, n)
		}
	}
}
