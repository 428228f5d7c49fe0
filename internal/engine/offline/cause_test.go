package offline_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanloom/spanloom/internal/engine/enginetest"
	"github.com/spanloom/spanloom/internal/engine/offline"
	"github.com/spanloom/spanloom/internal/route/spanmetrics"
	"github.com/spanloom/spanloom/internal/testing/otlpfixture"
	"github.com/spanloom/spanloom/tailsample"
)

func TestMaxPerCauseHoldsBackAndCounts(t *testing.T) {
	other := failed(root(6))
	other.Name = "other"
	// Two of one cause, and one of the other.
	wantPublished(t, 2, 3, failed(root(1)), failed(root(2)), failed(root(3)), failed(root(4)), failed(root(5)), other)
}

// Most of an outage is held back by its summaries alone. Each flow here differs from it in one thing that a cause is made of.
func TestMaxPerCauseLetsEveryOtherCauseThrough(t *testing.T) {
	const outage = 40
	differences := []func(call *tracepb.Span){
		func(call *tracepb.Span) { call.Name = "PUT" },
		func(call *tracepb.Span) { call.Status, call.Attributes = nil, nil },
		func(call *tracepb.Span) { call.Attributes[0] = otlpfixture.Attrs("server.address", "stock")[0] },
		func(call *tracepb.Span) { call.Attributes[1] = otlpfixture.Attrs("http.response.status_code", 429)[0] },
		func(call *tracepb.Span) {
			call.Attributes = append(call.Attributes, otlpfixture.Attrs("gen_ai.request.model", "small")...)
		},
		func(call *tracepb.Span) {
			call.Events = []*tracepb.Span_Event{{Name: "exception", Attributes: otlpfixture.Attrs("exception.type", "OSError")}}
		},
	}
	// They are judged in the order of their hashes, so each other cause comes in several flows.
	const copies = 3
	var spans []*tracepb.Span
	for i := range outage + copies*len(differences) {
		request, call := failedCall(i + 1)
		if i >= outage {
			differences[i%len(differences)](call)
		}
		spans = append(spans, request, call)
	}
	wantPublished(t, 1, 1+len(differences), spans...)
}

func TestMaxPerCauseLetsThroughAFlowThatOutlivedTheSameError(t *testing.T) {
	const outage = 40
	var spans []*tracepb.Span
	for i := range outage + 1 {
		request, call := failedCall(i + 1)
		request.Events = []*tracepb.Span_Event{{Name: "exception", Attributes: otlpfixture.Attrs("exception.type", "ValueError")}}
		if i == outage {
			request.EndTimeUnixNano += uint64(3 * time.Second)
		}
		spans = append(spans, request, call)
	}
	wantPublished(t, 1, 2, spans...)
}

func failedCall(trace int) (request, call *tracepb.Span) {
	request, call = failed(root(trace)), failed(enginetest.Span(trace, 2))
	call.ParentSpanId, call.Name, call.Kind = request.SpanId, "GET", tracepb.Span_SPAN_KIND_CLIENT
	call.Attributes = otlpfixture.Attrs("server.address", "prices", "http.response.status_code", 503)
	return request, call
}

// wantPublished checks how many of some failed flows are published under a limit, and that the rest are counted.
func wantPublished(t *testing.T, maxPerCause, published int, spans ...*tracepb.Span) {
	t.Helper()
	sampling, registry := tailsample.DefaultConfig(), prometheus.NewRegistry()
	sampling.MaxPerCause = maxPerCause
	e := enginetest.New(t, 1, sampling)
	e.Metrics = spanmetrics.New(registry)
	run := offline.New(e)
	if err := run.Read(bytes.NewReader(enginetest.Request(t, spans...)), func(err error) { t.Error(err) }); err != nil {
		t.Fatal(err)
	}
	packets, err := run.Packets()
	if err != nil {
		t.Fatal(err)
	}
	if n := len(slices.Collect(packets)); n != published {
		t.Errorf("%d packets, want %d", n, published)
	}
	roots := slices.DeleteFunc(spans, func(s *tracepb.Span) bool { return s.ParentSpanId != nil })
	want := fmt.Sprintf(`# HELP spanloom_held_back_flows_total Flows that a policy kept and sampling.max_per_cause held back.
# TYPE spanloom_held_back_flows_total counter
spanloom_held_back_flows_total %d
`, len(roots)-published)
	if err := testutil.GatherAndCompare(registry, strings.NewReader(want), "spanloom_held_back_flows_total"); err != nil {
		t.Error(err)
	}
}
