package incident_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
)

var record = flag.Bool("record", false, "write the fixtures that are missing")

// eventful has a release, two faults, a recovery and a relapse.
func eventful(w *world) {
	w.run(40*time.Second, 2, ask)
	w.run(30*time.Second, 2, with(func(c *call) { slowRanker(c); c.find("rank").version = ".1"; c.find("chat").fails = "Overloaded" }))
	w.run(50*time.Second, 2, ask)
	w.run(30*time.Second, 2, with(slowRanker))
}

// varied gives every part of the state something to hold, and ends in a silence.
func varied(w *world) {
	w.run(11*time.Minute, 1, w.chat(healthyModel))
	w.run(2*time.Minute, 1, w.chat(func(m *model, root *call) {
		m.perToken, m.served = 3*m.perToken, "large"
		root.find("GET /search").logs = []string{"10", "!20"}
		root.find("rank").down, root.find("rank").handled = root.attrs.Text("tenant") == "initech", true
		root.find("audit").queue = time.Hour
	}))
	w.run(4*time.Minute, 0, nil)
}

func TestANewOwnerCarriesOnAsTheOldOneWould(t *testing.T) {
	for name, story := range map[string]func(*world){"eventful": eventful, "varied": varied} {
		steady, moved := newWorld(t, 4, 1), newWorld(t, 4, 1)
		moved.beforeStep = func(tallies [][]byte) {
			slices.Reverse(tallies)
			if name == "varied" && moved.now.Sub(epoch) < 11*time.Minute {
				return
			}
			stage, err := incident.DecodeStage(moved.stage.Encode(), settings)
			if err != nil {
				t.Fatal(err)
			}
			moved.stage = stage
		}
		outcome := func(w *world) []byte {
			story(w)
			within(t, name+": incidents", len(w.incidents()), 3, 6)
			text, _ := json.Marshal([]any{w.revisions, w.examples})
			return append(text, w.stage.Encode()...)
		}
		same(t, name+": equal revisions, examples and state", bytes.Equal(outcome(steady), outcome(moved)), true)
	}
}

func TestAnHourAtOnceGivesWhatAnIntervalAtATimeDoes(t *testing.T) {
	live, backlog := newWorld(t, 4, 1), incident.NewStage(settings)
	live.beforeStep = func(tallies [][]byte) {
		for _, tally := range tallies {
			same(t, "error", backlog.Add(backlog.Next, incident.TallyKey(live.now.UnixMilli()), tally), nil)
		}
	}
	varied(live)
	live.run(40*time.Minute, 0, nil)
	out, err := backlog.Advance(live.now.UnixMilli())
	same(t, "error", err, nil)
	got, _ := json.Marshal(out.Revisions)
	want, _ := json.Marshal(live.revisions)
	within(t, "revisions", len(live.revisions), 10, 500)
	same(t, "equal revisions", bytes.Equal(got, want), true)
}

func TestRevisionsFitTheSchema(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(evidence.IncidentJSONSchema))
	compiler := jsonschema.NewCompiler()
	if err := errors.Join(err, compiler.AddResource("incident.json", document)); err != nil {
		t.Fatal(err)
	}
	schema, w := compiler.MustCompile("incident.json"), newWorld(t, 1, 2)
	eventful(w)
	within(t, "revisions", len(w.revisions), 5, 20)
	varied(w)
	for _, r := range w.revisions {
		text, _ := json.Marshal(r)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
		if err := errors.Join(err, schema.Validate(value)); err != nil {
			t.Error(err)
		}
	}
}

// fixtures returns a saved stage and the next tally, as a version wrote them. They must never be written again.
func fixtures(tb testing.TB, version int) (saved, tally []byte) {
	stateFile, tallyFile := fmt.Sprintf("testdata/state-%d.bin", version), fmt.Sprintf("testdata/tally-%d.bin", version)
	header := binary.AppendVarint(binary.AppendVarint([]byte{1}, epoch.Add(150*time.Second).UnixMilli()), 0)
	state, err := os.ReadFile(stateFile)
	if errors.Is(err, os.ErrNotExist) && *record {
		w := newWorld(tb, 1, 3)
		eventful(w)
		state = w.stage.Encode()
		state = state[bytes.IndexByte(state[len(header):], 'D')+len(header):]
		for range 3 {
			w.send(with(slowRanker)())
		}
		for _, q := range w.queued[len(w.queued)-3:] {
			w.read(q)
		}
		p := explained(w.stage.Normal(), w.flow(with(slowRanker)()))
		p.Revision = 1
		w.shards[0].Count(p, w.now)
		err = errors.Join(os.WriteFile(stateFile, state, 0o644), os.WriteFile(tallyFile, w.shards[0].Flush(), 0o644))
	}
	tally, tallyErr := os.ReadFile(tallyFile)
	if err := errors.Join(err, tallyErr); err != nil {
		tb.Fatal(err)
	}
	return append(header, state...), tally
}

func restore(tb testing.TB, saved []byte) *incident.Stage {
	tb.Helper()
	stage, err := incident.DecodeStage(saved, settings)
	if err != nil {
		tb.Fatal(err)
	}
	return stage
}

func TestEveryVersionIsRead(t *testing.T) {
	for version := 1; version <= 2; version++ {
		saved, tally := fixtures(t, version)
		stage := restore(t, saved)
		before := stage.Open()[0]
		out, err := advance(stage, epoch.Add(155*time.Second), tally)
		later, _ := advance(stage, epoch.Add(215*time.Second))
		revisions := slices.Concat(out.Revisions, later.Revisions)
		if err != nil || len(revisions) == 0 {
			t.Fatal(out, err)
		}
		after := revisions[0]
		same(t, "the next revision", fmt.Sprint(after.ID, after.Revision, after.Flows, after.Suspects[0].Kept, after.State),
			fmt.Sprint(before.ID, before.Revision+1, before.Flows+3, 1, "open"))
		p := explained(stage.Normal(), newWorld(t, 1, 1).flow(with(slowRanker)()))
		same(t, "incident of a slow flow", p.Incident, before.ID)
		within(t, "normal latency", time.Duration(p.Comparison.BaselineTotalNS), 320*ms, 440*ms)
		if version == 1 {
			same(t, "its release", after.Changes[0].Name, "ranker")
		}
	}
}

func TestAnIncidentOfVersion1GoesOnInItsEnvironmentAndCloses(t *testing.T) {
	saved, _ := fixtures(t, 1)
	w := newWorld(t, 1, 1)
	w.stage, w.now = restore(t, saved), epoch.Add(150*time.Second)
	open := w.stage.Open()[0]
	w.run(time.Minute, 2, with(func(c *call) { c.environment = "production"; slowRanker(c) }))
	w.run(30*time.Second, 2, with(func(c *call) { c.environment = "production"; missingColumn(c) }))
	w.run(6*time.Minute, 2, with(func(c *call) { c.environment = "production" }))
	var closed []string
	for _, r := range w.revisions {
		if r.State == evidence.IncidentClosed {
			closed = append(closed, fmt.Sprint(r.ID == open.ID, " ", r.Environment, " ", r.Suspects[0].Operation, " ", r.Resolution))
		}
	}
	slices.Sort(closed)
	same(t, "closed", strings.Join(closed, ", "), "false production SELECT recovered, true production rank recovered")
}

func TestLaterAndBrokenBytesAreRefused(t *testing.T) {
	saved, tally := fixtures(t, 2)
	later := func(data []byte, at int) []byte { return slices.Concat(data[:at+1], []byte{3}, data[at+2:]) }
	state := bytes.Index(saved, []byte{'D', 2})
	_, err := incident.DecodeStage(later(saved, state), settings)
	same(t, "a later state", errors.Is(err, incident.ErrNewer), true)
	_, err = incident.DecodeStage(slices.Concat(saved[:state], tally), settings)
	same(t, "a tally for a state", err != nil, true)

	stage, now := restore(t, saved), epoch.Add(155*time.Second)
	flows := stage.Open()[0].Flows
	_, err = advance(stage, now, tally, later(tally, 0))
	same(t, "a later tally stops the step", errors.Is(err, incident.ErrNewer) && stage.Open()[0].Flows == flows, true)
	stage = restore(t, saved)
	_, err = advance(stage, now, tally[:len(tally)-1], tally)
	same(t, "a broken tally is named, and the other is used", err != nil && stage.Open()[0].Flows == flows+3, true)
}

func FuzzStoredBytes(f *testing.F) {
	for version := 1; version <= 2; version++ {
		saved, tally := fixtures(f, version)
		f.Add(saved, tally)
	}
	f.Fuzz(func(t *testing.T, saved, tally []byte) {
		stage, err := incident.DecodeStage(saved, settings)
		if err != nil {
			stage = incident.NewStage(settings)
		}
		_, _ = advance(stage, time.UnixMilli(stage.Clock).Add(time.Minute), tally)
		stage.Normal()
		stage.Open()
		restore(t, stage.Encode())
	})
}

func TestATallyIsBounded(t *testing.T) {
	w := newWorld(t, 1, 4)
	for i := range 100 {
		root := ask()
		for j := range 100 {
			root.calls = append(root.calls, &call{service: "gateway", name: word(100*i+j) + strings.Repeat("x", 1000)})
		}
		w.shards[0].Add(w.flow(root), w.now)
	}
	within(t, "bytes", len(w.shards[0].Flush()), incident.MaxTallyBytes/4, incident.MaxTallyBytes)
	same(t, "the next tally is empty", w.shards[0].Flush() == nil, true)
}

func TestTheQueuesThatAreConsumedAreSaved(t *testing.T) {
	const jobs, audit, stopped span.Queue = 1, 2, 3
	w := newWorld(t, 1, 1)
	w.amend = func(g *graph.Graph) {
		g.Flow.Summary.Handoffs = []span.Handoff{
			{Producer: span.ID{1}, Queue: jobs},
			{Producer: span.ID{1}, Taken: true},
			{Producer: span.ID{2}, Queue: audit},
			{Producer: span.ID{3}, Queue: stopped},
		}
		if w.requests < 10 {
			g.Flow.Summary.AddHandoff(span.Handoff{Producer: span.ID{3}, Taken: true})
		}
	}
	w.run(time.Minute, 1, ask)
	normal := restore(t, w.stage.Encode()).Normal()
	within(t, "a queue that is consumed", normal.ConsumedLead(jobs), w.requests-2, w.requests)
	same(t, "one that never was", normal.ConsumedLead(audit), 0)
	same(t, "one that seldom was", normal.ConsumedLead(stopped), 0)
}
