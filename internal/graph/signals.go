package graph

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/span/interpret"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// Signals are what a span's attributes and events say, whatever their dialect.
type Signals struct {
	list []reading
	// has rules out most meanings without a search. Several share each bit.
	has uint64
}

func bitOf(m convention.Meaning) uint64 { return 1 << (m % 64) }

type reading struct {
	*convention.Entry
	value *span.Value
}

const readingsPerBlock = 4096

// readSignals reads each span's attributes once, so that the later steps need know no dialect.
func readSignals(g *Graph) {
	attrs := 0
	for _, n := range g.Nodes {
		attrs += len(n.Attrs)
	}
	// Many attributes mean nothing to us, so a large flow takes room for its signals as it needs it.
	free := sized(&g.storage.readings, min(attrs, readingsPerBlock))[:0]
	for _, n := range g.Nodes {
		if cap(free) < len(n.Attrs) {
			free = make([]reading, 0, max(readingsPerBlock, len(n.Attrs)))
		}
		n.Signals = Signals{list: free}
		for _, known := range convention.KnownAttrs(n.Span) {
			n.Signals.add(known.Entry, &n.Attrs[known.Index].Value)
		}
		taken := len(n.Signals.list)
		n.Signals.list, free = slices.Clip(n.Signals.list), free[taken:taken]
		// What follows is appended, so an attribute that states the same thing wins.
		n.readEvents()
		n.readDocuments()
		if stamp := n.Signals.Text(convention.FirstTokenAt); stamp != "" {
			if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
				n.Signals.derive(convention.FirstToken, float64(at.Sub(time.Unix(0, n.Span.Start))))
			}
		}
		n.readStages()
		n.Called = interpret.Peer(n.Span)
		if n.Index > 0 && g.Nodes[n.Index-1].Called == n.Called {
			n.Called = g.Nodes[n.Index-1].Called // a loop of calls holds the name of its peer once
		}
	}
}

func (s *Signals) read(attrs span.Attrs) {
	for i := range attrs {
		s.add(convention.Lookup(attrs[i].Key), &attrs[i].Value)
	}
}

func (s *Signals) add(e *convention.Entry, v *span.Value) {
	if e.Meaning != convention.None && v.Type != span.Redacted {
		s.list, s.has = append(s.list, reading{e, v}), s.has|bitOf(e.Meaning)
	}
}

// derived has, by meaning, the entries of signals that no attribute states.
var derived = func() (entries [math.MaxUint8 + 1]convention.Entry) {
	for m := range entries {
		entries[m] = convention.Entry{Meaning: convention.Meaning(m), Unit: 1}
	}
	return entries
}()

// derive adds a count, or a duration in nanoseconds.
func (s *Signals) derive(m convention.Meaning, number float64) {
	s.add(&derived[m], new(span.FloatOf(number)))
}

func (n *Node) readEvents() {
	for i := range n.Events {
		e := &n.Events[i]
		switch m, _ := convention.Event(e.Name.Text()); m {
		case convention.Exception, convention.Scheduled: // the last is SGLang's, and names the batch
			n.Signals.read(e.Attrs)
		case convention.Enqueued:
			n.Signals.derive(convention.BrokerTime, float64(ClampTime(n.Span.Start)-ClampTime(e.Time)))
		}
	}
	if firstChunk := n.eventTime(convention.FirstToken); firstChunk > 0 {
		n.Signals.derive(convention.FirstToken, float64(firstChunk-ClampTime(n.Span.Start)))
	}
}

// readDocuments counts retrieved documents by their keys, which redaction keeps.
func (n *Node) readDocuments() {
	var indexes []string
	for i := range n.Attrs {
		if rest, ok := strings.CutPrefix(n.Attrs[i].Key, "retrieval.documents."); ok {
			index, _, _ := strings.Cut(rest, ".")
			indexes = append(indexes, index)
		}
	}
	slices.Sort(indexes)
	if len(indexes) > 0 {
		n.Signals.derive(convention.Documents, float64(len(slices.Compact(indexes))))
	}
	if rows, ok := n.Signals.Number(convention.Rows); ok && n.Retrieves() { // rows of any other query are no documents
		n.Signals.derive(convention.Documents, float64(rows))
	}
}

// Is reports whether a library calls the span one of the types.
func (n *Node) Is(types ...string) bool {
	kind := n.Signals.Text(convention.SpanType)
	return kind != "" && slices.ContainsFunc(types, func(t string) bool { return strings.EqualFold(t, kind) })
}

// Retrieves reports whether n searches for documents.
func (n *Node) Retrieves() bool {
	return n.Signals.Has(convention.Documents) || n.Signals.Has(convention.DocumentsAsked) || n.Signals.Has(convention.IndexVersion) || n.Is("retriever", "retrieval")
}

// The results of a lookup in a cache.
const (
	CacheHit  = "hit"
	CacheMiss = "miss"
)

// CacheResult returns [CacheHit] or [CacheMiss], the span's own word if it is neither, or "".
func (n *Node) CacheResult() string {
	outcome := n.Signals.Text(convention.CacheOutcome)
	switch strings.ToLower(outcome) {
	case "true", "1", CacheHit:
		return CacheHit
	case "false", "0", CacheMiss:
		return CacheMiss
	}
	return outcome
}

// Truncated reports whether n's answer was cut at the length limit. Where it gives no finish reason, its count of tokens tells.
// An answer of one token is not cut: a classifier or a probe asks for no more.
func (n *Node) Truncated() bool {
	tokens, counted := n.Signals.Number(convention.OutputTokens)
	if counted && tokens == 1 {
		return false
	}
	if reasons := n.Signals.Text(convention.FinishReason); reasons != "" {
		return convention.StoppedAtLimit(reasons)
	}
	limit, limited := n.Signals.Number(convention.MaxTokens)
	return counted && limited && limit > 0 && tokens == limit
}

// Model names the model that answered n, or else the one that it asked for.
func (n *Node) Model() string {
	return cmp.Or(n.Signals.Text(convention.Model), n.Signals.Text(convention.RequestedModel))
}

// Revision is the model's stated revision, or the dated name that answered for the requested one.
func (n *Node) Revision() string {
	answered, requested := n.Signals.Text(convention.Model), n.Signals.Text(convention.RequestedModel)
	if requested == "" || answered == requested {
		answered = ""
	}
	return cmp.Or(n.Signals.Text(convention.ModelRevision), answered)
}

// Tool names the tool that n calls, or returns "".
func (n *Node) Tool() string {
	if name := n.Signals.Text(convention.ToolName); name != "" || !n.Is("tool", "execute_tool") {
		return name
	}
	return cmp.Or(n.Signals.Text(convention.EntityName), strings.TrimPrefix(n.Name, "execute_tool "))
}

// Any reports whether anything was recorded.
func (s *Signals) Any() bool { return len(s.list) > 0 }

// mayHave is kept apart from the searches, so that it is inlined.
func (s *Signals) mayHave(m convention.Meaning) bool { return s.has&bitOf(m) != 0 }

// Has reports whether m was recorded.
func (s *Signals) Has(m convention.Meaning) bool { return s.mayHave(m) && s.first(m) != nil }

func (s *Signals) first(m convention.Meaning) *reading {
	for i := range s.list {
		if s.list[i].Meaning == m {
			return &s.list[i]
		}
	}
	return nil
}

// Text returns a signal as text, or "".
func (s *Signals) Text(m convention.Meaning) string {
	if !s.mayHave(m) {
		return ""
	}
	return s.findText(m)
}

func (s *Signals) findText(m convention.Meaning) string {
	for _, r := range s.list {
		if r.Meaning == m {
			if text := textOf(*r.value); text != "" {
				return text
			}
		}
	}
	return ""
}

// Number returns a signal as a count, or as nanoseconds if it is a duration.
// Values that cannot be either, such as NaN, are passed over.
func (s *Signals) Number(m convention.Meaning) (int64, bool) {
	if !s.mayHave(m) {
		return 0, false
	}
	for _, r := range s.list {
		if r.Meaning == m {
			if number, ok := r.number(); ok {
				return number, true
			}
		}
	}
	return 0, false
}

// key returns the attribute that a signal was read from, or "".
func (s *Signals) key(m convention.Meaning) string {
	if r := s.first(m); r != nil {
		return r.Name
	}
	return ""
}

func (r reading) number() (int64, bool) {
	x, ok := numberOf(*r.value)
	x *= float64(max(r.Unit, 1))
	if r.Unit == convention.Written {
		d, err := time.ParseDuration(textOf(*r.value))
		x, ok = float64(d), err == nil
	}
	return int64(x + 0.5), ok && x >= 0 && x <= MaxExact
}

func numberOf(v span.Value) (float64, bool) {
	if v.Type != span.String {
		return v.Number()
	}
	x, err := strconv.ParseFloat(textOf(v), 64) // Zipkin and MLflow write numbers as text
	return x, err == nil
}

// textOf writes a scalar or a list as text. Redacted values have none.
func textOf(v span.Value) string {
	switch v.Type {
	case span.String:
		if n := len(v.Str); n >= 2 && v.Str[0] == '"' && v.Str[n-1] == '"' { // MLflow writes JSON
			return v.Str[1 : n-1]
		}
		if items, isList := convention.WrittenList(v.Str); isList {
			return string(bytes.Join(items, []byte(",")))
		}
		return v.Str
	case span.Int:
		return prose.Integer(v.Int)
	case span.Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case span.Bool:
		return strconv.FormatBool(v.Int != 0)
	case span.List:
		var items []string
		for _, item := range v.Items() {
			if text := textOf(item.Value); text != "" {
				items = append(items, text)
			}
		}
		return strings.Join(items, ",")
	default:
		return ""
	}
}

// text returns the first text that attrs have for any of the meanings.
func text(attrs span.Attrs, meanings ...convention.Meaning) string {
	for _, m := range meanings {
		for _, key := range m.Keys() {
			if text := textOf(attrs.Get(key)); text != "" {
				return text
			}
		}
	}
	return ""
}
