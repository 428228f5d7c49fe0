package window

import (
	"time"

	"github.com/spanloom/spanloom/internal/shardlog"
)

// planMaintenance has a linked trace reviewed within a settle, even if it is not quiet by then.
func (s *Shard) planMaintenance(t *trace, time logTime) {
	t.links.maintainAt = min(t.links.maintainAt, max(time, s.clock.now).Add(s.timing.settle))
}

// maintain does what cannot wait until a linked trace is quiet. Of a shared one, it returns the spans that no part has taken.
func (r *review) maintain() (loose []outline) {
	t, l := r.t, r.t.links
	if l == nil {
		return nil
	}
	l.maintainAt = never
	t.noteStart()
	if len(l.up.list) > 0 {
		t.held = max(t.held, t.last.Add(r.timing.spare()))
	}
	r.reply()
	if l.exports {
		l.exports = false
		r.exportOwn(t.pieces[:l.reported])
	}
	if t.shared() || t.servesSeveral() {
		loose = r.split()
	}
	r.renew()
	return loose
}

// reviewLinks is the review of a quiet trace with links. It reports upstream, and as an origin it judges its flow.
func (r *review) reviewLinks() wait {
	t, l := r.t, r.t.links
	near := r.neighbours()
	f := t.walk(near.downstream)
	canHead := t.role == ordinary && !t.absent()
	f.wanted = canHead && r.wants(f)
	origin := canHead && (l.detached || f.isHeadedBy(t, near.upstream))

	own := r.describe(f, near, origin)
	lacksVerdict := f.wanted && !origin && l.judged < l.version
	if lacksVerdict && r.timedOut() {
		l.detached, origin = true, true
		own = r.describe(f, near, origin)
	}
	replyAhead := !origin && r.expectsFetch(near)
	r.report(own, f, near)
	if origin {
		return r.judge(f)
	}
	if replyAhead {
		r.replyAhead()
	}

	t.markJudged()
	// It stays open for its verdict, and to pass on the reports that are still to come.
	lacksReports := f.awaits(maxDepth-1) && !t.ended()
	if (lacksVerdict || lacksReports) && !r.timedOut() {
		return r.await()
	}
	return done
}

func (r *review) await() wait { return wait{awaiting, r.now.Add(max(r.waitLeft(), time.Millisecond))} }

// timedOut reports that other shards have had their time to speak.
func (r *review) timedOut() bool { return r.t.last <= r.clock.forced || r.waitLeft() <= 0 }

// waitLeft returns how much longer the trace waits for other shards. A hurried review counts the time that it skips.
func (r *review) waitLeft() time.Duration {
	if !r.t.phase.waits() {
		return r.timing.timeout
	}
	skipped := r.now.Time().Sub(r.clock.now.Time())
	return r.timing.timeout - r.waitedBy(r.t) - skipped
}

// waitedBy returns how long a trace has been left waiting, by the pace.
func (s *Shard) waitedBy(t *trace) time.Duration {
	if !t.phase.waits() {
		return 0
	}
	return s.clock.pace.since(t.waited)
}

// alive returns the time up to which the trace has been in use.
func (r *review) alive() logTime { return r.t.last.Add(r.waitedBy(r.t)) }

// sendVerdicts tells the members what became of them, if they wait for that or must act on it.
func (r *review) sendVerdicts(f *flow) {
	t := r.t
	for _, m := range f.members {
		outcome := shardlog.Judged
		switch {
		case f.wanted && m.stale():
			continue // its turn comes
		case t.setAside() || f.wanted && m.hasSpans() && m.covered.Extent != shardlog.All:
			outcome = shardlog.Detached
		case t.published() && r.opts.Export && m.hasSpans():
			outcome = shardlog.Exported
		case m.Flags&shardlog.Wanted == 0:
			continue
		}
		if m.outcome != outcome || m.answered != m.Version {
			m.outcome, m.answered = outcome, m.Version
			r.send(&shardlog.Item{Kind: shardlog.Verdict, To: m.address, Outcome: outcome, Version: m.Version})
		}
	}
	// A verdict causes a review, so round a long cycle repeated ones would never end.
	if len(f.cut) > 0 && !t.links.cutTold {
		t.links.cutTold = true
		for _, a := range f.cut {
			r.send(&shardlog.Item{Kind: shardlog.Verdict, To: a, Outcome: shardlog.Detached})
		}
	}
}
