package redact

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
	fixture "github.com/spanloom/spanloom/internal/testing/otlpfixture"
)

func newRedactor(tb testing.TB, cfg Config, key string) *Redactor {
	tb.Helper()
	rules, err := New(cfg, []byte(key))
	if err != nil {
		tb.Fatal(err)
	}
	return rules.NewRedactor()
}

// redact also checks that a second pass changes nothing.
func redact(t *testing.T, r *Redactor, s *tracepb.Span) span.Span {
	t.Helper()
	once := r.AppendSpan(nil, fixture.View(t, s))
	if listed := r.rules.NewRedactor().AppendSpan(nil, fixture.ListedView(t, s)); !bytes.Equal(once, listed) {
		t.Errorf("a list of keys changed\n%q to\n%q", once, listed)
	}
	var view otlp.Span
	if err := view.Scan(once); err != nil {
		t.Fatal(err)
	}
	if twice := r.rules.NewRedactor().AppendSpan(nil, &view); !bytes.Equal(once, twice) {
		t.Errorf("a second pass changed\n%q to\n%q", once, twice)
	}
	decoded, err := new(otlp.Decoder).Decode(nil, nil, once)
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestNoChannelCarriesContent(t *testing.T) {
	const secret = "biopsy"
	request := fixture.Marshal(t, fixture.EveryChannel("chat", secret))
	r := newRedactor(t, Config{}, "a key")
	out, err := r.AppendRequest(nil, request, nil)
	if err != nil {
		t.Fatal(err)
	}
	r.Flush()
	if all := fmt.Sprintf("%s %v", out, r.rules.Counts()); strings.Contains(all, secret) || !strings.Contains(all, "ValueError") {
		t.Errorf("got %q", all)
	}
}

func TestSpanWithoutContentIsUnchanged(t *testing.T) {
	want := fixture.Failed(fixture.Span("GET /users/{id}", "http.route", "/users/{id}", "n", -7, "x", 0.5, "b", false, "empty", ""), "")
	want.ParentSpanId, want.Kind, want.Flags, want.TraceState = []byte("parent42"), tracepb.Span_SPAN_KIND_CONSUMER, 0x301, "ot=th:c;rv:0123456789ab00"
	want.DroppedAttributesCount, want.DroppedEventsCount, want.DroppedLinksCount = 1, 200, 3
	want.Links = []*tracepb.Span_Link{{TraceId: want.TraceId, SpanId: want.SpanId, Flags: 1, Attributes: fixture.Attrs("n", 1)}}
	for range 20 { // long enough for a length of two bytes
		want.Links[0].Attributes = append(want.Links[0].Attributes, fixture.Attrs("db.system", "redis")...)
		want.Events = append(want.Events, &tracepb.Span_Event{Name: "exception", TimeUnixNano: 5})
	}
	var got tracepb.Span
	if err := proto.Unmarshal(newRedactor(t, Config{}, "").AppendSpan(nil, fixture.View(t, want)), &got); err != nil || !proto.Equal(&got, want) {
		t.Errorf("got %v, %v\nwant %v", &got, err, want)
	}
}

func TestWhatStays(t *testing.T) {
	r := newRedactor(t, Config{Allow: []string{"shop.*", "tier?"}}, "")
	for _, c := range []struct {
		key   string
		value any
		stays bool
	}{
		{"gen_ai.request.model", "meta-llama/Llama-3.1-8B-Instruct", true},
		{"gen_ai.request.model", "arn:aws:bedrock:eu-west-1::foundation-model/x.y-v1:0", true},
		{"gen_ai.request.model", "please summarise this", false},
		{"gen_ai.request.model", strings.Repeat("a", 201), false},
		{"gen_ai.request.model", "sk-proj-abcdefghijklmnop", false},
		{"gen_ai.request.model", "ana@example.com", false},
		{"gen_ai.request.model", "line\nbreak", false},
		{"error.type", "declined_4111111111111111", false},
		{"messaging.destination.name", "cards.378282246310005", false},
		{"service.version", "build-1767225600000000", true},
		{"gen_ai.request.model", fixture.Map{"a", "b"}, false},
		{"gen_ai.request.model.extra", "gpt", false},
		{"mlflow.llm.model", `"gpt-4o"`, true},
		{"llm.input_messages.12.message.role", "user", true},
		{"llm.input_messages.12.message.content", "hello", false},
		{"gen_ai.response.finish_reasons", []any{"stop", "length"}, true},
		{"gen_ai.response.finish_reasons", []any{"stop", "it said no"}, false},
		{"gen_ai.response.finish_reasons", []any{1, 2}, false},
		{"gen_ai.response.finish_reasons", `["stop", "length"]`, true},
		{"gen_ai.response.finish_reasons", `["it said no"]`, false},
		{"embedding", []any{0.1, 0.2}, false},
		{"container.id", strings.Repeat("3f", 32), true},
		{"gpu.uuid", "GPU-5fd4e0c1-2b6a-4c3d-9e8f-0a1b2c3d4e5f", true},
		{"gpu.uuid", "GPU-5fd4, GPU-77aa", true},
		{"gpu.uuid", "the first, the second", false},
		{"network.peer.address", "127.0.0.1", true},
		{"network.peer.address", "203.0.113.7", false},
		{"server.address", "[::1]", true},
		{"server.address", "redis://u:hunter2@cache", false},
		{"service.version", "app@1.2.3", true},
		{"http.route", "GET /files/{name...}", true},
		{"http.route", "/search?q=biopsy", false},
		{"gen_ai.agent.name", "Math Tutor", true},
		{"gen_ai.agent.name", "You are a helpful assistant", false},
		{"traceloop.entity.name", "is my biopsy bad", false},
		{"http.status_code", "503", true},
		{"queue_time", "41.5µs", true},
		{"queue_time", "soon", false},
		{"cache.hit", "True", true},
		{"cache.hit", "7rue", false},
		{"langfuse.observation.completion_start_time", `"2026-03-01T10:00:00.25Z"`, true},
		{"mlflow.chat.tokenUsage", `{"input_tokens": 5, "details": {"cached": null}}`, true},
		{"gen_ai.usage.input_token_details", `{'cache_read': 64}`, true},
		{"mlflow.chat.tokenUsage", `{"input_tokens": "hello"}`, false},
		{"messaging.destination.name", "orders.eu", true},
		{"messaging.destination.name", "inbox/ana@example.com", false},
		{"gen_ai.response.id", "chatcmpl-CD8yqQ2y3kZs1o0Wm7bT4fKxP9aLr", true},
		{"gen_ai.response.id", "sk-proj-abcdefghijklmnop", false},
		{"messaging.message.id", "ana@example.com", false},
		{"celery.hostname", "celery@worker-1.prod.example.com", true},
		{"celery.hostname", "ask ana@example.com", false},
		{"celery.eta", "2026-12-25T17:48:56.526356+00:00", true},
		{"db.query.summary", "INSERT shipping_details SELECT orders customers", true},
		{"db.query.summary", "SELECT * FROM t WHERE name = 'Ana'", false},
		{"db.query.summary", "my biopsy came back positive", false},
		{"anything", 42, true},
		{"anything", "42", false},
		{"user.id", 42, false},
		{"db.query.parameter.0", 4.2, false},
		{"exception.message", "boom", false},
		{"shop.cart/note", "any text at all", true},
		{"shop.sizes", []any{1, fixture.Map{"a", "b"}}, true},
		{"tier1", "gold", true},
		{"tier12", "gold", false},
		{"note", "[redacted string 5] and more", false},
	} {
		s := fixture.Span("op", c.key, c.value)
		original, _ := new(otlp.Decoder).Decode(nil, nil, fixture.Marshal(t, s))
		got := redact(t, r, s).Attrs.Get(c.key)
		if c.stays && !reflect.DeepEqual(got, original.Attrs[0].Value) || !c.stays && got.Type != span.Redacted {
			t.Errorf("%s = %v became %#v; stays should be %v", c.key, c.value, got, c.stays)
		}
	}
}

func TestNames(t *testing.T) {
	r := newRedactor(t, Config{Patterns: []string{`ORD-\d+`}}, "")
	for name, want := range map[string]string{
		"GET /users/{id}":                             "",
		"oteldemo.CheckoutService/PlaceOrder":         "",
		"GetS3ObjectV2WithRetryAndBackoffPolicy":      "",
		"job 550e8400-e29b-41d4-a716-446655440000":    "",
		"install left-pad@1.3.0":                      "",
		"basic auth check":                            "",
		"Auth::login":                                 "",
		"検索 する":                                       "",
		"mail to ana.lópez+x@mail.example.org.":       "mail to ***.",
		"GET /u/ana%40example.org/inbox":              "GET /u/***/inbox",
		"GET /search?q=biopsy&page=2 retry":           "GET /search?*** retry",
		"dial postgres://app:hunter2@db/main":         "dial postgres://***@db/main",
		"call Bearer abc.123":                         "call Bearer ***",
		"Authorization: Bearer abc.123 sent":          "Authorization: *** sent",
		"login password=hunter2 ok":                   "login password=*** ok",
		`{"api_key": "hunter2"}`:                      `{"api_key": "***"}`,
		"use sk-proj-abcdefghijklmnop":                "use ***",
		"jwt eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.c2ln ok": "jwt *** ok",
		"key/9fK2xQ7bLm4Zp1Vt8RwY3nHc":                "key/***",
		"hook " + strings.Repeat("0a", 16):            "hook ***",
		"ship ORD-1187":                               "ship ***",
		"st\xffre":                                    "st\uFFFDre",
		strings.Repeat("word ", 300):                  "[redacted string 1500]",
	} {
		if want == "" {
			want = name
		}
		if got := string(r.Name(nil, &otlp.Span{Name: []byte(name)})); got != want {
			t.Errorf("%q became %q, want %q", name, got, want)
		}
	}
}

func TestErrorMessagesOnRequest(t *testing.T) {
	const message = `can't read /home/ana/scan.pdf for ana@example.org: i/o error 503 on 'my prompt', card 4111-1111-1111-1111`
	const want = `can't read *** for ***: i/o error 503 on ***, card ***`
	s := fixture.Failed(fixture.Span("op"), message)
	s.Events = []*tracepb.Span_Event{{Name: "exception", Attributes: fixture.Attrs("exception.message", message, "exception.stacktrace", "at main")}}
	got := redact(t, newRedactor(t, Config{ErrorMessages: true}, ""), s)
	if event := got.Events[0].Attrs; got.Message.Text() != want || event[0].Value.Text() != want || event[1].Value.Type != span.Redacted {
		t.Errorf("got %q and %v", got.Message.Str, event)
	}
}

func TestEvents(t *testing.T) {
	s := fixture.Span("op")
	s.Events = []*tracepb.Span_Event{
		{Name: span.BridgeEvent, Attributes: fixture.Attrs("id", "41", "role", "send")},
		{Name: span.BridgeEvent, Attributes: fixture.Attrs("id", 41, "role", "receive")},
		{Name: "mlflow.chunk.item.7"},
		{Name: "cart emptied"},
		{Name: "user typed this"},
	}
	events := redact(t, newRedactor(t, Config{AllowEvents: []string{"cart *"}}, ""), s).Events
	for i, role := range []string{span.BridgeSend, span.BridgeReceive} {
		if a := events[i].Attrs; a.Get("id").Text() != span.BridgeOf("41").String() || a.Get("role").Text() != role {
			t.Errorf("bridge event %d has %v", i, a)
		}
	}
	if got := events[2].Name.Str + events[3].Name.Str + events[4].Name.Str; got != "mlflow.chunk.item.7cart emptied[redacted string 15]" {
		t.Errorf("names are %q", got)
	}
}

func TestFactsOutliveTheirText(t *testing.T) {
	failed := func(message string) *tracepb.Span { return fixture.Failed(fixture.Span("op"), message) }
	thrown := failed("")
	thrown.Events = []*tracepb.Span_Event{{Name: "exception", Attributes: fixture.Attrs("exception.message", "Read Timed Out")}}
	documents := func(v any) *tracepb.Span { return fixture.Span("op", "gen_ai.retrieval.documents", v) }
	for i, c := range []struct {
		span *tracepb.Span
		want string
	}{
		{failed("rpc error: context canceled"), "spanloom.cancelled=1"},
		{failed("request canceled (Client.Timeout exceeded)"), "spanloom.timeout=1"},
		{failed("net/http: request canceled"), "spanloom.timeout=1"},
		{failed("429 {'code': 'insufficient_quota', 'user': 'ana'}"), "spanloom.provider_code=insufficient_quota"},
		{failed("the order was cancelled"), ""},
		{thrown, "spanloom.timeout=1"},
		{documents(`[{"id": "a\"}{", "tags": [1]}, {"id": "b"}]`), "spanloom.retrieval.documents=2"},
		{documents(`[]`), "spanloom.retrieval.documents=0"},
		{documents(`[{"id": "a"}, {"id`), ""},
		{documents([]any{"a", "b", "c"}), "spanloom.retrieval.documents=3"},
		{fixture.Span("op", "hidden_params", `{"x-litellm-attempted-retries": 2, "key": "k"}`), "spanloom.retries=2"},
		{fixture.Span("op", "bullmq.job.options", `{"jobId":"ana","delay":30000}`), "spanloom.delay_ms=30000"},
	} {
		for _, cfg := range []Config{{}, {ErrorMessages: true, Allow: []string{"*"}}} {
			var got string
			for _, a := range redact(t, newRedactor(t, cfg, ""), c.span).Attrs {
				if strings.HasPrefix(a.Key, "spanloom.") {
					got += a.Key + "=" + cmp.Or(a.Value.Str, fmt.Sprint(a.Value.Int))
				}
			}
			if got != c.want {
				t.Errorf("case %d with %+v: got %q, want %q", i, cfg, got, c.want)
			}
		}
	}
}

func TestURLLeavesItsHostAndPort(t *testing.T) {
	for _, c := range []struct {
		attrs []any
		want  string
	}{
		{[]any{"http.url", "http://127.0.0.1:22099/search?q=biopsy"}, "server.address=127.0.0.1 server.port=22099 "},
		{[]any{"url.full", "https://ana:hunter2@api.example/a", "http.url", "https://api.example/a"}, "server.address=api.example "},
		{[]any{"url.full", "http://[::1]:8080#biopsy"}, "server.address=::1 server.port=8080 "},
		{[]any{"url.full", "http://a.example:81/", "net.peer.name", "b"}, "server.port=81 "},
		{[]any{"url.full", "http://a.example:81/", "server.address", "b", "server.port", 82}, "server.address=b server.port=82 "},
		{[]any{"url.full", "http://ana:hunter/2@a.example/"}, ""},
		{[]any{"url.full", "file:///home/ana/scan.pdf"}, ""},
		{[]any{"url.full", "/login?next=http://biopsy.example/"}, ""},
	} {
		var got string
		for _, a := range redact(t, newRedactor(t, Config{}, ""), fixture.Span("GET", c.attrs...)).Attrs {
			switch a.Key {
			case "server.address":
				got += fmt.Sprint(a.Key, "=", a.Value.Str, " ")
			case "server.port":
				got += fmt.Sprint(a.Key, "=", a.Value.Int, " ")
			}
		}
		if got != c.want {
			t.Errorf("%v: got %q, want %q", c.attrs, got, c.want)
		}
	}
}

// Hashes are compared across instances and releases, so this value is fixed.
func TestHashesDependOnKeyAndText(t *testing.T) {
	placeholder := func(key, text string) string {
		return redact(t, newRedactor(t, Config{}, key), fixture.Span("op", "p", text)).Attrs[0].Value.Str
	}
	got := placeholder("first key", "hello")
	if want := "[redacted string 5 b05ddd811a2077ab]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got == placeholder("other key", "hello") || got == placeholder("first key", "hallo") || placeholder("", "hello") != "[redacted string 5]" {
		t.Error("a hash must change with the key and the text, and be absent without a key")
	}
}

func TestCounts(t *testing.T) {
	r := newRedactor(t, Config{}, "")
	s := fixture.View(t, fixture.Failed(fixture.Span("op", "llm.prompts.0", "a", "llm.prompts.1", "b", "two words", "c", "n", 1), "boom"))
	r.AppendSpan(nil, s)
	r.Discard()
	r.AppendSpan(nil, s)
	r.Flush()
	r.Flush()
	if got, want := r.rules.Counts(), (map[string]uint64{"llm.prompts.N": 2, countUnsafeKey: 1, countStatusMessage: 1}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestInventedKeysAreBounded(t *testing.T) {
	r := newRedactor(t, Config{}, "")
	const keys = 3 * maxCachedKeys
	for i := range keys {
		r.AppendSpan(nil, fixture.View(t, fixture.Span("op", "first", 1, fmt.Sprint("key", i), "text")))
	}
	reachable := map[*key]bool{}
	for _, k := range r.keys {
		for ; k != nil && !reachable[k]; k = k.next {
			reachable[k] = true
		}
	}
	r.Flush()
	counts := r.rules.Counts()
	if len(reachable) > maxCachedKeys || len(counts) != maxCountedKeys+1 || counts[countOverflow] != keys-maxCountedKeys {
		t.Errorf("%d keys are cached and %d counted, with %d past the limit", len(reachable), len(counts), counts[countOverflow])
	}
}

func TestUnreadableSpanIsLeftOut(t *testing.T) {
	request := fixture.Marshal(t, fixture.Request(nil, fixture.Span("before"), &tracepb.Span{Name: "nameless"}, fixture.Span("after")))
	out, err := newRedactor(t, Config{}, "").AppendRequest(nil, request, nil)
	if unreadable, ok := errors.AsType[*UnreadableError](err); !ok || unreadable.Spans != 1 || !strings.Contains(err.Error(), "span 2") {
		t.Errorf("got error %v", err)
	}
	if !bytes.Contains(out, []byte("before")) || !bytes.Contains(out, []byte("after")) || bytes.Contains(out, []byte("nameless")) {
		t.Errorf("got %q", out)
	}
}

func TestBadPatternsAreNamed(t *testing.T) {
	err := Config{Patterns: []string{"ok", "(", "x*"}}.Validate()
	if got := fmt.Sprint(err); !strings.Contains(got, "redact.patterns[1]") || !strings.Contains(got, "redact.patterns[2]") {
		t.Errorf("got %v", err)
	}
}

// FuzzRequest checks that the output is valid for a strict reader, and that redacting it again changes nothing.
func FuzzRequest(f *testing.F) {
	f.Add(fixture.Marshal(f, fixture.EveryChannel("chat", "biopsy")), true)
	f.Add(fixture.Marshal(f, fixture.Request(nil, fixture.Typical(0))), false)
	f.Fuzz(func(t *testing.T, request []byte, generous bool) {
		cfg := Config{}
		if generous {
			cfg = Config{Allow: []string{"m*", "list"}, AllowEvents: []string{"b*"}, ErrorMessages: true}
		}
		r := newRedactor(t, cfg, "key")
		once, _ := r.AppendRequest(nil, request, nil)
		if err := proto.Unmarshal(once, new(tracepb.TracesData)); err != nil {
			t.Fatal(err)
		}
		if twice, err := r.AppendRequest(nil, once, nil); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("a second pass gave %v and changed\n%q to\n%q", err, once, twice)
		}
	})
}

// FuzzName checks that a second pass leaves a name alone, whatever its attributes made of it.
func FuzzName(f *testing.F) {
	f.Add("GET /people/Ana Reyes/7?q=1", "/people/Ana%20Reyes/7", "")
	f.Add("HTTP GET /people/ana", "/people/ana", "GET /people/{name}")
	r := newRedactor(f, Config{}, "")
	f.Fuzz(func(t *testing.T, name, path, route string) {
		valid := func(text string) string { return strings.ToValidUTF8(text, "") }
		redact(t, r, server(valid(name), "url.path", valid(path), "http.route", valid(route)))
	})
}

func FuzzScrub(f *testing.F) {
	f.Add("Authorization: Bearer a1 ana@example.org http://u:p@h/?q=1 'x' /a/b 12345678", uint8(inMessage))
	r := newRedactor(f, Config{}, "")
	f.Fuzz(func(t *testing.T, text string, n uint8) {
		at := place(n) % (inMessage + 1)
		once := r.appendScrubbed(nil, []byte(text+" planted@example.org"), at)
		if twice := r.appendScrubbed(nil, once, at); !bytes.Equal(once, twice) || bytes.Contains(once, []byte("planted@example.org")) {
			t.Fatalf("got %q, then %q", once, twice)
		}
	})
}
