package candlegraph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/profile"
	"github.com/spanloom/spanloom/internal/span/profilekey"
)

const kindOp = "op"

type traceView struct {
	Nodes []node `json:"nodes"`
	Edges []edge `json:"edges"`
}

// place is what every view says about a span.
type place struct {
	ID        string  `json:"id"`
	ParentID  *string `json:"parent_id"`
	Kind      string  `json:"kind"`
	Bytes     int64   `json:"bytes"`
	PeakBytes int64   `json:"peak_bytes"`
}

// cost is what the graph and the table of costs add to it.
type cost struct {
	StartNS      int64  `json:"start_ns"`
	SelfTimeNS   int64  `json:"self_time_ns"`
	TotalTimeNS  int64  `json:"total_time_ns"`
	StorageBytes *int64 `json:"storage_bytes"`
}

type node struct {
	place
	cost
	Label         string  `json:"label"`
	ShortLabel    string  `json:"short_label"`
	SelfTimeMS    float64 `json:"self_time_ms"`
	TotalTimeMS   float64 `json:"total_time_ms"`
	SelfRatio     float64 `json:"self_ratio"`
	Shape         []int64 `json:"shape"`
	DType         *string `json:"dtype"`
	Device        *string `json:"device"`
	ResidualBytes int64   `json:"residual_bytes"`
	MemoryRatio   float64 `json:"memory_ratio"`
}

func nodesOf(p *evidence.Packet) []node {
	nodes := make([]node, 0, len(p.Graph.Spans))
	var highest int64
	for i := range p.Graph.Spans {
		if s := &p.Graph.Spans[i]; !profile.IsCarrier(s) {
			nodes, highest = append(nodes, nodeOf(s)), max(highest, s.PeakBytes)
		}
	}
	for i := range nodes {
		nodes[i].MemoryRatio = ratio(nodes[i].PeakBytes, highest)
	}
	return nodes
}

func nodeOf(s *evidence.Span) node {
	n := node{
		place: place{ID: s.ID, ParentID: s.ParentID, Kind: kindOf(s), Bytes: s.Bytes, PeakBytes: s.PeakBytes},
		cost:  cost{StartNS: s.StartNS, SelfTimeNS: s.SelfTimeNS, TotalTimeNS: s.TotalTimeNS},
		Label: s.Name, ShortLabel: s.Name, ResidualBytes: s.ResidualBytes,
		SelfTimeMS: ms(s.SelfTimeNS), TotalTimeMS: ms(s.TotalTimeNS), SelfRatio: ratio(s.SelfTimeNS, s.TotalTimeNS),
	}
	if i := strings.LastIndex(s.Name, "::"); i >= 0 {
		n.ShortLabel = s.Name[i+len("::"):]
	}
	if s.Op != nil {
		n.DType, n.Device, n.StorageBytes = &s.Op.DType, &s.Op.Device, &s.Bytes
		if len(s.Op.Shape) > 0 {
			n.Shape = s.Op.Shape
		}
	}
	return n
}

func kindOf(s *evidence.Span) string {
	switch kind := s.Attributes.Text(profilekey.Kind); {
	case s.ParentID == nil:
		return "root"
	case kind == "function", kind == "module", kind == kindOp:
		return kind
	}
	return "other"
}

type edge struct {
	ID         string  `json:"id"`
	From       string  `json:"from"`
	To         string  `json:"to"`
	Kind       string  `json:"kind"`
	DurationNS int64   `json:"duration_ns"`
	DurationMS float64 `json:"duration_ms"`
	Label      string  `json:"label"`
}

func edgesOf(p *evidence.Packet) []edge {
	carriers := map[string]bool{}
	for i := range p.Graph.Spans {
		if s := &p.Graph.Spans[i]; profile.IsCarrier(s) {
			carriers[s.ID] = true
		}
	}
	edges := []edge{}
	for _, e := range p.Graph.Edges {
		if !carriers[e.To] {
			edges = append(edges, edge{
				ID: e.From + "->" + e.To, From: e.From, To: e.To, Kind: e.Kind,
				DurationNS: e.DurationNS, DurationMS: ms(e.DurationNS), Label: fmt.Sprintf("%.2f ms", ms(e.DurationNS)),
			})
		}
	}
	slices.SortStableFunc(edges, func(a, b edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Kind, b.Kind))
	})
	for i := 1; i < len(edges); i++ {
		if e := &edges[i]; e.From == edges[i-1].From && e.To == edges[i-1].To {
			e.ID += ":" + e.Kind // a child may also link to its parent
		}
	}
	return edges
}

// timing is how the tables name a span and its times.
type timing struct {
	Name    string  `json:"name"`
	SelfMS  float64 `json:"self_ms"`
	TotalMS float64 `json:"total_ms"`
}

func (n *node) timing() timing { return timing{n.Label, n.SelfTimeMS, n.TotalTimeMS} }

type costsView struct {
	Items []costItem `json:"items"`
}

type costItem struct {
	place
	cost
	timing
}

func costsOf(nodes []node) costsView {
	items := each(nodes, func(n node) costItem { return costItem{n.place, n.cost, n.timing()} })
	slices.SortStableFunc(items, func(a, b costItem) int { return cmp.Compare(b.TotalTimeNS, a.TotalTimeNS) })
	return costsView{items}
}

type treeItem struct {
	place
	timing
	SelfRatio float64 `json:"self_ratio"`
}

func treeOf(nodes []node) []treeItem {
	tree := []treeItem{}
	for _, n := range nodes {
		if n.Kind != kindOp {
			tree = append(tree, treeItem{n.place, n.timing(), n.SelfRatio})
		}
	}
	return tree
}
