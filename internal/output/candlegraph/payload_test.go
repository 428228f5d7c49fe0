package candlegraph_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spanloom/spanloom/assemble"
	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/format/spanfile"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/output/candlegraph"
	"github.com/spanloom/spanloom/internal/route/redact"
	"github.com/spanloom/spanloom/internal/span/profilekey"
	"github.com/spanloom/spanloom/internal/testing/packettest"
)

type object = map[string]any

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// packetOf takes spans the whole way: read, redacted, assembled.
func packetOf(t *testing.T, data []byte) *evidence.Packet {
	t.Helper()
	p := assemble.Packet(flowOf(t, data))
	packettest.JSON(t, p)
	return p
}

func flowOf(t *testing.T, data []byte) assemble.Flow {
	t.Helper()
	redactor := must(redact.New(redact.DefaultConfig(), nil)).NewRedactor()
	var flow assemble.Flow
	var decoder otlp.Decoder
	err := spanfile.Read(bytes.NewReader(data), func(request []byte) error {
		return otlp.EachGroup(must(redactor.AppendRequest(nil, request, nil)), func(g otlp.Group) {
			for msg := range g.Spans {
				flow.Spans = append(flow.Spans, must(decoder.Decode(g.Resource, g.Scope, msg)))
			}
		})
	}, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	flow.Origin = flow.Spans[0].Trace
	return flow
}

func decode(data []byte) (payload object) {
	return must(payload, json.Unmarshal(data, &payload))
}

// payloadOf returns the payload of p, with the ids that the spans had in their file.
func payloadOf(p *evidence.Packet) object {
	var ids []string
	for _, s := range p.Graph.Spans {
		if id := s.Attributes.Text(profilekey.ID); id != "" {
			ids = append(ids, s.ID, id)
		}
	}
	return decode([]byte(strings.NewReplacer(ids...).Replace(string(must(json.Marshal(candlegraph.Payload(p)))))))
}

// recorded returns our payload and the crate's for a trace that the crate recorded.
func recorded(t *testing.T, name string) (ours, theirs object) {
	t.Helper()
	p := packetOf(t, must(os.ReadFile("testdata/"+name+".jsonl")))
	if name == "run" {
		g := graph.Build(new(flowOf(t, must(os.ReadFile("testdata/run.jsonl")))))
		assemble.Describe(g)
		assemble.Compare(g, packetOf(t, must(os.ReadFile("testdata/base.jsonl"))))
		p.Comparison = g.Packet.Comparison
		packettest.JSON(t, p)
	}
	return payloadOf(p), decode(must(os.ReadFile("testdata/" + name + ".viewer4.json")))
}

func at(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		value = value.(object)[key]
	}
	return value
}

// rows returns some fields of each item of a list, in a fixed order.
func rows(list any, fields string) (out []string) {
	for _, item := range list.([]any) {
		var row []any
		for field := range strings.FieldsSeq(fields) {
			row = append(row, item.(object)[field])
		}
		out = append(out, string(must(json.Marshal(row))))
	}
	slices.Sort(out)
	return out
}

func TestAgreesWithTheCrate(t *testing.T) {
	for _, name := range []string{"base", "run"} {
		ours, theirs := recorded(t, name)
		same := func(what string, got, want any) {
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s, %s:\n got %v\nwant %v", name, what, got, want)
			}
		}
		for path := range strings.FieldsSeq(`schema default_view gradients views.evidence.tensors views.evidence.health.trusted
			summary.entrypoint summary.total_ms summary.phase summary.slowest_spans summary.memory summary.peak_breakdown
			views.evidence.provenance.run_id views.evidence.provenance.correlation_id views.evidence.provenance.timestamp`) {
			same(path, at(ours, path), at(theirs, path))
		}
		for path, fields := range map[string]string{
			"views.trace.nodes":      "id parent_id label short_label kind total_time_ns self_time_ns self_ratio shape dtype device",
			"views.trace.edges":      "id from to kind duration_ns duration_ms",
			"views.span_costs.items": "id name total_ms self_ms storage_bytes",
			"views.memory.timeline":  "timestamp_ns device live_bytes heap_bytes by_category",
			"views.memory.by_device": "device capacity_bytes peak_bytes peak_timestamp_ns alloc_count free_count",
			"span_tree":              "id parent_id name kind total_ms self_ms",
		} {
			same(path, rows(at(ours, path), fields), rows(at(theirs, path), fields))
		}
		if name == "base" {
			same("starts", rows(at(ours, "views.trace.nodes"), "id start_ns"), rows(at(theirs, "views.trace.nodes"), "id start_ns"))
			continue
		}
		for field := range strings.FieldsSeq("baseline_run_id comparable total_delta_ns baseline_peak_bytes peak_delta_bytes gradients") {
			same(field, at(ours, "views.evidence.comparison."+field), at(theirs, "views.evidence.comparison."+field))
		}
	}
}

// missing lists the fields of want that got lacks, or has with another type.
func missing(path string, got, want any) (paths []string) {
	if want != nil && reflect.TypeOf(got) != reflect.TypeOf(want) {
		return []string{path}
	}
	switch want := want.(type) {
	case object:
		for key, value := range want {
			if field, has := got.(object)[key]; has {
				paths = append(paths, missing(path+"."+key, field, value)...)
			} else {
				paths = append(paths, path+"."+key)
			}
		}
	case []any:
		if items := got.([]any); len(items) > 0 && len(want) > 0 {
			return missing(path+"[0]", items[0], want[0])
		}
	}
	return paths
}

func TestHasEveryFieldOfTheCrate(t *testing.T) {
	ours, theirs := recorded(t, "run")
	if paths := missing("", ours, theirs); len(paths) > 0 {
		t.Errorf("missing: %q", paths)
	}
}

func TestDeliberateDifferences(t *testing.T) {
	ours, _ := recorded(t, "run")
	// A layer makes two activations of 64 KiB and frees one. The step's peak is three activations and three
	// gradients of 256 KiB, less the two activations that the backward pass has freed by then.
	nodes := rows(at(ours, "views.trace.nodes"), "label bytes peak_bytes residual_bytes")
	for _, want := range []string{`["mlp::Layer0::forward",131072,131072,65536]`, `["forward",0,262144,196608]`, `["mlp::step",0,851968,0]`} {
		if !slices.Contains(nodes, want) {
			t.Errorf("%s is not among %s", want, nodes)
		}
	}
	if got := fmt.Sprint(at(ours, "views.evidence.provenance.tags")); got != "map[dataset:[redacted string 7] source_revision:abc123]" {
		t.Errorf("tags: %s", got)
	}
}

func TestCutTraceNamesTheCause(t *testing.T) {
	trace := bytes.TrimSpace(must(os.ReadFile("testdata/run.jsonl")))
	p := packetOf(t, trace[:bytes.LastIndexByte(trace, '\n')])
	if gaps := at(payloadOf(p), "views.evidence.gaps").([]any); p.Health.Trusted || !strings.HasPrefix(gaps[0].(string), "declared: The span never ended") {
		t.Errorf("trusted is %v, and the gaps are %q", p.Health.Trusted, gaps)
	}
}

func TestFlowWithoutAProfile(t *testing.T) {
	ours := payloadOf(packetOf(t, []byte(`[{"traceId":"1","id":"1","name":"get","timestamp":1000,"duration":8000},
		{"traceId":"1","id":"2","parentId":"1","name":"query","timestamp":2000,"duration":6000}]`)))
	got := fmt.Sprint(at(ours, "summary.total_ms"), rows(at(ours, "views.trace.nodes"), "label kind self_ratio"), rows(at(ours, "views.trace.edges"), "label"))
	if want := `8 [["get","root",0.25] ["query","other",1]] [["6.00 ms"]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	// What is left missing is data, not form: no list or map is null.
	_, theirs := recorded(t, "base")
	for _, path := range missing("", ours, theirs) {
		if !strings.Contains(path, ".tags.") && !strings.Contains(path, ".peak_by_category.") {
			t.Errorf("missing: %s", path)
		}
	}
}
