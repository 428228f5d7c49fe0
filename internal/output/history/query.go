package history

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spanloom/spanloom/internal/output/packetline"
	"github.com/spanloom/spanloom/internal/text/moment"
	"github.com/spanloom/spanloom/internal/text/prose"
)

const (
	maxWords    = 64
	shortestHex = 4 // a shorter word is in some id by chance
)

// Query selects flows and orders them. An empty field selects all.
type Query struct {
	Text    string `json:"q,omitempty" jsonschema:"Words that must all be in the flow's row, or among its versions, models, tools and flags; or a trace id, or a traceparent."`
	Service string `json:"service,omitempty" jsonschema:"A service that took part."`
	Reason  string `json:"reason,omitempty" jsonschema:"A sampling policy that kept the flow, such as errors or slow."`
	Finding string `json:"finding,omitempty" jsonschema:"A finding's code, such as error_origin or timeout."`
	Gap     string `json:"gap,omitempty" jsonschema:"A gap's kind, such as missing_parent."`
	Cause   string `json:"cause,omitempty" jsonschema:"The fingerprint of a finding's cause, at any rank."`
	Group   string `json:"group,omitempty" jsonschema:"The fingerprint of the one cause that the flow is counted under."`
	Version string `json:"version,omitempty" jsonschema:"A version that took part: 1.2.0, or retriever@1.2.0."`
	Since   string `json:"since,omitempty" jsonschema:"The earliest start: an RFC 3339 time, or a time ago such as 15m."`
	Until   string `json:"until,omitempty" jsonschema:"The latest start, written as since is. A whole second includes all of that second."`
	Sort    string `json:"sort,omitempty" jsonschema:"published (the default), started, latency, spans, traces, entrypoint, finding or reason."`
	Order   string `json:"order,omitempty" jsonschema:"asc or desc. By default the newest or largest comes first, and text runs from A to Z."`
	Cursor  string `json:"cursor,omitempty" jsonschema:"The value of next in the answer before, to go on from there."`
	Limit   int    `json:"limit,omitempty" jsonschema:"The most flows to list."`

	// Zone is where the reader is, for a search by a time that they see. Nil is UTC.
	Zone *time.Location `json:"-"`
}

// A filter is a [Query]'s conditions, ready to be tried on many entries.
type filter struct {
	Query
	since, until time.Time
	trace        *traceID
	words        []string
	verdicts     map[*template]verdict
	scratch      []byte
}

// A verdict is what can be said of all entries of a template.
type verdict struct {
	possible bool
	words    [][]byte // that an entry must have among its figures
}

var traceText = regexp.MustCompile(`^(?:(?:traceparent\W+)?[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}|([0-9a-f]{32}))$`)

// PastedTrace returns the trace id that a text is, or that it has as a traceparent; or else "".
func PastedTrace(text string) string {
	match := traceText.FindStringSubmatch(strings.Trim(strings.ToLower(text), " \t\r\n\"'"))
	if match == nil {
		return ""
	}
	return match[1] + match[2]
}

func newFilter(q Query, now time.Time) (f *filter, err error) {
	f = &filter{Query: q, verdicts: map[*template]verdict{}}
	f.Zone = cmp.Or(f.Zone, time.UTC)
	f.since, err = moment.Parse("since", q.Since, now)
	if err != nil {
		return nil, err
	}
	f.until, err = moment.Parse("until", q.Until, now)
	if err != nil {
		return nil, err
	}
	if f.until.Nanosecond() == 0 { // a page shows whole seconds, and the flows of that second belong to it
		f.until = f.until.Add(time.Second - time.Nanosecond)
	}
	if name, version, named := strings.Cut(q.Version, "@"); named {
		f.Version = packetline.Version(name, version)
	}
	text := searchable(q.Text)
	if id, ok := parseID(PastedTrace(text)); ok {
		f.trace = &id
		return f, nil
	}
	f.words = strings.Fields(text)
	if len(f.words) > maxWords {
		f.words = []string{text} // a pasted sentence
	}
	return f, nil
}

var unseen = strings.NewReplacer("`", "", ",", "")

// searchable takes out what a reader does not see or would not type: case, the marks around names, and commas.
func searchable(text string) string {
	return unseen.Replace(strings.ToLower(text))
}

func (f *filter) passes(e *entry) bool {
	tooEarly := f.Since != "" && e.started.Before(f.since)
	tooLate := f.Until != "" && e.started.After(f.until)
	if tooEarly || tooLate || f.trace != nil && !e.has(*f.trace) {
		return false
	}
	v, tried := f.verdicts[e.template]
	if !tried {
		v = f.try(e.template)
		f.verdicts[e.template] = v
	}
	return v.possible && (len(v.words) == 0 || f.inFigures(e, v.words))
}

func (f *filter) try(t *template) (v verdict) {
	has := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
	isVersion := func(v string) bool { return v == f.Version || strings.HasSuffix(v, "@"+f.Version) }
	v.possible = has(f.Service, t.Services...) && has(f.Reason, t.Reasons...) && has(f.Finding, t.Findings...) && has(f.Gap, t.Gaps...) &&
		(has(f.Cause, t.Cause.Fingerprint) || has(f.Cause, t.Faults...)) && has(f.Group, t.Cause.Fingerprint) &&
		(f.Version == "" || slices.ContainsFunc(t.Versions, isVersion))
	for _, word := range f.words {
		if !strings.Contains(t.words, word) {
			v.possible = v.possible && mayBeFigure(word)
			v.words = append(v.words, []byte(word))
		}
	}
	return v
}

// mayBeFigure reports whether a word could be part of a number, an id or a unit.
func mayBeFigure(word string) bool {
	return strings.ContainsAny(word, "0123456789") || strings.Trim(word, "abcdef-") == "" || len(word) <= len("days")
}

// inFigures reports whether all the words are in a row once its figures are in place.
func (f *filter) inFigures(e *entry, words [][]byte) bool {
	text, _ := joinFigures(f.scratch[:0], e.template.words, e.figures)
	text = e.started.In(f.Zone).AppendFormat(append(text, '\n'), time.DateTime)
	text = append(append(text, '\n'), prose.Duration(int64(e.latency()))...)
	text = strconv.AppendInt(append(text, '\n'), int64(e.spans), 10)
	text = strconv.AppendInt(append(text, '\n'), int64(len(e.traces)), 10)
	f.scratch = text
	for _, word := range words {
		if !bytes.Contains(text, word) && !e.traces.show(word) {
			return false
		}
	}
	return true
}

// show reports whether a word is part of some id.
func (ids traceIDs) show(word []byte) bool {
	return len(word) >= shortestHex && slices.ContainsFunc(ids, func(id traceID) bool {
		var text [2 * len(id)]byte
		hex.Encode(text[:], id[:])
		return bytes.Contains(text[:], word)
	})
}
