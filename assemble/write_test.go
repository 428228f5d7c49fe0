package assemble

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

func described(f Flow) *graph.Graph {
	g := graph.Build(&f)
	Describe(g)
	Rank(g.Packet.Findings, g.Latency())
	return g
}

func randomValue(r *rand.Rand, depth int) span.Value {
	if depth > 0 && r.IntN(4) == 0 {
		return span.ListOf(pick(r, span.List, span.Map), randomAttrs(r, depth-1))
	}
	return valueOf(pick[any](r, "", "plain", "\"<é\u2028>\n", "[redacted string 7]", "[redacted map 9 0123456789abcdef]", -1, math.MaxInt,
		0.0, 1.5, 1e-9, 1e21, math.NaN(), math.Inf(-1), true, false, span.Value{}, span.Value{Type: span.Bytes, Str: "\x00\xff"}))
}

// randomAttrs draws from few keys, so that some are repeated.
func randomAttrs(r *rand.Rand, depth int) (list span.Attrs) {
	for range pick(r, 0, 1, 3, 40) >> (2 - depth) {
		list = append(list, span.Attr{Key: pick(r, "", "a", "b", "a.b", "Z", "é", "<k>", "k8s.pod.name", "server.address"), Value: randomValue(r, depth)})
	}
	return list
}

func listKeys(s *span.Span) {
	s.Keys = new(span.KeyList)
	for _, a := range s.Attrs {
		s.Keys.Names = append(s.Keys.Names, a.Key)
	}
}

// richFlow is a random flow with all that only its JSON shows.
func richFlow(r *rand.Rand) Flow {
	f := randomFlow(r)
	for i := range f.Spans {
		s := &f.Spans[i]
		s.Attrs = append(s.Attrs, randomAttrs(r, 2)...)
		pick(r, with(), with("spanloom.wait", true), with("messaging.operation.type", "receive", "messaging.system", "kafka"))(s)
		if r.IntN(2) == 0 {
			listKeys(s)
		}
		s.Message = pick(r, span.Value{}, valueOf("no <luck>"), valueOf("[redacted string 7]"))
		s.Source = &span.Source{Service: s.Source.Service, Scope: pick(r, "", "lib"), Resource: append(randomAttrs(r, 1), s.Source.Resource...)}
		for j := range s.Links {
			s.Links[j].Attrs = randomAttrs(r, 1)
		}
	}
	if head := &f.Spans[len(f.Spans)-1]; r.IntN(2) == 0 {
		above := sp("A/loop", 0, 50)
		above.Trace, head.Parent = head.Trace, above.ID
		f.Parts, f.Context = []span.Part{{Trace: head.Trace, Head: head.ID}}, []span.Span{above}
	}
	return f
}

func TestJSONFromTheGraphIsThatOfThePacket(t *testing.T) {
	set := map[string]bool{} // the fields of spans that some flow had
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		g := described(richFlow(r))
		g.Nodes[0].Normal = &evidence.SpanNormal{MedianNS: r.Int64(), P99NS: r.Int64()}
		var got bytes.Buffer
		if err := Write(&got, g); err != nil || isExported(g) {
			t.Fatalf("seed %d: error %v, exported %v", seed, err, isExported(g))
		}
		p := Export(g)
		p.Graph.Edges = append([]evidence.Edge{}, p.Graph.Edges...)
		if want, err := json.Marshal(p); err != nil || got.String() != string(want)+"\n" {
			t.Fatalf("seed %d: error %v, got\n%s\nwant\n%s", seed, err, &got, want)
		}
		for _, s := range p.Graph.Spans {
			for field, value := range reflect.ValueOf(s).Fields() {
				set[field.Name] = set[field.Name] || !value.IsZero()
			}
		}
	}
	for field, wasSet := range set {
		if !wasSet && field != "SpanProfile" {
			t.Errorf("no span had %s, so nothing shows that it is written", field)
		}
	}
}

func TestALargeGraphGivesTheRecordsOfItsPacket(t *testing.T) {
	const maxRecordBytes = 40 << 10
	for _, s := range shapes {
		g := described(largeFlow(s.shape, 600))
		got, err := Encode(nil, g, maxRecordBytes)
		if err != nil {
			t.Fatal(err)
		}
		want, err := evidence.Encode(Export(g), maxRecordBytes)
		if err != nil || len(got) < 2 || !bytes.Equal(got[0], want[0]) {
			t.Errorf("%s: error %v, %d records, and the outline is\n%.900s\nwant\n%.900s", s.name, err, len(got), got[0], want[0])
		}
		var joiner evidence.Joiner
		var whole *evidence.Packet
		for _, record := range got {
			if whole, err = joiner.Add(record); err != nil {
				t.Fatal(err)
			}
		}
		same(t, s.name+": spans once rejoined", len(whole.Graph.Spans), 600)
	}
}

func TestListsOfKeysChangeNoPacket(t *testing.T) {
	for seed := range uint64(300) {
		var packets [2]bytes.Buffer
		f := randomFlow(rand.New(rand.NewPCG(seed, 2)))
		for i := range packets {
			if err := Write(&packets[i], described(f)); err != nil {
				t.Fatal(err)
			}
			for j := range f.Spans {
				listKeys(&f.Spans[j])
			}
		}
		same(t, fmt.Sprint("the packet of seed ", seed), packets[1].String(), packets[0].String())
	}
}
