package otlp_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/testing/otlpfixture"
)

// decode returns the readable spans of a request, and the faults of the rest.
func decode(request []byte) (spans []span.Span, err error) {
	return decodeWith(new(otlp.Decoder), request)
}

func decodeWith(decoder *otlp.Decoder, request []byte) (spans []span.Span, err error) {
	var faults []error
	err = otlp.EachGroup(request, func(g otlp.Group) {
		for msg := range g.Spans {
			s, err := decoder.Decode(g.Resource, g.Scope, msg)
			if faults = append(faults, err); err == nil {
				spans = append(spans, s)
			}
		}
	})
	return spans, errors.Join(append(faults, err)...)
}

// render compares where reflect.DeepEqual would not: NaN is not equal to itself.
func render(spans []span.Span) string {
	var text strings.Builder
	for _, s := range spans {
		source := *s.Source
		s.Source, s.Keys, s.Digest = nil, nil, 0
		fmt.Fprintf(&text, "%#v\n%#v\n", s, source)
	}
	return text.String()
}

func field(tag uint64, parts ...[]byte) []byte {
	return otlp.AppendBytes(nil, tag, slices.Concat(parts...))
}

// FuzzDecode checks the scanner against proto.Unmarshal.
func FuzzDecode(f *testing.F) {
	var nested any = "bottom"
	for range 20 {
		nested = []any{nested}
	}
	odd := otlpfixture.Span("odd", "nan", math.NaN(), "yes", true, "less", -1, "deep", nested, "hidden", "[redacted string 5]")
	odd.TraceId, odd.ParentSpanId, odd.Kind, odd.EndTimeUnixNano = []byte("64 bits."), []byte("short"), 9, math.MaxUint64
	odd.DroppedAttributesCount, odd.DroppedEventsCount, odd.DroppedLinksCount = 1, 2, 3
	full := otlpfixture.EveryChannel("api", "text")
	scope := full.ResourceSpans[0].ScopeSpans[0]
	scope.Spans = append(scope.Spans, &tracepb.Span{Name: "no ids"}, otlpfixture.Typical(1))
	f.Add(otlpfixture.Marshal(f, full))
	f.Add(otlpfixture.Marshal(f, otlpfixture.Request(nil, odd)))
	f.Add(otlpfixture.Marshal(f, otlpfixture.Request(nil, otlpfixture.Span("plain"))))

	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decode(data) // must not panic, whatever it is
		var request tracepb.TracesData
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, &request) != nil {
			return
		}
		// Protobuf merges a message field that is written twice, and the scanner takes only one. No encoder does that.
		spans, err := decode(otlpfixture.Marshal(t, &request))
		if got, want := render(spans), render(reference(&request)); got != want || errors.Is(err, otlp.ErrMalformed) {
			t.Fatalf("decoded\n%s%v\nwant\n%s", got, err, want)
		}
	})
}

func TestReusedMemoryGivesTheSameSpans(t *testing.T) {
	var decoder otlp.Decoder
	for _, count := range []int{3, 2000, 5} { // the second needs more than is reused
		var spans []*tracepb.Span
		for i := range count {
			spans = append(spans, otlpfixture.Span("step", "a", i, "b", count, "c", true, "d", "text", "e", 1.5))
		}
		request := otlpfixture.Request(nil, spans...)
		decoder.Reuse()
		if got, err := decodeWith(&decoder, otlpfixture.Marshal(t, request)); err != nil || render(got) != render(reference(request)) {
			t.Errorf("%d spans differ: %v", count, err)
		}
	}
}

func TestReadsWhatOtherEncodersWrite(t *testing.T) {
	request := otlpfixture.Request(otlpfixture.Attrs("service.name", "api"), otlpfixture.Typical(1))
	resource := field(otlp.ResourceSpansResource, otlpfixture.Marshal(t, request.ResourceSpans[0].Resource))
	msg := otlpfixture.Marshal(t, otlpfixture.Typical(1))
	spans := field(otlp.ScopeSpansSpan, msg)
	unknown := []byte("\xf8\x07\x01" + "\xf9\x0712345678" + "\xfa\x07\x01x" + "\xfd\x071234") // field 127 in each wire type
	for name, body := range map[string][]byte{
		"the resource last":         slices.Concat(field(otlp.ResourceSpansScopes, spans), resource),
		"instrumentation libraries": slices.Concat(resource, field(1000<<3|otlp.Length, spans)),
		"unknown fields":            slices.Concat(unknown, resource, field(otlp.ResourceSpansScopes, unknown, field(otlp.ScopeSpansSpan, unknown, msg))),
	} {
		got, err := decode(field(otlp.RequestResourceSpans, body))
		if want := render(reference(request)); render(got) != want || err != nil {
			t.Errorf("%s: decoded\n%s%v\nwant\n%s", name, render(got), err, want)
		}
	}
}

func TestDamageCostsOnlyItsOwnPart(t *testing.T) {
	msg := otlpfixture.Marshal(t, otlpfixture.Span("sound"))
	sound := otlp.AppendGroup(nil, nil, nil, msg)
	withSpan := func(msg []byte) []byte { return otlp.AppendGroup(nil, nil, nil, msg) }
	for says, damaged := range map[string][]byte{
		"resource 2: malformed":        field(otlp.RequestResourceSpans, []byte{0xff}),
		"malformed":                    withSpan(msg[:len(msg)-1]),
		"no valid trace id":            withSpan(slices.Concat(msg, field(otlp.SpanTraceID, []byte("short")))),
		"no valid span id":             withSpan(slices.Concat(msg, field(otlp.SpanID, make([]byte, 8)))),
		"attributes, events and links": withSpan(slices.Concat(msg, slices.Repeat(field(otlp.SpanEvent), 1<<18+1))),
	} {
		spans, err := decode(slices.Concat(sound, damaged, sound))
		if len(spans) != 2 || err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %d spans and %v, want 2 and %q", len(spans), err, says)
		}
	}
}

func TestInvalidTextIsReplaced(t *testing.T) {
	msg := slices.Concat(otlpfixture.Marshal(t, otlpfixture.Span("")), field(otlp.SpanName, []byte("a\xffb")))
	if spans, err := decode(otlp.AppendGroup(nil, nil, nil, msg)); err != nil || spans[0].Name != "a\uFFFDb" {
		t.Errorf("decoded %s%v", render(spans), err)
	}
}

func TestOnlyCopiesShareADigest(t *testing.T) {
	request := func(service, name string) []byte {
		return otlpfixture.Marshal(t, otlpfixture.Request(otlpfixture.Attrs("service.name", service), otlpfixture.Span(name)))
	}
	s, err := decode(slices.Concat(request("api", "get"), request("api", "get"), request("api", "put"), request("db", "get")))
	if err != nil || s[0].Digest != s[1].Digest || s[0].Digest == s[2].Digest || s[0].Digest == s[3].Digest {
		t.Errorf("decoded %+v, %v", s, err)
	}
}
