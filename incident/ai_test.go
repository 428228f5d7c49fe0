package incident_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/span"
)

// model is one call to an untraced model, with what a request retrieved for it.
type model struct {
	served               string
	input, output, limit int
	first, perToken      time.Duration // a prompt's tokens add to the first
	documents            int
	cacheHit             bool
	flag                 string
}

func (w *world) about(median, spread float64) int {
	return int(median*math.Exp(spread*w.rng.NormFloat64())) + 2
}

func (m *model) call() *call {
	first, output := m.first+time.Duration(m.input)*100*time.Microsecond, min(m.output, m.limit)
	return &call{service: "gateway", name: "chat", own: first + time.Duration(output)*m.perToken, spread: 0.05, attrs: span.Attrs{
		attr("gen_ai.operation.name", "chat"), attr("gen_ai.request.model", "llama"), attr("gen_ai.response.model", m.served), attr("server.address", "gpu-box"),
		number("gen_ai.usage.input_tokens", m.input), number("gen_ai.usage.output_tokens", output), number("gen_ai.request.max_tokens", m.limit),
		number("ttft_ms", int(first.Milliseconds())),
	}}
}

// chat returns requests of three tenants to a retrieval service with a model, whose tokens spread widely.
func (w *world) chat(change func(*model, *call)) func() *call {
	return with(func(root *call) {
		m := model{
			served: "llama", input: w.about(800, 0.4), output: w.about(60, 0.8), limit: 4096, first: 50 * ms, perToken: 12 * ms,
			documents: 5, cacheHit: w.oneIn(3), flag: "v1",
		}
		root.attrs = span.Attrs{attr("tenant", []string{"acme", "globex", "initech"}[w.rng.IntN(3)])}
		root.find("GET /search").logs, root.find("rank").address = []string{"10", "12"}, "ranker:80"
		change(&m, root)
		root.calls[1] = m.call()
		root.attrs = append(root.attrs, attr("cache.hit", strconv.FormatBool(m.cacheHit)))
		root.events = []span.Event{{Attrs: span.Attrs{attr("feature_flag.key", "algo"), attr("feature_flag.result.variant", m.flag)}}}
		search := root.find("GET /search")
		search.attrs = append(search.attrs, number("db.vector.query.result_count", m.documents))
	})
}

func healthyModel(*model, *call) {}

func TestEachFaultOfAnAIServiceIsOneIncidentThatCloses(t *testing.T) {
	var w *world
	for name, c := range map[string]struct {
		fault             func(*model, *call)
		suspect, severity string
		says              []string
	}{
		"a slower model": {
			func(m *model, _ *call) { m.perToken, m.served = 36*ms, "llama-large" }, "slow time_per_token gateway chat", "page",
			[]string{"the model llama ", "ms a token instead of 1", "llama-large began to answer for it"},
		},
		"a starved model": {
			func(m *model, _ *call) { m.first, m.perToken = 1200*ms, 30*ms }, "slow time_per_token gateway chat", "page", nil,
		},
		"a slower start": {func(m *model, _ *call) { m.first = 500 * ms }, "slow time_to_first_token gateway chat", "notice", []string{"to begin its answer"}},
		"longer prompts": {func(m *model, _ *call) { m.input *= 3 }, "changed input_tokens gateway chat", "notice", []string{"tokens a call instead of"}},
		"longer answers": {func(m *model, _ *call) { m.output *= 4 }, "changed output_tokens gateway chat", "notice", []string{"tokens an answer"}},
		"cut answers":    {func(m *model, _ *call) { m.limit = 8 }, "changed truncated gateway chat", "notice", []string{"cut at the length limit"}},
		"a cold cache":   {func(m *model, _ *call) { m.cacheHit = false }, "changed cache_hits gateway POST /ask", "notice", []string{"missed its cache in 100%"}},
		"an empty index": {
			func(m *model, _ *call) { m.documents, m.input = 0, m.input/4 }, "changed documents retriever GET /search", "notice",
			[]string{"returned no documents in 100%"},
		},
		"a swallowed exception": {
			func(_ *model, root *call) { root.find("GET /search").logs = []string{"10", "!17"} }, "changed log_sites retriever GET /search", "notice",
			[]string{"logged at `ERROR retriever:17`"},
		},
		"an early return": {
			func(_ *model, root *call) { root.find("GET /search").logs = []string{"10"} }, "changed log_sites retriever GET /search", "notice",
			[]string{"did not log at `INFO retriever:12`"},
		},
		"one tenant": {
			func(_ *model, root *call) {
				if root.attrs.Text("tenant") == "initech" {
					missingColumn(root)
				}
			}, "errors failures retriever SELECT", "page", []string{"only where tenant is initech"},
		},
		"a flag": {
			func(m *model, root *call) {
				if w.oneIn(3) {
					m.flag, root.find("rank").own = "v2", 5*time.Second
				}
			}, "slow self_time ranker rank", "page", []string{"only where the flag algo is v2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w = newWorld(t, 1, 1)
			w.run(2*time.Minute, 2, w.chat(healthyModel))
			onset := w.now
			w.run(2*time.Minute, 2, w.chat(c.fault))
			w.run(time.Minute, 2, w.chat(healthyModel))
			in := w.expect("closed " + c.suspect)
			says(t, in, c.says...)
			same(t, "severity", in.Severity, c.severity)
			within(t, "error of the onset", in.StartedAt.Sub(onset).Abs(), 0, 10*time.Second)
			same(t, "it names what the requests share", len(in.Suspects[0].Only) > 0, name == "one tenant" || name == "a flag")
		})
	}
}

func TestAReleaseThatMovesLinesIsNoIncident(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.run(time.Minute, 2, w.chat(healthyModel))
	w.run(3*time.Minute, 2, w.chat(func(_ *model, root *call) {
		search := root.find("GET /search")
		search.logs, search.version, root.find("SELECT").version = []string{"14", "16", "18"}, ".1", ".1"
	}))
	w.expect()
}

func TestWhoElseBeganToUseTheModelIsNamed(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.run(3*time.Minute, 1, w.chat(healthyModel))
	w.run(time.Minute, 3, func() *call {
		if w.oneIn(3) {
			return w.chat(func(m *model, _ *call) { m.first = 3 * time.Second })()
		}
		job := (&model{served: "llama", input: 10, output: 10, limit: 99}).call()
		job.service = "indexer"
		return &call{service: "indexer", name: "reindex", own: ms, calls: []*call{job}}
	})
	in := w.expect("open slow time_to_first_token gateway chat")
	same(t, "changes", fmt.Sprint(len(in.Changes), in.Changes[0].Kind, in.Changes[0].Service, in.Changes[0].Name, in.Changes[0].From), fmt.Sprint(1, "load", "indexer", "reindex", "0/s"))
}

func TestAPacketIsExplainedByItsTokens(t *testing.T) {
	w := newWorld(t, 1, 4)
	normal := incident.Learn(slices.Values(w.flows(200, w.chat(healthyModel))))
	codes := func(change func(*model, *call)) (codes []string) {
		for _, f := range explained(normal, w.flow(w.chat(change)())).Findings {
			codes = append(codes, f.Code)
		}
		return codes
	}
	same(t, "a long answer is a regression", slices.Contains(codes(func(m *model, _ *call) { m.output = 1500 }), evidence.FindingRegression), false)
	same(t, "a short one at a slow pace", codes(func(m *model, _ *call) { m.output, m.perToken = 20, 40*ms })[0], evidence.FindingRegression)
	same(t, "an empty retrieval", codes(func(m *model, _ *call) { m.documents = 0 })[0], evidence.FindingNoDocuments)
	same(t, "an answer at its limit", codes(func(m *model, _ *call) { m.output, m.limit = 50, 16 })[0], evidence.FindingTruncated)
}

func ping() *call { return &call{service: "gateway", name: "GET /", own: ms} }

func TestAServiceThatServedSteadilyIsSilent(t *testing.T) {
	w := newWorld(t, 4, 5)
	w.run(15*time.Minute, 2, ping)
	onset := w.now
	w.run(4*time.Minute, 0, nil)
	open := w.expect("open silent traffic gateway GET /")
	says(t, open, "gateway has served no requests; it normally serves ")
	within(t, "time to open", open.DetectedAt.Sub(onset), time.Minute, 2*time.Minute)
	within(t, "normal rate", open.Suspects[0].Normal, 1.8, 2.2)
	w.run(10*time.Second, 2, ping)
	closed := w.expect("closed silent traffic gateway GET /")
	within(t, "length", closed.EndedAt.Sub(closed.StartedAt), 240*time.Second, 246*time.Second)
	same(t, "severity", closed.Severity, evidence.SeverityPage)
}

func TestASilenceInABacklogIsToldOnlyIfItEnded(t *testing.T) {
	w := newWorld(t, 1, 5)
	w.stage = incident.NewStage(incident.Settings{Patience: time.Minute, Started: epoch.Add(time.Hour)})
	for range 2 {
		w.run(15*time.Minute, 2, ping)
		w.run(4*time.Minute, 0, nil)
	}
	w.run(8*time.Hour, 0, nil)
	in := w.expect("closed silent traffic gateway GET /")
	within(t, "detected", in.DetectedAt.Sub(epoch), 16*time.Minute, 17*time.Minute)
}

func TestWhatIsNoSilence(t *testing.T) {
	for name, story := range map[string]func(w *world){
		"a user who goes to bed": func(w *world) { w.run(3*time.Hour, 1.0/30, ping) },
		"a burst that ends":      func(w *world) { w.run(5*time.Minute, 4, ping) },
		"a job that came late": func(w *world) {
			w.run(3*time.Hour, 0.01, func() *call { return &call{service: "other", name: "GET /", own: ms} })
			w.run(15*time.Minute, 2, ping)
		},
		"a stopped instance": func(w *world) {
			w.run(15*time.Minute, 2, ping)
			w.stage.Resume(w.now.Add(time.Hour).UnixMilli())
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 6)
			story(w)
			w.run(8*time.Hour, 0, nil)
			w.expect()
		})
	}
}

func TestAFaultOfAnAIServiceThatReturnsFollowsTheFirst(t *testing.T) {
	swallowed := func(_ *model, root *call) { root.find("GET /search").logs = []string{"10", "!17"} }
	for name, faults := range map[string][2]func(*model, *call){
		"a swallowed exception": {swallowed, swallowed},
		"a slow model":          {func(m *model, _ *call) { m.first = 2 * time.Second }, func(m *model, _ *call) { m.perToken = 50 * ms }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 7)
			for _, fault := range faults {
				w.run(2*time.Minute, 1, w.chat(healthyModel))
				w.run(time.Minute, 1, w.chat(fault))
			}
			incidents := w.incidents()
			if len(incidents) != 2 || incidents[1].Follows != incidents[0].ID {
				t.Errorf("got %d incidents, and the second must follow the first", len(incidents))
			}
		})
	}
}
