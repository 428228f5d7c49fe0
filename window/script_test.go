package window_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.yaml.in/yaml/v3"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/engine/enginetest"
	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/internal/testing/otlpfixture"
	"github.com/spanloom/spanloom/tailsample"
	"github.com/spanloom/spanloom/window"
)

// TestScripts runs the scripts that testdata/README.md describes.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/scripts/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scripts:", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := &script{cluster: newCluster(t, 2), segments: map[string][]int64{}}
			s.saw = func(p published) { s.output = append(s.output, s.describe(p)) }
			text, err := os.ReadFile(path)
			s.check(err)
			blocks := strings.Split(strings.TrimSpace(string(text)), "\n\n")
			for i, block := range blocks {
				commands, want, _ := strings.Cut(block, "\n----\n")
				got := s.run(commands)
				if blocks[i] = commands + "\n----\n" + got; got != want && !*window.Update {
					t.Fatalf("%s\nwant\n%s", blocks[i], want)
				}
			}
			if *window.Update {
				s.check(os.WriteFile(path, []byte(strings.Join(blocks, "\n\n")+"\n"), 0o600))
			}
		})
	}
}

type script struct {
	*cluster
	segments map[string][]int64 // of each origin, to number them from 1
	output   []string
}

func (s *script) run(commands string) string {
	s.output = nil
	for line := range strings.Lines(commands) {
		if words := strings.Fields(line); words[0] != "#" {
			s.do(words[0], words[1:])
		}
	}
	if len(s.output) == 0 {
		return "nothing"
	}
	return strings.Join(s.output, "\n")
}

func (s *script) do(command string, args []string) {
	switch command {
	case "send":
		s.send(s.span(args[0], args[1:]))
	case "wait":
		s.wait(s.duration(args[0]))
	case "drip":
		trace, first := s.name(args[0])
		_, last := s.name(args[1])
		for n := first; n <= last; n++ {
			s.wait(s.duration(strings.TrimPrefix(args[2], "every=")))
			s.send(enginetest.Span(trace, n))
		}
	case "recall", "example":
		s.ask(int(args[0][0]), command == "example")
	case "listen":
		s.heard = s.hear
	case "restart":
		s.restart(s.settings(args))
	case "behind":
		for _, shard := range s.shards {
			shard.budget = window.Budget{Memory: 1 << 30, Behind: args[0] == "on"}
		}
	case "budget":
		s.setBudget(args[0], args[1:])
	case "squeeze":
		s.squeeze(args[0], args[1:])
	case "status":
		var open, held int
		for _, shard := range s.shards {
			open, held = open+shard.Status().Open, held+shard.Status().Held
		}
		s.output = append(s.output, fmt.Sprintf("%s: open=%d held=%d evicted=%d hurried=%d", s.elapsed, open, held, s.evicted, s.hurried))
	default:
		s.tb.Fatalf("unknown command %q", command)
	}
}

var messageNames = map[shardlog.Kind]string{
	shardlog.Report: "report", shardlog.Greeting: "greeting", shardlog.Answer: "answer", shardlog.Rewrite: "rewrite",
	shardlog.Fetch: "fetch", shardlog.Copy: "copy", shardlog.Reply: "reply", shardlog.Verdict: "verdict", shardlog.Renew: "renew",
}

// hear adds to the output the messages in a record that a shard sent.
func (s *script) hear(record []byte) {
	s.check(shardlog.NewReader(nil).Items(0, record, func(it *shardlog.Item) error {
		to := string(rune(number(it.To.Trace.String())))
		if !it.To.Part.IsZero() {
			to += strconv.Itoa(number(it.To.Part.String()))
		}
		s.output = append(s.output, fmt.Sprintf("%s: %s to %s", s.elapsed, messageNames[it.Kind], to))
		return nil
	}))
}

func (s *script) shardOf(trace string) *shard {
	return s.shards[shardlog.ShardOf(enginetest.TraceID(int(trace[0])), len(s.shards))]
}

// setBudget gives the shard of one trace a budget that lasts.
func (s *script) setBudget(trace string, args []string) {
	var budget window.Budget
	shares := map[string]*int{"memory": &budget.Memory, "blocks": &budget.Blocks}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		bytes, err := strconv.Atoi(value)
		s.check(err)
		*shares[key] = bytes
	}
	s.shardOf(trace).budget = budget
}

// squeeze leaves the shards, or that of one trace, no memory or no disk for one tick.
func (s *script) squeeze(what string, only []string) {
	for _, shard := range s.shards {
		switch {
		case len(only) > 0 && shard != s.shardOf(only[0]):
		case what == "memory":
			shard.budget.Memory = 1
		default:
			shard.budget.Disk = 1
		}
	}
	s.tick()
	for _, shard := range s.shards {
		shard.budget = window.Budget{}
	}
}

func (s *script) span(name string, options []string) *tracepb.Span {
	span := enginetest.Span(s.name(name))
	for _, option := range options {
		switch key, value, _ := strings.Cut(option, "="); key {
		case "error":
			otlpfixture.Failed(span, "")
		case "producer":
			span.Kind = tracepb.Span_SPAN_KIND_PRODUCER
		case "start":
			span.StartTimeUnixNano += uint64(s.duration(value))
			span.EndTimeUnixNano += uint64(s.duration(value))
		case "link":
			target := enginetest.Span(s.name(value))
			span.Links = append(span.Links, &tracepb.Span_Link{TraceId: target.TraceId, SpanId: target.SpanId})
		case "sends", "receives":
			role := strings.TrimSuffix(key, "s")
			span.Events = append(span.Events, &tracepb.Span_Event{Name: "spanloom.bridge", Attributes: otlpfixture.Attrs("id", value, "role", role)})
		case "parent":
			span.ParentSpanId = enginetest.Span(s.name(value)).SpanId
		case "name":
			span.Name = value
		default:
			s.tb.Fatalf("unknown option %q", option)
		}
	}
	return span
}

func (s *script) settings(args []string) (window.Config, tailsample.Config) {
	w, sampling := window.DefaultConfig(), tailsample.DefaultConfig()
	windows := map[string]*time.Duration{"settle": &w.Settle, "patience": &w.Patience, "hold": &w.Hold, "max_age": &w.MaxAge}
	for _, arg := range args {
		key, value, _ := strings.Cut(arg, "=")
		if key != "policies" {
			*windows[key] = s.duration(value)
			continue
		}
		text := "policies:\n"
		for name := range strings.SplitSeq(value, ",") {
			rule := "span_name, span_name: {values: [" + name + "]}"
			if name == "errors" {
				rule = "status_code, status_code: {status_codes: [ERROR]}"
			}
			text += fmt.Sprintf("- {name: %s, type: %s}\n", name, rule)
		}
		s.check(yaml.Unmarshal([]byte(text), &sampling))
	}
	s.check(w.Validate())
	return w, sampling
}

// name reads "B2" as span 2 of trace 'B'.
func (s *script) name(text string) (trace, span int) {
	span, err := strconv.Atoi(text[1:])
	s.check(err)
	return int(text[0]), span
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	s.check(err)
	return d
}

func (s *script) describe(p published) string {
	if !slices.Contains(s.segments[p.ID], p.Segment) {
		s.segments[p.ID] = append(s.segments[p.ID], p.Segment)
	}
	var spans []string
	for _, span := range p.Graph.Spans {
		name := fmt.Sprintf("%c%d", number(span.TraceID), number(span.SpanID))
		if span.Context {
			name = "(" + name + ")"
		}
		spans = append(spans, name)
	}
	if slices.Sort(spans); len(spans) > 8 {
		spans = []string{strconv.Itoa(len(spans))}
	}
	text := fmt.Sprintf("%s: packet %c segment=%d revision=%d spans=%s reasons=%s", p.at, number(p.ID),
		slices.Index(s.segments[p.ID], p.Segment)+1, p.Revision, strings.Join(spans, ","), strings.Join(p.Sampling.Reasons, ","))
	for _, id := range p.Supersedes {
		text += fmt.Sprintf(" supersedes=%c", number(id))
	}
	var gaps []string
	for _, gap := range p.Gaps {
		if gap.Kind == evidence.GapLimit {
			gap.Kind += ": " + gap.Detail
		}
		gaps = append(gaps, "\n  gap "+gap.Kind)
	}
	return text + strings.Join(slices.Compact(gaps), "")
}

// number returns the number from which enginetest made an id.
func number(id string) int {
	n, _ := strconv.ParseInt(id, 16, 64)
	return int(n)
}
