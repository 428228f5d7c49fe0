// Package otlpfixture builds OTLP messages for tests and benchmarks.
package otlpfixture

import (
	"fmt"
	"strings"
	"testing"
	"time"

	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanloom/spanloom/internal/format/otlp"
)

// Epoch is when every span starts, unless a test moves it.
var Epoch = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

// Map is keys and values in turn, as a value.
type Map []any

// Attrs returns attributes from keys and values in turn.
func Attrs(pairs ...any) (attrs []*commonpb.KeyValue) {
	for i := 0; i < len(pairs); i += 2 {
		attrs = append(attrs, &commonpb.KeyValue{Key: pairs[i].(string), Value: value(pairs[i+1])})
	}
	return attrs
}

func value(v any) *commonpb.AnyValue {
	var result commonpb.AnyValue
	switch v := v.(type) {
	case string:
		result.Value = &commonpb.AnyValue_StringValue{StringValue: v}
	case int:
		result.Value = &commonpb.AnyValue_IntValue{IntValue: int64(v)}
	case float64:
		result.Value = &commonpb.AnyValue_DoubleValue{DoubleValue: v}
	case bool:
		result.Value = &commonpb.AnyValue_BoolValue{BoolValue: v}
	case []byte:
		result.Value = &commonpb.AnyValue_BytesValue{BytesValue: v}
	case Map:
		result.Value = &commonpb.AnyValue_KvlistValue{KvlistValue: &commonpb.KeyValueList{Values: Attrs(v...)}}
	case []any:
		list := new(commonpb.ArrayValue)
		for _, item := range v {
			list.Values = append(list.Values, value(item))
		}
		result.Value = &commonpb.AnyValue_ArrayValue{ArrayValue: list}
	default:
		panic(fmt.Sprintf("no OTLP value for a %T", v))
	}
	return &result
}

// Span returns a root span of 10 ms with the given attributes.
func Span(name string, pairs ...any) *tracepb.Span {
	return &tracepb.Span{
		TraceId: []byte("0123456789abcdef"), SpanId: []byte("01234567"), Name: name, Attributes: Attrs(pairs...),
		StartTimeUnixNano: uint64(Epoch.UnixNano()), EndTimeUnixNano: uint64(Epoch.Add(10 * time.Millisecond).UnixNano()),
	}
}

// Failed gives s the status ERROR, and returns it.
func Failed(s *tracepb.Span, message string) *tracepb.Span {
	s.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: message}
	return s
}

// Typical returns a span of 460 bytes with ten attributes, two of which hold content.
// Each operation from 0 to 9 has its own name, route and model.
func Typical(operation int) *tracepb.Span {
	route := fmt.Sprintf("/v%d/answers", operation)
	s := Span("POST "+route,
		"http.request.method", "POST", "http.route", route, "http.response.status_code", 200,
		"server.address", "gateway.internal", "server.port", 8080, "url.scheme", "https", "network.protocol.version", "1.1",
		"gen_ai.request.model", fmt.Sprintf("llama-3.%d-8b", operation), "url.path", route, "user_agent.original", strings.Repeat("x", 74))
	s.Kind, s.ParentSpanId, s.Flags = tracepb.Span_SPAN_KIND_SERVER, []byte("76543210"), 0x301
	return s
}

// Request returns the spans of one resource, in the encoding of an ExportTraceServiceRequest.
func Request(resource []*commonpb.KeyValue, spans ...*tracepb.Span) *tracepb.TracesData {
	return &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{
		Resource: &resourcepb.Resource{Attributes: resource}, ScopeSpans: []*tracepb.ScopeSpans{{Spans: spans}},
	}}}
}

// EveryChannel returns a failed span of the service with secret in every place where OTLP takes text.
func EveryChannel(service, secret string) *tracepb.TracesData {
	sentence := "about " + secret + " again"
	attrs := Attrs(
		"gen_ai.input.messages", secret, "some.vendor.field", secret, "url.full", "https://example.com/"+secret,
		"gen_ai.request.model", sentence, "gen_ai.usage.input_tokens", secret, "gen_ai.usage.output_tokens", 3,
		"gen_ai.response.finish_reasons", []any{"stop", sentence}, "mlflow.chat.tokenUsage", `{"input_tokens": "`+secret+`"}`,
		"list", []any{secret}, "map", Map{secret, Map{"a", secret}}, "bytes", []byte(secret), sentence, 1)
	s := Failed(Span("ask "+secret+"@example.com /q?text="+secret+" token="+secret), secret)
	s.Attributes, s.TraceState = attrs, "vendor="+secret+",ot=th:0;x:"+secret
	s.Events = []*tracepb.Span_Event{
		{Name: secret, Attributes: attrs},
		{Name: "exception", Attributes: Attrs("exception.type", "ValueError", "exception.message", secret, "exception.stacktrace", secret)},
		{Name: "spanloom.bridge", Attributes: Attrs("id", secret, "role", secret)},
		{Name: "spanloom.gap", Attributes: Attrs("reason", secret)},
	}
	s.Links = []*tracepb.Span_Link{{TraceId: s.TraceId, SpanId: s.SpanId, TraceState: "vendor=" + secret, Attributes: attrs}}
	const unknownField = 999<<3 | otlp.Length
	for _, m := range []proto.Message{s, s.Status, s.Events[1], s.Links[0], attrs[5], attrs[5].Value} {
		m.ProtoReflect().SetUnknown(otlp.AppendBytes(nil, unknownField, []byte(secret)))
	}

	request := Request(append(Attrs("service.name", service, "process.command_line", secret), attrs...), s)
	resource := request.ResourceSpans[0]
	resource.SchemaUrl, resource.ScopeSpans[0].SchemaUrl = secret, secret
	resource.ScopeSpans[0].Scope = &commonpb.InstrumentationScope{Name: sentence, Version: sentence, Attributes: attrs}
	return request
}

// Marshal returns the encoding of m.
func Marshal(tb testing.TB, m proto.Message) []byte {
	tb.Helper()
	data, err := proto.Marshal(m)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// View returns s as the scanner sees it.
func View(tb testing.TB, s *tracepb.Span) *otlp.Span {
	tb.Helper()
	view := new(otlp.Span)
	if err := view.Scan(Marshal(tb, s)); err != nil {
		tb.Fatal(err)
	}
	return view
}

// ListedView is [View] with the list of the span's keys, as a router has it.
func ListedView(tb testing.TB, s *tracepb.Span) *otlp.Span {
	tb.Helper()
	view := View(tb, s)
	view.Keys = new(otlp.KeyLists).Find(view.Attrs)
	return view
}

// Source returns a resource with the given attributes as the scanner sees it.
func Source(tb testing.TB, pairs ...any) *otlp.Source {
	tb.Helper()
	view := new(otlp.Source)
	if err := view.Scan(Marshal(tb, &resourcepb.Resource{Attributes: Attrs(pairs...)}), nil); err != nil {
		tb.Fatal(err)
	}
	return view
}
