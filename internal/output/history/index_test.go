package history

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/testing/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func id(n int) string { return fmt.Sprintf("%032x", n) }

// packet returns a flow of one second that began at noon with the first of the traces.
func packet(traces ...int) *evidence.Packet {
	p := &evidence.Packet{Schema: evidence.Schema, ID: id(traces[0]), Revision: 1}
	p.Provenance.Timestamp, p.Graph.Summary.TotalMS = noon, 1000
	p.Graph.Spans, p.Health.Coverage.Spans = []evidence.Span{{ID: "a", Name: "SELECT", Service: "db"}}, 1
	for _, n := range traces {
		p.Provenance.TraceIDs = append(p.Provenance.TraceIDs, id(n))
	}
	return p
}

// indexOf gives each packet its place in the list as its offset and its rank.
func indexOf(t *testing.T, packets ...*evidence.Packet) *Index {
	t.Helper()
	x := &Index{}
	for n, p := range packets {
		testkit.Must(t, x.add(p, position{offset: int64(n)}, int64(n)))
	}
	return x
}

func list(t *testing.T, x *Index, q Query) Listing {
	t.Helper()
	listing, err := x.List(q, noon.Add(time.Hour))
	testkit.Must(t, err)
	return listing
}

func names(l Listing) string {
	var names []string
	for _, row := range l.Flows {
		names = append(names, fmt.Sprintf("%s.%d.%d", row.ID[31:], row.Segment, row.Revision))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestEachFlowIsListedOnceInAnyOrderOfArrival(t *testing.T) {
	revised, absorbing, delayed, revived := packet(1), packet(2, 3), packet(3), packet(3)
	revised.Revision = 2
	absorbing.Supersedes = []string{id(3)}
	absorbing.Graph.Spans[0].StartNS, delayed.Provenance.Timestamp = int64(time.Minute), noon.Add(time.Minute) // no part of its latency
	revived.Segment, revived.Provenance.Timestamp = 7, noon.Add(time.Hour)
	packets := []*evidence.Packet{packet(1), revised, delayed, absorbing, revived}
	for range 2 {
		if got, want := names(list(t, indexOf(t, packets...), Query{})), "1.0.2 2.0.1 3.7.1"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		slices.Reverse(packets)
	}
}

func TestAFlowIsFoundByAnyOfItsTraces(t *testing.T) {
	later, absorbing := packet(1), packet(6, 5)
	later.Segment, absorbing.Segment, absorbing.Supersedes = 5, 8, []string{id(5)}
	x := indexOf(t, packet(1, 9), packet(2, 9), packet(3, 1), later, absorbing, packet(5))
	for _, c := range []struct {
		trace           int
		segment, offset int64
	}{
		{9, subscribe.AnySegment, 1}, // a batch is in two flows; the newer is shown
		{1, subscribe.AnySegment, 3},
		{1, 0, 0},                    // its own flow comes before a newer one that it is part of
		{5, subscribe.AnySegment, 4}, // the flow that absorbed it
		{5, 0, 5},                    // unless the address is that of the absorbed one
	} {
		if at, found := x.find(id(c.trace), c.segment); !found || at.offset != c.offset {
			t.Errorf("%+v: found %v at %d", c, found, at.offset)
		}
	}
	if _, found := x.find(id(4), subscribe.AnySegment); found {
		t.Error("an unknown trace was found")
	}
}

func TestSearch(t *testing.T) {
	a, b := packet(1), packet(2, 0xbeef)
	a.Provenance.Services, a.Sampling.Reasons, a.Provenance.Entrypoint = []string{"api"}, []string{"slow"}, "GET /Cart/v2"
	a.Provenance.Versions = []evidence.Version{{Name: "api", Version: "11.2.0"}}
	a.Graph.Summary.TotalMS, a.Health.Coverage.Spans = 437.2, 12_345
	b.Provenance.Services, b.Provenance.Timestamp = []string{"api", "db"}, noon.Add(47*time.Minute)
	b.Provenance.Versions = []evidence.Version{{Name: "db", Version: "1.2.0"}}
	b.Findings = []evidence.Finding{{Code: "error_origin", Summary: "`PUT` failed with HTTP 503, 1,024 times.", Cause: evidence.Cause{Fingerprint: "f1"}}}
	b.Findings = append(b.Findings, evidence.Finding{Code: "regression", Cause: evidence.Cause{Fingerprint: "f2"}})
	b.Gaps = []evidence.Gap{{Kind: "missing_parent"}}
	a.Provenance.Timestamp = noon.Add(600 * time.Millisecond)
	a.Provenance.Versions = append(a.Provenance.Versions, evidence.Version{Name: "bge-small", Version: "bge-small"})
	a.Facts = []evidence.Fact{{Code: evidence.FactModel, Value: "loom-7b"}, {Code: evidence.FactTool, Value: "get_weather"}}
	b.Graph.Spans[0].Events = []evidence.Event{{Attributes: evidence.Attributes{flagKey: "rerank-algo", "feature_flag.result.variant": "new"}}}
	x := indexOf(t, a, b)
	const first, second, both = "1.0.1", "2.0.1", "1.0.1 2.0.1"
	for q, want := range map[Query]string{
		{Service: "api"}:                both,
		{Service: "db"}:                 second,
		{Reason: "slow"}:                first,
		{Finding: "error_origin"}:       second,
		{Gap: "missing_parent"}:         second,
		{Service: "db", Reason: "slow"}: "",
		{Cause: "f1"}:                   second,
		{Version: "1.2.0"}:              second,
		{Version: "api@11.2.0"}:         first,
		{Version: "api@1.2.0"}:          "",
		{Since: "15m"}:                  second,
		{Until: "15m"}:                  first,

		{Cause: "f2"}:                     second,
		{Group: "f1"}:                     second,
		{Group: "f2"}:                     "",
		{Version: "bge-small"}:            first,
		{Version: "bge-small@bge-small"}:  first,
		{Until: "2026-03-01T12:00:00Z"}:   first,
		{Until: "2026-03-01T12:00:00.5Z"}: "",
		{Text: "11.2.0"}:                  first,
		{Text: "loom-7b get_weather"}:     first,
		{Text: "rerank-algo=new"}:         second,

		{Since: "2026-03-01T13:30:00 01:00"}:                           second,
		{Since: "2026-03-01T12:00:00Z", Until: "2026-03-01T12:47:00Z"}: both,

		{Text: "cart/v2"}:                   first,
		{Text: "slow CART"}:                 first,
		{Text: "cart failed"}:               "",
		{Text: "PUT failed with HTTP 503,"}: second,
		{Text: "1,024"}:                     second,
		{Text: "Missing parent"}:            second,
		{Text: "437 ms"}:                    first,
		{Text: "12,345"}:                    first,
		{Text: "12:47"}:                     second,
		{Text: "2026-03-01"}:                both,
		{Text: "beef"}:                      second,
		{Text: "000"}:                       "",
		{Text: strings.ToUpper(id(0xbeef))}: second,

		{Text: "13:47", Zone: time.FixedZone("", 3600)}:                        second,
		{Text: "00-" + id(0xbeef) + "-00f067aa0ba902b7-01"}:                    second,
		{Text: `"traceparent": "00-` + id(1) + `-00f067aa0ba902b7-00"` + "\n"}: first,
	} {
		if got := names(list(t, x, q)); got != want {
			t.Errorf("%+v: got %q, want %q", q, got, want)
		}
	}
}

func TestAFaultyQueryIsNamed(t *testing.T) {
	for q, want := range map[Query]string{
		{Since: "yesterday"}: `since is "yesterday"`, {Until: "12:00"}: "until is", {Sort: "size"}: "must be one of entrypoint, finding",
		{Order: "up"}: "asc or desc", {Cursor: "x"}: "cursor must be", {Limit: -1}: "limit is -1",
	} {
		if _, err := new(Index).List(q, noon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", q, err, want)
		}
	}
}

func randomPacket(random *rand.Rand, n int) *evidence.Packet {
	p := packet(n)
	p.Provenance.Entrypoint = fmt.Sprintf("GET /users/%x/é%c", random.Uint64()|1<<63, 'a'+random.IntN(3))
	p.Provenance.Timestamp = noon.Add(time.Duration(random.IntN(3000)) * time.Second)
	p.Provenance.Services, p.Sampling.Reasons = []string{"api", "db"}, []string{[]string{"errors", "slow"}[random.IntN(2)]}
	p.Graph.Summary.TotalMS, p.Health.Coverage.Spans = float64(random.IntN(50)), 1+random.IntN(9)
	p.Findings = []evidence.Finding{{Code: "bottleneck", Spans: []string{"a"}, Summary: fmt.Sprintf(
		"`SELECT` in `db` took %.1f ms, %d%% of the request, which is more than any other span of it did.", random.Float64()*99, random.IntN(99))}}
	return p
}

func TestPagesHaveEveryFlowOnceAndInOrderWhileOthersArrive(t *testing.T) {
	const flows = 300
	orders := map[string]func(a, b Row) int{
		"published":  func(a, b Row) int { return cmp.Compare(a.ID, b.ID) },
		"started":    func(a, b Row) int { return a.Timestamp.Compare(b.Timestamp) },
		"latency":    func(a, b Row) int { return cmp.Compare(a.TotalMS, b.TotalMS) },
		"spans":      func(a, b Row) int { return cmp.Compare(a.Spans, b.Spans) },
		"traces":     func(a, b Row) int { return cmp.Compare(len(a.TraceIDs), len(b.TraceIDs)) },
		"entrypoint": func(a, b Row) int { return cmp.Compare(a.Entrypoint, b.Entrypoint) },
		"finding":    func(a, b Row) int { return cmp.Compare(a.Headline, b.Headline) },
		"reason":     func(a, b Row) int { return slices.Compare(a.Reasons, b.Reasons) },
	}
	for sort := range sortings {
		for _, order := range []string{"asc", "desc"} {
			random, x, added := rand.New(rand.NewPCG(1, 2)), &Index{}, map[string]*evidence.Packet{}
			add := func() {
				p := randomPacket(random, len(added)+1)
				added[p.ID] = p
				testkit.Must(t, x.add(p, position{}, int64(len(added))))
			}
			for range flows {
				add()
			}
			var rows []Row
			for q := (Query{Sort: sort, Order: order, Limit: 17}); len(rows) == 0 || q.Cursor != ""; add() {
				page := list(t, x, q)
				rows, q.Cursor = append(rows, page.Flows...), page.Next
			}
			if order == "desc" {
				slices.Reverse(rows)
			}
			ids := distinct(rows, func(r Row) string { return r.ID })
			early := slices.DeleteFunc(slices.Clone(ids), func(s string) bool { return s > id(flows) })
			if sorted := slices.IsSortedFunc(rows, orders[sort]); !sorted || len(ids) != len(rows) || len(early) != flows {
				t.Errorf("by %s %s: %d rows of %d flows, %d of the first %d; sorted: %v", sort, order, len(rows), len(ids), len(early), flows, sorted)
			}
			want := rowOf(added[rows[0].ID])
			want.Supersedes = []string{}
			if !reflect.DeepEqual(rows[0], want) {
				t.Errorf("the index changed\n%+v to\n%+v", want, rows[0])
			}
		}
	}
}

func TestTheOldestGoAtTheLimitOfMemory(t *testing.T) {
	const limit, flows = 4 << 20, 30_000
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	random, x, before := rand.New(rand.NewPCG(3, 4)), &Index{maxBytes: limit, uses: new(atomic.Int64)}, heap()
	for n := 1; n <= flows; n++ {
		testkit.Must(t, x.add(randomPacket(random, n), position{}, int64(n)))
	}
	if used := heap() - before; used > limit*5/4 {
		t.Errorf("it takes %d bytes, and its limit is %d", used, limit)
	}
	oldest := list(t, x, Query{Order: "asc"})
	if oldest.Held < limit/350 || oldest.Flows[0].ID != id(flows-oldest.Held+1) || x.oldest().IsZero() {
		t.Errorf("it holds %d flows from %s on, and its horizon is %v", oldest.Held, oldest.Flows[0].ID, x.oldest())
	}
	full := x.uses.Load()
	x.reset()
	if full < limit*8/10 || full > limit || x.uses.Load() != 0 {
		t.Errorf("it says that it uses %d bytes when full, and %d when empty", full, x.uses.Load())
	}
}

func TestCausesGroupPacketsWithAndWithoutAFingerprint(t *testing.T) {
	var packets []*evidence.Packet
	add := func(minute int, operation string, findings ...evidence.Finding) {
		p := packet(len(packets) + 1)
		p.Provenance.Timestamp, p.Provenance.Entrypoint = noon.Add(time.Duration(minute)*time.Minute), "GET /"
		p.Graph.Spans[0].Name, p.Findings = operation, findings
		packets = append(packets, p)
	}
	named := evidence.Finding{Code: "error_origin", Spans: []string{"a"}, Cause: evidence.NewCause("error_origin", "db", "SELECT", "", "Timeout")}
	bare := evidence.Finding{Code: "error_origin", Spans: []string{"a"}}
	for _, minute := range []int{0, 40, 40} {
		add(minute, "SELECT", named)
	}
	add(1, "GET /users/12345", bare)
	add(2, "GET /users/67890", bare)
	add(3, "SELECT")

	causes, err := indexOf(t, packets...).Causes(Query{}, noon)
	testkit.Must(t, err)
	var got []string
	for _, g := range causes.Groups {
		got = append(got, fmt.Sprintf("%d %s %s %s, last %s", g.Count, g.Code, g.Operation, g.ErrorType, g.Example.ID[31:]))
	}
	if want := []string{"3 error_origin SELECT Timeout, last 3", "2 error_origin GET /users/{id} , last 5", "1  GET / , last 6"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if counts := causes.Groups[0].Counts; causes.StepMS != 60_000 || !causes.From.Equal(noon) || len(counts) != 41 || counts[0] != 1 || counts[40] != 2 {
		t.Errorf("from %v in steps of %d ms: %v", causes.From, causes.StepMS, counts)
	}
}

func TestARetriedFailureIsInTheList(t *testing.T) {
	p := packet(1)
	p.Findings = []evidence.Finding{
		{Code: evidence.FindingModelTime, Summary: "It was slow."},
		{Code: evidence.FindingErrorOrigin, Summary: "It failed once.", Recovered: true},
	}
	if got, want := rowOf(p).Headline, "It failed once. It was slow."; got != want {
		t.Errorf("the headline is %q, want %q", got, want)
	}
	if got := rowOf(p).Cause.Code; got != evidence.FindingErrorOrigin {
		t.Errorf("it is counted under %s", got)
	}
}

func BenchmarkList(b *testing.B) {
	random, x := rand.New(rand.NewPCG(5, 6)), &Index{}
	for n := 1; n <= 100_000; n++ {
		testkit.Must(b, x.add(randomPacket(random, n), position{}, int64(n)))
	}
	for name, q := range map[string]Query{
		"all": {}, "word": {Text: "select"}, "figure": {Text: "47.3 ms"}, "trace": {Text: id(7)}, "by_finding": {Sort: "finding"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := x.List(q, noon)
				testkit.Must(b, err)
			}
		})
	}
}
