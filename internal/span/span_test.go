package span

import (
	"reflect"
	"slices"
	"testing"
)

func TestSummaryAdd(t *testing.T) {
	sent, taken := Handoff{Producer: ID{1}, Time: 20}, Handoff{Producer: ID{1}, Time: 25, Taken: true}
	var got Summary
	for _, part := range []Summary{
		{Start: 25, End: 40, Spans: 1, Bytes: 100, Marks: 1, Failed: true, Handoffs: []Handoff{taken}},
		{}, // must not move the start to 0
		{Start: 10, End: 20, Spans: 2, Bytes: 200, Marks: 4, Entry: Entrypoint{"api", "GET /"}, Handoffs: []Handoff{sent, taken}},
		{Start: 11, End: 12, Spans: 1, Bytes: 50, Entry: Entrypoint{"worker", "job"}},
	} {
		got.Add(&part)
	}
	want := Summary{Start: 10, End: 40, Spans: 4, Bytes: 350, Marks: 5, Failed: true, Entry: Entrypoint{"api", "GET /"}, Handoffs: []Handoff{taken, sent}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestQueues(t *testing.T) {
	sent := Handoff{Producer: ID{1}, Time: 20}
	for name, c := range map[string]struct {
		handoffs []Handoff
		queued   bool
		waits    []int64
	}{
		"sent":                  {[]Handoff{sent}, true, nil},
		"taken twice":           {[]Handoff{{ID{1}, 25, true, 0}, sent, {ID{1}, 50, true, 0}}, false, []int64{5, 30}},
		"taken before it ended": {[]Handoff{sent, {ID{1}, 15, true, 0}}, false, []int64{0}},
		"another is taken":      {[]Handoff{sent, {ID{2}, 25, true, 0}}, true, nil},
	} {
		s := Summary{Handoffs: c.handoffs}
		if waits := slices.Collect(s.QueueWaits); s.Queued() != c.queued || !slices.Equal(waits, c.waits) {
			t.Errorf("%s: queued is %t and the waits %v, want %t and %v", name, s.Queued(), waits, c.queued, c.waits)
		}
	}
}

func TestHandoffsAreBounded(t *testing.T) {
	var s Summary
	for i := range 2 * maxHandoffs {
		s.AddHandoff(Handoff{Time: int64(i)})
	}
	if len(s.Handoffs) != maxHandoffs {
		t.Errorf("%d handoffs, want %d", len(s.Handoffs), maxHandoffs)
	}
}

func TestPlaceholders(t *testing.T) {
	for _, want := range []Placeholder{{"string", 12, ""}, {"map", 0, "0123456789abcdef"}, {"int", 1<<31 - 1, ""}} {
		text := string(AppendPlaceholder(nil, want.Type, want.Bytes, []byte(want.Hash)))
		if got, ok := ParsePlaceholder(text); !ok || got != want {
			t.Errorf("%q read as %+v, %t", text, got, ok)
		}
	}
	for _, posing := range []string{
		"[redacted]", "[redacted secret 1]", "[redacted string]", "[redacted string -1]", "[redacted string 1] and more",
		"[redacted string 4111111111111111]", "[redacted string 00000000001]", "[redacted string 1 ]",
		"[redacted string 2147483648]", "[redacted string 1x0123456789abcdef]", "[redacted ]", "[redacted string ]", "[redacted string]1]",
		"[redacted string 1 0123 secret cdef]", "[redacted string 1 0123456789abcdef0]",
	} {
		if got, ok := ParsePlaceholder(posing); ok {
			t.Errorf("%q read as %+v", posing, got)
		}
	}
}

func TestABridgeKeepsItsIdentityThroughRedaction(t *testing.T) {
	b := BridgeOf("report.pdf")
	// The stand-in decides a shard, so it can never change.
	if want := "bridge:89bae5378e2e287bd5880e0e832e68ac"; b.String() != want || BridgeOf(want) != b {
		t.Errorf("the bridge is %s, and %s after redaction, want %s", b, BridgeOf(b.String()), want)
	}
	if notHex := "bridge:0123456789abcdef0123456789abcde"; BridgeOf(notHex+"x") == BridgeOf(notHex+"y") {
		t.Error("two ids that only look redacted name one bridge")
	}
}

func TestAttrsGetPrefersTheEarlierKey(t *testing.T) {
	attrs := Attrs{{"old", Value{Type: Int, Int: 1}}, {"new", FloatOf(2)}}
	if n, ok := attrs.Get("absent", "new", "old").Number(); n != 2 || !ok {
		t.Errorf("got %v, %t, want 2", n, ok)
	}
	if _, ok := attrs.Get("absent").Number(); ok {
		t.Error("a missing value is a number")
	}
}
