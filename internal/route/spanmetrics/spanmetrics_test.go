package spanmetrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/common/expfmt"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/route/redact"
	"github.com/spanloom/spanloom/internal/span"
	fixture "github.com/spanloom/spanloom/internal/testing/otlpfixture"
)

func scrape(t *testing.T, reg *prometheus.Registry) string {
	t.Helper()
	families, err := reg.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToOpenMetrics(&page, family); err != nil {
			t.Fatal(err)
		}
	}
	return page.String()
}

func wantLines(t *testing.T, page string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(page, "\n"+line+"\n") {
			t.Errorf("no line %s", line)
		}
	}
}

func TestOneCallsTokensCountOnce(t *testing.T) {
	reg := prometheus.NewPedanticRegistry()
	b := New(reg).NewBatch()
	for i, s := range []struct {
		service, name string
		attrs         []any
	}{
		{"app", "chat", []any{"gen_ai.usage.input_tokens", 100, "gen_ai.response.id", "r1"}},
		{"app", "ChatCompletion", []any{"llm.token_count.prompt", 100}},
		{"app", "chat", []any{"gen_ai.usage.input_tokens", 100, "gen_ai.response.id", "r2"}},
		{"app", "support", []any{"gen_ai.usage.input_tokens", 5000, "gen_ai.operation.name", "invoke_agent"}},
		{"llm", "serve", []any{"gen_ai.usage.prompt_tokens", 100}},
	} {
		view := fixture.View(t, fixture.Span(s.name, s.attrs...))
		view.ID = span.ID{byte(i + 1)}
		b.Span(s.service, []byte("any"), view)
	}
	b.Commit()
	for service, want := range map[string]string{"app": "200.0", "llm": "100.0"} {
		if line := `spanloom_tokens_total{model="",service_name="` + service + `",span_name="any",type="input"} ` + want; !strings.Contains(scrape(t, reg), line) {
			t.Errorf("no line %s", line)
		}
	}
}

func TestOnlyCommittedWorkCounts(t *testing.T) {
	reg := prometheus.NewPedanticRegistry()
	b := New(reg).NewBatch()
	chat := fixture.View(t, fixture.Failed(fixture.Span("raw", "gen_ai.request.model", "llama", "gen_ai.usage.input_tokens", 100,
		"gen_ai.usage.output_tokens", 7, "gen_ai.latency.time_to_first_token", 0.005), ""))
	flow := &span.Summary{End: 3e9, Entry: span.Entrypoint{Service: "web", Name: "ask"}, Handoffs: []span.Handoff{{Time: 1e9}, {Time: 25e8, Taken: true}}}
	count := func() {
		b.Span("llm", []byte("chat"), chat)
		b.Span("llm", []byte("chat"), fixture.View(t, fixture.Span("raw", "gen_ai.request.model", "my whole prompt", "gen_ai.usage.input_tokens", 1)))
		b.Flow(flow)
	}
	empty := scrape(t, reg)
	count()
	if page := scrape(t, reg); page != empty {
		t.Errorf("before the commit:\n%s", page)
	}
	b.Discard()
	for range 2 {
		count()
		b.Commit()
	}
	const labels = `service_name="llm",span_kind="SPAN_KIND_UNSPECIFIED",span_name="chat",status_code="STATUS_CODE_ERROR"`
	wantLines(t, scrape(t, reg),
		`traces_span_metrics_calls_total{`+labels+`} 2.0`,
		`traces_span_metrics_duration_seconds_bucket{`+labels+`,le="0.008"} 0`,
		`traces_span_metrics_duration_seconds_bucket{`+labels+`,le="0.01"} 2`,
		`spanloom_tokens_total{model="llama",service_name="llm",span_name="chat",type="input"} 200.0`,
		`spanloom_tokens_total{model="llama",service_name="llm",span_name="chat",type="output"} 14.0`,
		`spanloom_tokens_total{model="(other)",service_name="llm",span_name="chat",type="input"} 2.0`,
		`spanloom_time_to_first_token_seconds_sum{model="llama",service_name="llm",span_name="chat"} 0.01`,
		`spanloom_flow_duration_seconds_sum{service_name="web",span_name="ask",status_code="STATUS_CODE_UNSET"} 6.0`,
		`spanloom_queue_wait_seconds_sum{service_name="web",span_name="ask"} 3.0`)
	if problems, err := testutil.GatherAndLint(reg); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestLabelsAreBoundedAndNoSpanIsLost(t *testing.T) {
	reg := prometheus.NewRegistry()
	m := New(reg)
	b, s := m.NewBatch(), fixture.View(t, fixture.Span("raw"))
	const flood = 3000
	for i := range flood {
		b.Span("careless", fmt.Append(nil, "GET /users/", i), s)
	}
	b.Span("careful", []byte("bad \xff byte "+strings.Repeat("é", 200)), s)
	for i := range flood {
		b.Span(fmt.Sprint("service", i%400), fmt.Append(nil, i), s)
	}
	b.Commit()

	var total uint64
	for _, s := range m.snapshot() {
		total += s.total
	}
	if limit := maxSeries + maxServices + 1; total != 2*flood+1 || len(m.series) > limit || len(b.byKey) > limit {
		t.Errorf("%d spans in %d series, with %d keys cached", total, len(m.series), len(b.byKey))
	}
	const line = `traces_span_metrics_calls_total{service_name="%s",span_kind="SPAN_KIND_UNSPECIFIED",span_name="%s",status_code="STATUS_CODE_UNSET"} %d.0`
	wantLines(t, scrape(t, reg),
		fmt.Sprintf(line, "careless", other, flood-maxServiceSeries),
		fmt.Sprintf(line, "careful", "bad \uFFFD byte "+strings.Repeat("é", 57), 1))
}

func TestExemplarsSitOnTheSeriesThatCounted(t *testing.T) {
	send := fixture.Span("send")
	send.Kind = tracepb.Span_SPAN_KIND_PRODUCER
	work := fixture.Failed(fixture.Span("work", "gen_ai.request.model", "llama", "gen_ai.latency.time_to_first_token", 0.005), "")
	work.Kind, work.SpanId, work.ParentSpanId = tracepb.Span_SPAN_KIND_CONSUMER, []byte("consumer"), send.SpanId
	work.StartTimeUnixNano += uint64(3 * time.Second)
	work.EndTimeUnixNano += uint64(3 * time.Second)

	reg := prometheus.NewRegistry()
	b := New(reg).NewBatch()
	flow := span.Flow{Origin: span.TraceID(send.TraceId)}
	for _, s := range []*tracepb.Span{send, work} {
		decoded, err := new(otlp.Decoder).Decode(nil, nil, fixture.Marshal(t, s))
		if err != nil {
			t.Fatal(err)
		}
		flow.Spans = append(flow.Spans, decoded)
		b.Span(decoded.Source.Service, []byte(s.Name), fixture.View(t, s))
	}
	b.Flow(&span.Summary{
		End: 301e7, Failed: true, Entry: span.Entrypoint{Service: "unknown_service", Name: "send"},
		Handoffs: []span.Handoff{{Time: 1e7}, {Time: 3e9, Taken: true}},
	})
	b.Commit()
	before := scrape(t, reg)
	b.Published(graph.Build(&flow))
	b.Discard()
	if scrape(t, reg) != before {
		t.Error("a packet that was not committed left a mark")
	}

	b.Published(graph.Build(&flow))
	b.Commit()
	var counts strings.Builder
	var exemplars []string
	for line := range strings.Lines(scrape(t, reg)) {
		sample, exemplar, found := strings.Cut(strings.TrimSuffix(line, "\n"), " # ")
		fmt.Fprintln(&counts, sample)
		if found && strings.Contains(exemplar, `trace_id="`+flow.Origin.String()) && !strings.HasSuffix(sample, " 0") {
			exemplars = append(exemplars, sample)
		}
	}
	// A flow, a wait, a first token, and two spans with a count and a duration each.
	if counts.String() != before || len(exemplars) != 7 {
		t.Errorf("counts changed: %v; exemplars are on\n%s", counts.String() != before, strings.Join(exemplars, "\n"))
	}
}

func TestRedactions(t *testing.T) {
	rules, err := redact.New(redact.Config{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	r, reg := rules.NewRedactor(), prometheus.NewPedanticRegistry()
	reg.MustRegister(Redactions(rules))
	r.AppendSpan(nil, fixture.View(t, fixture.Span("op", "url.full", "https://example.com")))
	r.Flush()
	wantLines(t, scrape(t, reg), `spanloom_redacted_values_total{key="url.full"} 1.0`)
}

func TestOperationsThatShareASlotKeepTheirCounts(t *testing.T) {
	reg := prometheus.NewRegistry()
	b, s := New(reg).NewBatch(), fixture.View(t, fixture.Span("raw"))
	for range 3 {
		for _, operation := range [][2]string{{"web", "axyz"}, {"web", "bxyz"}, {"app", "bxyz"}} {
			b.Span(operation[0], []byte(operation[1]), s)
		}
		b.Commit()
	}
	const line = `traces_span_metrics_calls_total{service_name="%s",span_kind="SPAN_KIND_UNSPECIFIED",span_name="%s",status_code="STATUS_CODE_UNSET"} 3.0`
	wantLines(t, scrape(t, reg), fmt.Sprintf(line, "web", "axyz"), fmt.Sprintf(line, "web", "bxyz"), fmt.Sprintf(line, "app", "bxyz"))
}
