package graph

import (
	"slices"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// Tokens holds a count of each kind, or -1 where none was recorded.
type Tokens [Reasoning + 1]int64

// The kinds of token.
const (
	In = iota // with those of the cache
	Out
	Cached
	Reasoning
)

// NoTokens has no count.
var NoTokens = Tokens{-1, -1, -1, -1}

// Add adds the counts that other has.
func (t *Tokens) Add(other Tokens) {
	for i, n := range other {
		if n >= 0 {
			t[i] = min(max(t[i], 0)+n, MaxExact)
		}
	}
}

// raise takes in another account of the same tokens.
func (t *Tokens) raise(other Tokens) {
	for i, n := range other {
		t[i] = max(t[i], n)
	}
}

// ownTokens returns what n itself reports.
func (n *Node) ownTokens() Tokens {
	u := convention.NoUsage
	for _, r := range n.Signals.list {
		switch r.Shape {
		case convention.TokenCounts:
			u.NoteObject([]byte(r.value.Text()))
		case convention.Quantity:
			if number, ok := numberOf(*r.value); ok {
				u.Note(r.Meaning, number)
			}
		default:
		}
	}
	own := Tokens{int64(u.In()), int64(u.Out), int64(u.Cached), int64(u.Reasoning)}
	for kind, m := range [...]convention.Meaning{In: convention.RunInputTokens, Out: convention.RunOutputTokens} {
		if total, ok := n.Signals.Number(m); ok && own[kind] < 0 {
			own[kind] = total
		}
	}
	return own
}

// CallsModel reports whether n is a call to a model, and not an agent that repeats its name and its tokens.
func (n *Node) CallsModel() bool { return n.callsModel }

// ServedModel names the model that answered the call n. Behind a gateway, only the gateway's own call may tell.
func (g *Graph) ServedModel(n *Node) string {
	if n.Signals.Has(convention.Model) {
		return n.Model()
	}
	for _, inner := range slices.Backward(g.Nodes[n.Index:n.After]) {
		if inner.callsModel && !inner.Failed() && inner.Signals.Has(convention.Model) {
			return inner.Model()
		}
	}
	return n.Model()
}

// findModelCalls tells calls from the agents around them. Where no library says which a span is, what it holds does:
// an agent uses tools, or calls models one after another.
func findModelCalls(g *Graph) {
	type below struct {
		tools bool
		calls int // that succeeded
	}
	held := make([]below, len(g.Nodes))
	for _, n := range slices.Backward(g.Nodes) {
		n.Tokens = n.ownTokens()
		b, spanType := held[n.Index], n.Signals.Text(convention.SpanType)
		isRun := convention.IsRun(spanType, n.Name) || !convention.IsCall(spanType) && (b.tools || b.calls > 1 ||
			b.calls > 0 && (n.Signals.Has(convention.AgentName) || n.Signals.Has(convention.RunInputTokens)))
		n.callsModel = !isRun && (n.Model() != "" || n.Tokens[In] >= 0 || n.Tokens[Out] >= 0)
		if n.callsModel {
			b.calls = 0
			if n.Status != span.StatusError {
				b.calls = 1
			}
		}
		if n.Parent != nil && n.Service() == n.Parent.Service() {
			up := &held[n.Parent.Index]
			up.tools, up.calls = up.tools || b.tools || n.Tool() != "" || n.Retrieves(), up.calls+b.calls
		}
	}
}

// markRepeats finds the calls that two libraries recorded side by side.
func markRepeats(g *Graph) {
	const maxOverlapping = 16 // calls that one is compared with
	type key struct {
		id      string
		in, out int64
	}
	calls := Filter(g.Nodes, (*Node).CallsModel)
	if len(calls) < 2 {
		return
	}
	latest := map[key][]*Node{}
	slices.SortFunc(calls, ByStart)
	for _, n := range calls {
		var keys []key
		if id := n.Signals.Text(convention.ResponseID); id != "" {
			keys = append(keys, key{id: id})
		}
		if n.Tokens[In] >= 0 {
			keys = append(keys, key{in: n.Tokens[In], out: n.Tokens[Out]})
		}
		for _, k := range keys {
			if i := slices.IndexFunc(latest[k], n.repeats); i >= 0 && !n.Repeat {
				n.Repeat = true
				latest[k][i].Tokens.raise(n.Tokens)
			}
		}
		for i := 0; i < len(keys) && !n.Repeat; i++ {
			known := latest[keys[i]]
			latest[keys[i]] = append(known[max(0, len(known)+1-maxOverlapping):], n)
		}
	}
}

// repeats reports whether n and first are one call, given that they share an id or their counts.
// One library's parallel calls may have equal counts, and a cache answers again with an old id.
func (n *Node) repeats(first *Node) bool {
	nested := first.Index < n.Index && n.Index < first.After || n.Index < first.Index && first.Index < n.After
	if nested || Overlap(n, first) < min(n.Duration(), first.Duration())/2 {
		return false
	}
	if a, b := n.Signals.Text(convention.ResponseID), first.Signals.Text(convention.ResponseID); a != "" && b != "" {
		return a == b
	}
	otherLibrary := n.Source.Scope != first.Source.Scope || n.Signals.key(convention.InputTokens) != first.Signals.key(convention.InputTokens) ||
		n.Name != first.Name && first.Start < n.Start && n.End < first.End // some formats lose the scope
	return otherLibrary && Overlap(n, first) >= max(n.Duration(), first.Duration())/2
}

// countTokens totals tokens so that each counts once. A call stands for the larger of its own
// count and the sum of those below it, as of a gateway and a server. An agent's own count may
// be its whole session's, so it stands only where no call below it has one.
func countTokens(g *Graph) {
	g.Tokens = NoTokens
	for _, n := range slices.Backward(g.Nodes) {
		below := NoTokens
		for _, child := range n.Children {
			if !child.Repeat {
				below.Add(child.Tokens)
			}
		}
		if n.callsModel || below == NoTokens {
			below.raise(n.Tokens)
		}
		n.Tokens = below
		if n.Parent == nil && !n.Repeat {
			g.Tokens.Add(n.Tokens)
		}
	}
}
