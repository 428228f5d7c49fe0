package traffic

import (
	"cmp"
	"container/heap"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

const (
	// Private is part of every value that redaction must remove.
	Private = "c0nfidential"
	// GPU is the device that the model's span names in gpu.uuid.
	GPU = "GPU-7a11c0de"
	// ReleasedService is the one that a [Release] changes.
	ReleasedService = "retrieval"
	// ReleasedVersion is what it runs meanwhile.
	ReleasedVersion = "2.15.0"

	spansPerTrace = 12
	droppedToKeep = 32
)

// The first two services are the roots of requests and of linked traces. Each root calls the other five.
var services = [...]string{"gateway", "tools", "auth", "retrieval", "reranker", "llm"}

const gateway, tools, llm = 0, 1, 5

var scope = &commonpb.InstrumentationScope{Name: "spanloom/traffic", Version: "1.0.0"}

var failure = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: "cannot answer " + Private}

func (s exported) resource() *resourcepb.Resource {
	name, version := services[s.service], "2.14.0"
	if s.released {
		version = ReleasedVersion
	}
	return &resourcepb.Resource{Attributes: []*commonpb.KeyValue{
		text("service.name", name), text("service.version", version), text("host.name", name+"-host"),
		text("k8s.pod.name", name+"-6d9f7c5b8-x2k4q"), text("k8s.namespace.name", "ai"), text("telemetry.sdk.language", "go"),
	}}
}

func text(key, value string) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}}
}

func number(key string, value int) *commonpb.KeyValue {
	return &commonpb.KeyValue{Key: key, Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: int64(value)}}}
}

// request makes the spans of one request, and notes whether it must be kept.
func (g *Generator) request(start time.Time) {
	failed, slow, linked := g.fails(start), g.rand.Float64() < g.SlowShare, g.rand.Float64() < g.LinkShare
	flow := Flow{Failed: failed, ConsumerOnly: failed && linked && g.rand.IntN(2) == 0}

	spans := g.trace(gateway, start, failed && !flow.ConsumerOnly, slow)
	end := spans[0].end()
	if linked {
		send := spans[spansPerTrace-1]
		send.Name, send.Kind = "send jobs", tracepb.Span_SPAN_KIND_PRODUCER
		job := g.trace(tools, end.Add(g.upTo(g.QueueWait)), flow.ConsumerOnly, false)
		job[0].Name, job[0].Kind = "process jobs", tracepb.Span_SPAN_KIND_CONSUMER
		job[0].Links = []*tracepb.Span_Link{{TraceId: send.TraceId, SpanId: send.SpanId}}
		spans, end = append(spans, job...), job[0].end()
	}
	flow.Slow = end.Sub(start) > g.Slow

	g.emit(spans)
	g.note(flow, spans)
}

// fails draws whether a request that starts at a time fails.
func (g *Generator) fails(start time.Time) bool {
	at := start.Sub(g.Start)
	return g.rand.Float64() < g.ErrorShare || slices.ContainsFunc(g.Outages, func(p Period) bool { return p.From <= at && at < p.To })
}

func (g *Generator) emit(spans []exported) {
	g.made += len(spans)
	for _, s := range spans {
		heap.Push(&g.pending, s)
	}
}

// note remembers a flow that must be kept, and the first few that must not.
func (g *Generator) note(flow Flow, spans []exported) {
	switch {
	case flow.Failed || flow.Slow:
		g.wanted = append(g.wanted, flow.of(spans))
	case len(g.dropped) < droppedToKeep:
		g.dropped = append(g.dropped, flow.of(spans))
	}
}

func (f Flow) of(spans []exported) Flow {
	for _, s := range spans {
		trace := hex.EncodeToString(s.TraceId)
		if s.ParentSpanId == nil {
			f.Traces = append(f.Traces, trace)
		}
		f.Spans = append(f.Spans, trace+"/"+hex.EncodeToString(s.SpanId))
	}
	f.Origin = f.Traces[0]
	return f
}

// trace returns a root, its calls to the other services, and a last step. A failure or a delay is the model's.
func (g *Generator) trace(home int, start time.Time, failed, slow bool) []exported {
	const hop = 500 * time.Microsecond
	user := g.rand.IntN(50_000)
	root := g.span(nil, home, cmp.Or(g.RootName, "POST /v1/chat"), tracepb.Span_SPAN_KIND_SERVER, user)
	spans, at := []exported{root}, start.Add(hop)
	for service, name := range services {
		if service == home {
			continue
		}
		client := g.span(root.Span, home, "POST", tracepb.Span_SPAN_KIND_CLIENT, user)
		server := g.span(client.Span, service, "POST /v1/"+name, tracepb.Span_SPAN_KIND_SERVER, user)
		work := time.Millisecond + g.upTo(20*time.Millisecond)
		if at := start.Sub(g.Start); name == ReleasedService && g.Release.From <= at && at < g.Release.To {
			server.released, work = true, work+g.Release.Delay
		}
		if service == llm {
			g.describeModel(client, server)
			if slow {
				work += g.Slow + g.upTo(g.Slow/5)
			}
			if failed {
				server.Status, client.Status, root.Status = failure, failure, failure
			}
		}
		server.runs(at.Add(hop), at.Add(hop+work))
		client.runs(at, at.Add(2*hop+work))
		spans, at = append(spans, client, server), client.end().Add(hop)
	}
	last := g.span(root.Span, home, "render", tracepb.Span_SPAN_KIND_INTERNAL, user)
	last.runs(at, at.Add(hop))
	root.runs(start, at.Add(2*hop))
	return append(spans, last)
}

func (g *Generator) span(parent *tracepb.Span, service int, name string, kind tracepb.Span_SpanKind, user int) exported {
	s := &tracepb.Span{SpanId: g.id(nil), Name: name, Kind: kind, Flags: 1}
	if parent == nil {
		s.TraceId = g.id(g.id(nil))
	} else {
		s.TraceId, s.ParentSpanId = parent.TraceId, parent.SpanId
	}
	s.Attributes = []*commonpb.KeyValue{
		text("http.request.method", "POST"),
		text("http.route", "/v1/"+services[service]),
		text("server.address", services[service]+".ai.svc"),
		text("url.query", fmt.Sprintf("q=%s&session=%016x", Private, g.rand.Uint64())),
		text("user.email", fmt.Sprintf("%s.%d@example.com", Private, user)),
		text("user_agent.original", "assistant-web/5.3 (linux)"),
		text("network.protocol.version", "1.1"),
		number("server.port", 8080),
		number("http.request.body.size", g.rand.IntN(8000)),
		number("http.response.body.size", g.rand.IntN(8000)),
	}
	return exported{Span: s, service: service}
}

func (g *Generator) describeModel(client, server exported) {
	s, place := server, text("gpu.uuid", GPU)
	if g.HostedModel {
		s, place = client, text("gen_ai.provider.name", "hosted")
	}
	s.Attributes = append(s.Attributes,
		text("gen_ai.operation.name", "chat"), text("gen_ai.request.model", "small-8b"), place,
		number("gen_ai.usage.input_tokens", 50+g.rand.IntN(2000)), number("gen_ai.usage.output_tokens", 1+g.rand.IntN(500)))
	if g.PromptBytes > 0 {
		s.Attributes = append(s.Attributes, text("gen_ai.input.messages", g.prompt()))
	}
}

// prompt returns made-up words, which compress about as well as prose.
func (g *Generator) prompt() string {
	syllables := [...]string{"ka", "lo", "mi", "ne", "ru", "sha", "te", "vo", "an", "el", "is", "or", " ", " ", " ", " the "}
	var b strings.Builder
	for b.WriteString(Private); b.Len() < g.PromptBytes; {
		b.WriteString(syllables[g.rand.IntN(len(syllables))])
	}
	return b.String()
}

func (s exported) runs(start, end time.Time) {
	s.StartTimeUnixNano, s.EndTimeUnixNano = uint64(start.UnixNano()), uint64(end.UnixNano())
}

// id appends eight random bytes.
func (g *Generator) id(dst []byte) []byte { return binary.BigEndian.AppendUint64(dst, g.rand.Uint64()) }

func (g *Generator) upTo(d time.Duration) time.Duration {
	return time.Duration(g.rand.Int64N(int64(d) + 1))
}
