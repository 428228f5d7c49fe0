package history

import (
	"encoding/hex"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// An entry is a [Row] in little memory. Its ids are bytes, and of its text it holds only the numbers and ids that fill a shared template.
type entry struct {
	flowKey
	at              position
	rank            int64 // the highest is listed first and dropped last
	revision, spans int32
	started         time.Time
	totalMS         float64
	length          time.Duration // until its last end, which idle time puts beyond its latency
	template        *template
	figures         string // of the entrypoint, and then of the headline
	traces          traceIDs
	supersedes      traceIDs
}

type flowKey struct {
	id      traceID
	segment int64
}

// A template is shared by the rows that differ only in numbers and ids.
type template struct {
	Labels
	entrypoint, headline string // patterns
	words                string // all that a search can find in it, with the two patterns first
	key                  uint64
	entries, size        int
}

func (e *entry) row() Row {
	return Row{
		ID: e.id.String(), Segment: e.segment, Revision: int(e.revision), Timestamp: e.started,
		Entrypoint: string(e.appendEntrypoint(nil)), Headline: string(e.appendHeadline(nil)), TotalMS: e.totalMS, Spans: int(e.spans),
		TraceIDs: e.traces.strings(), Supersedes: e.supersedes.strings(), Labels: e.template.Labels,
	}
}

func (e *entry) appendEntrypoint(to []byte) []byte {
	to, _ = joinFigures(to, e.template.entrypoint, e.figures)
	return to
}

func (e *entry) appendHeadline(to []byte) []byte {
	_, rest := joinFigures(to, e.template.entrypoint, e.figures)
	to, _ = joinFigures(to, e.template.headline, rest)
	return to
}

func (e *entry) latency() time.Duration {
	return time.Duration(e.totalMS*float64(time.Millisecond) + 0.5)
}

// size estimates the memory that e takes, its template aside.
func (e *entry) size() int {
	const slot = 64 // in a map, with its share of the empty ones
	ids := len(e.traces) + len(e.supersedes)
	return int(unsafe.Sizeof(*e)) + len(e.figures) + ids*len(traceID{}) + slot*(1+len(e.supersedes))
}

// hole stands for a figure in a pattern, and ends one in a list of them.
const hole = "\x00"

// splitFigures takes the numbers and the ids out of a text.
func splitFigures(text string) (pattern, figures string) {
	var p, f strings.Builder
	text = strings.ReplaceAll(text, hole, "\uFFFD")
	for text != "" {
		n := figureLength(text)
		if n == 0 {
			p.WriteByte(text[0])
		} else {
			p.WriteString(hole)
			f.WriteString(text[:n] + hole)
		}
		text = text[max(n, 1):]
	}
	return p.String(), f.String()
}

// figureLength returns the length of the id or the number that text starts with, or 0.
func figureLength(text string) int {
	const shortestID = 16
	n := 0
	for n < len(text) && (isHex(text[n]) || text[n] == '-') {
		n++
	}
	if n >= shortestID {
		return n
	}
	for n = 0; n < len(text) && (isDigit(text[n]) || n > 0 && text[n] == '.'); {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isHex(c byte) bool   { return isDigit(c) || 'a' <= c && c <= 'f' }

// joinFigures appends the text that was split, and returns the figures that it did not need.
func joinFigures(text []byte, pattern, figures string) (_ []byte, rest string) {
	for {
		before, after, found := strings.Cut(pattern, hole)
		text = append(text, before...)
		if !found {
			return text, figures
		}
		var figure string
		figure, figures, _ = strings.Cut(figures, hole)
		text, pattern = append(text, figure...), after
	}
}

type traceID [16]byte

func (id traceID) String() string { return hex.EncodeToString(id[:]) }

func parseID(text string) (id traceID, ok bool) {
	if len(text) != hex.EncodedLen(len(id)) {
		return id, false
	}
	_, err := hex.Decode(id[:], []byte(text))
	return id, err == nil
}

type traceIDs []traceID

func parseIDs(texts []string) traceIDs {
	ids := make(traceIDs, 0, len(texts))
	for _, text := range texts {
		if id, ok := parseID(text); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

func (ids traceIDs) strings() []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return texts
}

func (e *entry) has(id traceID) bool {
	return e.id == id || slices.Contains(e.traces, id) || slices.Contains(e.supersedes, id)
}
