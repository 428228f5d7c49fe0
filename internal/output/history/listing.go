package history

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// MaxRows is the most flows in one [Listing].
	MaxRows        = 500
	maxFacetValues = 1000
)

// Listing is one page of the flows that match a [Query].
type Listing struct {
	Flows []Row `json:"flows"`
	// Matched counts the matches on all pages, and Held all flows.
	Matched int `json:"matched"`
	Held    int `json:"held"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitempty"`
	// Facets holds the values that each part of the filter could take.
	Facets map[string][]string `json:"facets"`
}

// A sortKey is where an entry stands in some order. A cursor is a sortKey, so
// pages neither repeat nor skip a flow when others arrive between them.
type sortKey struct {
	Text    []byte
	Number  int64
	Rank    int64
	Started int64 // one transaction publishes many flows at one moment
	ID      traceID
	Segment int64
}

func (a sortKey) compare(b sortKey) int {
	if c := cmp.Or(bytes.Compare(a.Text, b.Text), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Started, b.Started)); c != 0 {
		return c
	}
	return cmp.Or(slices.Compare(b.ID[:], a.ID[:]), cmp.Compare(a.Segment, b.Segment))
}

// A sorting has a text or a number for each entry.
type sorting struct {
	text   func(e *entry, to []byte) []byte
	number func(*entry) int64
}

var sortings = map[string]sorting{
	"published":  {number: func(e *entry) int64 { return e.rank }},
	"started":    {number: func(e *entry) int64 { return e.started.UnixMicro() }},
	"latency":    {number: func(e *entry) int64 { return int64(e.latency()) }},
	"spans":      {number: func(e *entry) int64 { return int64(e.spans) }},
	"traces":     {number: func(e *entry) int64 { return int64(len(e.traces)) }},
	"entrypoint": {text: (*entry).appendEntrypoint},
	"finding":    {text: (*entry).appendHeadline},
	"reason":     {text: func(e *entry, to []byte) []byte { return append(to, strings.Join(e.template.Reasons, ", ")...) }},
}

// keyOf writes the text to scratch.
func (s sorting) keyOf(e *entry, scratch []byte) sortKey {
	const deciding = 256 // bytes of a text; a cursor must fit an address
	p := sortKey{Rank: e.rank, Started: e.started.UnixMicro(), ID: e.id, Segment: e.segment}
	if s.text == nil {
		p.Number = s.number(e)
	} else {
		text := s.text(e, scratch)
		p.Text = text[:min(len(text), deciding)]
	}
	return p
}

// A page keeps the first few of the entries that come after a cursor.
type page struct {
	sorting
	direction int // -1 for descending
	after     *sortKey
	limit     int
	best      []candidate
	scratch   [1024]byte
	cutoff    *sortKey // of the first that is known not to make the page
}

type candidate struct {
	sortKey
	entry *entry
}

func newPage(q Query, most int) (*page, error) {
	s, ok := sortings[cmp.Or(q.Sort, "published")]
	if !ok {
		return nil, fmt.Errorf("sort is %.40q and must be one of %s", q.Sort, strings.Join(slices.Sorted(maps.Keys(sortings)), ", "))
	}
	if q.Limit < 0 {
		return nil, fmt.Errorf("limit is %d and must not be negative", q.Limit)
	}
	p := &page{sorting: s, direction: 1, limit: min(cmp.Or(q.Limit, most), most)}
	switch {
	case q.Order == "desc", q.Order == "" && s.text == nil:
		p.direction = -1
	case q.Order != "asc" && q.Order != "":
		return nil, fmt.Errorf("order is %.40q and must be asc or desc", q.Order)
	}
	if q.Cursor != "" {
		data, err := base64.RawURLEncoding.DecodeString(q.Cursor)
		if err != nil || json.Unmarshal(data, &p.after) != nil {
			return nil, errors.New("cursor must be the value of next in an earlier answer")
		}
	}
	return p, nil
}

func (p *page) order(a, b sortKey) int { return p.direction * a.compare(b) }

func (p *page) offer(e *entry) {
	here := p.keyOf(e, p.scratch[:0])
	if p.after != nil && p.order(here, *p.after) <= 0 || p.cutoff != nil && p.order(here, *p.cutoff) > 0 {
		return
	}
	here.Text = bytes.Clone(here.Text)
	p.best = append(p.best, candidate{here, e})
	if len(p.best)/2 > p.limit {
		p.trim()
	}
}

func (p *page) trim() {
	slices.SortFunc(p.best, func(a, b candidate) int { return p.order(a.sortKey, b.sortKey) })
	if len(p.best) > p.limit {
		p.cutoff, p.best = new(p.best[p.limit].sortKey), p.best[:p.limit]
	}
}

// List returns a page of at most [MaxRows]. Its errors are faults in the query.
func (x *Index) List(q Query, now time.Time) (Listing, error) { return x.list(q, now, MaxRows) }

func (x *Index) list(q Query, now time.Time, most int) (Listing, error) {
	f, badFilter := newFilter(q, now)
	p, badPage := newPage(q, most)
	if err := errors.Join(badFilter, badPage); err != nil {
		return Listing{}, err
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	out := Listing{Flows: []Row{}, Facets: x.facets()}
	for e := range x.current() {
		out.Held++
		if f.passes(e) {
			out.Matched++
			p.offer(e)
		}
	}
	p.trim()
	if p.cutoff != nil {
		cursor, _ := json.Marshal(p.best[p.limit-1].sortKey) // it has only text and integers
		out.Next = base64.RawURLEncoding.EncodeToString(cursor)
	}
	for _, listed := range p.best {
		out.Flows = append(out.Flows, listed.entry.row())
	}
	return out, nil
}

func (x *Index) facets() map[string][]string {
	facet := func(valuesOf func(*template) []string) []string {
		seen := map[string]bool{}
		for _, t := range x.templates {
			for _, value := range valuesOf(t) {
				seen[value] = true
			}
		}
		values := slices.AppendSeq([]string{}, maps.Keys(seen))
		slices.Sort(values)
		return values[:min(len(values), maxFacetValues)]
	}
	return map[string][]string{
		"service": facet(func(t *template) []string { return t.Services }),
		"reason":  facet(func(t *template) []string { return t.Reasons }),
		"finding": facet(func(t *template) []string { return t.Findings }),
		"gap":     facet(func(t *template) []string { return t.Gaps }),
		"version": facet(func(t *template) []string { return t.Versions }),
	}
}
