package incident_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/span"
)

func changesOf(in *evidence.Incident) string {
	var list []string
	for _, c := range in.Changes {
		list = append(list, c.Name+" "+c.To)
	}
	return strings.Join(list, ", ")
}

func TestOnlyAReleaseThatTheHealthyRequestsLackedIsNamed(t *testing.T) {
	released := func(version string, more ...func(*call)) func() *call {
		return with(func(c *call) {
			c.find("rank").version = version
			for _, change := range more {
				change(c)
			}
		})
	}
	for name, c := range map[string]struct {
		story func(w *world)
		want  string
	}{
		"at the onset": {func(w *world) { w.run(time.Minute, 2, released(".1", slowRanker)) }, "ranker 1.1"},
		"well before it": {func(w *world) {
			w.run(30*time.Second, 2, released(".1"))
			w.run(time.Minute, 2, released(".1", slowRanker))
		}, ""},
		"a second one that does not help": {func(w *world) {
			w.run(time.Minute, 2, released(".1", slowRanker))
			w.run(time.Minute, 2, released(".2", slowRanker))
		}, "ranker 1.1, ranker 1.2"},
		"a rollback that does not help": {func(w *world) {
			w.run(time.Minute, 2, released(".1", slowRanker))
			w.run(time.Minute, 2, released("", slowRanker))
		}, "ranker 1.1"},
		"a canary that few of the affected meet": {func(w *world) {
			w.run(2*time.Minute, 2, with(func(c *call) {
				slowRanker(c)
				if w.oneIn(10) {
					c.find("rank").version = ".1"
				}
			}))
		}, ""},
		"one in staging": {func(w *world) {
			w.run(time.Minute, 4, func() *call {
				if w.oneIn(2) {
					return released(".1", func(c *call) { c.environment = "staging" })()
				}
				return with(slowRanker)()
			})
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1)
			w.run(2*time.Minute, 2, ask)
			c.story(w)
			same(t, "changes", changesOf(w.expect("open slow self_time ranker rank")), c.want)
		})
	}
}

func TestTwoFaultsKeepTheirOwnReleasesAndExamples(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.run(2*time.Minute, 3, ask)
	w.run(2*time.Minute, 3, with(func(c *call) {
		c.find("rank").version = ".1"
		if w.oneIn(2) {
			slowRanker(c)
		}
		if w.oneIn(2) {
			c.find("chat").fails = "Overloaded"
		}
	}))
	w.expect("open slow self_time ranker rank", "open errors failures llm chat")
	for _, in := range w.incidents() {
		same(t, "changes of "+in.Summary, changesOf(in), map[string]string{"ranker": "ranker 1.1"}[in.Suspects[0].Service])
		within(t, "examples", len(in.Examples), 3, 5)
	}
	slices.Sort(w.examples)
	same(t, "distinct examples", len(slices.Compact(slices.Clone(w.examples))), len(w.examples))
}

func TestARareErrorIsNotCalledByTheNameOfTheCommonOne(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.run(time.Minute, 5, ask)
	w.run(time.Minute, 5, with(func(c *call) {
		missingColumn(c)
		if w.oneIn(30) {
			c.find("SELECT").fails = "TooManyConnections"
		}
	}))
	w.expect("open errors failures retriever SELECT")
	in := w.stage.Open()[0]
	same(t, "the suspect", in.Suspects[0].Summary, "`SELECT` in retriever (to postgresql) fails (most often with UndefinedColumn)")
	says(t, in, "UndefinedColumn) in 100% of its requests")
}

func TestAServiceThatStopsAnsweringIsNamed(t *testing.T) {
	w := newWorld(t, 1, 3)
	w.run(time.Minute, 2, with(func(c *call) { c.find("rank").address = "10.0.0.7:80" }))
	before := w.requests
	w.run(time.Minute, 2, with(func(c *call) { c.find("rank").address, c.find("rank").down = "10.0.0.7:80", true }))
	w.expect("open errors failures ranker call")
	in, flows := w.stage.Open()[0], int64(w.requests-before)
	s := in.Suspects[0]
	same(t, "the suspect", fmt.Sprint(s.Caller, " ", s.Peer, " ", s.Share, " ", s.Latest), "retriever 10.0.0.7:80 1 1")
	same(t, "flows, failed and severity", fmt.Sprint(in.Flows, in.Failed, in.Severity), fmt.Sprint(flows, flows, evidence.SeverityPage))
	says(t, in, "the call from retriever to ranker fails with ConnectionRefused in 100% of its requests")
}

func TestADeadReplicaBehindAFailoverIsANotice(t *testing.T) {
	for _, replicas := range []int{3, 60} {
		w := newWorld(t, 1, 4)
		requests := func(dead int) func() *call {
			return with(func(c *call) {
				search, n := c.find("GET /search"), w.rng.IntN(replicas)
				replica := func(n int) *call {
					return &call{service: "ranker", name: "rank", own: 30 * ms, pod: fmt.Sprint("-", n), address: fmt.Sprint("10.0.0.", n), down: n == dead, handled: true}
				}
				search.calls = []*call{replica(n)}
				if n == dead {
					search.calls = append(search.calls, replica((n+1)%replicas))
				}
			})
		}
		w.run(time.Duration(replicas)*12*time.Second, 3, requests(-1))
		w.run(4*time.Minute, 3, requests(1))
		in := w.expect("open errors failures ranker call")
		same(t, "pods, failed and severity", fmt.Sprint(in.Suspects[0].Pods, in.Failed, in.Severity), fmt.Sprint([]string{"ranker-1"}, 0, evidence.SeverityNotice))
	}
}

func TestTheSummaryOfAnOpenIncidentGivesTheLatest(t *testing.T) {
	w := newWorld(t, 1, 5)
	w.run(time.Minute, 2, ask)
	w.run(5*time.Minute, 2, with(func(c *call) {
		if w.oneIn(3) {
			missingColumn(c)
		}
	}))
	w.run(2*time.Minute, 2, with(missingColumn))
	in := w.expect("open errors failures retriever SELECT")
	says(t, in, "in 100% of its requests")
	within(t, "share since the onset", in.Suspects[0].Share, 0.4, 0.6)
}

func TestAHandfulOfSlowRequestsEndsATotalFault(t *testing.T) {
	w := newWorld(t, 1, 6)
	everyMinute := func(n int, request func() *call) {
		for range n {
			w.send(request())
			w.run(time.Minute, 0, nil)
		}
	}
	everyMinute(30, ask)
	everyMinute(15, with(missingColumn))
	everyMinute(4, ask)
	w.expect("open errors failures retriever SELECT")
	everyMinute(1, ask)
	in := w.expect("closed errors failures retriever SELECT")
	same(t, "resolution and flows", fmt.Sprint(in.Resolution, in.Flows), fmt.Sprint(evidence.ResolutionRecovered, 15))
}

func TestAnOldIncidentDoesNotSwallowANewFault(t *testing.T) {
	w := newWorld(t, 1, 7)
	w.run(time.Minute, 2, ask)
	w.run(5*time.Minute, 2, with(slowRanker))
	onset := w.now
	w.run(time.Minute, 2, with(func(c *call) { slowRanker(c); c.calls = c.calls[:2] }))
	w.expect("open slow self_time ranker rank", "open changed shape llm chat")
	within(t, "error of the onset", w.incidents()[1].StartedAt.Sub(onset).Abs(), 0, 3*time.Second)
}

func TestSteadyWaitsInAQueueAreNoIncident(t *testing.T) {
	const longest = 2 * time.Minute
	for name, wait := range map[string]func(w *world) time.Duration{
		"any length":   func(w *world) time.Duration { return time.Duration(w.rng.Int64N(int64(longest))) },
		"always long":  func(*world) time.Duration { return longest },
		"near a limit": func(*world) time.Duration { return 55 * time.Second },
		"in batches":   func(w *world) time.Duration { return longest - (w.now.Sub(epoch)+100*time.Second)%longest },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 8)
			w.run(15*time.Minute, 1, with(func(c *call) { c.find("audit").queue = wait(w) + 1 }))
			w.expect()
		})
	}
}

func TestAStoppedWorkerIsNamedAndDatedByItsMessages(t *testing.T) {
	w := newWorld(t, 1, 9)
	w.run(3*time.Minute, 1, ask)
	onset, before := w.now, w.requests
	end := onset.Add(3 * time.Minute)
	w.run(3*time.Minute, 1, with(func(c *call) { c.find("audit").queue = end.Sub(w.now) + time.Second }))
	says(t, w.expect("open slow queue_wait auditor audit"), "leaves messages undone")
	flows := int64(w.requests - before)
	w.run(3*time.Minute, 1, ask)
	in := w.expect("closed slow queue_wait auditor audit")
	within(t, "error of the onset", in.StartedAt.Sub(onset).Abs(), 0, 5*time.Second)
	within(t, "error of the end", in.EndedAt.Sub(end).Abs(), 0, 5*time.Second)
	within(t, "flows", in.Flows, flows-2, flows)
	same(t, "severity", in.Severity, evidence.SeverityPage)
}

func TestASteadyDelayOnTheWayThereIsTheCallers(t *testing.T) {
	w := newWorld(t, 1, 10)
	w.run(time.Minute, 3, ask)
	w.run(time.Minute, 3, with(func(c *call) { c.find("rank").delay = 200 * ms }))
	w.expect("open slow network retriever call")
}

func TestAHandledFailureDoesNotStandForASymptomOfFarMoreRequests(t *testing.T) {
	w := newWorld(t, 1, 10)
	search := func(queries int, flaky bool) func() *call {
		return with(func(c *call) {
			s := c.find("GET /search")
			s.calls[0].own = ms / 10
			warm := &call{service: "retriever", name: "warm up", own: ms, handled: true}
			if flaky && w.oneIn(4) {
				warm.fails = "NotReady"
			}
			s.calls = slices.Concat(slices.Repeat(s.calls[:1], queries), []*call{warm})
		})
	}
	w.run(5*time.Minute, 3, search(1, false))
	w.run(2*time.Minute, 3, search(25, true))
	w.expect("open changed calls retriever GET /search")
}

func TestAWideDeploymentIsTestedByService(t *testing.T) {
	w := newWorld(t, 16, 11)
	requests := func(fault func(c *call, service int)) func() *call {
		return func() *call {
			root := &call{service: "gateway", name: "GET /", own: ms}
			for range 10 {
				n := w.rng.IntN(300)
				c := &call{service: "shop-" + word(n), name: "GET /" + word(w.rng.IntN(50)), own: 10 * ms, address: word(n), handled: true}
				fault(c, n)
				root.calls = append(root.calls, c)
			}
			return root
		}
	}
	w.run(7*time.Minute, 4, requests(func(*call, int) {}))
	w.run(3*time.Minute, 4, requests(func(c *call, n int) {
		switch {
		case n < 7:
			c.down = true
		case n < 14:
			c.fails = "DiskError"
		case n == 14:
			c.own = time.Second
		}
	}))
	var got, want []string
	for n, in := range w.incidents() {
		got, want = append(got, in.Suspects[0].Service), append(want, "shop-"+word(n))
	}
	slices.Sort(got)
	same(t, "suspects", fmt.Sprint(len(got), got), fmt.Sprint(15, want))
	same(t, "the limit is reported", slices.Contains(w.limits, "operations"), true)
}

func TestEnvironmentsAreApart(t *testing.T) {
	w := newWorld(t, 1, 12)
	requests := func(staging func(*call)) func() *call {
		return with(func(c *call) {
			c.environment = "production"
			if w.oneIn(2) {
				c.environment = "staging"
				staging(c)
			}
		})
	}
	w.run(time.Minute, 2, with(func(c *call) { c.environment = "production" }))
	w.run(time.Minute, 4, requests(slowRanker))
	w.expect()
	w.run(time.Minute, 4, requests(missingColumn))
	in := w.expect("open errors failures retriever SELECT")
	same(t, "environment", in.Environment, "staging")
	says(t, in, "UTC in staging, ", "in 100% of its requests")
}

func TestAFaultThatIsIgnoredOpensOnlyWhenItsRuleEnds(t *testing.T) {
	w := newWorld(t, 1, 13)
	w.stage = incident.NewStage(incident.Settings{Ignore: []incident.Ignore{
		{Service: "retr*", Kind: "errors", Until: epoch.Add(4 * time.Minute)}, {Service: "ranker", Environment: "staging"},
	}})
	w.run(time.Minute, 2, ask)
	w.run(time.Minute, 2, with(slowRanker))
	w.run(time.Minute, 2, with(missingColumn))
	w.expect("open slow self_time ranker rank")
	w.run(65*time.Second, 2, with(missingColumn))
	w.expect("open slow self_time ranker rank", "open errors failures retriever SELECT")
	within(t, "onset", w.incidents()[1].StartedAt.Sub(epoch), 118*time.Second, 123*time.Second)

	for rule, want := range map[incident.Ignore]string{{}: "is empty", {Kind: "error"}: `ignore[0].kind is "error"`} {
		if err := incident.ValidateIgnore([]incident.Ignore{rule}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", rule, err, want)
		}
	}
}

func TestAFaultThatEndsJustBeforeItsRuleIsOnlyNoted(t *testing.T) {
	w := newWorld(t, 1, 13)
	w.stage = incident.NewStage(incident.Settings{Ignore: []incident.Ignore{{Service: "retriever", Until: epoch.Add(185 * time.Second)}}})
	w.run(time.Minute, 2, ask)
	w.run(2*time.Minute, 2, with(missingColumn))
	w.run(3*time.Minute, 2, ask)
	w.expect()
	if len(w.ignored) != 1 || w.ignored[0].Operation != "SELECT" {
		t.Errorf("the ignored faults are %+v", w.ignored)
	}
}

func TestAFaultThatJoinsAnOpenIncidentClaimsNeitherItsStartNorItsRequests(t *testing.T) {
	w := newWorld(t, 1, 15)
	requests := func(slow, failing bool) func() *call {
		return func() *call {
			if w.oneIn(4) {
				return &call{service: "ranker", name: "GET /models", own: ms, fails: map[bool]string{true: "KeyError"}[failing]}
			}
			root := ask()
			if slow {
				root.find("rank").own = 2 * time.Second
			}
			return root
		}
	}
	w.run(3*time.Minute, 3, requests(false, false))
	w.run(45*time.Second, 3, requests(true, false))
	w.run(2*time.Minute, 3, requests(true, true))
	in := w.expect("open errors failures ranker GET /models")
	says(t, in, "(with other symptoms, ")
	within(t, "start", in.StartedAt.Sub(epoch), 175*time.Second, 185*time.Second)
}

func TestASwallowedExceptionIsNamedByItsType(t *testing.T) {
	w := newWorld(t, 1, 16)
	logged := func(c *call) { c.find("rank").logs = []string{"10"} }
	w.run(2*time.Minute, 2, with(logged))
	w.run(time.Minute, 2, with(func(c *call) {
		logged(c)
		c.find("rank").events = []span.Event{{Logger: "ranker", Attrs: span.Attrs{
			attr(span.SeverityKey, "WARN"), number("code.line.number", 17), attr("exception.type", "TypeError"),
		}}}
	}))
	says(t, w.expect("open changed log_sites ranker rank"), "logs at `WARN ranker:17 (TypeError)`")
}

func TestAnExampleShowsItsFaultAfterItsIncidentHasClosed(t *testing.T) {
	w := newWorld(t, 1, 17)
	logged := func(lines ...string) func() *call {
		return with(func(c *call) { c.find("rank").logs = lines })
	}
	w.run(2*time.Minute, 2, logged("10"))
	w.run(time.Minute, 2, logged("10", "!17"))
	w.run(2*time.Minute, 2, logged("10"))
	in := w.expect("closed changed log_sites ranker rank")
	normal := restore(t, w.stage.Encode()).Normal()

	example := w.flow(logged("10", "!17")())
	example.Packet.ID = in.Examples[0]
	p := explained(normal, example)
	same(t, "its incident", p.Incident, in.ID)
	same(t, "its first finding", p.Findings[0].Summary, "`rank` in ranker logged at `ERROR ranker:17`, which it normally does not.")
	same(t, "the incident of another flow", explained(normal, w.flow(logged("10", "!17")())).Incident, "")
}

func TestAShapeThatCameAndWentByItselfBelongsToNormal(t *testing.T) {
	w := newWorld(t, 1, 14)
	withoutRanker := with(func(c *call) { c.find("GET /search").calls = c.find("GET /search").calls[:1] })
	for range 2 {
		w.run(4*time.Minute, 1, ask)
		w.run(time.Minute, 1, withoutRanker)
	}
	w.run(2*time.Minute, 1, ask)
	w.expect("closed changed shape retriever GET /search")
	w.run(3*time.Minute, 1, withoutRanker)
	same(t, "incidents, once it stays longer", len(w.incidents()), 2)
}

func TestAFaultThatNoUserFeelsMustTouchManyRequestsOrLast(t *testing.T) {
	w := newWorld(t, 1, 15)
	everyFiveSeconds := func(length time.Duration, request func() *call) {
		for range length / incident.Interval {
			w.send(request())
			w.run(incident.Interval, 0, nil)
		}
	}
	slowQuery := with(func(c *call) { c.find("SELECT").own = 120 * ms })
	everyFiveSeconds(10*time.Minute, ask)
	everyFiveSeconds(40*time.Second, slowQuery)
	everyFiveSeconds(10*time.Minute, ask)
	w.expect()
	everyFiveSeconds(70*time.Second, slowQuery)
	same(t, "severity", w.expect("open slow self_time retriever SELECT").Severity, evidence.SeverityNotice)
}

func TestAMissingCallCountsTheRequestsThatTheSampleStandsFor(t *testing.T) {
	w := newWorld(t, 1, 16)
	w.run(4*time.Minute, 16, ask)
	w.run(35*time.Second, 16, with(func(c *call) {
		if w.requests%9 == 0 {
			c.find("GET /search").calls = c.find("GET /search").calls[:1]
		}
	}))
	w.expect("open changed shape retriever GET /search")
}

// sendInTwoParts has a request read after three seconds and again at its end, as one with a long model call is.
func (w *world) sendInTwoParts(root *call) {
	w.send(root)
	whole, early := w.queued[len(w.queued)-1].flow, w.now.Add(3*time.Second)
	ended := slices.DeleteFunc(slices.Clone(whole.Spans), func(s span.Span) bool { return s.End > early.UnixNano() })
	w.queued = append(w.queued, queuedFlow{&span.Flow{Origin: whole.Origin, Spans: ended, Due: early}, "call", root.service, early})
}

func TestARequestThatIsReadTwiceCountsOnceUnderItsEntrypoint(t *testing.T) {
	w := newWorld(t, 1, 17)
	w.run(2*time.Minute, 1, ask)
	const requests = 12
	for range requests {
		w.sendInTwoParts(with(func(c *call) {
			slowRanker(c)
			c.find("chat").own, c.find("chat").spread, c.find("chat").fails = 3*time.Minute, 0.01, "Timeout"
		})())
		w.run(10*time.Second, 0, nil)
	}
	w.run(incident.Interval, 0, nil)
	before := w.stage.Open()[0]
	says(t, before, "(12 requests)")

	w.run(3*time.Minute, 0, nil)
	after := w.stage.Open()[0]
	same(t, "the incident", after.ID, before.ID)
	says(t, after, "`rank` in ranker", "(12 requests to `POST /ask`, of which 12 failed for the user)")
}

func TestAnotherIncidentsReleaseIsNotNamedWhenTheFirstSuspectChanges(t *testing.T) {
	w := newWorld(t, 1, 18)
	slowModel := func(first, perToken time.Duration, more func(*call)) func() *call {
		return w.chat(func(m *model, root *call) {
			m.first, m.perToken = first, perToken
			more(root)
		})
	}
	released := func(c *call) { c.find("rank").version = ".1" }
	w.run(2*time.Minute, 2, w.chat(healthyModel))
	w.run(2*time.Minute, 2, slowModel(5*time.Second, 36*ms, func(*call) {}))
	w.run(time.Minute, 2, slowModel(5*time.Second, 36*ms, func(c *call) { released(c); slowRanker(c) }))
	w.run(time.Minute, 2, slowModel(5*time.Second, 36*ms, released))
	w.run(2*time.Minute, 2, slowModel(50*ms, 36*ms, released))
	in := w.expect("open slow time_per_token gateway chat", "closed slow self_time ranker rank")
	same(t, "changes of the model's incident", changesOf(in), "")
}

func TestAThinnedSampleCountsARequestThatIsReadTwiceOnce(t *testing.T) {
	w := newWorld(t, 4, 19)
	w.run(time.Minute, 12, ask)
	before := w.requests
	for range 20 * 60 {
		w.sendInTwoParts(with(func(c *call) {
			slowRanker(c)
			c.find("chat").own, c.find("chat").spread = 20*time.Second, 0.01
		})())
		if (w.requests-before)%60 == 0 {
			w.run(incident.Interval, 0, nil)
		}
	}
	w.run(30*time.Second, 0, nil)
	for _, in := range w.stage.Open() {
		within(t, "flows of "+in.Summary, in.Flows, 1000, 1300)
	}
	same(t, "open incidents", len(w.stage.Open()), 2)
}
